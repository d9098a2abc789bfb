"""The consumer of the input topics. Its `getmany` gives records as aiokafka's C code reads them.

aiokafka would wrap each record in Python, which costs as much as decoding it. Here its code for
checksums, transactions and offsets runs as it is, but on one stand-in for each run of records.
That leans on private classes, so pyproject.toml holds aiokafka to one minor version.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol

from aiokafka import AIOKafkaConsumer
from aiokafka.consumer import fetcher
from aiokafka.coordinator.assignors.range import RangePartitionAssignor

from stream_hawkes.runtime.connections import kafka_options
from stream_hawkes.settings import Settings

POLL_MS = 100


class Record(Protocol):
    offset: int
    timestamp: int
    value: bytes | None
    headers: list[tuple[str, bytes]]


def new_consumer(settings: Settings) -> AIOKafkaConsumer:
    fetcher.FetchResult = _FetchResult
    session_ms = round(1000 * settings.session_timeout)
    return AIOKafkaConsumer(
        **kafka_options(settings),
        group_id=settings.name,
        # Ranges give one worker partition p of every topic.
        partition_assignment_strategy=[RangePartitionAssignor],
        enable_auto_commit=False,
        auto_offset_reset="none",
        isolation_level="read_committed",
        session_timeout_ms=session_ms,
        heartbeat_interval_ms=min(1000, session_ms // 4),
        fetch_max_wait_ms=POLL_MS,
        metadata_max_age_ms=30_000,
        # Only a mark: other consumers in this process stay as they are.
        value_deserializer=_FetchResult,
    )


class _Run(NamedTuple):
    offset: int  # of the last
    records: list[Record]


class _InRuns:
    """Poses as a fetch's record batches, and as each of them in turn."""

    def __init__(self, batches: Any) -> None:
        self.has_next, self._next_batch = batches.has_next, batches.next_batch
        self.most = 0

    def next_batch(self) -> "_InRuns":
        self._batch = self._next_batch()
        return self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Record:
        return next(self._batch)

    def __iter__(self) -> Iterator[_Run]:
        # A batch that is asked for an iterator twice starts again.
        records = chain(self._batch)
        while run := list(islice(records, self.most)):
            yield _Run(run[-1].offset, run)


class _FetchResult(fetcher.FetchResult):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        source, self._runs = self._partition_records, None
        if source._value_deserializer is _FetchResult:
            source._records = self._runs = _InRuns(source._records)
            source._consumer_record = lambda _, run: run.records

    def getall(self, max_records: int) -> list[Any]:
        if self._runs is None:
            return super().getall(max_records)
        records: list[Record] = []
        while self.has_more() and len(records) < max_records:
            self._runs.most = max_records - len(records)
            wanted_from = self._partition_records.next_fetch_offset
            for run in super().getall(1):
                # A fetch begins with the whole batch that holds the offset asked for.
                is_new = run[0].offset >= wanted_from
                records += run if is_new else (each for each in run if each.offset >= wanted_from)
        return records
