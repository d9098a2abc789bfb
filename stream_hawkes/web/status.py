"""Whether the stream is live, behind or silent."""

import asyncio

from stream_hawkes.engine.progress import Heartbeat, Progress
from stream_hawkes.web.reader import Json, Reader

SILENT_AFTER_S = 120.0
BEHIND_AFTER_S = 30.0
UNATTENDED_AFTER_S = 30.0


async def stream_status(reader: Reader, now: float) -> Json:
    progress, heartbeats = await asyncio.gather(
        reader.each("progress", Progress), reader.each("worker", Heartbeat)
    )
    partitions = [
        _partition(number, done or Progress(), heartbeat, now)
        for number, (done, heartbeat) in enumerate(zip(progress, heartbeats, strict=True))
    ]
    last_input = max(beat.last_input_wall_time if beat else 0.0 for beat in heartbeats)
    status = {
        "clock": max(row["clock"] or 0.0 for row in partitions) or None,
        "live_posts": sum(row["live_posts"] for row in partitions),
        "events": sum(row["events"] for row in partitions),
        "lag_messages": sum(row["lag_messages"] for row in partitions),
        "lag_s": max(row["lag_s"] for row in partitions),
        "silent_s": max(now - last_input, 0.0) if last_input else None,
        "partitions": partitions,
    }
    return {"state": _state(status), **status}


def _partition(number: int, progress: Progress, heartbeat: Heartbeat | None, now: float) -> Json:
    return {
        "partition": number,
        "worker": heartbeat and heartbeat.worker,
        "attended": heartbeat is not None and now - heartbeat.wall_time < UNATTENDED_AFTER_S,
        "clock": progress.clock or None,
        "live_posts": progress.live_posts,
        "events": progress.events,
        "lag_messages": heartbeat.lag_messages if heartbeat else 0,
        "lag_s": heartbeat.lag_s if heartbeat else 0.0,
    }


def _state(status: Json) -> str:
    partitions = status["partitions"]
    if not any(row["worker"] for row in partitions):
        return "starting"
    if not all(row["attended"] for row in partitions):
        return "unattended"
    if status["lag_messages"] and status["lag_s"] > BEHIND_AFTER_S:
        return "behind"
    if not status["events"]:
        return "waiting"
    return "silent" if (status["silent_s"] or 0.0) > SILENT_AFTER_S else "live"
