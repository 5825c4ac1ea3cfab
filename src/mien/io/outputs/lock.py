"""Lets only one run at a time work on an output."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from mien.errors import OutputError, about
from mien.io.outputs.writing import make_folders, remove_leftovers, writing


@contextmanager
def locked(path: Path, *, name: Path | None = None) -> Iterator[None]:
    """Hold the lock of the file `path` in the block, or raise `OutputError` if another run holds it.

    The operating system frees the lock if the run is killed. Messages speak of `name`, which by default is `path`.
    """
    lock_file = path.with_name(f".{path.name.lstrip('.')[:200]}.lock")
    lock = FileLock(lock_file, blocking=False, thread_local=False)
    with ExitStack() as cleanup:
        with about(name or path), writing(name or path):
            make_folders(path.parent, cleanup)
            try:
                lock.acquire()
            except Timeout:
                raise OutputError("another run is writing it; wait for that to end, or choose another name") from None
        try:
            remove_leftovers(path.parent, path.name)
            yield
        finally:
            with suppress(OSError):  # Windows cannot remove an open file, and there `release` does it
                lock_file.unlink()
            lock.release()
