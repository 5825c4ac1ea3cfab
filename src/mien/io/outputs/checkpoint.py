"""The state of a training run, saved now and then so that the same command can go on from it."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.io.files import PathLike
from mien.io.outputs.lock import locked
from mien.io.outputs.writing import write_files
from mien.io.stored import check_version, stored_arrays


@contextmanager
def checkpoint_file(given: PathLike | None, output: Path | None) -> Iterator[Path | None]:
    """The checkpoint's path, locked for a block that trains and then writes `output`. None if there is neither.

    Unless a path is `given`, it lies beside `output`, and is removed when the block succeeds.
    """
    if not (given or output):
        yield None
        return
    path = Path(given or f"{output}.checkpoint.npz")
    with locked(path, name=path if given else output):
        yield path
        if not given:
            with suppress(OSError):
                path.unlink()


def save_checkpoint(path: Path, version: int, recipe: str, fields: Mapping[str, Any]) -> None:
    """`recipe` stands for the run's inputs and options."""
    np.savez(buffer := io.BytesIO(), version=version, recipe=recipe, **fields)
    write_files({path: buffer.getvalue()})


@contextmanager
def stored_checkpoint(path: Path, version: int, recipe: str) -> Iterator[Mapping[str, Array]]:
    """As `stored_arrays`. The checkpoint of another recipe is refused, since going on would replace it."""
    with stored_arrays(path, otherwise="is no checkpoint; delete or move it to start again") as stored:
        check_version(stored["version"], version)
        if stored["recipe"] != recipe:
            raise InputError(
                "is from other inputs or options; use the same ones to go on, or delete it or choose another output "
                "to start again"
            )
        yield stored
