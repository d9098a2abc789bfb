"""Starting models as JSON files."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from stream_hawkes.errors import InputError
from stream_hawkes.models.adaptive import StartingModel, blank_model
from stream_hawkes.models.adaptive_features import FEATURES, KNOTS
from stream_hawkes.models.adaptive_regression import AGES_H, LEVELS
from stream_hawkes.settings import Settings

_SHIPPED = files("stream_hawkes.models") / "starting_model.json"
_LARGEST_FILE_BYTES = 4 << 20
_LARGEST_NUMBER = 1e9
# Names the rows and columns of the arrays. A file with another layout is refused.
_LAYOUT = {
    "version": 1,
    "ages_min": np.rint(AGES_H * 60).astype(int).tolist(),
    "knots": KNOTS.tolist(),
    "levels": LEVELS.tolist(),
    "features": list(FEATURES),
}


class _File(msgspec.Struct, forbid_unknown_fields=True):
    about: str
    layout: dict[str, Any]
    model: StartingModel


def load_starting_model(settings: Settings) -> StartingModel:
    path = Path(settings.starting_model) if settings.starting_model else _SHIPPED
    try:
        with path.open("rb") as file:
            text = file.read(_LARGEST_FILE_BYTES)
        stored = msgspec.json.decode(text, type=_File, dec_hook=_array_of)
        if stored.layout != _LAYOUT:
            raise ValueError("it was made by another version of stream-hawkes")
        _check(stored.model)
    except OSError as error:
        raise InputError(f"Cannot read the starting model {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a starting model: {error}. Make one with `stream-hawkes train`."
        ) from None
    return stored.model


def save_starting_model(model: StartingModel, path: Path, about: str) -> None:
    text = msgspec.json.encode(_File(about, _LAYOUT, model), enc_hook=np.ndarray.tolist)
    path.write_bytes(msgspec.json.format(text, indent=0) + b"\n")


def _array_of(_: type, values: Any) -> np.ndarray:
    return np.array(values, np.float64)


def _check(model: StartingModel) -> None:
    """Kernels do not check their bounds, and one bad number would spread to every forecast."""
    if len(model.by_age) != len(AGES_H):
        raise ValueError(f"by_age needs {len(AGES_H)} entries")
    for (name, given), (_, blank) in zip(_parts(model), _parts(blank_model()), strict=True):
        lowest = -_LARGEST_NUMBER if name in ("weights", "quantiles", "information") else 0
        if given.shape != blank.shape:
            raise ValueError(f"{name} has the shape {given.shape}, not {blank.shape}")
        if not ((lowest <= given) & (given <= _LARGEST_NUMBER)).all():
            raise ValueError(f"{name} has a number that is missing or out of range")
    for known in model.by_age:
        matrix = np.zeros((len(FEATURES), len(FEATURES)))
        matrix[np.tril_indices(len(FEATURES))] = known.information
        if np.linalg.eigvalsh(matrix)[0] < -0.1:
            raise ValueError("information is not a positive semi-definite matrix")


def _parts(model: StartingModel) -> list[tuple[str, np.ndarray]]:
    habits = model.habits
    parts: list[tuple[str, Any]] = [
        ("by_hour", habits.clock.by_hour),
        ("by_age", habits.clock.by_age),
        ("log_size", habits.log_size),
        ("audience", habits.audience),
    ]
    for known in model.by_age:
        names = ("weights", "quantiles", "information", "remembered_posts")
        parts += [(name, getattr(known, name)) for name in names]
    return [(name, np.asarray(values)) for name, values in parts]
