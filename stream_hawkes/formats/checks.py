"""What can be wrong with the numbers of a row, whichever format it came in."""

from collections.abc import Callable, Iterator
from operator import attrgetter

import numpy as np

from stream_hawkes.events import DELETE, FORWARD, POST, VOLUME, Events
from stream_hawkes.formats import refusals
from stream_hawkes.formats.decoded import Decoded, rejection
from stream_hawkes.formats.refusals import (
    MAX_AHEAD_S,
    MAX_AMOUNT,
    MAX_BEFORE_POST_S,
    MAX_PLANNED_AHEAD_S,
    Refusal,
)
from stream_hawkes.jit import kernel
from stream_hawkes.messages.base import Rejected

# In seconds this is the year 5138, and in milliseconds 1973.
_LAST_EPOCH_S = 1e11

_FAULTS = {
    (_NO_TIME := 1): (refusals.MISSING, "no time"),
    (_NO_POSTED_AT := 2): (refusals.MISSING, "a post needs posted_at"),
    (_NO_COUNT := 3): (refusals.MISSING, "a volume needs a count or a stimulus"),
    (_TIME_RANGE := 4): (refusals.BAD_TIME, "time {time} is out of range"),
    (_POSTED_RANGE := 5): (refusals.BAD_TIME, "posted_at {posted_at} is out of range"),
    (_TIME_AHEAD := 6): (refusals.FUTURE, "time {time} is after its arrival at {received_at}"),
    (_POSTED_AHEAD := 7): (
        refusals.FUTURE,
        "posted_at {posted_at} is after its arrival at {received_at}",
    ),
    (_EARLY := 8): (refusals.BEFORE_POST, "time {time} is before posted_at {posted_at}"),
    (_COUNT := 9): (refusals.BAD_NUMBER, "count {count} is negative or above 1e15"),
    (_STIMULUS := 10): (refusals.BAD_NUMBER, "stimulus {stimulus} is negative or above 1e15"),
    (_WIDTH := 11): (refusals.BAD_NUMBER, "bin_s {bin_s} is not a width in seconds"),
}
_FOLLOWERS = 12
ODD_FOLLOWERS = "followers that are not a count (the message counts without them)"
_NUMBERS = ("time", "posted_at", "count", "stimulus", "bin_s", "received_at")


def checked(decoded: Decoded, quote: Callable[[int], bytes | None]) -> Decoded:
    """In place: turn times to seconds, and move faulty rows to the rejects, which end up in order.

    `quote(row)` gives the input that a row came from.
    """
    events = decoded.events
    faults = np.empty(len(events.kind), np.uint8)
    if _settle_rows(
        events.kind,
        events.time,
        events.posted_at,
        events.followers,
        events.count,
        events.stimulus,
        events.bin_s,
        events.received_at,
        faults,
    ):
        if (odd := faults == _FOLLOWERS).any():
            decoded.skipped[ODD_FOLLOWERS] += int(odd.sum())
            events.followers[odd], faults[odd] = np.nan, 0
        decoded.rejected += _rejections(events, faults, quote)
        decoded.events = events[faults == 0]
    decoded.rejected.sort(key=attrgetter("position"))
    return decoded


def _rejections(
    events: Events, faults: np.ndarray, quote: Callable[[int], bytes | None]
) -> Iterator[Rejected]:
    last_position = None
    for row in np.flatnonzero(faults).tolist():
        # A message with several rows is reported once.
        if last_position != (last_position := events.position[row]):
            reason, detail = _FAULTS[faults[row]]
            numbers = {name: f"{getattr(events, name)[row]:.13g}" for name in _NUMBERS}
            refusal = Refusal(reason, detail.format_map(numbers))
            yield rejection(refusal, events.source[row], last_position, quote(row))


@kernel
def _settle_rows(
    kinds: np.ndarray,
    times: np.ndarray,
    posted_ats: np.ndarray,
    followers: np.ndarray,
    counts: np.ndarray,
    stimuli: np.ndarray,
    widths_s: np.ndarray,
    received_ats: np.ndarray,
    faults: np.ndarray,
) -> int:
    """Fill `faults` and return how many there are. NaN, for absent, fails every comparison."""
    faulty = 0
    for row in range(len(kinds)):
        kind, time, posted_at = kinds[row], _seconds(times[row]), _seconds(posted_ats[row])
        if kind == POST:
            time = posted_at = time if np.isnan(posted_at) else posted_at
        times[row], posted_ats[row] = time, posted_at
        planned = kind == VOLUME and np.isnan(counts[row])
        latest = received_ats[row] + (MAX_PLANNED_AHEAD_S if planned else MAX_AHEAD_S)

        fault = 0
        if np.isnan(time) and kind != DELETE:
            fault = _NO_POSTED_AT if kind == POST else _NO_TIME
        elif planned and np.isnan(stimuli[row]):
            fault = _NO_COUNT
        elif posted_at < 0 or posted_at >= _LAST_EPOCH_S:
            fault = _POSTED_RANGE
        elif time < 0 or time >= _LAST_EPOCH_S:
            fault = _TIME_RANGE
        elif posted_at > latest:
            fault = _POSTED_AHEAD
        elif time > latest:
            fault = _TIME_AHEAD
        elif kind == FORWARD and time < posted_at - MAX_BEFORE_POST_S:
            fault = _EARLY
        elif counts[row] < 0 or counts[row] > MAX_AMOUNT:
            fault = _COUNT
        elif stimuli[row] < 0 or stimuli[row] > MAX_AMOUNT:
            fault = _STIMULUS
        elif widths_s[row] <= 0 or widths_s[row] >= _LAST_EPOCH_S:
            fault = _WIDTH
        elif followers[row] < 0 or followers[row] > MAX_AMOUNT:
            fault = _FOLLOWERS
        faults[row] = fault
        faulty += fault != 0
    return faulty


@kernel
def _seconds(epoch: float) -> float:
    """An epoch number's size gives its unit: seconds, milli-, micro- or nanoseconds."""
    if epoch < _LAST_EPOCH_S:
        return epoch
    if epoch < _LAST_EPOCH_S * 1e3:
        return epoch / 1e3
    if epoch < _LAST_EPOCH_S * 1e6:
        return epoch / 1e6
    return np.rint(epoch / 1e3) / 1e6
