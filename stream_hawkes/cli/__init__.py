"""The `stream-hawkes` command. Each subcommand imports heavy modules only when it runs."""

import gc
import os
from importlib import import_module
from typing import Any

import click

from stream_hawkes.errors import StreamHawkesError

_COMMANDS = (
    "demo",
    "forecast",
    "replay",
    "evaluate",
    "train",
    "simulate",
    "watch",
    "worker",
    "publish",
    "subscribe",
    "status",
    "intensity",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except StreamHawkesError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            cause = f"Cannot use {error.filename}: {error.strerror}." if error.filename else error
            raise click.ClickException(str(cause)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stream-hawkes")
def main() -> None:
    """Forecast how big posts and topics will get, from files or live streams."""
    tune_process()


def tune_process() -> None:
    # Our matrices are tiny, so BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Outputs hold no cycles, and searching them for some took a third of a burst of refits.
    gc.set_threshold(200_000, 50, 50)
