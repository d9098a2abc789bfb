from collections import Counter

import numpy as np
import pytest

from stream_hawkes.engine import tags_counter, tags_sums
from stream_hawkes.engine.outputs import Outputs
from stream_hawkes.engine.routing import partition_of, partitions_of
from stream_hawkes.engine.rules import Rules, Watchlist
from stream_hawkes.engine.state import State
from stream_hawkes.engine.tags import TagCounter, TagSums
from stream_hawkes.packed import Packed
from stream_hawkes.settings import Settings

BIN = 300
START = 1_700_000_100  # a bin's start


class Node:
    """One partition's counter and sums, which can restart from what they committed."""

    def __init__(self, number, stream):
        self.number, self.stream, self.stored, self.clock = number, stream, {}, -np.inf
        self.load()

    def load(self):
        stream, self.state = self.stream, State(self.stored)
        arguments = self.number, stream.partitions, stream.settings, self.state
        self.counter, self.sums = TagCounter(*arguments), TagSums(*arguments, stream.rules)
        process_run = self.sums.series.process_run

        def record(key, time, bin_s, counts, out):
            for bin, count in enumerate(counts, int(time - START) // BIN):
                stream.counts[key, bin] = count
            process_run(key, time, bin_s, counts, out)

        self.sums.series.process_run = record

    def commit(self):
        for name, changes in self.state.take_changes().items():
            rows = self.stored.setdefault(name, {})
            rows.update(zip(changes.keys, changes.values, strict=True))
            for key in changes.deleted:
                rows.pop(key, None)

    def count(self, rows):
        out = Outputs()
        if rows:
            times = np.array([row[0] for row in rows], float)
            posts, tags = (np.fromiter((row[at] for row in rows), object) for at in (1, 2))
            clocks = np.maximum(self.clock, np.maximum.accumulate(times))
            self.clock, tagged = clocks[-1], tags.astype(bool)
            self.counter.hear(times, clocks)
            self.counter.add(
                times[tagged], clocks[tagged], Packed.of_texts(posts[tagged]), tags[tagged], out
            )
        self.counter.advance(self.clock, out)
        self.stream.out.skipped += out.skipped
        return out.tag_reports


class Stream:
    def __init__(self, partitions=1, rules=None, **settings):
        self.partitions, self.rules = partitions, rules or Rules()
        self.settings = Settings(**settings)
        self.counts, self.out = {}, Outputs()
        self.nodes = [Node(number, self) for number in range(partitions)]

    def split(self, rows):
        owners = partitions_of([post for _, post, _ in rows], self.partitions)
        return [
            [row for row, owner in zip(rows, owners, strict=True) if owner == node.number]
            for node in self.nodes
        ]

    def deliver(self, reports):
        for owner, report in reports:
            self.nodes[owner].sums.receive(report, self.out)

    def run(self, rows, batch=10**9, restart=False, until_bin=None):
        for start in range(0, len(rows), batch):
            for node, own in zip(self.nodes, self.split(rows[start : start + batch]), strict=True):
                self.deliver(node.count(own))
            for node in self.nodes if restart else ():
                node.commit()
                node.load()
        return self.idle(until_bin) if until_bin else self

    def idle(self, until_bin):
        for node in self.nodes:
            node.clock = START + until_bin * BIN + self.settings.grace
            self.deliver(node.count([]))
        return self

    def series(self, tag):
        return {bin: count for (key, bin), count in self.counts.items() if key == "#" + tag}

    def stored_bytes(self):
        for node in self.nodes:
            node.commit()
        tables = [rows for node in self.nodes for rows in node.stored.values()]
        return sum(len(row) for rows in tables for row in rows.values())


def mentions(bin, count, *tags, post=None):
    return [
        (START + (bin + n / count) * BIN, post or f"p{bin}-{n}", tags or None) for n in range(count)
    ]


def background(bins):
    return [row for bin in bins for row in mentions(bin, 8)]


def in_order(*parts):
    return sorted((row for part in parts for row in part), key=lambda row: row[0])


def busy_rows(seed=0, bins=40):
    """A tenth of the rows are up to 50 minutes late, and #hot takes off near the end."""
    random = np.random.default_rng(seed)
    rows = [
        (
            START + time,
            f"p{random.integers(40)}",
            tuple({f"t{n}" for n in random.integers(6, size=2)}),
        )
        for time in random.uniform(0, bins * BIN, 100 * bins)
    ]
    rows += mentions(bins - 3, 300, "hot", post="viral")
    delays = np.where(random.random(len(rows)) < 0.1, random.uniform(0, 3000, len(rows)), 0)
    return [rows[at] for at in np.argsort([row[0] for row in rows] + delays)]


def true_counts(rows):
    return Counter(("#" + tag, int(time - START) // BIN) for time, _, tags in rows for tag in tags)


def results(stream):
    out = stream.out
    messages = [*out.alerts, *out.forecasts, *out.evaluations]
    return stream.counts, sorted(messages, key=lambda message: message.id), out.rejected


@pytest.mark.parametrize("partitions", [1, 3])
def test_sums_are_exact_with_late_rows(partitions):
    rows = busy_rows()
    stream = Stream(partitions).run(rows, 500, until_bin=42)
    assert {key: count for key, count in stream.counts.items() if count} == true_counts(rows)
    assert not stream.out.rejected


@pytest.mark.parametrize(("batch", "restart"), [(7, False), (333, False), (190, True)])
def test_batches_and_restarts_change_nothing(batch, restart, monkeypatch):
    monkeypatch.setattr(tags_counter, "FOLD_ROWS", 16)
    whole = Stream(3, max_tags=6).run(busy_rows(), until_bin=42)
    assert whole.out.alerts
    assert whole.out.forecasts
    pieces = Stream(3, max_tags=6).run(busy_rows(), batch, restart, until_bin=42)
    assert results(pieces) == results(whole)


def test_reports_may_be_split_repeated_and_regrouped(monkeypatch):
    rows = busy_rows()
    plain = Stream(2).run(rows, until_bin=42)

    monkeypatch.setattr(tags_counter, "MAX_REPORT_BYTES", 90)
    stream = Stream(2)
    for node, own in zip(stream.nodes, stream.split(rows), strict=True):
        stream.deliver(node.count(own[:1500]) * 2)
        node.counter = TagCounter(node.number, 2, stream.settings, State())  # its commits were lost
        node.clock = -np.inf
        for start in range(0, len(own), 217):
            reports = node.count(own[start : start + 217])
            assert all(len(report) <= 90 for _, report in reports)
            stream.deliver(reports)
    assert results(stream.idle(42)) == results(plain)


def test_a_bin_waits_for_every_partition_and_for_the_grace():
    stream = Stream(2)
    owner = stream.nodes[partition_of("#a", 2)]
    for node in stream.nodes:
        stream.deliver(node.count(mentions(0, 10, "a")))
    stream.deliver(stream.nodes[0].count([(START + 9 * BIN, "p", None)]))
    stream.deliver(stream.nodes[1].count([(START + BIN + 29, "p", None), (START, "p", ("a",))]))
    assert not stream.counts
    stream.deliver(stream.nodes[1].count([(START + BIN + 30, "p", None)]))
    assert stream.series("a") == {0: 21}
    owner.commit()
    assert b"#a" in owner.stored["tags"]


def test_no_mention_is_zero_but_silence_is_missing_until_late_rows_fill_it():
    rows = mentions(0, 20, "a") + background([1, 2, 6])
    stream = Stream(2).run(rows, until_bin=7)
    assert stream.series("a") == {0: 20, 1: 0, 2: 0, 6: 0}
    stream.run(mentions(3, 2, "a") + mentions(4, 1, "other"), until_bin=8)
    assert stream.series("a") == {0: 20, 1: 0, 2: 0, 3: 2, 4: 0, 6: 0}


def test_a_row_that_is_too_late_is_counted_as_skipped():
    rows = mentions(0, 20, "a") + background(range(1, 40)) + mentions(0, 3, "a")
    stream = Stream().run(rows, until_bin=41)
    assert stream.series("a")[0] == 20
    assert stream.out.skipped == {"too late for its tags' series": 3}


def test_a_tag_from_nothing_alerts_with_its_drivers_though_all_places_are_taken():
    steady = [mentions(bin, 6, *(f"t{n}" for n in range(40))) for bin in range(60)]
    burst = mentions(30, 50, "new", post="big"), mentions(30, 15, "new", post="small")
    stream = Stream(2, max_tags=10).run(in_order(*steady, *burst, mentions(30, 5, "new")), 300)
    [alert] = stream.out.alerts
    assert (alert.series_id, alert.time, alert.observed) == ("#new", START + 30 * BIN, 70)
    assert [(d.post_id, d.count) for d in alert.drivers[:2]] == [("big", 50), ("small", 15)]
    assert sum(bin == 55 for _, bin in stream.counts) <= 11


def test_a_spiking_tag_keeps_its_place_until_its_episode_ends():
    steady = [mentions(bin, 3, "steady") for bin in range(90)]
    rival = [mentions(bin, 9, "rival") for bin in range(40, 90)]
    stream = Stream(max_tags=2).run(in_order(*steady, *rival, mentions(12, 40, "flash")), 50)
    assert [a.status for a in stream.out.alerts if a.series_id == "#flash"] == ["started", "ended"]
    assert stream.series("rival")


def test_a_tag_takes_off_while_every_tracked_one_is_in_a_spike():
    rows = in_order(background(range(90)), mentions(12, 40, "first"), mentions(14, 400, "second"))
    alerts = Stream(max_tags=1).run(rows, 50).out.alerts
    assert Counter(a.status for a in alerts) == {"started": 2, "ended": 2}


def test_the_start_of_the_stream_is_no_spike():
    rows = in_order(mentions(0, 3, "a"), *(mentions(bin, 200, "a") for bin in range(1, 20)))
    assert not Stream().run(rows).out.alerts


def test_rare_tags_are_tracked_only_if_watched_and_quiet_ones_are_dropped():
    rows = mentions(0, 1, "rare", "mine") + mentions(1, 12, "brief") + background(range(2, 400))
    stream = Stream(rules=Rules(watch=Watchlist(tags=frozenset({"#Mine"})))).run(rows, 1000)
    assert not stream.series("rare")
    assert max(stream.series("mine")) == 398
    assert max(stream.series("brief")) == 290


def test_a_flood_of_tags_is_bounded_and_spares_the_one_that_matters(monkeypatch):
    monkeypatch.setattr(tags_counter, "FOLD_ROWS", 200)
    monkeypatch.setattr(tags_counter, "MAX_TAGS_PER_BIN", 100)
    flood = [(START + n / 100, f"p{n}", (f"junk{n}",)) for n in range(20_000)]
    stream = Stream().run(in_order(flood, mentions(0, 400, "real")), 1000)
    assert stream.stored_bytes() < 10_000
    assert stream.idle(1).counts == {("#real", 0): 400}


def test_years_without_tags_leave_no_state():
    rows = [(START + 4000 * n, f"p{n}", None) for n in range(30_000)]
    stream = Stream(2).run(rows, 5000)
    assert stream.stored_bytes() < 1000


def test_a_stalled_partition_makes_old_bins_missing_and_never_wrong(monkeypatch):
    monkeypatch.setattr(tags_sums, "MAX_WAITING", 200)
    stream = Stream(2)
    for node in stream.nodes:
        for bin in range(100):
            stream.deliver(node.count(mentions(bin, 10, "a")))
    series = stream.idle(100).series("a")
    assert set(series.values()) == {20}
    assert 10 < len(series) < 40
    assert stream.out.skipped["tag bins given up while a partition lagged"]
