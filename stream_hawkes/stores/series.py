"""Read one series from a store, whichever worker owns it."""

from typing import NamedTuple

import numpy as np

from stream_hawkes.engine.series_forecaster import Latest, SeriesForecast
from stream_hawkes.engine.series_rows import Series, page_keys, read_pages
from stream_hawkes.engine.state import row_decoder
from stream_hawkes.messages.volumes import VolumeForecast
from stream_hawkes.stores.protocol import Store


class StoredSeries(NamedTuple):
    """The recent bins from `start` on. NaN is a missing count or an unknown stimulus."""

    bin_s: float
    start: float
    counts: np.ndarray
    stimulus: np.ndarray
    forecast: VolumeForecast | None


async def read_series(
    store: Store, partition: int, name: str, series_id: str, last_bins: int | None = None
) -> StoredSeries | None:
    """`name` is the SeriesEngine's. Returns None until the series has a count."""
    [head] = await store.get(partition, name, [series_id])
    if head is None or not (series := row_decoder(Series)(head)).observed:
        return None
    start = max(series.first, series.end - last_bins) if last_bins else series.first
    keys = page_keys(series_id, start, series.end)

    async def column(table: str) -> np.ndarray:
        rows = zip(keys, await store.get(partition, table, keys), strict=True)
        pages = {key: row_decoder(np.ndarray)(row) for key, row in rows if row}
        return read_pages(pages, series_id, start, series.end)

    [latest] = await store.get(partition, f"{name}_latest", [series_id])
    return StoredSeries(
        series.bin_s,
        series.start_of(start),
        await column(f"{name}_counts"),
        await column(f"{name}_stimulus"),
        SeriesForecast.decoder.decode(row_decoder(Latest)(latest).message) if latest else None,
    )
