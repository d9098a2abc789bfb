"""A table for a terminal or a report."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """Cells are text. The first column is left-aligned, the others right-aligned."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        """For a terminal, on which no cell can act."""
        lines = [[_printable(cell) for cell in line] for line in (self.header, *self.rows)]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join(
            "  ".join([line[0].ljust(first), *map(str.rjust, line[1:], widths)]).rstrip()
            for line in lines
        )


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]


def shortened(text: str, longest: int) -> str:
    """Cut in the middle: long ids mostly differ at their end."""
    text, head = _printable(text), longest // 3
    return text if len(text) <= longest else f"{text[:head]}…{text[head + 1 - longest :]}"
