"""A partition's event time, and whether its input has gone silent."""

import math

import numpy as np

from stream_hawkes.jit import kernel

# One message cannot move the clock further than this: the next one, or a quiet input, must agree.
LEAP_S = 3600.0
# A post this much older than the stream's first message still counts as seen from its start.
START_SLACK_S = 300.0

# A post wakes when it is forwarded after a rest. Waking posts are close to independent, so a
# silence in which many should have woken is an outage rather than a lull.
REST_S = 600.0
_WAKINGS_SCALE_S = 3600.0
_WAKINGS_MISSED = 20.0
_FEWEST_WAKINGS = 5.0  # fewer may be one post, and that can simply end
_SHORTEST_OUTAGE_S = 300.0

CLOCK = np.dtype(
    [
        ("now", "f8"),  # the latest agreed event time
        ("last_message_at", "f8"),
        ("fired_until", "f8"),  # ahead of `now` after idling
        ("complete_since", "f8"),  # posts made earlier may have forwards that were not seen
        ("wakings", "f8"),  # decays over _WAKINGS_SCALE_S
    ]
)
UNSTARTED = (-math.inf, -math.inf, -math.inf, math.inf, 0.0)


@kernel
def readings(clock: np.ndarray, times: np.ndarray, received_at: np.ndarray) -> np.ndarray:
    """The clock as each row arrives."""
    state = clock[0]
    now = state.now
    at_row = np.empty(len(times))
    for row in range(len(times)):
        if not math.isnan(times[row]):
            time = min(times[row], received_at[row])
            leaps = time - max(now, state.last_message_at) > LEAP_S
            if now == -math.inf:
                # A lone early message, such as news of an old post, is not the stream's start.
                began = time if leaps else min(time, state.last_message_at)
                state.complete_since = began - START_SLACK_S
            now = max(now, state.last_message_at if leaps else time)
            state.last_message_at = time
        at_row[row] = now
    return at_row


@kernel(inner=True)
def silent_until(clock: np.ndarray, time: float) -> bool:
    """Whether having had no message from `now` to `time` means an outage."""
    silence_s = time - clock[0].now
    if silence_s < _SHORTEST_OUTAGE_S or clock[0].wakings < _FEWEST_WAKINGS:
        return False
    # The last hour says less and less about later ones, which may be a night.
    scales = silence_s / _WAKINGS_SCALE_S
    return clock[0].wakings * min(scales, math.sqrt(scales)) >= _WAKINGS_MISSED


@kernel(inner=True)
def move_to(clock: np.ndarray, time: float) -> None:
    state = clock[0]
    if time > state.now:
        if silent_until(clock, time):
            state.complete_since = time
        state.wakings *= math.exp((state.now - time) / _WAKINGS_SCALE_S)
        state.now = time
        state.fired_until = max(state.fired_until, time)
