"""Made-up posts and forwards, written as each platform would send them."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone

import numpy as np

START = 1772438400  # 2026-03-02T08:00:00Z


@dataclass(frozen=True)
class Act:
    """A post, or a forward of `original`."""

    number: int
    time: int
    followers: int
    text: str = ""
    tag: str | None = None
    original: "Act | None" = None

    @property
    def user(self):
        return f"madeup_{self.number}"


def story(posts, mean_forwards, seed=0, spread_s=3600, start=START):
    """Acts in time order. Three posts in ten have a tag."""
    random = np.random.default_rng(seed)
    acts = []
    for _ in range(posts):
        tag = f"ferry{random.integers(20)}" if random.random() < 0.3 else None
        text = f"The made-up ferry number {len(acts)} is cancelled, and buses run until Friday"
        time = start + int(random.integers(spread_s))
        acts.append(post := Act(len(acts), time, int(random.integers(9000)), text, tag))
        for age_s in 600 * random.pareto(0.8, random.geometric(1 / (mean_forwards + 1)) - 1):
            time = post.time + 1 + int(age_s) % 170_000
            acts.append(Act(len(acts), time, int(random.integers(900)), original=post))
    return sorted(acts, key=lambda act: act.time)


def as_json(message):
    return json.dumps(message, ensure_ascii=False, separators=(",", ":"))


def lines(write, acts):
    return [as_json(write(act)).encode() for act in acts]


def rfc3339(time):
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")


def _created_at(time, hours=0):
    moment = datetime.fromtimestamp(time, timezone(timedelta(hours=hours)))
    return moment.strftime("%a %b %d %H:%M:%S %z %Y")


def _with_tag(act, closing=""):
    return f"{act.text} #{act.tag}{closing}" if act.tag else act.text


def native(act):
    post = act.original or act
    message = {"post_id": f"post-{post.number:08}", "posted_at": post.time}
    if act.original:
        message |= {"time": act.time, "event_id": f"event-{act.number:010}"}
    else:
        message |= {"type": "post", "author": act.user, "text": act.text}
    return message | {"followers": act.followers} | ({"tags": [post.tag]} if post.tag else {})


def tid(time, number=0):
    bits = int(time * 1_000_000) << 10 | number % 1024
    return "".join("234567abcdefghijklmnopqrstuvwxyz"[bits >> at & 31] for at in range(60, -1, -5))


def did(act):
    return f"did:plc:{act.user:a<24}"


def bluesky_uri(act):
    return f"at://{did(act)}/app.bsky.feed.post/{tid(act.time, act.number)}"


def _bluesky_commit(act):
    cid = "bafyrei" + "a" * 52
    collection = "app.bsky.feed.repost" if act.original else "app.bsky.feed.post"
    record = {"$type": collection, "createdAt": rfc3339(act.time)}
    if act.original:
        record["subject"] = {"uri": bluesky_uri(act.original), "cid": cid}
    else:
        record["text"] = _with_tag(act)
    if act.tag:
        index = {"byteStart": len(act.text) + 1, "byteEnd": len(record["text"])}
        feature = {"$type": "app.bsky.richtext.facet#tag", "tag": act.tag}
        record["facets"] = [{"index": index, "features": [feature]}]
    rkey = tid(act.time, act.number)
    commit = {"rev": rkey, "operation": "create", "collection": collection, "rkey": rkey}
    return commit | {"cid": cid, "record": record}


def bluesky_v1(act):
    frame = {"did": did(act), "time_us": act.time * 1_000_000, "kind": "commit"}
    return frame | {"commit": _bluesky_commit(act)}


def bluesky_v2(act):
    payload = {"$type": "network.bsky.jetstream.subscribeEvents#commit", "seq": act.number}
    payload |= {"did": did(act), "time": rfc3339(act.time)}
    return {"$type": "message", "payload": payload | _bluesky_commit(act)}


def x_id(act):
    return str((act.time * 1000 - 1288834974657) << 22 | act.number)


def _x_text(act):
    return f"RT @{act.original.user}: {_with_tag(act.original)}" if act.original else _with_tag(act)


def x_v2(act):
    def post(act):
        data = {"id": x_id(act), "edit_history_tweet_ids": [x_id(act)]}
        data |= {
            "author_id": str(act.number),
            "created_at": rfc3339(act.time),
            "text": _x_text(act),
        }
        if act.original:
            data["referenced_tweets"] = [{"type": "retweeted", "id": x_id(act.original)}]
        return data | ({"entities": {"hashtags": [{"tag": act.tag}]}} if act.tag else {})

    def user(act):
        names = {"id": str(act.number), "name": act.user, "username": act.user}
        return names | {"public_metrics": {"followers_count": act.followers, "tweet_count": 50}}

    includes = {"users": [user(act)]}
    if act.original:
        includes = {"users": [user(act.original), user(act)], "tweets": [post(act.original)]}
    return {"data": post(act), "includes": includes, "matching_rules": [{"id": "1", "tag": "all"}]}


def x_v1(act):
    user = {"id_str": str(act.number), "screen_name": act.user, "followers_count": act.followers}
    status = {"created_at": _created_at(act.time), "id": int(x_id(act)), "id_str": x_id(act)}
    status |= {"text": _x_text(act), "user": user}
    status["entities"] = {"hashtags": [{"text": act.tag}] if act.tag else []}
    return status | ({"retweeted_status": x_v1(act.original)} if act.original else {})


def weibo(act):
    mid = (act.time - 515483463) << 22 | act.number
    user = {"id": act.number, "screen_name": act.user, "followers_count": act.followers}
    status = {"created_at": _created_at(act.time, 8), "id": mid, "idstr": str(mid), "mid": str(mid)}
    status |= {"text": _with_tag(act, "#") or "转发微博", "reposts_count": 0, "user": user}
    return status | ({"retweeted_status": weibo(act.original)} if act.original else {})


def mastodon_status(act):
    local_id = str(act.time * 1000 << 16 | act.number % 65536)
    return {
        "id": local_id,
        "uri": f"https://social.example/users/{act.user}/statuses/{local_id}",
        "created_at": rfc3339(act.time),
        "visibility": "public",
        "content": f"<p>{_with_tag(act)}</p>" if act.text else "",
        "tags": [{"name": act.tag}] if act.tag else [],
        "reblog": act.original and mastodon_status(act.original),
        "account": {"id": str(act.number), "acct": act.user, "followers_count": act.followers},
    }


def mastodon_event(act):
    return {"stream": ["user"], "event": "update", "payload": as_json(mastodon_status(act))}


# Name -> the --format that reads it, and its writer.
SHAPES = {
    "native": ("native", native),
    "bluesky v1": ("bluesky", bluesky_v1),
    "bluesky v2": ("bluesky", bluesky_v2),
    "x v2": ("x", x_v2),
    "x v1.1": ("x", x_v1),
    "weibo": ("weibo", weibo),
    "mastodon status": ("mastodon", mastodon_status),
    "mastodon event": ("mastodon", mastodon_event),
}
