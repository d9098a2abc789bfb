import asyncio
import csv
import io

import numpy as np
import pytest
from redis.asyncio import Redis

from stream_hawkes.events import DELETE, Details, Events
from stream_hawkes.messages.posts import Evaluation, Forecast
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.settings import Settings
from stream_hawkes.stores.memory import MemoryStore
from stream_hawkes.stores.redis import RedisStore
from stream_hawkes.web.export import to_csv
from tests.web import scene
from tests.web.scene import NOW, get


@pytest.fixture
async def api():
    async with scene.client(await scene.filled()) as session:
        yield session


async def table(api, path, **query):
    response = await api.get(f"/api/{path}.csv", params=query)
    return list(csv.DictReader(io.StringIO(await response.text("utf-8-sig"))))


async def test_posts_of_all_partitions_are_ranked_by_what_their_forecasts_still_expect(api):
    out = scene.played()[1]
    forecasts = [f for f in out.forecasts if isinstance(f, Forecast)]
    forecasts += [alert.forecast for alert in out.alerts if alert.forecast]
    latest = {f.post_id: f for f in sorted(forecasts, key=lambda f: f.as_of)}
    clock = (await get(api, "status"))["clock"]
    growth = {
        key: f.count[-1]
        - np.interp((clock - f.posted_at) / 3600, [f.age_h, *f.ages_h], [f.observed, *f.count])
        for key, f in latest.items()
    }
    best = sorted(growth, key=growth.get, reverse=True)[:10]

    posts = (await get(api, "board", limit=10))["posts"]

    assert [post["post_id"] for post in posts] == best
    assert [post["expected_growth"] for post in posts] == pytest.approx([growth[k] for k in best])


async def test_the_board_leads_with_a_spike_and_a_breakout(api):
    board = await get(api, "board")
    assert {alert["kind"] for alert in board["alerts"]} == {"spike", "breakout"}
    assert board["topics"][0]["alert"]
    assert board["posts"][0]["text"] == scene.BREAKOUT_TEXT
    assert board["posts"][0]["alert"]


@pytest.mark.parametrize(
    ("search", "found"),
    [("LINKED @ada", scene.ODD_ID), ("onerror", "markup"), ("small", "small")],
)
async def test_search_finds_words_authors_and_any_live_id(api, search, found):
    assert [post["post_id"] for post in (await get(api, "posts", q=search))["posts"]] == [found]


async def test_filters(api):
    everything = (await get(api, "posts", limit=200))["posts"]
    alerting = await get(api, "board", only="alerts", limit=200)
    new = (await get(api, "posts", only="new", limit=200))["posts"]
    assert alerting["posts"] == [post for post in everything if post["alert"]]
    assert {bool(topic["alert"]) for topic in alerting["topics"]} == {True}
    assert new == [post for post in everything if post["age_h"] < 3]
    assert 0 < len(new) < len(everything)


async def test_a_post_has_its_curve_its_forecasts_and_the_fitted_intensity(api):
    post = await get(api, "post", id=scene.ODD_ID)
    ages_h = np.linspace(0, 1, 201)[1:] ** 2 * 1500 / 3600
    fit, at_h = post["forecasts"][-1]["sehp"], np.array(post["seen"]["ages_h"])
    delays = at_h[:, None] - ages_h
    pulls = np.where(delays >= 0, np.exp(-fit["beta"] * delays.clip(0)), 0).sum(axis=1)

    assert (post["forwards"], post["url"]) == (200, scene.LINK)
    assert post["seen"]["count"] == (delays >= 0).sum(axis=1).tolist()
    expected = fit["v"] * np.exp(-fit["beta"] * at_h) + fit["alpha"] * pulls
    assert post["seen"]["intensity"] == pytest.approx(expected, rel=1e-3, abs=1e-3)


async def test_a_breakout_before_the_first_refit_has_its_forecast_on_its_page():
    engine, store = LocalEngine(Settings(), tracked=True), MemoryStore()
    out = engine.process(scene.post("fast", NOW, 1000, over_s=300))
    await scene.commit(store, [engine.states[0].take_changes()])
    async with scene.client(store, partitions=1) as api:
        post = await get(api, "post", id="fast")
        [row] = (await get(api, "posts"))["posts"]
    assert not out.forecasts
    assert post["forecasts"][-1]["id"] == out.alerts[-1].forecast.id
    assert row["expected_growth"] > 0


async def test_a_post_too_small_for_a_fit_still_has_a_page(api):
    post = await get(api, "post", id="small")
    assert (post["seen"]["count"][-1], post["forecasts"], post["intensity"]) == (2, [], None)


async def test_a_series_keeps_missing_bins_apart_from_zero(api):
    series = await get(api, "series", id="views")
    assert series["count"][-5] is None
    assert series["count"][-4:] == scene.views().count[-4:].tolist()
    assert series["stimulus"][-4:] == scene.views().stimulus[-4:].tolist()
    assert series["forecast"]["as_of"] == NOW // 86400 * 86400
    assert series["earlier"]


async def test_the_feed_has_each_episode_once_at_its_latest_step(api):
    latest = {alert.episode: alert for alert in scene.played()[1].alerts}
    feed = (await get(api, "alerts", limit=200))["alerts"]
    assert sorted(alert["id"] for alert in feed) == sorted(alert.id for alert in latest.values())
    assert all(alert["under_way"] == (alert["status"] != "ended") for alert in feed)
    assert any(driver["text"] for alert in feed for driver in alert["drivers"])


async def test_accuracy_is_the_mean_over_every_scored_hour(api):
    scored = [
        each
        for each in scene.played()[1].evaluations
        if isinstance(each, Evaluation) and each.age_h == 6 and not each.partial_history
    ]
    [row] = [row for row in (await get(api, "accuracy"))["ages"] if row["age_h"] == 6]
    for model in ("published", "sehp", "no_growth"):
        mapes = [getattr(each, model).mape for each in scored for _ in each.ages_h]
        assert row[f"{model}_mape"] == pytest.approx(np.mean(mapes), abs=1e-3)
    assert row["finished"] == sum(each.final for each in scored)


@pytest.mark.parametrize(
    ("beats", "state"),
    [
        ([{}, {}], "live"),
        ([{"silent_s": 600}, {}], "live"),
        ([{"silent_s": 600}] * 2, "silent"),
        ([{}, {"lag_messages": 9000, "lag_s": 90.0}], "behind"),
        ([{}, {"age_s": 60}], "unattended"),
    ],
)
async def test_state_of_the_stream(beats, state):
    store = await scene.filled()
    await scene.commit(store, [scene.heartbeat(**beat) for beat in beats])
    async with scene.client(store) as api:
        assert (await get(api, "status"))["state"] == state


async def test_an_empty_store_gives_empty_answers():
    async with scene.client(MemoryStore()) as api:
        assert (await get(api, "status"))["state"] == "starting"
        for query in ({}, {"only": "new"}, {"q": "x"}):
            board = await get(api, "board", **query)
            assert board["posts"] == board["topics"] == board["alerts"] == []
        assert await get(api, "accuracy") == {"ages": [], "series": None}


@pytest.mark.parametrize(
    ("path", "status", "named"),
    [
        ("board?limit=0", 400, "limit"),
        ("board?limit=" + "9" * 5000, 400, "limit"),
        ("board?only=big", 400, "only"),
        ("alerts?kind=x", 400, "kind"),
        ("post", 400, "id"),
        ("post?id=%FF%00", 404, "No live post"),
        ("series.csv?id=nope", 404, "No series"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_bad_request_is_told_why(api, path, status, named):
    response = await api.get(f"/api/{path}")
    assert response.status == status
    assert named in (await response.json())["error"]


async def test_a_deleted_post_leaves_the_dashboard_and_the_store():
    engine, store = LocalEngine(Settings(), tracked=True), MemoryStore()
    said = Details("regretful", "regretted words", "https://example.com/regretted")
    out = engine.process(scene.post("gone", NOW, 3000, said))
    await scene.commit(store, [engine.states[0].take_changes()])
    assert [alert for alert in out.alerts if alert.text == said.text]

    async with scene.client(store, partitions=1) as api:
        assert (await get(api, "posts"))["posts"][0]["text"] == said.text
        engine.process(Events.of(1, kind=DELETE, key="gone", time=NOW + 1600))
        await scene.commit(store, [engine.states[0].take_changes()])

        board = await get(api, "board")
        assert board["posts"] == board["alerts"] == []
        assert "regret" not in str(await get(api, "alerts"))
        assert (await api.get("/api/post?id=gone")).status == 404
    assert "regret" not in str((await store.claim(0))[1])


async def test_viewers_of_the_same_board_share_one_reading_of_the_store():
    store, reads = await scene.filled(), []
    read = store.get
    store.get = lambda *asked: reads.append(asked) or read(*asked)
    async with scene.client(store) as api:
        await get(api, "board", limit=19)
        for_one = len(reads)
        boards = await asyncio.gather(*(get(api, "board") for _ in range(20)))
    assert boards == [boards[0]] * 20
    assert len(reads) < 5 * for_one


async def test_redis_gives_the_same_answers_as_memory_on_a_few_connections(api, redis_url, name):
    async with Redis.from_url(redis_url, max_connections=8) as redis:
        async with scene.client(await scene.filled(RedisStore(redis, name))) as other:
            for path in ("board", "alerts", "accuracy", "post?id=markup", "series?id=views"):
                assert await get(other, path) == await get(api, path)
        await redis.delete(*await redis.keys(f"{name}:*"))


async def test_a_store_that_is_away_is_named_without_its_address(tmp_path):
    async with (
        Redis(unix_socket_path=str(tmp_path / "secret.sock"), retry=None) as redis,
        scene.client(RedisStore(redis, "away")) as api,
    ):
        response = await api.get("/api/board")
        assert response.status == 503
        assert "Redis" in await response.text()
        assert "secret" not in await response.text()


async def test_exports(api):
    [row] = await table(api, "posts", q="onerror")
    assert (row["text"], row["author"], row["url"]) == ("'" + scene.MARKUP, "'@=cmd", "")
    assert (row["forwards"], row["posted_at"]) == ("300", "2025-01-03T12:30:00Z")
    assert {row["curve"] for row in await table(api, "post", id="markup")} == {
        "observed",
        "forecast",
    }
    observed = [row for row in await table(api, "series", id="views") if row["curve"] == "observed"]
    assert (len(observed), observed[-5]["count"]) == (60, "")
    for name in ("topics", "alerts", "accuracy"):
        assert len(await table(api, name)) > 1


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1", "@a", "  =1", "\t=1", "\r=1", "＝1", "a;=1", 'a;"=1', "a\n=1"]
)
def test_no_cell_starts_a_formula_whatever_the_spreadsheet_splits_on(text, delimiter):
    written = to_csv(["id", "text"], [{"id": "x", "text": text}]).decode("utf-8-sig")
    rows = csv.reader(io.StringIO(written, newline=""), delimiter=delimiter)
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@＝"))]


def test_numbers_and_plain_text_are_exported_as_they_are():
    written = to_csv(["a", "b", "c"], [{"a": -2.5, "b": "地铁 a=b", "c": 100.0}])
    assert written == "\ufeffa,b,c\r\n-2.5,地铁 a=b,100\r\n".encode()
