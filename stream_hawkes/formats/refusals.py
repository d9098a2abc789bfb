"""The limits on input, and the fixed reasons for which a message is rejected."""

import reprlib

MAX_MESSAGE_BYTES = 1 << 20
# A cascade line or a JSON array holds many events.
MAX_LINE_BYTES = 64 << 20
MAX_ROW_LINES = 1000
MAX_NESTING = 500
MAX_ID_CHARS = 512
MAX_TAGS = 100
MAX_TAG_CHARS = 256
MAX_AMOUNT = 1e15
# An author, text or link only describes a post, so a longer one is cut and not refused.
KEPT_CHARS = 2000
# Producers' clocks differ a little from ours and from each other.
MAX_AHEAD_S = 300.0
MAX_BEFORE_POST_S = 60.0
MAX_PLANNED_AHEAD_S = 5 * 366 * 86400.0

BROKEN_JSON = "broken JSON"
BROKEN_TEXT = "broken UTF-8"
BROKEN_ROW = "broken row"
WRONG_SHAPE = "wrong shape"
MISSING = "missing field"
OVER_LIMIT = "over a limit"
BAD_ID = "bad id"
BAD_NUMBER = "bad number"
BAD_TIME = "bad time"
NO_ZONE = "time without a zone"
AMBIGUOUS = "ambiguous value"
FUTURE = "time in the future"
BEFORE_POST = "forward before its post"


class Refusal(Exception):
    """Why one message cannot be used. It never leaves this package: it becomes a Rejected."""

    def __init__(self, reason: str, detail: str) -> None:
        self.reason, self.detail = reason, detail

    def bare(self) -> "Refusal":
        """A copy to keep, which holds no stack frames."""
        return Refusal(self.reason, self.detail)


_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 60
_brief.maxlevel = 2
shown = _brief.repr


def too_long() -> Refusal:
    return Refusal(OVER_LIMIT, f"more than {MAX_MESSAGE_BYTES:,} bytes")


def too_deep() -> Refusal:
    return Refusal(OVER_LIMIT, f"nested more than {MAX_NESTING} deep")
