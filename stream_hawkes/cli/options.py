"""Flags made from the settings' declarations."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from stream_hawkes.settings import Settings, flag_of
from stream_hawkes.settings.field import duration

Command = Callable[..., Any]


def with_settings(*sections: type, also: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command the flags of `sections` and `also`, and pass it `settings` in their place."""
    declared = [field for section in sections for field in fields(section)]
    declared += [field for field in fields(Settings) if field.name in also]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def load_and_run(config: str | None, **arguments: Any) -> Any:
            flags = {field.name: arguments.pop(field.name) for field in declared}
            return command(settings=Settings.load(config, **flags), **arguments)

        decorated: Command = load_and_run
        for field in reversed(declared):
            default = field.metadata["default"]
            decorated = click.option(
                flag_of(field.name),
                field.name,
                metavar="VALUE",
                multiple=field.metadata["many"],
                help=field.metadata["help"] + (f"  [default: {default}]" if default else ""),
            )(decorated)
        return click.option("--config", metavar="FILE", help="A TOML file of settings.")(decorated)

    return decorate


class Duration(click.ParamType):
    name = "duration"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        try:
            return duration(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)
