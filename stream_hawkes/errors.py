"""Errors whose message is meant for the user."""


class StreamHawkesError(Exception):
    """Names a cause and, where there is one, the way out. Commands print it with no traceback."""


class InputError(StreamHawkesError, ValueError):
    """Data or a setting that cannot be used."""
