from dataclasses import dataclass

from stream_hawkes.settings.field import duration, positive_int, setting

MAIN_REFIT_S = 6 * 3600.0


def refit_age(text: str) -> float:
    seconds = duration(text)
    if seconds % 60 or not 0 < seconds <= 47 * 3600:
        raise ValueError(f"expected whole minutes from 1m to 47h, not {text!r}")
    return seconds


@dataclass(frozen=True, kw_only=True)
class StreamSettings:
    """Refits and event time"""

    refit_ages: tuple[float, ...] = setting(
        "15m,30m,1h,2h,3h,12h,24h",
        refit_age,
        "Post ages at which to refit, besides 6h.",
        many=True,
    )
    min_forwards: int = setting("10", positive_int, "Forwards that a post needs for a refit.")
    grace: float = setting("30s", duration, "How long a refit waits for forwards that are late.")
    remember_ids: float = setting(
        "2h", duration, "How long, in event time, a repeated event_id is recognised."
    )
    partitions: int | None = setting(
        None,
        positive_int,
        "Partitions of new topics (default 4), or of the deployment that a replay "
        "reproduces (default 1).",
    )

    @property
    def checkpoints_s(self) -> tuple[float, ...]:
        """Every refit age, ascending."""
        return tuple(sorted({*self.refit_ages, MAIN_REFIT_S}))
