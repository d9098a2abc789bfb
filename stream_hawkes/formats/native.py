"""Native JSON that is not quite clean, and any other JSON through `--field`."""

from functools import lru_cache
from typing import Any

import msgspec

from stream_hawkes.formats import refusals
from stream_hawkes.formats.message import Message, Parsed, Volume
from stream_hawkes.formats.refusals import Refusal, shown
from stream_hawkes.formats.values import OTHER_TYPE, Values, loose_name
from stream_hawkes.settings.input import FIELDS, InputSettings

OTHER_MESSAGE = "not a forward or a post"
POST_FIELDS = ("time", "posted_at", "event_id", "followers", "tags", "author", "text", "url")
VOLUME_FIELDS = ("time", "count", "stimulus", "bin_s")

_FIELD_OF = {loose_name(name): name for name in FIELDS}


class LooseParser:
    def __init__(self, settings: InputSettings) -> None:
        self._values = Values(settings)
        self._paths = dict(settings.field)

    def __call__(self, value: bytes) -> Parsed:
        record = msgspec.json.decode(value)
        if not isinstance(record, dict):
            raise Refusal(refusals.WRONG_SHAPE, f"{shown(record)} is not a JSON object")
        mapped = {name: _find(record, path) for name, path in self._paths.items()}
        if mapped:
            try:
                return msgspec.convert(record | mapped, Message)
            except msgspec.ValidationError:
                pass
        given = {_field_of(name): item for name, item in record.items() if len(name) < 32}
        given.update(mapped.items())
        read = self._values.read

        kind = read("type", given.get("type"))
        if kind == OTHER_TYPE:
            return OTHER_MESSAGE
        if kind is None:
            kind = "volume" if _is_volume(given) else "forward"
        id_name = "series_id" if kind == "volume" else "post_id"
        if (key := read(id_name, given.get(id_name))) is None:
            if id_name in self._paths:
                return f"nothing at {self._paths[id_name]}"
            raise Refusal(refusals.MISSING, f"no {id_name} among {shown(list(record))}")
        if kind == "volume":
            return Volume(key, **{name: read(name, given.get(name)) for name in VOLUME_FIELDS})
        fields = {name: read(name, given[name]) for name in POST_FIELDS if name in given}
        return Message(key, kind, **fields)


@lru_cache(maxsize=1024)
def _field_of(name: str) -> str | None:
    return _FIELD_OF.get(loose_name(name))


def _is_volume(given: dict[Any, Any]) -> bool:
    has = {name for name, value in given.items() if value is not None and value != ""}
    return "series_id" in has and ("post_id" not in has or "count" in has or "stimulus" in has)


def _find(value: Any, path: str) -> Any:
    """Follow a dotted path. In a list, a number picks one item and a name looks into all."""
    step, _, rest = path.partition(".")
    if isinstance(value, dict):
        if path in value:
            return value[path]
        return _find(value.get(step), rest) if rest else None
    if not isinstance(value, list) or not path:
        return None
    if step.isdecimal():
        item = value[int(step)] if int(step) < len(value) else None
        return _find(item, rest) if rest else item
    return [found for item in value if (found := _find(item, path)) is not None] or None
