"""The threads of NumPy's and SciPy's linear algebra."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _libraries(with_scipy: bool) -> Any:
    """A controller knows only what is loaded when it is made, and SciPy brings a library of its own."""
    return ThreadpoolController()


@contextmanager
def sized_threads(count: int) -> Iterator[None]:
    """Use one BLAS thread for a matrix with fewer than 600 rows (`count`), where more threads are slower."""
    with _libraries("scipy.linalg" in sys.modules).limit(limits=1 if count < 600 else None, user_api="blas"):
        yield


def one_thread() -> AbstractContextManager[None]:
    """Use one BLAS thread in the block.

    This keeps sums the same on any number of cores. It also stops idle BLAS threads from spinning while ours work.
    """
    return sized_threads(0)
