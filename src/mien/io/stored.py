"""Models and checkpoints as NPZ files. Nothing in them is pickled."""

import io
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about
from mien.io.files import MAX_BYTES, PathLike, read_bytes
from mien.io.outputs.writing import write_files

LARGEST = 1e15  # products of a few such numbers are still finite


@contextmanager
def stored_arrays(path: PathLike, *, otherwise: str) -> Iterator[Mapping[str, Array]]:
    """A file's arrays by name. A missing name or a `ValueError` in the block means it is damaged, or `otherwise`."""
    with about(path):
        try:
            yield unzipped(read_bytes(path))
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(f"is damaged, or {otherwise}") from error


def unzipped(
    data: bytes,
    names: Collection[str] | None = None,
    *,
    most: int = MAX_BYTES,
    pickled: Callable[[bytes], Any] | None = None,
) -> dict[str, Any]:
    """An NPZ file's arrays, or those of `names`; `pickled` reads any of objects. Damage raises `ValueError`.

    `np.load` allocates whatever shape a damaged header claims.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            members = {name: member for name, member in members.items() if names is None or name in names}
            if sum(member.file_size for member in members.values()) > most:
                raise InputError(f"would be over the limit of {most >> 20:,} MiB when unpacked; is it the right file?")
            return {name: _member(archive, member, pickled) for name, member in members.items()}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile and NumPy's header parser raise many kinds
        raise ValueError from error


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, pickled: Callable[[bytes], Any] | None) -> Any:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others inflate without bound
        raise ValueError
    with archive.open(member) as file:
        first = np.lib.format.read_magic(file) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
        shape, by_columns, dtype = header(file)
        body = file.read(member.file_size)
    return pickled(body) if pickled and dtype.hasobject else shaped(body, dtype.str, shape, by_columns)


def shaped(body: bytes, code: str, shape: tuple[int, ...], by_columns: bool) -> Array:
    """Plain numbers or text, as a writable array in this machine's byte order."""
    if not re.fullmatch(r"[<>|=]([fiub][1248]|U\d+)", code):
        raise ValueError
    if code[1] == "U":
        body.decode("utf-32-be" if code[0] == ">" else "utf-32-le", "surrogatepass")  # NumPy does not check
    return np.frombuffer(body, code).reshape(shape, order="F" if by_columns else "C").astype("=" + code[1:])


def fits(array: Array, shape: tuple[int, ...], kinds: str = "f", low: float = -LARGEST, high: float = LARGEST) -> bool:
    """Whether an array has that shape, is of one of NumPy's `kinds`, and has no number outside `low` to `high`."""
    if array.shape != shape or array.dtype.kind not in kinds:
        return False
    return array.dtype.kind == "U" or not array.size or low <= float(array.min()) <= float(array.max()) <= high


def require(*conditions: object) -> None:
    """For the block of `stored_arrays`: unless all hold, the file is damaged."""
    if not all(conditions):
        raise ValueError


def network_weights(path: PathLike) -> dict[str, Array]:
    """One of our own networks, whose floats are stored at half precision, as float32."""
    with np.load(path) as file:
        return {name: file[name].astype(np.float32) if file[name].dtype.kind == "f" else file[name] for name in file}


def check_version(found: Array | int, known: int) -> None:
    if found > known:
        raise InputError("is from a later version of mien; upgrade to use it")


class Trained(dict[str, Any]):
    """What every `train` returns: a dictionary of the facts that `--json` prints, with the trained `model`."""

    def __init__(self, facts: Mapping[str, Any], model: Any, encode: Callable[[], bytes]) -> None:
        """`encode` gives the content of the model's file."""
        super().__init__(facts)
        self.model, self._encode = model, encode

    def save(self, path: PathLike) -> None:
        """Write the model to `path`. Raises `OutputError` if it cannot be written."""
        write_files({Path(path): self._encode()})
