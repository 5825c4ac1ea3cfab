"""The folders in which linked files may be read. A file from a stranger must not reach the machine's other files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from mien.errors import InputError
from mien.io.files import PathLike

VARIABLE = "MIEN_ROOT"
HOW_TO_WIDEN = f"to allow that, name a folder that holds it with --root, root= or {VARIABLE}"

_KEYWORD = ContextVar[PathLike | None]("root", default=None)


def given_root() -> Path | None:
    """The folder that the user has allowed, by a reader's `root` keyword or else in the environment."""
    if not (folder := _KEYWORD.get() or os.environ.get(VARIABLE)):
        return None
    if not os.path.isdir(folder):  # noqa: PTH112 (it never raises)
        raise InputError(f"the root {os.fspath(folder)!r} is not a folder; name the folder that holds the linked files")
    return Path(folder).resolve()


@contextmanager
def widened(root: PathLike | None) -> Iterator[None]:
    """Allow linked files under `root` inside the block, in this thread only."""
    token = _KEYWORD.set(root or _KEYWORD.get())
    try:
        given_root()
        yield
    finally:
        _KEYWORD.reset(token)


class Root:
    """Allows the files under `folder`, under the user's root, and under the folders `beside`.

    A file counts as lying where its symbolic links lead. The paths in `beside` are not resolved, so one that is itself
    a link allows nothing.
    """

    def __init__(self, folder: Path, beside: Iterable[Path] = ()) -> None:
        self._folders = [folder.resolve(), *beside, *filter(None, [given_root()])]
        self.refused: dict[Path, Path] = {}  # the path that was asked for, by where it leads

    def allows(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))  # `Path.resolve` raises on a loop of links
        if not (inside := any(map(real.is_relative_to, self._folders))):
            self.refused.setdefault(real, path)
        return inside

    def check(self, path: Path) -> Path:
        """Return a file that the work cannot do without, or refuse it."""
        if not self.allows(path):
            raise InputError(f"{path.name[:80]!r} is linked to a file outside its folder; {HOW_TO_WIDEN}")
        return path
