"""The one way that kernels are compiled: cached on disk, and announced when it takes time."""

import logging
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, overload

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile with Numba on first call. `options` go to `numba.njit`."""
    if function is None:
        return partial(kernel, **options)
    compiled = partial(numba.njit, function, **{"nogil": True, "error_model": "numpy", **options})
    try:
        return compiled(cache=True)
    except RuntimeError:
        _say_once("No folder is writable, so every start compiles again. Set NUMBA_CACHE_DIR.")
        return compiled()


@cache
def _say_once(notice: str) -> None:
    logging.getLogger("stream_hawkes").warning(notice)


class _CompileNotice(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("stream_hawkes"):
            _say_once("Compiling numerical code for this machine. This happens once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
