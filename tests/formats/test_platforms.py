import pytest

from stream_hawkes.errors import InputError
from stream_hawkes.formats.tally import Tally
from tests.formats import writers
from tests.formats.reading import T, decode, faults, rows
from tests.formats.writers import SHAPES, Act

POST = Act(1, T, 5200, "The ferry is cancelled", "Ferry")
FORWARD = Act(2, T + 95, 310, original=POST)
QUOTE = Act(3, T + 300, 12, "Again?")
PLATFORM_SHAPES = [name for name in SHAPES if name != "native"]


@pytest.mark.parametrize("name", PLATFORM_SHAPES)
def test_a_post_and_its_forward(name):
    platform, write = SHAPES[name]
    post, forward = rows(decode(write(POST), write(FORWARD), format=platform))
    assert (post["kind"], post["time"], post["posted_at"]) == ("post", T, T)
    assert (forward["kind"], forward["time"], forward["posted_at"]) == ("forward", T + 95, T)
    assert forward["key"] == post["key"] != forward["event_id"]
    assert post["tags"] == ("ferry",)
    assert post["details"].text.startswith("The ferry is cancelled #Ferry")
    assert "madeup_1" in post["details"].author
    assert post["details"].url.startswith("https://")
    if platform != "bluesky":
        assert (post["followers"], forward["followers"]) == (5200, 310)
        assert (forward["details"], forward["tags"]) == (post["details"], post["tags"])


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("given", ["native", "bluesky", "x", "weibo", "mastodon"])
def test_the_wrong_format_is_an_error_that_names_the_right_one(name, given):
    platform, write = SHAPES[name]
    tally = Tally()
    tally.add(decode(write(POST), write(FORWARD), format=given))
    if given == platform:
        assert tally.summary() == "Read 1 forward, 1 post. Skipped 0, rejected 0."
    else:
        with pytest.raises(InputError, match=f"looks like --format {platform}"):
            tally.require_usable()


def bluesky_quote(with_media):
    link = {"record": {"uri": writers.bluesky_uri(POST), "cid": "c"}}
    quote = writers.bluesky_v1(QUOTE)
    quote["commit"]["record"]["embed"] = {"record": link, "media": {}} if with_media else link
    return quote


def x_v2_quote():
    quote = writers.x_v2(QUOTE)
    quote["data"]["referenced_posts"] = [{"type": "quoted", "id": writers.x_id(POST)}]
    return quote


@pytest.mark.parametrize(
    ("name", "quote"),
    [
        ("bluesky v1", bluesky_quote(with_media=False)),
        ("bluesky v1", bluesky_quote(with_media=True)),
        ("x v2", x_v2_quote()),
        ("x v1.1", writers.x_v1(QUOTE) | {"quoted_status": writers.x_v1(POST)}),
        (
            "mastodon status",
            writers.mastodon_status(QUOTE)
            | {"quote": {"state": "accepted", "quoted_status": writers.mastodon_status(POST)}},
        ),
    ],
)
def test_a_quote_is_a_post_and_a_forward(name, quote):
    platform, write = SHAPES[name]
    decoded = decode(write(POST), quote, write(FORWARD), format=platform)
    original, own, forward, _ = rows(decoded)
    assert (own["kind"], own["details"].text) == ("post", "Again?")
    assert (forward["key"], forward["time"], forward["posted_at"]) == (original["key"], T + 300, T)
    assert decoded.events.position.tolist() == [0, 1, 1, 2]


def bluesky_delete(act):
    frame = writers.bluesky_v1(act)
    frame["commit"]["operation"] = "delete"
    del frame["commit"]["record"]
    return frame


@pytest.mark.parametrize(
    ("name", "delete"),
    [
        ("bluesky v1", bluesky_delete(POST)),
        ("x v2", {"data": {"delete": {"tweet": {"id": writers.x_id(POST)}}}}),
        ("x v1.1", {"delete": {"status": {"id": 1.5e18, "id_str": writers.x_id(POST)}}}),
        (
            "weibo",
            writers.weibo(FORWARD)
            | {"retweeted_status": {"idstr": writers.weibo(POST)["idstr"], "deleted": "1"}},
        ),
        ("mastodon event", {"event": "delete", "payload": writers.mastodon_status(POST)["id"]}),
    ],
)
def test_a_delete_names_the_post(name, delete):
    platform, write = SHAPES[name]
    (post,), (deleted,) = (rows(decode(one, format=platform)) for one in (write(POST), delete))
    assert (deleted["kind"], deleted["key"]) == ("delete", post["key"])
    assert "details" not in deleted


def bluesky_record(collection, record):
    commit = {"operation": "create", "collection": collection, "rkey": "self", "record": record}
    return {"did": "did:plc:a", "time_us": T * 10**6, "kind": "commit", "commit": commit}


@pytest.mark.parametrize(
    ("platform", "message"),
    [
        ("bluesky", {"did": "did:plc:a", "time_us": T * 10**6, "kind": "identity"}),
        ("bluesky", {"$type": "message", "payload": {"name": "OutdatedCursor"}}),
        ("bluesky", bluesky_record("app.bsky.graph.follow", {"subject": "did:plc:b"})),
        ("bluesky", bluesky_record("app.bsky.feed.like", {"subject": {"uri": "at://a/b/c"}})),
        ("bluesky", bluesky_record("example.notes", {"text": {"rich": []}, "tags": 3})),
        ("bluesky", bluesky_delete(FORWARD)),
        ("x", {"limit": {"track": 42}}),
        ("x", {"meta": {"result_count": 0}}),
        ("weibo", {"reposts": []}),
        ("mastodon", {"event": "notification", "payload": "{}"}),
        ("mastodon", {"event": "delete", "payload": "404"}),
        ("mastodon", writers.mastodon_status(POST) | {"visibility": "direct"}),
    ],
)
def test_other_messages_are_skipped(platform, message):
    decoded = decode(message, format=platform)
    assert (len(decoded.events), decoded.rejected, decoded.skipped.total()) == (0, [], 1)


def test_bluesky_does_not_trust_a_clients_clock():
    repost, forged = writers.bluesky_v1(FORWARD), writers.bluesky_v1(POST)
    repost["commit"]["record"]["createdAt"] = "2036-01-01T00:00:00Z"
    forged["commit"]["rkey"] = writers.tid(T + 86400)
    decoded = decode(repost, forged, format="bluesky")
    assert decoded.events.time.tolist() == [T + 95]
    assert faults(decoded) == [(1, "time in the future")]


def test_an_x_retweet_with_no_expansions_takes_its_times_from_ids():
    bare = writers.x_v2(FORWARD)["data"]
    del bare["created_at"]
    first, second = rows(decode({"data": [bare, bare]}, format="x"))
    assert first == second
    assert (first["time"], first["posted_at"], first["tags"]) == (T + 95, T, ("ferry",))
    assert first["details"].author == "madeup_1"


def test_an_x_post_and_its_retweets_agree_to_the_millisecond():
    post, retweet = writers.x_v2(POST), {"data": writers.x_v2(FORWARD)["data"]}
    post_id = str(int(writers.x_id(POST)) + (250 << 22))
    post["data"]["id"] = retweet["data"]["referenced_tweets"][0]["id"] = post_id
    assert decode(post, retweet, format="x").events.posted_at.tolist() == [T + 0.25] * 2


def test_a_weibo_repost_from_a_web_page():
    repost = writers.weibo(FORWARD) | {"created_at": "刚刚", "user": {"followers_count": "1.2万"}}
    repost["retweeted_status"]["text"] = (
        '<a href="/s#x"><span>#渡轮 停航#</span></a>甲&amp;乙<br />丙'
    )
    (row,) = rows(decode(repost, format="weibo"))
    assert (row["time"], row["followers"], row["tags"]) == (T + 95, 12000, ("渡轮 停航",))
    assert row["details"].text == "#渡轮 停航#甲&乙\n丙"


def test_weibos_subscription_stream():
    pushed = {"type": "status", "event": "add", "status": writers.weibo(FORWARD)}
    comment = {"type": "comment", "event": "add", "comment": {}}
    decoded = decode({"id": 1, "text": pushed}, {"id": 2, "text": comment}, format="weibo")
    assert rows(decoded) == rows(decode(writers.weibo(FORWARD), format="weibo"))
    assert (decoded.rejected, decoded.skipped.total()) == ([], 1)


def test_a_bad_time_costs_its_whole_message_and_no_other():
    quoted = writers.mastodon_status(POST) | {"created_at": "2026-02-30T08:00:00Z"}
    quote = writers.mastodon_status(QUOTE) | {"quote": {"quoted_status": quoted}}
    east = writers.mastodon_status(FORWARD) | {"created_at": "2026-03-02T16:01:35+08:00"}
    early = writers.mastodon_status(FORWARD) | {"created_at": "2026-03-01T08:00:00Z"}
    decoded = decode(None, quote, east, early, format="mastodon")
    assert decoded.events.time.tolist() == [T + 95]
    assert faults(decoded) == [(1, "bad time"), (3, "forward before its post")]
    assert writers.mastodon_status(FORWARD)["id"] in decoded.rejected[1].message


@pytest.mark.parametrize("names", [("x v1.1", "x v2"), ("bluesky v1", "bluesky v2")])
def test_two_versions_in_one_batch(names):
    platform = SHAPES[names[0]][0]
    too_long = Act(4, T, 0, "Hi", "a" * 300)
    messages = [SHAPES[name][1](act) for act in (POST, too_long, FORWARD) for name in names]
    alone = [row for message in messages for row in rows(decode(message, format=platform))]
    decoded = decode(*messages, format=platform)
    assert (rows(decoded), len(alone)) == (alone, 4)
    assert faults(decoded) == [(2, "over a limit"), (3, "over a limit")]


@pytest.mark.parametrize("name", PLATFORM_SHAPES)
def test_a_long_text_is_cut(name):
    platform, write = SHAPES[name]
    long, short = rows(decode(write(Act(4, T, 0, "a" * 3000)), write(QUOTE), format=platform))
    assert (long["details"].text, short["details"].text) == ("a" * 2000, "Again?")


def test_an_x_post_without_its_envelope():
    message = writers.SHAPES["x v2"][1](FORWARD)
    [bare], [whole] = (rows(decode(one, format="x")) for one in (message["data"], message))
    for name in ("kind", "key", "time", "posted_at", "event_id"):
        assert bare[name] == whole[name]
