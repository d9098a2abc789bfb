"""Sum the partitions' reports for the tags that this partition owns, and keep them as series."""

import math
from collections import Counter, defaultdict
from operator import attrgetter

import msgspec

from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.rules import Rules
from stream_hawkes.engine.series import SeriesEngine
from stream_hawkes.engine.state import State
from stream_hawkes.engine.tags_report import (
    MAX_DRIVERS,
    Counted,
    Tally,
    decode_report,
    largest,
    recent_bins,
)
from stream_hawkes.messages.alerts import Driver
from stream_hawkes.settings import Settings

# A tag becomes a series with this many mentions in the recent bins, until a day passes with none.
MIN_MENTIONS = 10
# A quiet tag is refitted after this many mentions, not every hour: fewer are mostly noise.
MENTIONS_PER_REFIT = 300
# Counts that may wait for a partition that has fallen behind. Then their bins become missing.
MAX_WAITING = 1_000_000
_BIN_OVERHEAD = 5
_FEED_BINS = 300


class _Bin(msgspec.Struct, array_like=True, gc=False):
    totals: dict[str, int] = {}
    sources: dict[int, Tally] = {}


class _Progress(msgspec.Struct, array_like=True, gc=False):
    sources_closed: list[float]
    closed: float = -math.inf
    abandoned: float = -math.inf
    heard: set[int] = set()


class _Tracked(msgspec.Struct, array_like=True, gc=False):
    last_mention: int
    usual: float  # mentions per bin, over about a day
    alerting: bool = False


class _Run(msgspec.Struct, gc=False):
    """A tag's counts in the bins just before `end`."""

    end: int
    counts: list[float]


class TagSums:
    def __init__(
        self, number: int, partitions: int, settings: Settings, state: State, rules: Rules
    ) -> None:
        self.series = SeriesEngine(settings, state, "tags", rules, min_news=MENTIONS_PER_REFIT)
        self._watched = rules.watch.tags
        self._bin_s = float(settings.tag_bin)
        self._max_tags = math.ceil(settings.max_tags / partitions)
        self._recent_bins = recent_bins(settings.tag_bin)
        self._day_bins = max(self._recent_bins, round(86400 / settings.tag_bin))
        self._waiting = state.table("tag_waiting", Counted)
        self._recent = state.table("tag_recent", _Bin)
        self._tracked = state.table("tag_tracked", _Tracked)
        self._progress_table = state.table("tag_sums", _Progress)
        self._progress = self._progress_table.rows.setdefault(
            "", _Progress([-math.inf] * partitions)
        )
        self._waiting_size = sum(map(_size, self._waiting.rows.values()))
        self._bins = {int(key): bin for key, bin in self._recent.rows.items()}
        self._recent_mentions: Counter[str] = Counter()
        for bin in self._bins.values():
            self._recent_mentions.update(bin.totals)
        self._runs: defaultdict[str, list[_Run]] = defaultdict(list)  # not yet given to `series`
        self._forgotten: dict[int, _Bin] = {}  # kept until then, for the drivers of alerts

    def receive(self, report: bytes, out: Outputs) -> None:
        """Reports come in order per source. One may be repeated, or say again what others did."""
        news, progress = decode_report(report), self._progress
        for counted in news.counted:
            self._wait(news.source, counted)
        progress.heard.update(bin for bin in news.heard if bin >= progress.closed)
        sources_closed = progress.sources_closed
        sources_closed[news.source] = max(sources_closed[news.source], news.closed)
        if min(sources_closed) > progress.closed:
            self._close_until(min(sources_closed), out)
        if self._waiting_size + len(progress.heard) > MAX_WAITING:
            self._abandon_oldest(out)
        self._progress_table.touch("")

    def _wait(self, source: int, counted: Counted) -> None:
        key = f"{source}/{counted.due}/{counted.bin}"
        if earlier := self._waiting.rows.get(key):
            self._waiting_size -= _size(earlier)
            _raise_to(earlier.tally, counted.tally)
        self._waiting_size += _size(self._waiting.put(key, earlier or counted))

    def _take_waiting(self, until: float) -> dict[int, list[tuple[int, int, Tally]]]:
        """(bin, source, tally) by the bin with which they are due."""
        taken = defaultdict(list)
        for key, counted in sorted(self._waiting.rows.items()):
            if counted.due < until:
                self._waiting.pop(key)
                self._waiting_size -= _size(counted)
                due = int(max(counted.due, self._progress.closed))
                taken[due].append((counted.bin, int(key.partition("/")[0]), counted.tally))
        return taken

    def _take_heard(self, until: float) -> set[int]:
        heard = {bin for bin in self._progress.heard if bin < until}
        self._progress.heard -= heard
        return heard

    def _abandon_oldest(self, out: Outputs) -> None:
        """Give up the older half of the waiting bins: a sum that lacks a source would be wrong."""
        progress = self._progress
        dues = sorted(progress.heard.union(item.due for item in self._waiting.rows.values()))
        until = max(progress.closed, dues[len(dues) // 2] + 1.0)
        lost = self._take_heard(until).union(self._take_waiting(until))
        out.skipped["tag bins given up while a partition lagged"] += len(lost)
        progress.closed = progress.abandoned = until

    def _close_until(self, until: float, out: Outputs) -> None:
        waiting, heard = self._take_waiting(until), self._take_heard(until)
        steps = sorted(heard.union(waiting))
        if not waiting and not self._tracked.rows:
            steps = steps[-self._recent_bins - 1 :]
        for step in steps:
            self._close(step, step in heard, waiting.get(step, []), out)
            if len(self._forgotten) >= _FEED_BINS:
                self._feed_series(out)
        self._feed_series(out)
        self._progress.closed = until

    def _close(
        self, step: int, heard: bool, due: list[tuple[int, int, Tally]], out: Outputs
    ) -> None:
        """Apply what is due with bin `step`: corrections of earlier bins, then its own counts."""
        tracked = self._tracked.rows
        if any(number < step for number, _, _ in due):
            self._feed_series(out)  # so that alerts name the drivers known at their time
        changed: dict[int, set[str]] = {}
        if heard:
            changed[step] = self._open(step)
        for number, source, tally in due:
            if number >= max(step - self._recent_bins, self._progress.abandoned):
                changed.setdefault(number, self._open(number)).update(
                    self._apply(number, source, tally)
                )
        while len(self._bins) > self._recent_bins + 1:
            self._forget(min(self._bins))

        newcomers: set[str] = set()
        for number in sorted(changed):
            tags = changed[number]
            self._follow(tags.intersection(tracked), number, number == step, out)
            newcomers.update(tags.intersection(self._bins[number].totals).difference(tracked))
        if newcomers:
            self._admit(newcomers, out)

    def _open(self, number: int) -> set[str]:
        """Learn that the stream ran in this bin. Returns the tags whose count that settles."""
        if number in self._bins:
            return set()
        self._bins[number] = self._recent.put(str(number), _Bin())
        return set(self._tracked.rows)

    def _apply(self, number: int, source: int, tally: Tally) -> dict[str, int]:
        bin = self._bins[number]
        gains = _raise_to(bin.sources.setdefault(source, Tally()), tally)
        totals, mentions = bin.totals, self._recent_mentions
        for tag, gain in gains.items():
            totals[tag] = totals.get(tag, 0) + gain
            mentions[tag] = mentions.get(tag, 0) + gain
        self._recent.touch(str(number))
        return gains

    def _forget(self, number: int) -> None:
        self._recent.pop(str(number))
        mentions = self._recent_mentions
        bin = self._bins.pop(number)
        if self._runs:
            self._forgotten[number] = bin
        for tag, count in bin.totals.items():
            if left := mentions.pop(tag) - count:
                mentions[tag] = left

    def _follow(self, tags: set[str], number: int, latest: bool, out: Outputs) -> None:
        """Note these tags' counts in a bin, and drop those that have been silent for a day."""
        totals, tracked, silent = self._bins[number].totals, self._tracked.rows, []
        for tag in tags:
            row, runs, count = tracked[tag], self._runs[tag], totals.get(tag, 0)
            if runs and (run := runs[-1]).end == number:
                run.end += 1
                run.counts.append(count)
            else:
                runs.append(_Run(number + 1, [count]))
            if latest:
                row.usual += (count - row.usual) / self._day_bins
            if count and number > row.last_mention:
                row.last_mention = number
            elif not count and number - row.last_mention > self._day_bins:
                silent.append(tag)
        for tag in set(silent) - self._watched:
            self._drop(tag, out)

    def _admit(self, tags: set[str], out: Outputs) -> None:
        """Track the tags that have earned it, if need be in place of much quieter ones."""
        mentions, tracked = self._recent_mentions, self._tracked.rows
        for tag in sorted(tags & self._watched):
            self._track(tag, out)
        ranked = sorted(
            (-self._claim(tag), tag)
            for tag in tags
            if mentions[tag] >= MIN_MENTIONS and tag not in tracked
        )
        unwatched = len(tracked.keys() - self._watched)
        room, rivals = self._max_tags - unwatched, []
        if len(ranked) > max(room, 0):
            rivals = self._rivals(out)
            # Tags in a spike stay for their episode's end, and must not keep others out meanwhile.
            room += min(unwatched - len(rivals), self._max_tags)
        for claim, tag in ranked:
            if room > 0:
                room -= 1
            elif rivals and -claim > 2 * rivals[-1][0]:
                self._drop(rivals.pop()[1], out)
            else:
                break
            self._track(tag, out)

    def _claim(self, tag: str) -> int:
        """Its recent mentions or, if the latest bin holds most of them, what that pace gives."""
        mentions = self._recent_mentions[tag]
        latest = self._bins[max(self._bins)].totals.get(tag, 0)
        return latest * self._recent_bins if latest > max(MIN_MENTIONS, mentions / 2) else mentions

    def _rivals(self, out: Outputs) -> list[tuple[float, str]]:
        """The tags that may give way, with their mentions. The quietest comes last."""
        self._feed_series(out)
        mentions = self._recent_mentions
        rivals = [
            (max(mentions[tag], row.usual * self._recent_bins), tag)
            for tag, row in self._tracked.rows.items()
            if tag not in self._watched and not row.alerting
        ]
        return sorted(rivals, reverse=True)

    def _track(self, tag: str, out: Outputs) -> None:
        """Start with the recent bins, so that a tag that takes off has a past to stand out from."""
        self._tracked.put(
            tag, _Tracked(max(self._bins), self._recent_mentions[tag] / self._day_bins)
        )
        for number in sorted(self._bins):
            self._follow({tag}, number, False, out)

    def _drop(self, tag: str, out: Outputs) -> None:
        self._feed_series(out)
        self._tracked.pop(tag)
        self.series.drop("#" + tag)

    def _feed_series(self, out: Outputs) -> None:
        alerts_before = len(out.alerts)
        for tag, runs in sorted(self._runs.items()):
            self._tracked.touch(tag)
            for run in runs:
                time = (run.end - len(run.counts)) * self._bin_s
                self.series.process_run("#" + tag, time, self._bin_s, run.counts, out)
        self._runs.clear()
        out.alerts[alerts_before:] = sorted(out.alerts[alerts_before:], key=attrgetter("step_time"))
        for alert in out.alerts[alerts_before:]:
            assert alert.series_id is not None
            assert alert.step_time is not None
            tag = alert.series_id[1:]
            self._tracked.rows[tag].alerting = alert.status != "ended"
            number = round(alert.step_time / self._bin_s)
            bin = self._bins.get(number) or self._forgotten.get(number)
            if bin and alert.status != "ended":
                alert.drivers = _drivers(bin, tag)
        self._forgotten.clear()


def _size(counted: Counted) -> int:
    return _BIN_OVERHEAD + len(counted.tally.counts)


def _raise_to(known: Tally, told: Tally) -> dict[str, int]:
    """Counts only grow, so the larger of two is the later. Returns what each tag gained."""
    if not known.counts:
        known.counts, known.drivers = told.counts, told.drivers
        return told.counts
    gains = {}
    for tag, count in told.counts.items():
        if (gain := count - known.counts.get(tag, 0)) > 0:
            gains[tag] = gain
            known.counts[tag] = count
    if gains:
        known.drivers += told.drivers
    return gains


def _drivers(bin: _Bin, tag: str) -> list[Driver]:
    posts: dict[bytes, int] = {}
    for source in sorted(bin.sources):
        posts |= bin.sources[source].read_drivers().get(tag, {})
    return [Driver(post.decode(), count) for post, count in largest(posts, MAX_DRIVERS).items()]
