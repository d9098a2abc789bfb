"""Bluesky's Jetstream as a live source.

The cursor is the latest time seen, in microseconds, which both versions of the protocol and any
server accept. A new connection starts a little before it, and frames seen already are dropped.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from urllib.parse import urlsplit

import aiohttp
import msgspec
import numpy as np
import xxhash

from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.formats.decode import Decoded, Decoder
from stream_hawkes.formats.message import Moment
from stream_hawkes.formats.platforms.bluesky import POSTS, REPOSTS
from stream_hawkes.formats.platforms.common import Number, Shape
from stream_hawkes.formats.refusals import MAX_AHEAD_S, MAX_LINE_BYTES
from stream_hawkes.settings.input import InputSettings

SOURCE = "jetstream"
OVERLAP_US = 5_000_000
CONNECT_TIMEOUT_S = 10.0
# The network is never this quiet, so the connection is dead.
SILENCE_S = 30.0
FIRST_RETRY_S, LAST_RETRY_S = 0.25, 15.0
_BATCH_S, _BATCH_FRAMES = 0.1, 2000
_GAP_WORTH_A_WARNING_US = 60_000_000

_log = logging.getLogger(__name__)


class _Payload(Shape):
    time: Moment | None = None


class _Stamped(Shape):
    time_us: Number | None = None
    payload: _Payload | None = None


_decode_stamp = msgspec.json.Decoder(_Stamped).decode


class _Cursor:
    """How far the stream has been read, and the frames that a new connection will repeat."""

    def __init__(self, latest_us: int | None) -> None:
        self.latest_us = latest_us
        self._recent: deque[tuple[int, int]] = deque()
        self._digests: set[int] = set()

    def admit(self, frame: bytes) -> int | None:
        """The position of a new frame, or None for a repeated one."""
        if (digest := xxhash.xxh3_64_intdigest(frame)) in self._digests:
            return None
        stamp_us = _stamp_us(frame)
        # A cursor in the future would skip what the next outage misses.
        if stamp_us is None or stamp_us > (time.time() + MAX_AHEAD_S) * 1e6:
            stamp_us = self.latest_us or 0
        self.latest_us = max(self.latest_us or 0, stamp_us)
        self._digests.add(digest)
        self._recent.append((self.latest_us, digest))
        while self._recent[0][0] < self.latest_us - 2 * OVERLAP_US:
            self._digests.remove(self._recent.popleft()[1])
        return stamp_us


def _stamp_us(frame: bytes) -> int | None:
    try:
        stamped = _decode_stamp(frame)
    except (ValueError, RecursionError):
        return None
    if stamped.payload and stamped.payload.time:
        return round(stamped.payload.time.timestamp() * 1e6)
    return stamped.time_us


async def follow_jetstream(
    settings: InputSettings, cursor_us: int | None = None
) -> AsyncGenerator[Decoded, None]:
    """Yield batches for ever. A row's position is its cursor, which `cursor_us` resumes from.

    Raises StreamHawkesError if the first connection fails. Later ones are tried until one works.
    """
    if cursor_us is None and settings.jetstream_rewind:
        cursor_us = round((time.time() - settings.jetstream_rewind) * 1e6)
    decoder, cursor = Decoder(replace(settings, format="bluesky")), _Cursor(cursor_us)
    host = urlsplit(settings.jetstream_url).hostname
    connected, retry_s = False, FIRST_RETRY_S
    timeout = aiohttp.ClientTimeout(total=CONNECT_TIMEOUT_S)
    async with aiohttp.ClientSession(timeout=timeout) as session:
        while True:
            cause, asked_us = "the server closed the connection", cursor.latest_us
            started_us = round(time.time() * 1e6)
            try:
                async with (
                    session.ws_connect(
                        settings.jetstream_url,
                        params=_query(settings.jetstream_url, asked_us),
                        max_msg_size=MAX_LINE_BYTES,
                    ) as socket,
                    aclosing(_batches(socket)) as batches,
                ):
                    connected = True
                    async for frames in batches:
                        # Version 2 may open with a notice, which has no time.
                        if asked_us and (first_us := next(filter(None, map(_stamp_us, frames)), 0)):
                            _warn_of_gap(first_us - asked_us)
                            asked_us = None
                        if decoded := _decode_new(frames, cursor, decoder):
                            retry_s = FIRST_RETRY_S
                            yield decoded
            except (aiohttp.ClientError, OSError) as error:
                # The address may hold a token, and a refusal's text quotes it.
                refused = isinstance(error, aiohttp.ClientResponseError)
                cause = f"HTTP {error.status}" if refused else str(error) or "no answer"  # type: ignore[union-attr]
            if not connected:
                raise StreamHawkesError(
                    f"Cannot reach the Jetstream at {host}: {cause}. "
                    "Check the network, or name another server with --jetstream-url."
                )
            cursor.latest_us = cursor.latest_us or started_us
            _log.warning("Jetstream at %s: %s. Reconnecting in %g s.", host, cause, retry_s)
            await asyncio.sleep(retry_s)
            retry_s = min(2 * retry_s, LAST_RETRY_S)


def _query(url: str, latest_us: int | None) -> list[tuple[str, str]]:
    if "/xrpc/" in urlsplit(url).path:
        query = [("kinds", "commit"), ("collections", POSTS), ("collections", REPOSTS)]
    else:
        query = [("wantedCollections", POSTS), ("wantedCollections", REPOSTS)]
    return [*query, ("cursor", str(latest_us - OVERLAP_US))] if latest_us else query


async def _batches(socket: aiohttp.ClientWebSocketResponse) -> AsyncGenerator[list[bytes], None]:
    """Frames in short batches, until the connection ends or falls silent."""
    is_open = True
    while is_open:
        frames: list[bytes] = []
        try:
            async with asyncio.timeout(SILENCE_S) as deadline:
                while len(frames) < _BATCH_FRAMES:
                    message = await socket.receive()
                    if message.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                        is_open = False
                        break
                    if not frames:
                        deadline.reschedule(asyncio.get_running_loop().time() + _BATCH_S)
                    data = message.data
                    frames.append(data.encode() if isinstance(data, str) else data)
        except TimeoutError:
            if not frames:
                raise
        if frames:
            yield frames


def _decode_new(frames: list[bytes], cursor: _Cursor, decoder: Decoder) -> Decoded | None:
    new = {frame: at for frame in frames if (at := cursor.admit(frame)) is not None}
    if not new:
        return None
    positions = np.fromiter(new.values(), np.int64)
    return decoder.decode(list(new), SOURCE, positions, np.full(len(new), time.time()))


def _warn_of_gap(gap_us: int) -> None:
    """A server starts at its oldest event when the cursor is older still."""
    if gap_us > _GAP_WORTH_A_WARNING_US:
        _log.warning("Jetstream resumed %d s after the cursor. That time is missing.", gap_us / 1e6)
