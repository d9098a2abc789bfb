"""Logs on standard error, as text or as one JSON object a line, with secrets masked.

Fields given as `extra={...}` become keys of the JSON object.
"""

import json
import logging
import re
import sys
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from stream_hawkes.settings import Settings
from stream_hawkes.settings.field import Secret

_REPEAT_AFTER_S = 10.0
_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def configure_logging(settings: Settings) -> None:
    """Our own lines from INFO up, and libraries' from WARNING up."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(settings))
    handler.addFilter(_LibraryRepeats())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("stream_hawkes").setLevel(logging.INFO)
    logging.captureWarnings(True)
    sys.excepthook = _log_crash


def _log_crash(*exc_info: Any) -> None:
    logging.getLogger("stream_hawkes").critical("Stopped by an error", exc_info=exc_info)


def _secrets(settings: Settings) -> list[str]:
    """Longest first, as written in a URL too."""
    values = (getattr(settings, field.name) for field in fields(settings) if field.name != "redis")
    secrets = {str(value) for value in values if isinstance(value, Secret)}
    url = urlsplit(settings.redis)
    in_url = [url.password or "", *re.findall(r"password=([^&]*)", url.query)]
    secrets |= {*in_url, *map(unquote, in_url)}
    secrets |= {quote(secret, safe="") for secret in secrets}
    return sorted(filter(None, secrets), key=len, reverse=True)


class _Lines(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._as_json = settings.log_format == "json"
        self._deployment = settings.name
        self._secrets = _secrets(settings)

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        if not self._as_json:
            return f"{time} {record.levelname} {record.name}: {self._mask(super().format(record))}"
        line = {
            "time": time,
            "level": record.levelname.lower(),
            "logger": record.name,
            "deployment": self._deployment,
            "message": self._mask(record.getMessage()),
        }
        for name in sorted(vars(record).keys() - _STANDARD_ATTRIBUTES):
            line.setdefault(name, self._mask(getattr(record, name)))
        if record.exc_info:
            line["exception"] = self._mask(self.formatException(record.exc_info))
        return json.dumps(line)

    def _mask(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        text = str(value)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


class _LibraryRepeats(logging.Filter):
    """While a broker is away, aiokafka reports it many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._shown_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith("aiokafka"):
            return True
        place = record.pathname, record.lineno
        if "GroupCoordinatorNotAvailable" in record.getMessage():
            # A new cluster says this for a moment. It is news only if it lasts.
            self._shown_at.setdefault(place, record.created)
        if abs(record.created - self._shown_at.get(place, 0.0)) < _REPEAT_AFTER_S:
            return False
        self._shown_at[place] = record.created
        return True
