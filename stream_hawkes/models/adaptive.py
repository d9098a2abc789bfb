"""The adaptive model of a post's growth."""

import msgspec


class StartingModel(msgspec.Struct):
    """What a partition believes before its own posts have taught it."""

    version: int = 1
