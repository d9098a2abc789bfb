"""Paths that commands write to."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from stream_hawkes.errors import InputError


class OutputFile(click.Path):
    """Checked at once, so that a mistake does not cost a whole run."""

    def __init__(self, *endings: str) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self._endings = endings

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        path = Path(value)
        if not path.parent.is_dir():
            self.fail(f"there is no folder {path.parent}", param, ctx)
        if not path.exists() and not os.access(path.parent, os.W_OK):
            self.fail(f"the folder {path.parent} is not writable", param, ctx)
        if self._endings and path.suffix.lower() not in self._endings:
            *others, last = self._endings
            self.fail(f"{path} must end in {', '.join(others)} or {last}", param, ctx)
        return super().convert(value, param, ctx)


def beside(path: Path, part: str) -> Path:
    """report.html becomes report.PART.html."""
    return path.with_stem(f"{path.stem}.{part}")


def refuse_to_overwrite(inputs: Iterable[str], *outputs: Path | None) -> None:
    read = {Path(file).resolve() for file in inputs}
    for output in outputs:
        if output and output.resolve() in read:
            raise InputError(f"That would overwrite the input {output}.")
