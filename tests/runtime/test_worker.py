import json
import signal
import time

import confluent_kafka as kafka
import numpy as np
import pytest
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

import stream_hawkes
from stream_hawkes.engine.routing import partitions_of
from stream_hawkes.events import Events
from stream_hawkes.formats.encode import encode_native
from stream_hawkes.messages.posts import Forecast
from tests.deployment import Deployment, wait_until
from tests.streams import HOUR, T0, forwards, simulated

EVENTS = simulated(start=T0, hours=100, posts_per_hour=30, series=3, bin_s=1800)
HALF = len(EVENTS) // 2


@pytest.fixture
def deployment(kafka_address, redis_url, name, tmp_path):
    with Deployment(kafka_address, redis_url, name, tmp_path) as deployment:
        yield deployment


@pytest.fixture
def halfway(deployment):
    """A deployment whose worker has processed half of EVENTS and stopped."""
    deployment.create_topics()
    deployment.produce(EVENTS[:HALF])
    worker = deployment.start_worker()
    deployment.wait_until_caught_up()
    assert worker.stop() == 0
    return deployment


@pytest.fixture
def admin(deployment):
    return AdminClient(deployment.client_config)


def done(futures):
    for future in futures.values():
        future.result(30)


def test_publish_worker_and_subscribe_give_exactly_what_replay_writes(deployment, tmp_path):
    # Thin, so that some partitions' last events are long before the file's.
    events = simulated(start=T0, hours=90, posts_per_hour=2)
    events = Events.concat([events, forwards("last", [1, 2], T0 + 120 * HOUR)])
    file = tmp_path / "events.jsonl"
    file.write_bytes(b"\n".join([*encode_native(events), b'{"post_id": "a"}']))
    deployment.run("replay", file, "--out", tmp_path, "--partitions", 3, check=True)
    deployment.start_worker("--partitions", "3").wait_for("Took partition")
    assert "rejected 1" in deployment.run("publish", file, check=True).stdout

    for role in ("forecasts", "evaluations", "rejected"):
        expected = sorted((tmp_path / f"{role}.jsonl").read_text().splitlines())
        wait_until(lambda r=role, lines=expected: len(deployment.read(r)) >= len(lines), role, 30)
        printed = deployment.run("subscribe", role, "--from-start", "--idle-exit", "1s").stdout
        assert sorted(printed.splitlines()) == expected != []

    where = {"kafka": deployment.settings.kafka, "name": deployment.settings.name}
    typed = list(stream_hawkes.subscribe("forecasts", from_start=True, idle_exit=1, **where))
    assert len(typed) == len(deployment.read("forecasts"))
    assert any(isinstance(each, Forecast) and each.age_h == 6 for each in typed)
    assert not list(stream_hawkes.subscribe("forecasts", idle_exit=0.5, **where))


@pytest.mark.parametrize("batch_size", [37, 20_000])
def test_a_backlog_gives_replays_outputs_at_any_batch_size_and_after_kill_9(deployment, batch_size):
    deployment.create_topics()
    deployment.produce(EVENTS[:HALF])
    worker = deployment.start_worker("--batch-size", str(batch_size))
    wait_until(lambda: deployment.read("forecasts"), "a first forecast")
    worker.stop(signal.SIGKILL)
    deployment.produce(EVENTS[HALF:])
    deployment.start_worker("--batch-size", str(batch_size))
    deployment.assert_outputs_are_replays(EVENTS)


@pytest.mark.parametrize(
    ("keying", "backlog"), [("none", True), ("librdkafka", False), ("other", True)]
)
def test_forecasts_are_the_same_however_messages_are_keyed(deployment, keying, backlog):
    deployment.create_topics()
    if backlog:
        deployment.produce(EVENTS, keying)
    for worker in [deployment.start_worker("--batch-size", "500") for _ in range(2)]:
        worker.wait_for("Took partition")
    if not backlog:
        deployment.wait_until_caught_up()
        deployment.produce(EVENTS, keying)
    deployment.assert_outputs_are_replays(EVENTS, in_order=False)


def test_a_partition_that_arrives_days_after_the_others_gets_the_same_post_forecasts(deployment):
    events = EVENTS[np.isnan(EVENTS.count)]
    events.tags[:] = None
    deployment.create_topics()
    deployment.start_worker()
    owners = partitions_of(events.key, 3)
    deployment.produce(events[(owners > 0) | (np.arange(len(events)) < 2000)])
    deployment.wait_until_caught_up()
    deployment.produce(events[(owners == 0) & (np.arange(len(events)) >= 2000)])
    deployment.assert_outputs_are_replays(events)


def test_a_quiet_live_post_is_refitted_by_the_wall_clock_and_has_an_intensity(deployment):
    deployment.start_worker("--grace", "1s", "--partitions", "3").wait_for("Took partition")
    posted_at = time.time() - 6 * HOUR + 3
    deployment.produce(forwards("微博", np.linspace(0, 6 * HOUR - 4, 50), posted_at))
    [forecast] = wait_until(
        lambda: [each for each in deployment.read("forecasts") if each["age_h"] == 6], "a forecast"
    )
    assert forecast["observed"] == 50
    assert time.time() > forecast["as_of"] + 1

    answer = deployment.run("intensity", "微博", "unknown")
    assert json.loads(answer.stdout)["intensity"] == pytest.approx(
        forecast["sehp"]["intensity"], rel=0.3
    )
    assert "unknown" in answer.stderr


def test_repeats_do_not_hold_back_the_clock(deployment):
    deployment.start_worker("--grace", "1s", "--partitions", "3").wait_for("Took partition")
    ages_s = np.linspace(0, 897, 20)
    events = forwards("a", ages_s, time.time() - 1000, event_id=[f"e{age}" for age in ages_s])
    producer = deployment.producer()

    def sent_again_and_forecast():
        deployment.produce(events, producer=producer)
        return deployment.read("forecasts")

    assert wait_until(sent_again_and_forecast, "a forecast")[0]["observed"] == 20


def test_publish_warns_of_history_behind_the_topic_and_of_compaction(deployment, admin, tmp_path):
    topic = NewTopic(
        deployment.settings.topic("events"), 3, 1, config={"cleanup.policy": "compact"}
    )
    done(admin.create_topics([topic]))
    deployment.create_topics()
    deployment.produce(forwards("a", [1], T0 + 72 * HOUR))
    for hours, is_behind in ((0, True), (73, False)):
        (tmp_path / "in.csv").write_text(f"post_id,time\nb,{T0 + hours * HOUR}\n")
        said = deployment.run("publish", tmp_path / "in.csv", check=True).stderr
        assert "is compacted" in said
        assert ("another --name" in said) == is_behind


def test_bad_messages_go_to_the_dead_letter_topic_and_the_rest_goes_on(deployment):
    deployment.create_topics()
    tomorrow = json.dumps({"post_id": "a", "time": time.time() + 86400}).encode()
    deployment.produce_raw([b"{broken", b"\xff\xfe", tomorrow, None])
    worker = deployment.start_worker()
    worker.wait_for("Nothing in the input is usable")
    deployment.produce(EVENTS)
    deployment.assert_outputs_are_replays(EVENTS)
    rejected = deployment.read("rejected")
    assert [(each["source"], each["position"]) for each in rejected] == [
        (f"{deployment.settings.name}.events/0", offset) for offset in range(3)
    ]
    assert "future" in rejected[2]["reason"]


def test_a_start_with_the_wrong_format_says_so_and_loses_nothing(deployment):
    deployment.create_topics()
    deployment.produce(events := EVENTS[np.isnan(EVENTS.count)])
    worker = deployment.start_worker("--format", "mastodon")
    worker.wait_for("Nothing in the input is usable")
    assert worker.stop() == 0
    deployment.start_worker()
    deployment.assert_outputs_are_replays(events)


def test_sigterm_leaves_nothing_to_send_again_and_changed_settings_are_refused(halfway):
    assert halfway.table("outbox") == [{}] * 3
    halfway.start_worker("--refit-ages", "1h").fails_with("was made with --refit-ages 15m,30m")
    halfway.produce(EVENTS[HALF:])
    halfway.start_worker()
    halfway.assert_outputs_are_replays(EVENTS)
    ids = [each["id"] for each in halfway.received["forecasts"]]
    assert len(ids) == len(set(ids))


def start_with_fault(deployment, fault):
    (fault_file := deployment.folder / "fault").write_text(fault)
    return deployment.start_worker(module="tests.faulty_worker", FAULT_FILE=str(fault_file))


def test_sigterm_during_a_rebalance_leaves_the_group(deployment):
    worker = start_with_fault(deployment, "stop while joining")
    assert worker.process.wait(120) == 0
    assert "Leaving without waiting" not in worker.log
    admin, group = AdminClient(deployment.client_config), f"{deployment.settings.name}.webhooks"
    assert admin.describe_consumer_groups([group])[group].result().members == []


def test_sigterm_ends_a_worker_whose_clients_hang_while_closing(deployment):
    worker = start_with_fault(deployment, "hang while closing")
    worker.wait_for("Took partition")
    assert worker.stop() == 0
    assert "Leaving without waiting" in worker.log


def test_an_emptied_redis_is_rebuilt_from_kafka(deployment):
    deployment.create_topics()
    deployment.produce(EVENTS[:HALF], "librdkafka")
    worker = deployment.start_worker()
    deployment.wait_until_caught_up()
    deployment.redis.delete(*deployment.redis.keys(f"{deployment.settings.name}:*"))
    deployment.produce(EVENTS[HALF:], "librdkafka")
    deployment.assert_outputs_are_replays(EVENTS, in_order=False)
    assert "Redis lost commits" in worker.log


def test_input_that_retention_removed_stops_the_worker_until_told_to_go_on(halfway, admin):
    halfway.produce(EVENTS[HALF : HALF + 500])
    topic = halfway.settings.topic("events")
    done(admin.delete_records([kafka.TopicPartition(topic, n, kafka.OFFSET_END) for n in range(3)]))
    halfway.start_worker().fails_with("--on-lost-input continue")

    once = halfway.start_worker("--on-lost-input", "continue")
    halfway.wait_until_caught_up()
    assert once.stop() == 0
    halfway.produce(EVENTS[HALF + 500 :])
    halfway.start_worker()
    halfway.wait_until_caught_up()
    resumed_at = EVENTS.time[HALF + 500]
    later = [
        f for f in halfway.read("forecasts") if "post_id" in f and f["as_of"] > resumed_at + HOUR
    ]
    assert {f["partial_history"] for f in later if f["posted_at"] < resumed_at} == {True}
    assert {f["partial_history"] for f in later if f["posted_at"] > resumed_at + HOUR} == {False}


def test_a_transactions_marker_is_neither_backlog_nor_lost_input(deployment, admin):
    deployment.create_topics()
    producer = deployment.producer(**{"transactional.id": deployment.settings.name})
    producer.init_transactions(60)
    producer.begin_transaction()
    deployment.produce(EVENTS[:500], producer=producer)
    producer.commit_transaction(60)
    worker = deployment.start_worker()

    def status():
        return json.loads(deployment.run("status", "--json").stdout)

    wait_until(lambda: status()["events"] == 500 and not status()["lag_messages"], "no backlog")
    assert worker.stop() == 0
    topic = deployment.settings.topic("events")
    done(admin.delete_records([kafka.TopicPartition(topic, n, kafka.OFFSET_END) for n in range(3)]))
    deployment.start_worker()
    deployment.wait_until_caught_up()


def test_a_recreated_topic_is_noticed_even_when_it_has_grown_past_the_stored_offset(halfway, admin):
    topic = halfway.settings.topic("events")
    done(admin.delete_topics([topic]))
    wait_until(lambda: topic not in admin.list_topics().topics, "the deletion")
    halfway.create_topics()
    halfway.start_worker().fails_with("recreated")
    halfway.produce(EVENTS)
    halfway.start_worker().fails_with("recreated")


def test_a_changed_partition_count_is_refused(halfway, admin):
    for roles in (["events"], ["volumes", "relay"]):
        done(admin.create_partitions([NewPartitions(halfway.settings.topic(r), 5) for r in roles]))
        halfway.start_worker().fails_with("The number of partitions has changed")
