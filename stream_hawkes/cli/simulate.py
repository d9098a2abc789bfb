"""`stream-hawkes simulate`."""

import gzip
import math
import time
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING, Any

import click

from stream_hawkes.cli.options import Duration
from stream_hawkes.cli.progress import progress

if TYPE_CHECKING:
    from stream_hawkes.events import Events

_LIVE_TICK_S = 0.05


@click.command()
@click.option("--out", "-o", default="-", metavar="FILE", help="Where to write.  [default: stdout]")
@click.option("--csv", "as_csv", is_flag=True, help="Write CSV. A FILE.csv or .csv.gz implies it.")
@click.option("--duration", type=Duration(), help="Event time to cover.  [default: 3d]")
@click.option(
    "--posts-per-hour",
    type=click.FloatRange(0, 1e8),
    default=1000,
    show_default=True,
    help="Each post brings about 6 events.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option(
    "--start",
    type=click.FloatRange(0, 4e9),
    metavar="EPOCH",
    help="The first moment, in epoch seconds.  [default: 2025-01-01 UTC]",
)
@click.option("--live", is_flag=True, help="Start now and keep to the wall clock, without end.")
@click.option("--habits-change", type=Duration(), help="When the audience changes its habits.")
@click.option("--breakout", type=Duration(), multiple=True, help="When a post takes off.")
@click.option("--tag-spike", type=Duration(), multiple=True, help="When #breaking spikes.")
@click.option("--series", type=click.IntRange(0, 10**6), default=0, help="Volume series to add.")
@click.option(
    "--bin", "bin_s", type=Duration(), default="5m", show_default=True, help="Their bins."
)
def simulate(
    out: str,
    as_csv: bool,
    duration: float | None,
    posts_per_hour: float,
    seed: int,
    start: float | None,
    live: bool,
    habits_change: float | None,
    breakout: tuple[float, ...],
    tag_spike: tuple[float, ...],
    series: int,
    bin_s: float,
) -> None:
    """Write a simulated stream as JSON Lines or CSV.

    "When" is a duration from the start, such as 36h.
    """
    from stream_hawkes.formats.encode import encode_native
    from stream_hawkes.models.simulate import DEFAULT_START, Breakout, TagSpike, firehose

    if live and start is not None:
        raise click.UsageError("--live starts now, so it takes no --start.")
    if duration == 0:
        raise click.UsageError("--duration must be above 0.")
    if not posts_per_hour and not series:
        raise click.UsageError("With --posts-per-hour 0 and no --series there is nothing to write.")
    if start is None:
        start = time.time() if live else DEFAULT_START
    batches = firehose(
        seed=seed,
        start=start,
        hours=duration / 3600 if duration else math.inf if live else 72,
        posts_per_hour=posts_per_hour,
        habits_change_at=math.inf if habits_change is None else start + habits_change,
        breakouts=[Breakout(start + after) for after in breakout],
        tag_spikes=[TagSpike(start + after, "breaking") for after in tag_spike],
        series=series,
        bin_s=bin_s,
    )
    as_csv = as_csv or out.lower().endswith((".csv", ".csv.gz"))
    with _opened(out) as file, progress("Simulating") as advance:
        for number, events in enumerate(_at_wall_speed(batches) if live else batches):
            if as_csv:
                _write_csv(events, file, header=number == 0)
            else:
                file.write(b"\n".join([*encode_native(events), b""]))
            file.flush()
            if not live:
                advance(len(events))


def _opened(path: str) -> Any:
    return gzip.open(path, "wb", 4) if path.endswith(".gz") else click.open_file(path, "wb")


def _at_wall_speed(batches: Iterable["Events"]) -> Iterator["Events"]:
    for events in batches:
        while len(events):
            time.sleep(max(events.time[0] - time.time(), 0))
            if due := int(events.time.searchsorted(time.time(), "right")):
                yield events[:due]
                events = events[due:]
            if len(events):
                time.sleep(_LIVE_TICK_S)


def _write_csv(events: "Events", file: IO[bytes], header: bool) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    from stream_hawkes.events import VOLUME

    is_volume, details = events.kind == VOLUME, events.details.tolist()
    columns = {
        "type": np.array(["forward", "post", "volume"])[events.kind],
        "post_id": pa.array(events.key, pa.string(), mask=is_volume),
        "time": events.time,
        "posted_at": events.posted_at,
        "event_id": events.event_id,
        "followers": events.followers,
        "tags": [tags and " ".join(tags) for tags in events.tags.tolist()],
        "author": [said and said.author for said in details],
        "text": [said and said.text for said in details],
        "series_id": pa.array(events.key, pa.string(), mask=~is_volume),
        "count": events.count,
        "bin_s": events.bin_s,
    }
    table = pa.table({name: pa.array(cells, from_pandas=True) for name, cells in columns.items()})
    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=header))
