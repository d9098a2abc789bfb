"""The JSON API and its CSV exports. docs/dashboard.md describes them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence

import msgspec
from aiohttp import web

from stream_hawkes.engine.board import LEADERS
from stream_hawkes.errors import InputError
from stream_hawkes.settings import Settings
from stream_hawkes.stores.redis import PASSING_ERRORS
from stream_hawkes.web.access import Handler, refusal
from stream_hawkes.web.accuracy import accuracy
from stream_hawkes.web.alerts import KINDS, Feed
from stream_hawkes.web.export import to_csv
from stream_hawkes.web.posts import post_detail, post_table, rising_posts
from stream_hawkes.web.reader import Json, NotFound, Reader, Wanted
from stream_hawkes.web.series import rising_topics, series_detail, series_table
from stream_hawkes.web.status import stream_status

Answer = Callable[[web.Request], Awaitable[Json]]

_STORE_TIMEOUT_S = 5.0
_SHARED_FOR_S = 1.0
_URGENT_ALERTS = 3
_CSV_COLUMNS = {
    "posts": "post_id author text url tags posted_at age_h forwards expected_growth "
    "partial_history alert",
    "topics": "series_id bin_s window_s usual next expected_growth alert",
    "post": "curve made_at_age_h age_h count low high",
    "series": "curve time count low high stimulus",
    "alerts": "episode kind status severity under_way started_at time series_id post_id author "
    "text url observed expected why",
    "accuracy": "age_h finished published_mape sehp_mape no_growth_mape published_accuracy "
    "sehp_accuracy no_growth_accuracy coverage",
}

log = logging.getLogger(__name__)


class Api:
    """`state` may overrule the state that the store shows: "starting" or "ended"."""

    def __init__(
        self, settings: Settings, reader: Reader, simulated: bool, state: Callable[[], str | None]
    ) -> None:
        self._reader, self._state = reader, state
        self._constants = {
            "simulated": simulated,
            "min_forwards": settings.min_forwards,
            "first_refit_s": settings.checkpoints_s[0],
        }

    def routes(self) -> list[web.RouteDef]:
        tables: list[tuple[str, Answer, Callable[[Json], list[Json]]]] = [
            ("posts", self._posts, lambda answer: answer["posts"]),
            ("topics", self._topics, lambda answer: answer["topics"]),
            ("post", self._post, post_table),
            ("series", self._series, series_table),
            ("alerts", self._alerts, lambda answer: answer["alerts"]),
            ("accuracy", self._accuracy, lambda answer: answer["ages"]),
        ]
        return [
            web.get("/api/status", _handler(self._status, _as_json)),
            web.get("/api/board", _handler(_shared(self._board), _as_json)),
            *(web.get(f"/api/{name}", _handler(answer, _as_json)) for name, answer, _ in tables),
            *(
                web.get(f"/api/{name}.csv", _handler(answer, _as_csv(name, rows_of)))
                for name, answer, rows_of in tables
            ),
        ]

    async def _status(self, request: web.Request) -> Json:
        status = await stream_status(self._reader, time.time())
        return status | self._constants | {"state": self._state() or status["state"]}

    async def _board(self, request: web.Request) -> Json:
        wanted, feed = _wanted(request), await Feed.read(self._reader)
        posts, topics, alerts = await asyncio.gather(
            rising_posts(self._reader, feed, wanted),
            rising_topics(self._reader, feed, wanted),
            feed.most_urgent(_URGENT_ALERTS),
        )
        under_way = sum(map(len, feed.under_way.values()))
        return {"posts": posts, "topics": topics, "alerts": alerts, "alerts_under_way": under_way}

    async def _posts(self, request: web.Request) -> Json:
        feed = await Feed.read(self._reader)
        return {"posts": await rising_posts(self._reader, feed, _wanted(request))}

    async def _topics(self, request: web.Request) -> Json:
        feed = await Feed.read(self._reader)
        return {"topics": await rising_topics(self._reader, feed, _wanted(request))}

    async def _post(self, request: web.Request) -> Json:
        return await post_detail(self._reader, await Feed.read(self._reader), _id(request))

    async def _series(self, request: web.Request) -> Json:
        return await series_detail(self._reader, await Feed.read(self._reader), _id(request))

    async def _alerts(self, request: web.Request) -> Json:
        kind, feed = _one_of(request, "kind", KINDS), await Feed.read(self._reader)
        return {"alerts": await feed.latest([kind] if kind else KINDS, _limit(request))}

    async def _accuracy(self, request: web.Request) -> Json:
        return await accuracy(self._reader)


def _shared(answer: Answer) -> Answer:
    """Viewers who ask the same within a second share one answer, so a crowd costs little more."""
    recent: dict[str, asyncio.Future[Json]] = {}

    async def share(request: web.Request) -> Json:
        query = request.rel_url.raw_query_string
        if query not in recent:
            recent[query] = asyncio.ensure_future(
                asyncio.wait_for(answer(request), _STORE_TIMEOUT_S)
            )
            asyncio.get_running_loop().call_later(_SHARED_FOR_S, recent.pop, query)
        return await asyncio.shield(recent[query])

    return share


def _handler(answer: Answer, write: Callable[[Json], web.Response]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(_STORE_TIMEOUT_S):
                return write(await answer(request))
        except InputError as error:
            return refusal(400, str(error))
        except NotFound as error:
            return refusal(404, str(error))
        except (OSError, *PASSING_ERRORS) as error:
            # The error's own text may hold Redis' address.
            log.debug("Cannot read the store: %r", error)
            return refusal(503, "The server cannot read the stream's state from Redis.")

    return handle


def _as_json(answer: Json) -> web.Response:
    return web.Response(body=msgspec.json.encode(answer), content_type="application/json")


def _as_csv(name: str, rows_of: Callable[[Json], list[Json]]) -> Callable[[Json], web.Response]:
    return lambda answer: web.Response(
        body=to_csv(_CSV_COLUMNS[name].split(), rows_of(answer)),
        content_type="text/csv",
        charset="utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}.csv"'},
    )


def _wanted(request: web.Request) -> Wanted:
    search = request.query.get("q", "").strip()
    return Wanted(search, _one_of(request, "only", ("alerts", "new")), _limit(request))


def _id(request: web.Request) -> str:
    if not (given := request.query.get("id")):
        raise InputError("Name the post or series with ?id=")
    return given


def _one_of(request: web.Request, name: str, choices: Sequence[str]) -> str:
    given = request.query.get(name, "")
    if given and given not in choices:
        raise InputError(f"{name} must be {' or '.join(choices)}.")
    return given


def _limit(request: web.Request) -> int:
    given = request.query.get("limit", str(Wanted.limit))
    if not (len(given) <= 3 and given.isdecimal() and 1 <= int(given) <= LEADERS):
        raise InputError(f"limit must be a whole number from 1 to {LEADERS}.")
    return int(given)
