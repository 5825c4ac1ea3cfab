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
    """On small matrices, threads cost more than they give."""
    with _libraries("scipy.linalg" in sys.modules).limit(limits=1 if count < 600 else None, user_api="blas"):
        yield


def one_thread() -> AbstractContextManager[None]:
    """For sums that must not depend on the number of cores, and for work that goes back and forth between NumPy and
    SciPy, whose idle threads would spin against each other."""
    return sized_threads(0)
