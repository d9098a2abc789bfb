"""The ranking of posts, and one post in full."""

import asyncio

import numpy as np

from stream_hawkes.engine.board import RISING_POSTS, RisingPost
from stream_hawkes.engine.post_rows import DELETED, Description, StoredPost
from stream_hawkes.messages.posts import Forecast
from stream_hawkes.models.history import LIFETIME_H, Cascade
from stream_hawkes.stores.posts import read_live_post
from stream_hawkes.web.alerts import Feed
from stream_hawkes.web.reader import Json, NotFound, Reader, Wanted, described

_NEW_FOR_H = 3
_CURVE_POINTS = 121
_SPARKLINE_AGES_H = (1, 2, 3, 4, 6, 9, 12, 18, 24, 36, LIFETIME_H)


async def rising_posts(reader: Reader, feed: Feed, wanted: Wanted) -> list[Json]:
    clock, post_ids = await asyncio.gather(reader.clock(), reader.ranked(RISING_POSTS))
    breakouts = feed.under_way["breakout"]
    post_ids = list(dict.fromkeys([*post_ids, *breakouts]))
    if wanted.only == "alerts":
        post_ids = [post_id for post_id in post_ids if post_id in breakouts]
    if wanted.search:
        post_ids = await _matching(reader, post_ids, wanted)

    # Posts may have been deleted since they were ranked.
    posts: dict[str, StoredPost] = {}
    made_after = clock - _NEW_FOR_H * 3600 if wanted.only == "new" else -np.inf
    step = len(post_ids) if wanted.only == "new" else wanted.limit
    while post_ids and len(posts) < wanted.limit:
        found, post_ids = await reader.live_posts(post_ids[:step]), post_ids[step:]
        posts |= {key: post for key, post in found.items() if post.posted_at > made_after}
    shown = list(posts)[: wanted.limit]

    curves, said, forecasts = await asyncio.gather(
        reader.rows(RISING_POSTS, RisingPost, shown),
        reader.descriptions(shown),
        reader.forecasts(shown),
    )
    rows = [
        _summary(key, posts[key], said[key], feed)
        | _outlook(posts[key], curves.get(key), forecasts.get(key, []), clock)
        for key in shown
    ]
    return sorted(rows, key=lambda row: row["expected_growth"] or 0.0, reverse=True)


async def _matching(reader: Reader, post_ids: list[str], wanted: Wanted) -> list[str]:
    said = await reader.descriptions(post_ids)

    def words(post_id: str) -> str:
        post = said[post_id]
        author = f"@{post.author}" if post.author else ""
        return " ".join([post_id, author, post.text or "", *(f"#{tag}" for tag in post.tags)])

    matches = [post_id for post_id in post_ids if wanted.matches(words(post_id))]
    return matches if wanted.only else list(dict.fromkeys([wanted.search, *matches]))


def _summary(post_id: str, post: StoredPost, said: Description, feed: Feed) -> Json:
    return {
        "post_id": post_id,
        **described(said),
        "posted_at": post.posted_at,
        "forwards": post.forwards,
        "partial_history": post.partial,
        "alert": feed.severity("breakout", post_id),
    }


def _age_h(post: StoredPost, clock: float) -> float:
    return min(max((clock - post.posted_at) / 3600, 0.0), LIFETIME_H)


def _outlook(
    post: StoredPost, curve: RisingPost | None, forecasts: list[Forecast], clock: float
) -> Json:
    """The counts at its forecasts, then what the latest still expects on top of its count now."""
    age_h = _age_h(post, clock)
    past = [(0.0, 0), *((each.age_h, each.observed) for each in forecasts), (age_h, post.forwards)]
    curve = curve or (RisingPost.of(forecasts[-1]) if forecasts else None)
    growth = curve.growth(clock) if curve else None
    ages_h, count = [], []
    if curve and growth is not None:
        ages_h = [age for age in _SPARKLINE_AGES_H if age > age_h]
        shift = post.forwards + growth - curve.count[-1]
        count = (np.interp(ages_h, curve.ages_h, curve.count) + shift).round(1).tolist()
    return {
        "age_h": age_h,
        "expected_growth": growth,
        "seen": dict(zip(("ages_h", "count"), zip(*past, strict=True), strict=True)),
        "expected": {"ages_h": ages_h, "count": count},
    }


async def post_detail(reader: Reader, feed: Feed, post_id: str) -> Json:
    found = await read_live_post(reader.store, reader.partitions, post_id)
    if found is None:
        raise NotFound(f"No live post has this id. A post is followed for {LIFETIME_H} h.")
    post, cascade, said = found
    if post.flags & DELETED:
        raise NotFound("This post has been deleted.")
    clock, stored, (alerts, carried) = await asyncio.gather(
        reader.clock(), reader.forecasts([post_id]), feed.about("breakout", post_id)
    )
    refits = stored.get(post_id, [])
    by_age = {each.age_h: each for each in carried + refits if each.posted_at == post.posted_at}
    forecasts = [by_age[age_h] for age_h in sorted(by_age)]
    age_h = max(_age_h(post, clock), cascade.ages_h.max(initial=0.0).item())
    return _summary(post_id, post, said, feed) | {
        "age_h": age_h,
        "intensity": post.intensity(clock) if refits else None,
        "seen": _curves(cascade, age_h, forecasts[-1] if forecasts else None),
        "forecasts": forecasts,
        "alerts": alerts,
    }


def _curves(cascade: Cascade, age_h: float, latest: Forecast | None) -> Json:
    """Count, rate and fitted intensity, at ages that lie closer together early on."""
    points = max(2, round(_CURVE_POINTS * (age_h / LIFETIME_H) ** 0.25))
    ages_h = max(age_h, 1 / 3600) * np.linspace(0, 1, points) ** 2
    arrived = np.searchsorted(cascade.ages_h, ages_h, "right")
    count = np.append(0, cascade.counts.cumsum())[arrived]
    # Over a few steps, since one step holds too few forwards to give a rate.
    steps = np.arange(points)
    before, after = np.maximum(steps - 2, 0), np.minimum(steps + 2, points - 1)
    rate = (count[after] - count[before]) / (ages_h[after] - ages_h[before])
    intensity = np.full(points, np.nan)
    if latest:
        fit = latest.sehp
        # Each forward's pull at the end of its step, carried on from step to step.
        step_of = np.searchsorted(ages_h, cascade.ages_h).clip(max=points - 1)
        fresh = cascade.counts * np.exp(-fit.beta * (ages_h[step_of] - cascade.ages_h))
        pulls = np.bincount(step_of, fresh, points).astype(float)
        for step, kept in enumerate(np.exp(-fit.beta * np.diff(ages_h))):
            pulls[step + 1] += kept * pulls[step]
        intensity = fit.v * np.exp(-fit.beta * ages_h) + fit.alpha * pulls
    return {
        "ages_h": ages_h.tolist(),
        "count": count.astype(int).tolist(),
        "rate": rate.round(3).tolist(),
        "intensity": intensity.round(3).tolist(),
    }


def post_table(post: Json) -> list[Json]:
    """The observed curve, then every forecast's, as rows."""
    seen = zip(post["seen"]["ages_h"], post["seen"]["count"], strict=True)
    rows: list[Json] = [{"curve": "observed", "age_h": age, "count": count} for age, count in seen]
    for each in post["forecasts"]:
        for age, count, low, high in zip(each.ages_h, each.count, each.low, each.high, strict=True):
            made = {"curve": "forecast", "made_at_age_h": each.age_h}
            rows.append(made | {"age_h": age, "count": count, "low": low, "high": high})
    return rows
