"""A series as the models may see it at one moment."""

from typing import NamedTuple

import numpy as np

HOUR_S, DAY_S, WEEK_S = 3600.0, 86400.0, 604800.0


class VolumeHistory(NamedTuple):
    """NaN is a missing count, or a stimulus that is not known."""

    bin_s: float
    earlier: np.ndarray  # the mean count per bin in each block before `counts`
    counts: np.ndarray  # from the start of a block up to the newest bin
    stimulus: np.ndarray  # as long as `counts`
    planned: np.ndarray  # the stimulus in each bin to forecast


def bins_in(seconds: float, bin_s: float) -> int:
    return max(1, round(seconds / bin_s))


def block_bins(bin_s: float) -> int:
    """Rhythms are learned, and old counts kept, in blocks of about an hour."""
    return bins_in(HOUR_S, bin_s)


def recent_bins(bin_s: float) -> int:
    """How many of the newest bins are kept one by one."""
    return max(400, bins_in(3 * DAY_S, bin_s))


def remembered_blocks(bin_s: float) -> int:
    return bins_in(5 * WEEK_S, block_bins(bin_s) * bin_s)


def season_bins(bin_s: float) -> int:
    """The stretch that the naive forecast repeats: a day, or a week for wide bins."""
    return bins_in(DAY_S if bin_s <= HOUR_S else WEEK_S, bin_s)


def history_at(
    counts: np.ndarray, stimulus: np.ndarray, bin_s: float, now: int, horizon: int
) -> VolumeHistory:
    """What would be kept of a series with no gaps after `now` bins, its later stimulus planned."""
    block = block_bins(bin_s)
    first = max(0, now - recent_bins(bin_s)) // block
    oldest = min(first, max(0, now // block - remembered_blocks(bin_s)))
    earlier = counts[oldest * block : first * block].reshape(-1, block).mean(axis=1)
    recent = slice(first * block, now)
    return VolumeHistory(bin_s, earlier, counts[recent], stimulus[recent], stimulus[now:][:horizon])


def repeat_last(counts: np.ndarray, period: int, horizon: int) -> np.ndarray:
    """The last `period` bins over again. Missing ones take the mean of the latest known."""
    last = counts[-period:]
    if (missing := np.isnan(last)).any():
        last = np.where(missing, counts[counts >= 0][-period:].mean(), last)
    return last.take(np.arange(horizon), mode="wrap")
