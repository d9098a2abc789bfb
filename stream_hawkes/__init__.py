"""Streaming popularity forecasts from Hawkes processes."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that `stream-hawkes --help` does not wait for Numba.
_HOMES = {
    "fit_sehp": "models.sehp",
    "fit_hip": "models.hip",
    "forecast_post": "analysis.forecast_posts",
    "forecast_posts": "analysis.forecast_posts",
    "forecast_volume": "analysis.forecast_volumes",
    "subscribe": "runtime.subscribe",
    "Settings": "settings",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
