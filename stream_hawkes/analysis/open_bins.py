"""Keep from a forecast the bins that have not ended at its moment.

Such a count is either partial, and would pass for a collapse, or includes the forecast's future.
"""

from collections.abc import Callable, Iterator

import numpy as np

from stream_hawkes.events import VOLUME, Events
from stream_hawkes.settings.volumes import WIDEST_BIN_S

OPEN_BIN = "count of a bin that has not ended"


class OpenBins:
    """A series' bin width may only show in its rows, so those of the last day are held back."""

    def __init__(self, moment: float) -> None:
        self.left_out = 0
        self._moment = moment
        self._held: list[Events] = []

    def passed(self, events: Events) -> Events:
        held = (events.kind == VOLUME) & (events.time > self._moment - WIDEST_BIN_S)
        if not held.any():
            return events
        self._held.append(events[held])
        return events[~held]

    def released(self, bin_s_of: Callable[[str], float]) -> Iterator[Events]:
        """Process each part before taking the next, as `bin_s_of` then knows the widths."""
        if not self._held:
            return
        rows, self._held = Events.concat(self._held), []
        counted = rows[~np.isnan(rows.count)]
        newest = dict(zip(counted.key.tolist(), counted.time.tolist(), strict=True))
        earlier = rows.time < [newest.get(key, np.inf) for key in rows.key.tolist()]
        yield rows[earlier]
        rows = rows[~earlier]
        ends = rows.time + np.fmax(rows.bin_s, [*map(bin_s_of, rows.key.tolist())])
        is_open = ~np.isnan(rows.count) & (ends > self._moment)
        self.left_out = int(is_open.sum())
        yield rows[~is_open]
