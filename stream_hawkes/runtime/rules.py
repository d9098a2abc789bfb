"""Read the rules file."""

import tomllib

import msgspec

from stream_hawkes.engine.rules import Rules
from stream_hawkes.errors import InputError
from stream_hawkes.settings import Settings


def load_rules(settings: Settings) -> Rules:
    if settings.rules is None:
        return Rules()
    try:
        return msgspec.convert(tomllib.loads(settings.rules.read_text("utf-8-sig")), Rules)
    except (OSError, ValueError) as error:
        raise InputError(f"{settings.rules}: {error}") from None
