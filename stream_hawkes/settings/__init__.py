"""One settings object. Flags win over the environment, and the environment over the file."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import tzinfo
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from stream_hawkes.errors import InputError
from stream_hawkes.settings.alerts import AlertSettings
from stream_hawkes.settings.connections import ConnectionSettings
from stream_hawkes.settings.field import as_written, parse_as
from stream_hawkes.settings.input import InputSettings
from stream_hawkes.settings.model import ModelSettings
from stream_hawkes.settings.stream import StreamSettings
from stream_hawkes.settings.volumes import VolumeSettings
from stream_hawkes.settings.web import WebSettings
from stream_hawkes.settings.worker import WorkerSettings

ENGINE_SECTIONS = (StreamSettings, ModelSettings, VolumeSettings, AlertSettings)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable_of(name: str) -> str:
    return "STREAM_HAWKES_" + name.upper()


@dataclass(frozen=True, kw_only=True)
class Settings(
    InputSettings,
    StreamSettings,
    ModelSettings,
    VolumeSettings,
    AlertSettings,
    ConnectionSettings,
    WorkerSettings,
    WebSettings,
):
    """`Settings()` has the defaults; `Settings.load()` has the user's.

    Durations are seconds. Any value may also be given as on the command line, and all are checked.
    """

    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) is field.default or isinstance(value, tzinfo):
                continue
            try:
                parsed = (
                    field.default
                    if value is None
                    else parse_as(field.metadata, as_written(field, value))
                )
            except ValueError as error:
                raise InputError(f"{field.name}: {error}") from None
            object.__setattr__(self, field.name, parsed)

    @classmethod
    def load(cls, config: str | Path | None = None, **flags: Any) -> Self:
        """Read the TOML file, the environment and `flags`, all written as on the command line."""
        declared = {field.name: field.metadata for field in fields(cls)}
        config = config or os.environ.get(variable_of("config"))
        given = {name: (f"{config}: {name}", text) for name, text in _read_file(config).items()}
        for name in declared:
            if text := os.environ.get(variable_of(name)):
                given[name] = variable_of(name), text
        given |= {
            name: (flag_of(name), text) for name, text in flags.items() if text not in (None, ())
        }

        values = {}
        for name, (place, text) in given.items():
            if name not in declared:
                hint = "".join(
                    f" Did you mean {near}?" for near in get_close_matches(name, declared, 1)
                )
                raise InputError(f"{place} is not a setting.{hint}")
            try:
                values[name] = parse_as(declared[name], text)
            except ValueError as error:
                raise InputError(f"{place}: {error}") from None
        return cls(**values)


def _read_file(path: str | Path | None) -> Mapping[str, Any]:
    if not path:
        return {}
    try:
        written = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}") from None
    return {name.replace("-", "_"): value for name, value in written.items()}
