from dataclasses import dataclass
from pathlib import Path

from stream_hawkes.settings.field import duration, positive_int, setting


def bin_width(text: str) -> float:
    seconds = duration(text)
    if seconds % 60 or not 60 <= seconds <= 86400:
        raise ValueError(f"expected whole minutes from 1m to 1d, not {text!r}")
    return seconds


@dataclass(frozen=True, kw_only=True)
class AlertSettings:
    """Tags and alerts"""

    rules: Path | None = setting(None, Path, "A TOML file of watchlists, thresholds and webhooks.")
    tag_bin: float = setting("5m", bin_width, "Bin width of the series made from tags.")
    max_tags: int = setting(
        "200", positive_int, "Most tags kept as series, over all partitions, besides watched ones."
    )
    webhook_queue: Path | None = setting(
        None,
        Path,
        "The file in which webhooks wait when there is no Redis "
        "(default: in ~/.local/state/stream-hawkes).",
    )
