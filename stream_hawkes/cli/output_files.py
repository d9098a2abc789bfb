"""Paths of reports and plots."""

from pathlib import Path
from typing import Any

import click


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
