"""What became of the input: read, skipped or rejected, by reason."""

from collections import Counter

import numpy as np

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.series_grid import REPLACED
from stream_hawkes.errors import InputError
from stream_hawkes.formats import refusals
from stream_hawkes.formats.decode import Decoder
from stream_hawkes.formats.decoded import Decoded
from stream_hawkes.messages.base import Rejected
from stream_hawkes.settings.input import PLATFORMS, InputSettings

_KIND_NAMES = ("forward", "post", "volume row", "delete")
_MANY_REPLACED = 0.25


class Tally:
    def __init__(self) -> None:
        self.kinds = np.zeros(len(_KIND_NAMES), np.int64)
        self.skipped: Counter[str] = Counter()
        self.rejected: Counter[str] = Counter()
        self._examples: dict[str, Rejected] = {}
        self._refused_by_engine = 0

    @property
    def read(self) -> int:
        """Events that were decoded. The engine may still skip or reject some."""
        return int(self.kinds.sum())

    def add(self, step: Decoded | Outputs) -> None:
        """Count a reader's result or the engine's. Neither may hold the other's rejects."""
        if isinstance(step, Decoded):
            self.kinds += np.bincount(step.events.kind, minlength=len(_KIND_NAMES))
        else:
            self._refused_by_engine += len(step.rejected)
        if step.skipped:
            self.skipped.update(step.skipped)
        for rejected in step.rejected:
            self.rejected[rejected.reason] += 1
            self._examples.setdefault(rejected.reason, rejected)

    def summary(self) -> str:
        kinds = zip(self.kinds.tolist(), _KIND_NAMES, strict=True)
        read = ", ".join(f"{n:,} {name}{'s' * (n != 1)}" for n, name in kinds if n)
        lines = [
            f"Read {read or 'no events'}. "
            f"Skipped {self.skipped.total():,}, rejected {self.rejected.total():,}."
        ]
        lines += [f"  skipped {n:,}: {reason}" for reason, n in self.skipped.most_common()]
        for reason, n in self.rejected.most_common():
            first = self._examples[reason]
            lines.append(
                f"  rejected {n:,}: {reason}. First at {first.source}:{first.position}: "
                f"{first.detail}"
            )
        return "\n".join(lines)

    def require_usable(self) -> None:
        """Raise InputError, with the likely cause, unless some event could be used."""
        if self.read > self._refused_by_engine:
            return
        if not self.skipped and not self.rejected:
            raise InputError("Nothing in the input is usable: it holds no rows or messages.")
        raise InputError(f"Nothing in the input is usable. {self.summary()}{self._advice()}")

    def require_one_count_a_bin(self, rows: int) -> None:
        """Of these many volume rows, a few may be corrections. Many are series of one name."""
        if (replaced := self.skipped[REPLACED]) >= max(_MANY_REPLACED * rows, 5):
            raise InputError(
                f"{replaced:,} of {rows:,} rows give another count for a bin that "
                "their series already has. Name the column that tells them apart, as in --field "
                "series_id=country, or sum them. If they are corrections, keep each bin's last row."
            )

    def _advice(self) -> str:
        misfit = self._examples.get(refusals.WRONG_SHAPE) or self._examples.get(refusals.MISSING)
        if self.read or (self.rejected and not misfit):
            return ""
        for name in ("native", *PLATFORMS) if misfit and misfit.message else ():
            decoded = Decoder(InputSettings(format=name)).decode(
                [str(misfit and misfit.message).encode()], "", np.zeros(1), np.full(1, np.inf)
            )
            if not decoded.rejected:
                return f"\nIt looks like --format {name}."
        return "\nCheck --format, or say where your fields are, as in --field post_id=retweet.id."
