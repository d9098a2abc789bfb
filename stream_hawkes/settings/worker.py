from dataclasses import dataclass

from stream_hawkes.settings.field import duration, one_of, positive_int, setting


@dataclass(frozen=True, kw_only=True)
class WorkerSettings:
    """Worker"""

    batch_size: int = setting("20000", positive_int, "Most messages per partition in one commit.")
    session_timeout: float = setting(
        "10s", duration, "How long a silent worker keeps its partitions."
    )
    on_lost_input: str = setting(
        "stop",
        one_of("stop", "continue"),
        "When Kafka no longer has the next message: stop, or continue with what it has and "
        "mark live posts as partial.",
    )
    log_format: str = setting("text", one_of("text", "json"), "Log lines as text or json.")
