from dataclasses import dataclass
from pathlib import Path

from stream_hawkes.settings.field import duration, setting


@dataclass(frozen=True, kw_only=True)
class AlertSettings:
    """Tags and alerts"""

    rules: Path | None = setting(None, Path, "A TOML file of watchlists, thresholds and webhooks.")
    tag_bin: float = setting("5m", duration, "Bin width of the series made from tags.")
