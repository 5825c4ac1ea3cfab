"""Models and checkpoints as NPZ files. Nothing in them is pickled."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about
from mien.files import MAX_BYTES, PathLike, read_bytes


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


def network_weights(path: PathLike) -> dict[str, Array]:
    """One of our own networks, whose floats are stored at half precision, as float32."""
    with np.load(path) as file:
        return {name: file[name].astype(np.float32) if file[name].dtype.kind == "f" else file[name] for name in file}


def check_version(found: Array | int, known: int) -> None:
    if found > known:
        raise InputError("is from a later version of mien; upgrade to use it")
