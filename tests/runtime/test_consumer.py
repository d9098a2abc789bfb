import confluent_kafka as kafka
import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_hawkes.runtime.consumer import new_consumer
from stream_hawkes.runtime.topics import prepare_topics
from tests.deployment import Deployment

SIZES = (300, 40, 1, 200)
# Each transaction ends in a marker, which the broker may write after it has answered the commit.
END = sum(SIZES) + len(SIZES)


async def read(consumer, topic, start, most):
    place, records = TopicPartition(topic, 0), []
    async with consumer:
        consumer.assign([place])
        consumer.seek(place, start)
        while await consumer.position(place) < END:
            more = (await consumer.getmany(timeout_ms=100, max_records=most)).get(place, [])
            assert len(more) <= most
            records += more
    return [(each.offset, each.timestamp, each.value, list(each.headers)) for each in records]


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
async def test_it_reads_what_a_plain_consumer_reads(
    codec, kafka_address, redis_url, name, tmp_path
):
    deployment = Deployment(kafka_address, redis_url, name, tmp_path, 1)
    await prepare_topics(deployment.settings)
    topic = deployment.settings.topic("events")
    producer = kafka.Producer(
        deployment.client_config | {"transactional.id": name, "compression.type": codec}
    )
    producer.init_transactions()
    for number, size in enumerate(SIZES):
        producer.begin_transaction()
        for row in range(size):
            value = None if row == 7 else f"message {row} of transaction {number}"
            producer.produce(topic, value, partition=0, headers={"n": str(row)})
        producer.flush()
        (producer.abort_transaction if number == 1 else producer.commit_transaction)()

    for start, most in ((0, 1000), (123, 50), (299, 1)):
        ours = await read(new_consumer(deployment.settings), topic, start, most)
        plain = AIOKafkaConsumer(bootstrap_servers=kafka_address, isolation_level="read_committed")
        assert len(ours) == 501 - start
        assert ours == await read(plain, topic, start, most)
