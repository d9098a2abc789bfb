from dataclasses import dataclass

from stream_hawkes.settings.field import duration, setting


@dataclass(frozen=True, kw_only=True)
class VolumeSettings:
    """Volume series"""

    bin: float | None = setting(None, duration, "Bin width of series that state none.")
    horizon: float | None = setting(None, duration, "How far ahead a series is forecast.")
