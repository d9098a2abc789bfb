"""How the worker asks glibc to handle its memory. Other C libraries are left to their own ways."""

import ctypes

_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "malloc_trim")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def reuse_large_buffers() -> None:
    """Each batch needs buffers of megabytes, whose pages would otherwise be faulted in anew."""
    if _IS_GLIBC:
        _libc.mallopt(_M_MMAP_THRESHOLD, 8_000_000)
        _libc.mallopt(_M_TRIM_THRESHOLD, 64_000_000)


def return_free_memory() -> None:
    """Growing arrays and large commits leave holes, which are kept unless this is called."""
    if _IS_GLIBC:
        _libc.malloc_trim(0)
