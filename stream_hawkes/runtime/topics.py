"""A deployment's topics."""

import asyncio
import logging

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from stream_hawkes.engine.outputs import ROLES
from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.runtime.connections import open_admin
from stream_hawkes.settings import Settings

log = logging.getLogger(__name__)

DEFAULT_PARTITIONS = 4
# Partition p of each of these is read by one worker, so they have equally many.
INPUT_ROLES = ("events", "volumes", "relay")
# Marks a message in the native format, whatever --format the worker has.
NATIVE_HEADER = ("stream-hawkes-format", b"native")

_BROKER_DEFAULT = -1
_CREATION_WAIT_S = 30


async def partition_counts(admin: AIOKafkaAdminClient) -> dict[str, int]:
    # Asking about a topic by name could create it.
    return {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}


async def prepare_topics(settings: Settings) -> int:
    """Create the missing topics, and return the number of partitions of the input."""
    admin = await open_admin(settings)
    try:
        return await _ensure_topics(admin, settings)
    finally:
        await admin.close()


def changed_partitions(settings: Settings, topic: str, count: int, expected: int) -> Exception:
    return StreamHawkesError(
        f"The number of partitions has changed: {topic} has {count}, and the rest of the "
        f"deployment has {expected}. Posts cannot move between partitions. Start a new deployment "
        f"with another --name and --events-topic {settings.topic('events')} to rebuild from it."
    )


async def _ensure_topics(admin: AIOKafkaAdminClient, settings: Settings) -> int:
    counts = await partition_counts(admin)
    events = settings.topic("events")
    if events in counts:
        await _warn_if_compacted(admin, events)
    else:
        if settings.events_topic:
            log.warning("There is no topic %s, so it is created. Is --events-topic right?", events)
        counts = await _create(admin, [events], settings.partitions or DEFAULT_PARTITIONS)
    partitions = counts[events]
    if settings.partitions not in (None, partitions):
        raise StreamHawkesError(
            f"Topic {events} has {partitions} partitions, not {settings.partitions}. Leave out "
            "--partitions, or start a new deployment with another --name."
        )
    topics = [settings.topic(role) for role in (*INPUT_ROLES, *ROLES)]
    if missing := [topic for topic in topics if topic not in counts]:
        counts = await _create(admin, missing, partitions)
    for topic in map(settings.topic, INPUT_ROLES):
        if counts[topic] != partitions:
            raise changed_partitions(settings, events, partitions, counts[topic])
    return partitions


async def _warn_if_compacted(admin: AIOKafkaAdminClient, topic: str) -> None:
    """It does no harm if each message has a key of its own."""
    asked = ConfigResource(ConfigResourceType.TOPIC, topic, {"cleanup.policy": None})
    [answer] = await admin.describe_configs([asked])
    # With no right to see it, there is no setting in the answer.
    if any("compact" in setting[1] for setting in answer.resources[0][-1]):
        log.warning(
            "Topic %s is compacted: of the forwards that share a key, Kafka keeps only the last, "
            "and counts from a backlog will be low. Set its cleanup.policy to delete.",
            topic,
        )


async def _create(admin: AIOKafkaAdminClient, topics: list[str], partitions: int) -> dict[str, int]:
    wanted = [NewTopic(topic, partitions, 1) for topic in topics]
    for topic in wanted:
        topic.replication_factor = _BROKER_DEFAULT  # which NewTopic's constructor refuses
    for topic, code, *why in (await admin.create_topics(wanted)).topic_errors:
        if errors.for_code(code) not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise StreamHawkesError(
                f"Kafka would not create topic {topic}: {errors.for_code(code).__name__} "
                f"{why[0] if why else ''}. Create it yourself, with {partitions} partitions."
            )
    for _ in range(_CREATION_WAIT_S * 10):
        counts = await partition_counts(admin)
        if all(counts.get(topic) for topic in topics):
            return counts
        await asyncio.sleep(0.1)
    raise StreamHawkesError(f"Kafka accepted topics {', '.join(topics)} but does not list them.")
