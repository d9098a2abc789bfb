"""Paths that commands write to."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from stream_hawkes.errors import InputError


class OutputFile(click.Path):
    """Checked at once, so that a mistake does not cost a whole run."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if not Path(value).parent.is_dir():
            self.fail(f"there is no folder {Path(value).parent}", param, ctx)
        return super().convert(value, param, ctx)


def beside(path: Path, part: str) -> Path:
    """report.html becomes report.PART.html."""
    return path.with_stem(f"{path.stem}.{part}")


def refuse_to_overwrite(inputs: Iterable[str], *outputs: Path | None) -> None:
    read = {Path(file).resolve() for file in inputs}
    for output in outputs:
        if output and output.resolve() in read:
            raise InputError(f"That would overwrite the input {output}.")
