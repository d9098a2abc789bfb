"""Which column of a table holds which field."""

from collections.abc import Collection, Sequence

from stream_hawkes.errors import InputError
from stream_hawkes.formats.refusals import shown
from stream_hawkes.formats.values import loose_name
from stream_hawkes.settings.input import FIELDS, InputSettings


def match_columns(names: Sequence[str], settings: InputSettings) -> dict[str, list[int]]:
    """The columns that could hold each field. An exact name wins over a loose one."""
    loose = [loose_name(name) for name in names]
    matches = {}
    for field, wanted in ({name: name for name in FIELDS} | dict(settings.field)).items():
        exact = [at for at, name in enumerate(names) if name == wanted]
        loosely = loose_name(wanted)
        if wanted and (found := exact or [at for at, name in enumerate(loose) if name == loosely]):
            matches[field] = found
    return matches


def lacking(fields: Collection[str], settings: InputSettings) -> str | None:
    """The first field without which a table of `fields` gives no event."""
    for field, path in settings.field:
        if path and field not in fields:
            return field
    if not {"post_id", "series_id", "count"} & set(fields):
        return "post_id"
    if "time" not in fields and not {"type", "posted_at"} <= set(fields):
        return "time"
    if not {"post_id", "count", "stimulus"} & set(fields):
        return "count"
    return None


def choose_columns(names: Sequence[str], source: str, settings: InputSettings) -> dict[str, int]:
    matches = match_columns(names, settings)
    if lacking(matches, settings):
        raise missing_column(names, source, settings)
    for field, found in matches.items():
        if len(found) > 1:
            raise InputError(f"{source} has {len(found)} columns for {field}. Rename all but one.")
    return {field: found[0] for field, found in matches.items()}


def missing_column(names: Sequence[str], source: str, settings: InputSettings) -> InputError:
    matches = match_columns(names, settings)
    field = lacking(matches, settings) or "post_id"
    wanted = dict(settings.field).get(field) or field
    of_posts = ' For a table of posts, add a column type that says "post".'
    return InputError(
        f"Nothing in {source} is usable: it has no column {wanted!r} "
        f"among {', '.join(map(shown, names[:30]))}. Forwards need post_id and time, and volumes "
        f"time and count. Name yours, as in --field {field}=NAME."
        + (of_posts if field == "time" and "posted_at" in matches else "")
    )


def count_beside_post_id(source: str) -> InputError:
    return InputError(
        f"{source} has a post_id and a count. If each row is one forward, pass --field count= to "
        "ignore the count. If it is the forwards in each time bin, pass --field series_id=post_id "
        "--field post_id= to read the rows as series."
    )
