"""The one way that kernels are compiled: cached on disk, and announced when it takes time."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, overload

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic

# In a kernel `int` keeps a number's width, and each width compiles its callees again.
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]

# By module, all the modules that its kernels reach.
_USED: defaultdict[str, set[ModuleType]] = defaultdict(set)

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(
    function: Any = None,
    /,
    uses: Sequence[ModuleType] = (),
    lean: bool = False,
    inner: bool = False,
    **options: Any,
) -> Any:
    """Compile with Numba on first call. `options` go to `numba.njit`.

    Numba's cache watches only the kernel's own file: `uses` names other modules that it calls.
    A `lean` kernel makes no arrays, and so skips counting references, which can cost more than
    its work. An `inner` one is lean and cannot be called from Python, so it compiles sooner.
    """
    if function is None:
        return partial(kernel, uses=uses, lean=lean, inner=inner, **options)
    if used := {each for module in uses for each in (module, *_USED[module.__name__])}:
        _USED[function.__module__] |= used
        checksum = sum(map(_checksum, used)) & 0xFFFFFFFF
        function.__qualname__ += f"_{checksum:08x}"
    options |= {"_nrt": not (lean or inner), "no_cpython_wrapper": inner, "no_cfunc_wrapper": True}
    compiled = numba.njit(function, error_model="numpy", **options)
    try:
        compiled._cache = _DiskCache(function)
    except RuntimeError:
        _say_once("No folder is writable, so every start compiles again. Set NUMBA_CACHE_DIR.")
    return compiled


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a kernel: start to fetch `array[index]`, which need not exist, into the cache."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        first = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(first, [arguments[1]]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        # To be read, kept in every level of the cache, and data rather than code.
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return numba.void(array, numba.int64), emit


@cache
def _checksum(module: ModuleType) -> int:
    return zlib.crc32(Path(str(module.__file__)).read_bytes())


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
