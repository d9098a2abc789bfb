"""Turn a series' closed bins into spike alerts."""

import msgspec
import numpy as np

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules
from stream_hawkes.messages.alerts import Alert
from stream_hawkes.messages.base import output_id


class SpikeWatch(msgspec.Struct, array_like=True, gc=False):
    bin_s: float
    seen: int = 0
    record: float = 0.0


def new_watch(bin_s: float) -> SpikeWatch:
    return SpikeWatch(bin_s)


def observe(
    watch: SpikeWatch,
    series_id: str,
    bin_starts: np.ndarray,
    counts: np.ndarray,
    expected: np.ndarray,
    rules: Rules,
    out: Outputs,
) -> None:
    """Take newly closed bins in order. A NaN count is missing; a NaN forecast was never made."""
    for start, count in zip(bin_starts.tolist(), counts.tolist(), strict=True):
        if count != count:
            continue
        if watch.seen >= 12 and count > 2 * watch.record + rules.spike.min_count:
            episode = output_id("spike", series_id, start)
            out.alerts.append(
                Alert(
                    id=episode,
                    kind="spike",
                    episode=episode,
                    status="started",
                    severity="notice",
                    time=start,
                    why=f"{count:g} in one bin, against a record of {watch.record:g}.",
                    observed=count,
                    expected=watch.record,
                    series_id=series_id,
                )
            )
        watch.seen += 1
        watch.record = max(watch.record, count)
