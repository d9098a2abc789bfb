"""What stored state was made with, and whether this worker may carry it on."""

import msgspec

from stream_hawkes.engine.state import FORMAT_VERSION, State
from stream_hawkes.errors import StreamHawkesError
from stream_hawkes.runtime.topics import changed_partitions
from stream_hawkes.settings import Settings, flag_of
from stream_hawkes.stores.protocol import Store, get_row

# Stored rows would mean something else under other values of these.
_FIXED_SETTINGS = ("model", "min_forwards", "tag_bin")


class Layout(msgspec.Struct):
    """Table "layout", key "". Every later release must be able to read this row."""

    format_version: int
    partitions: int
    settings: dict[str, str]


def _layout_of(settings: Settings, partitions: int) -> Layout:
    fixed = {name: str(getattr(settings, name)) for name in _FIXED_SETTINGS}
    fixed["tag_bin"] = f"{settings.tag_bin:g}s"
    fixed["refit_ages"] = ",".join(f"{age_s / 60:g}m" for age_s in settings.checkpoints_s)
    fixed["events_topic"] = settings.topic("events")
    return Layout(FORMAT_VERSION, partitions, fixed)


def require_fit(state: State, settings: Settings, partitions: int) -> None:
    """Stamp new state, or raise StreamHawkesError if stored state does not fit."""
    table, ours = state.table("layout", Layout), _layout_of(settings, partitions)
    stored = table.rows.get("") or table.put("", ours)
    anew = "start a new deployment with another --name"
    if stored.format_version != FORMAT_VERSION:
        raise StreamHawkesError(
            f"The state in Redis has format {stored.format_version}, and this release reads "
            f"format {FORMAT_VERSION}. Upgrade stream-hawkes, or {anew}."
        )
    if stored.partitions != partitions:
        raise changed_partitions(settings, settings.topic("events"), partitions, stored.partitions)
    for name, was in stored.settings.items():
        if ours.settings[name] != was:
            raise StreamHawkesError(
                f"The state in Redis was made with {flag_of(name)} {was}, not "
                f"{ours.settings[name]}. Set it back, or {anew}."
            )


async def stored_partitions(store: Store, settings: Settings) -> int:
    if layout := await get_row(store, 0, "layout", Layout):
        return layout.partitions
    raise StreamHawkesError(
        f"Redis at {settings.redis_address} has no state for {settings.name!r}. "
        "Has a worker run, and is --name right?"
    )
