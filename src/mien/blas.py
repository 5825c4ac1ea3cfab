"""The threads of NumPy's and SciPy's linear algebra."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)


@contextmanager
def sized_threads(count: int) -> Iterator[None]:
    """On small matrices, threads cost more than they give."""
    with _libraries().limit(limits=1 if count < 600 else None, user_api="blas"):
        yield
