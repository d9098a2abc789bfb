"""Small rows that say how far a partition has come, for the dashboard and `status`."""

import msgspec


class Progress(msgspec.Struct):
    """Table "progress", key "". Times are event time, and 0 before the first event."""

    clock: float = 0.0
    last_event_at: float = 0.0
    complete_since: float = 0.0  # posts made earlier have a partial history
    live_posts: int = 0
    events: int = 0


class Heartbeat(msgspec.Struct):
    """Table "worker", key "": written by the partition's owner every few seconds."""

    worker: str
    wall_time: float
    last_input_wall_time: float  # 0 before the first message
    lag_messages: int
    lag_s: float
    offsets: dict[str, int]  # by topic, the next offset to process
