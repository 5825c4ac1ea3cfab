"""How hot loops are compiled and spread over the cores.

Kernels release the GIL and run on a thread pool. Compared with numba's `prange`, that compiles several
times faster, and is safe to call from threads and after a fork.
"""

import atexit
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")


# Inside kernels, `int` and `float` leave 32-bit values as they are. These widen them.
whole = cast(Callable[[Any], int], np.int64)
real = cast(Callable[[Any], float], np.float64)
# A bare Python number widens 32-bit arithmetic, and this keeps it narrow.
single = cast(Callable[[Any], float], np.float32)

_REORDER = {"reassoc", "contract", "arcp", "nsz"}  # NaN and infinity keep their meaning
_INLINED = {
    "error_model": "numpy",
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def _prepare_cache() -> tuple[bool, str]:
    """Return whether compiled code can be kept on disk, and what to tell the user when it is compiled.

    Numba tries NUMBA_CACHE_DIR, the package's folder and the user's home. If it can write to none, it gets a private
    folder, which this process shares with its workers and removes when it ends. A lasting folder with a known name
    would be unsafe, because numba runs what it finds there.
    """
    try:
        numba.njit(cache=True)(lambda: None)
    except RuntimeError:
        notice = "compiling for this machine; to do so only once, set NUMBA_CACHE_DIR to a writable folder"
        try:
            folder = tempfile.mkdtemp(prefix="mien-kernels-")
        except OSError:
            return False, notice
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        os.environ["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR = folder
        return True, notice
    return True, "first run: compiling for this machine, which happens once"


_CACHED, _NOTICE = _prepare_cache()


@cache
def threads() -> int:
    """MIEN_THREADS, or else the cores that this process may use."""
    given = os.environ.get("MIEN_THREADS", "")
    return max(1, int(given)) if given.isdecimal() else int(numba.config.NUMBA_NUM_THREADS)


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk. Division follows IEEE and never raises."""
    return cast(Function, numba.njit(cache=_CACHED, nogil=True, error_model="numpy")(function))


def helper(function: Function) -> Function:
    """A function that only kernels call.

    It cannot allocate, so it skips numba's reference counting of its arrays, which costs more than
    most of these functions' own work.
    """
    return cast(Function, numba.njit(**_INLINED)(function))


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, so that its loops run on vector instructions."""
    return cast(Function, numba.njit(cache=_CACHED, nogil=True, error_model="numpy", fastmath=_REORDER)(function))


def portable(function: Function) -> Function:
    """A helper of vector kernels that uses only what CUDA has too, so that it can also be compiled for a GPU."""
    return cast(Function, numba.njit(fastmath=_REORDER, **_INLINED)(function))


def spread(function: Callable[..., None], count: int, *arguments: Any, grain: int = 2048) -> None:
    """Call `function(first, last, *arguments)` on slices of `range(count)` of at least `grain` items."""
    slices = max(1, min(threads() * 2, count // grain)) if threads() > 1 else 1
    if slices == 1:
        return function(0, count, *arguments)
    bounds = pairwise(count * i // slices for i in range(slices + 1))
    for job in [_pool().submit(function, first, last, *arguments) for first, last in bounds]:
        job.result()


def side_by_side(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Like `map`, on a thread pool of its own, so that `function` may itself call `spread`."""
    with ThreadPoolExecutor(threads()) as pool:
        return list(pool.map(function, items))


def together(first: Callable[[], Item], second: Callable[[], Result]) -> tuple[Item, Result]:
    """The results of two calls, which run at the same time. `first` runs on this thread."""
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads(), thread_name_prefix="mien")


class _CompileNotice(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("mien."):
            self.said = True
            logging.getLogger("mien").info(_NOTICE)

    def on_end(self, ended: Any) -> None:
        """Numba requires this method."""


event.register("numba:compile", _CompileNotice())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
