"""Read the rules file. A mistake is named with its line and key, and never quotes a secret."""

import base64
import os
import re
import tomllib
from collections import Counter
from difflib import get_close_matches
from typing import get_args
from urllib.parse import urlsplit

import msgspec

from stream_hawkes.engine.rules import BreakoutRules, Rules, SpikeRules, Watchlist, Webhook
from stream_hawkes.errors import InputError
from stream_hawkes.messages.alerts import SEVERITIES, Kind, Status
from stream_hawkes.settings import Settings

_FROM_ENVIRONMENT = "env:"
_SECTIONS: dict[str, type[msgspec.Struct]] = {
    "": Rules,
    "watch": Watchlist,
    "spike": SpikeRules,
    "breakout": BreakoutRules,
    "webhooks": Webhook,
}
_CHOICES = {
    "format": ("json", "slack"),
    "kinds": get_args(Kind),
    "statuses": get_args(Status),
    "min_severity": SEVERITIES,
}


def load_rules(settings: Settings) -> Rules:
    """The defaults if no file is named. Raises InputError."""
    if settings.rules is None:
        return Rules()
    try:
        text = settings.rules.read_text("utf-8-sig")
        written = tomllib.loads(text)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the rules in {settings.rules}: {error}") from None
    try:
        rules = msgspec.convert(written, Rules)
        mistake = _webhook_mistake(rules)
    except msgspec.ValidationError as error:
        mistake = _explain(str(error))
    if mistake:
        place, problem = mistake
        raise InputError(f"{settings.rules}, line {_line_of(place, text)}: {place}: {problem}")
    return rules


def webhook_target(webhook: Webhook) -> tuple[str, bytes | None]:
    """The URL and the signing key, with `env:NAME` read now: a replay needs neither."""
    try:
        url = _checked_url(_resolved(webhook.url))
        return url, None if webhook.secret is None else _signing_key(_resolved(webhook.secret))
    except ValueError as error:
        raise InputError(f"Webhook {webhook.name}: {error}") from None


def _resolved(value: str) -> str:
    if not value.startswith(_FROM_ENVIRONMENT):
        return value
    variable = value.removeprefix(_FROM_ENVIRONMENT)
    if not os.environ.get(variable):
        raise ValueError(f"the environment variable {variable} is not set")
    return os.environ[variable].strip()


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise ValueError("expected an http:// or https:// URL")


def _signing_key(secret: str) -> bytes:
    try:
        encoded = secret.removeprefix("whsec_")
        key = secret.encode() if encoded == secret else base64.b64decode(encoded, validate=True)
    except ValueError:
        raise ValueError("expected base64 after whsec_") from None
    if not key:
        raise ValueError("the secret is empty")
    return key


def _webhook_mistake(rules: Rules) -> tuple[str, str] | None:
    names = set()
    for index, webhook in enumerate(rules.webhooks):
        place = f"webhooks[{index}]"
        if webhook.name in names:
            return f"{place}.name", "each webhook needs a name of its own"
        names.add(webhook.name)
        for key, check in (("url", _checked_url), ("secret", _signing_key)):
            value = getattr(webhook, key)
            try:
                if value is not None and not value.startswith(_FROM_ENVIRONMENT):
                    check(value)
            except ValueError as error:
                return f"{place}.{key}", str(error)
        if webhook.secret is None and webhook.format == "json":
            return place, "a json webhook needs a secret, with which its requests are signed"
    return None


def _explain(error: str) -> tuple[str, str]:
    """Turn msgspec's "problem - at `$.place`" into a place and a problem."""
    problem, _, place = error.partition(" - at `$.")
    place = place.rstrip("`")
    last_key = place.rpartition(".")[2].partition("[")[0]
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        known = _SECTIONS[last_key].__struct_fields__
        near = get_close_matches(unknown[1], known, 1)
        hint = f"Did you mean {near[0]}?" if near else f"The keys here are {', '.join(known)}."
        return f"{place}.{unknown[1]}".lstrip("."), f"there is no such key. {hint}"
    if last_key in _CHOICES and problem.startswith("Invalid enum"):
        return place, f"expected one of {', '.join(_CHOICES[last_key])}"
    problem = problem.replace("Object missing", "missing").replace("`object`", "`table`")
    return place, problem[0].lower() + problem[1:].replace("`", "")


def _line_of(place: str, text: str) -> int:
    """The line that names the most of `place`. The TOML parser keeps no positions."""
    best, best_line, table = "", 1, ""
    arrays: Counter[str] = Counter()
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*(\[\[?)\s*([\w-]+)([\w.-]*)\s*\]", line):
            brackets, first, rest = header.groups()
            arrays[first] += brackets == "[[" and not rest
            named = table = first + (f"[{arrays[first] - 1}]" if arrays[first] else "") + rest
        elif key := re.match(r"\s*([\w.-]+)\s*=", line):
            named = f"{table}.{key[1]}".lstrip(".")
        else:
            continue
        if len(named) > len(best) and re.match(rf"{re.escape(named)}($|[.\[])", place):
            best, best_line = named, number
        elif named.startswith((f"{place}.", f"{place}[")) and best != place:
            best, best_line = place, number
    return best_line
