"""The demo's stream: a simulated past to learn from, then a present that runs faster than life."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator
from itertools import cycle

import numpy as np

from stream_hawkes.events import Events
from stream_hawkes.formats.decoded import Decoded
from stream_hawkes.models.simulate import Breakout, TagSpike, firehose

HOUR_S = 3600.0
# Long enough for posts to finish, so that there are scores to show.
PAST_H = 60
POSTS_PER_HOUR = 250
_TICK_S = 0.5
_STORY_EVERY_H = 5
_PLANNED_H = 90 * 24

# A tag, and the post that sets it off.
_STORIES = (
    ("transit", "Signal fault: every line through the centre has stopped until the evening."),
    ("weather", "Hail the size of plums on the east side just now. Get your bikes indoors."),
    ("地铁", "新线路今天提前开通，首日全线免费，换乘只要两分钟。"),
    ("science", "The lab has put all ten years of its data online, with the code behind it."),
    ("music", "Surprise concert on the library steps tonight. No tickets, just turn up."),
)
_UNTAGGED = (
    "我家的猫学会了按电梯，现在它每天自己下楼晒太阳。",
    "My grandmother, 91, has just finished the degree that she began in 1954.",
    "Drew every bridge in the city from memory, then went and checked. A thread of mistakes.",
)


class DemoStream:
    def __init__(self, seed: int, now: float) -> None:
        # Always early afternoon for the simulated audience, whatever the viewer's hour.
        self._present = (now // 86400 - 1) * 86400 + 13 * HOUR_S
        breakouts, spikes = _plant(self._present)
        self._batches: Iterator[Events] = firehose(
            seed=seed,
            start=self._present - PAST_H * HOUR_S,
            hours=math.inf,
            posts_per_hour=POSTS_PER_HOUR,
            breakouts=breakouts,
            tag_spikes=spikes,
        )
        self._ahead = Events.of(0)

    def past(self) -> Iterator[Decoded]:
        for hours_ago in range(PAST_H - 6, -1, -6):
            yield self._until(self._present - hours_ago * HOUR_S)

    async def live(self, speed: float) -> AsyncIterator[Decoded]:
        """Never ends. `speed` simulated seconds pass in each real one, if the engine keeps up."""
        clock, ticked_at = self._present, time.monotonic()
        while True:
            await asyncio.sleep(_TICK_S)
            # A machine that slept does not wake to days of backlog.
            elapsed_s, ticked_at = min(time.monotonic() - ticked_at, 4 * _TICK_S), time.monotonic()
            clock += speed * elapsed_s
            yield self._until(clock)

    def _until(self, clock: float) -> Decoded:
        parts = [self._ahead]
        while not len(parts[-1]) or parts[-1].time[-1] <= clock:
            parts.append(next(self._batches))
        events = Events.concat(parts)
        due = int(np.searchsorted(events.time, clock, "right"))
        self._ahead = events[due:]
        return Decoded(events[:due])


def _plant(present: float) -> tuple[list[Breakout], list[TagSpike]]:
    """A story every few hours, the first of them under way at `present`, and one that is over."""
    starts = [present + hours * HOUR_S - 2000 for hours in range(0, _PLANNED_H, _STORY_EVERY_H)]
    stories = [*zip(starts, cycle(_STORIES)), (present - 20 * HOUR_S, _STORIES[-1])]
    breakouts = [
        Breakout(at, 9000, f"{text} #{tag}", tag, 0.75 * HOUR_S) for at, (tag, text) in stories
    ]
    breakouts += [
        Breakout(at - 2 * HOUR_S, 3500, text, None, HOUR_S)
        for at, text in zip(starts, cycle(_UNTAGGED))
    ]
    return breakouts, [TagSpike(at + 240, tag, 120) for at, (tag, _) in stories]
