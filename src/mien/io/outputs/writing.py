"""Writes files so that each is whole or absent, and so that a failure leaves the old ones as they were."""

import glob
import os
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from errno import ENOSPC
from pathlib import Path

from mien.errors import OutputError, about
from mien.io.files import PathLike

_LONGEST_STEM = 50  # letters of a name that its temporary name repeats; file systems allow 255 bytes


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure of the file system in the block into an `OutputError` about `path`."""
    with about(path):
        try:
            yield
        except OSError as error:
            remedy = "free some space" if error.errno == ENOSPC else "close any program that has it open"
            raise OutputError(f"cannot be written ({error.strerror}); {remedy}, or choose another place") from error


def check_free(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a name that is a folder or one of the `inputs`."""
    with about(path):
        if not os.path.exists(path):  # noqa: PTH110 (unlike Path's, it never raises)
            return
        if not path.is_file():
            raise OutputError("exists and is not a file; choose another name")
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise OutputError("is an input and will not be overwritten; choose another output")


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, a name that `write_files` would refuse after it."""
    check_free(path, inputs)
    with writing(path):
        folder = next(folder for folder in path.absolute().parents if folder.exists())
        tempfile.TemporaryFile(dir=folder).close()


def write_files(files: Mapping[Path, bytes], *, inputs: Iterable[PathLike | None] = ()) -> None:
    """Write all of `files` or none, making folders as needed and never replacing one of `inputs`."""
    protected = [Path(path) for path in inputs if path is not None and Path(path).exists()]
    with ExitStack() as cleanup, ExitStack() as undo:
        temporaries = {}
        for path, data in files.items():
            check_free(path, protected)
            with writing(path):
                make_folders(path.parent, undo)
                temporaries[path] = _temporary(path, undo)
                temporaries[path].write_bytes(data)
        for path, temporary in temporaries.items():
            with writing(path):
                restore = _restorer(path, cleanup) if len(files) > 1 else None
                temporary.replace(path)
            if restore:
                undo.callback(_quietly, restore)
        undo.pop_all()


@contextmanager
def streamed(path: Path | None) -> Iterator[Callable[[bytes], object]]:
    """Write a file piece by piece. It takes its name only if the block succeeds. Without a path, nothing is kept."""
    if path is None:
        yield len
        return
    check_free(path)
    with ExitStack() as undo:
        with writing(path):
            make_folders(path.parent, undo)
            temporary = _temporary(path, undo)
            file = temporary.open("wb")
        undo.callback(_quietly, file.close)

        def write(data: bytes) -> None:
            with writing(path):
                file.write(data)

        yield write
        with writing(path):
            file.close()
            temporary.replace(path)
        undo.pop_all()


def make_folders(folder: Path, undo: ExitStack) -> None:
    """Make a folder and those above it. `undo` removes the new ones again, if they are empty by then."""
    for own in (*reversed(folder.parents), folder):
        if not own.is_dir():
            own.mkdir(exist_ok=True)
            undo.callback(_quietly, own.rmdir)


def remove_leftovers(folder: Path, name: str | None = None) -> None:
    """Remove the temporary files that killed runs left for the file `name`, or for any. The caller holds the lock."""
    stem = "*" if name is None else glob.escape(name[:_LONGEST_STEM])
    for path in folder.glob(f".{stem}.{'[0-9a-f]' * 8}.part"):
        _quietly(path.unlink)


def _temporary(path: Path, cleanup: ExitStack) -> Path:
    """A hidden name beside `path` that no other run uses. `cleanup` removes any file of that name."""
    temporary = path.with_name(f".{path.name[:_LONGEST_STEM]}.{secrets.token_hex(4)}.part")
    cleanup.callback(_quietly, temporary.unlink)
    return temporary


def _restorer(path: Path, cleanup: ExitStack) -> Callable[[], object] | None:
    """What puts `path` back as it is now. None on a file system without hard links, where the new file stays."""
    if not path.exists():
        return path.unlink
    backup = _temporary(path, cleanup)
    try:
        backup.hardlink_to(path)
    except OSError:
        return None
    return lambda: backup.replace(path)


def _quietly(action: Callable[[], object]) -> None:
    with suppress(OSError):
        action()
