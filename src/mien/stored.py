"""Models and checkpoints as NPZ files. Nothing in them is pickled."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about
from mien.files import MAX_BYTES, PathLike, read_bytes, write_files


@contextmanager
def stored_arrays(path: PathLike, *, otherwise: str) -> Iterator[Mapping[str, Array]]:
    """A file's arrays by name. A missing name or a `ValueError` in the block means it is damaged, or `otherwise`."""
    with about(path):
        try:
            with np.load(io.BytesIO(read_bytes(path)), allow_pickle=False) as file:
                if sum(entry.file_size for entry in file.zip.infolist()) > MAX_BYTES:
                    raise InputError("would be over the limit of 4 GiB when unpacked")
                yield file
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"is damaged, or {otherwise}") from error


def save_checkpoint(path: Path, version: int, recipe: str, fields: Mapping[str, Any]) -> None:
    """`recipe` stands for a run's inputs and options."""
    np.savez(buffer := io.BytesIO(), version=version, recipe=recipe, **fields)
    write_files({path: buffer.getvalue()})


@contextmanager
def stored_checkpoint(path: Path, version: int, recipe: str, *, insist: bool) -> Iterator[Mapping[str, Array] | None]:
    """As `stored_arrays`. A checkpoint of another recipe gives None, or with `insist` an error."""
    with stored_arrays(path, otherwise="is no checkpoint; delete or move it to start again") as stored:
        check_version(stored["version"], version)
        if stored["recipe"] != recipe and insist:
            raise InputError("is from other inputs or options; use the same ones, or leave out --resume")
        yield stored if stored["recipe"] == recipe else None


def network_weights(path: PathLike) -> dict[str, Array]:
    """One of our own networks, whose floats are stored at half precision, as float32."""
    with np.load(path) as file:
        return {name: file[name].astype(np.float32) if file[name].dtype.kind == "f" else file[name] for name in file}


def check_version(found: Array | int, known: int) -> None:
    if found > known:
        raise InputError("is from a later version of mien; upgrade to use it")
