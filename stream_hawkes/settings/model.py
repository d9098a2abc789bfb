from dataclasses import dataclass
from pathlib import Path

from stream_hawkes.settings.field import one_of, positive_int, setting


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """Post forecasts"""

    model: str = setting(
        "adaptive",
        one_of("adaptive", "sehp"),
        "The published forecast: adaptive, or the paper's sehp.",
    )
    starting_model: Path | None = setting(
        None, Path, "A file made by `train`, in place of the shipped starting coefficients."
    )
    sizes: tuple[int, ...] = setting(
        None, positive_int, "Sizes whose chance of being passed each forecast gives.", many=True
    )
