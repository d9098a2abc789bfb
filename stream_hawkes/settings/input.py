from dataclasses import dataclass

from stream_hawkes.settings.field import one_of, setting


@dataclass(frozen=True, kw_only=True)
class InputSettings:
    """Input"""

    format: str = setting(
        "native", one_of("native", "bluesky", "x", "weibo", "mastodon"), "The shape of messages."
    )
