"""The one way that kernels are compiled: cached on disk, and announced when it takes time."""

import logging
import zlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, overload

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# In a kernel `int` keeps a number's width, and each width compiles its callees again.
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, uses: Sequence[ModuleType] = (), **options: Any) -> Any:
    """Compile with Numba on first call. `options` go to `numba.njit`.

    Numba's cache watches only the kernel's own file: `uses` names other modules that it calls.
    """
    if function is None:
        return partial(kernel, uses=uses, **options)
    if uses:
        sources = b"".join(Path(str(module.__file__)).read_bytes() for module in uses)
        function.__qualname__ += f"_{zlib.crc32(sources):08x}"
    compiled = numba.njit(function, **{"error_model": "numpy", **options})
    try:
        compiled._cache = _DiskCache(function)
    except RuntimeError:
        _say_once("No folder is writable, so every start compiles again. Set NUMBA_CACHE_DIR.")
    return compiled


class _DiskCache(FunctionCache):
    """`cache=True`, but a hit does not import Numba's compiler and, with it, scipy.linalg."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@cache
def _say_once(notice: str) -> None:
    logging.getLogger("stream_hawkes").warning(notice)


class _CompileNotice(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("stream_hawkes"):
            _say_once(
                "Compiling numerical code for this machine. This happens once for each model."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
