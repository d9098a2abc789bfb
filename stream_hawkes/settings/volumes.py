from dataclasses import dataclass

from stream_hawkes.settings.field import duration, setting

NARROWEST_BIN_S, WIDEST_BIN_S = 60.0, 86400.0


def bin_width(text: str) -> float:
    seconds = duration(text)
    if not NARROWEST_BIN_S <= seconds <= WIDEST_BIN_S:
        raise ValueError(f"expected a bin width from 1m to 1d, not {text!r}")
    return seconds


def positive_duration(text: str) -> float:
    if not (seconds := duration(text)):
        raise ValueError(f"expected a duration above zero, not {text!r}")
    return seconds


@dataclass(frozen=True, kw_only=True)
class VolumeSettings:
    """Volume series"""

    bin: float | None = setting(
        None,
        bin_width,
        "Bin width, 1m to 1d, of series whose rows have no bin_s. "
        "By default it is read from the spacing of a series' first rows.",
    )
    horizon: float | None = setting(
        None,
        positive_duration,
        "How far ahead a series is forecast, up to 10,080 bins. "
        "By default a day, or 30 bins if they are wider than an hour.",
    )
    series_refit: float | None = setting(
        None,
        positive_duration,
        "How often a series is refitted and its forecast published. "
        "By default every 6 bins, but between an hour and a day.",
    )
    series_expiry: float = setting(
        "14d", duration, "A series is forgotten when it has been idle this long, and for 60 bins."
    )
