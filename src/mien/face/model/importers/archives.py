"""Arrays out of pickles and NPZ files, without running anything that a file names.

The classes on the allow-list are never imported. Each stands for a record of the arguments and state
that it was given, and the arrays are built from those records afterwards.
"""

import io
import math
import pickle
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, MienError
from mien.io.files import read_bytes
from mien.io.stored import shaped, unzipped

MAX_BYTES = 512 << 20  # ten times FLAME
MAX_READS = 2_000_000  # a pickle of arrays takes a few thousand; each may make an object

_ALLOWED = {
    "array": r"numpy\._?core\.multiarray\._reconstruct",
    "buffer": r"numpy\._?core\.numeric\._frombuffer",
    "scalar": r"numpy\._?core\.multiarray\.scalar",
    "dtype": r"numpy\.dtype",
    "bytes": r"_codecs\.encode",
    "chumpy": r"chumpy(\.ch)?\.Ch",
    "csc": r"scipy\.sparse(\._?csc)?\.csc_(matrix|array)",
    "csr": r"scipy\.sparse(\._?csr)?\.csr_(matrix|array)",
    "instance": r"copy_?reg\._reconstructor",
    "unused": r"numpy\.(ndarray|matrix)|(__builtin__|builtins)\.(object|set|frozenset|bytes)",
}


class _Record:
    kind: ClassVar[str]
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> "_Record":
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Metered(io.BytesIO):
    reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > MAX_READS:
            raise InputError("holds too many separate objects for a head model; save it as NumPy arrays")
        return super().read(size)


class _Unpickler(pickle._Unpickler):
    """The pure-Python unpickler, because the C one allocates whatever size a damaged file claims.

    The BYTEARRAY8 opcode would do that here too, so it is read as BINBYTES8.
    """

    dispatch = dict(pickle._Unpickler.dispatch)  # noqa: RUF012 (the base class declares it)
    dispatch[pickle.BYTEARRAY8[0]] = dispatch[pickle.BINBYTES8[0]]

    def find_class(self, module: str, name: str) -> type:
        full = f"{module}.{name}"
        if full == "collections.OrderedDict":
            return dict
        for kind, pattern in _ALLOWED.items():
            if re.fullmatch(pattern, full):
                return type(kind, (_Record,), {"kind": kind})
        raise InputError(f"holds {full[:80]!r}, which is not an array and is not loaded; save plain NumPy arrays")


def read_arrays(path: Path, names: Collection[str]) -> dict[str, Array]:
    """Those of `names` that a pickled dictionary or an NPZ file holds, as dense arrays of numbers."""
    _check_bytes(path.stat().st_size if path.is_file() else 0)
    data = read_bytes(path)
    try:
        zipped = data.startswith(b"PK")
        content = unzipped(data, names, most=MAX_BYTES, pickled=_unpickled) if zipped else _unpickled(data)
        return {name: _array(content[name]) for name in names if name in content}
    except MienError:
        raise
    except Exception as error:  # a damaged pickle may raise anything
        raise InputError("is damaged, or is not a dictionary of arrays; download or save it again") from error


def _check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"is over the limit of {MAX_BYTES >> 20} MiB for a model's arrays; is it the right file?")


def _unpickled(data: bytes) -> Any:
    return _Unpickler(_Metered(data), encoding="latin1").load()  # Python 2 wrote bytes as text


def _array(value: Any) -> Array:
    if isinstance(value, np.ndarray):
        _check_numbers(value.dtype.str)
        return value
    kind = value.arguments[0].kind if value.kind == "instance" else value.kind
    if kind == "chumpy":
        return _array(value.state["x"])
    if kind in ("csc", "csr"):
        return _dense(value.state, by_columns=kind == "csc")
    if kind == "buffer":
        body, dtype, shape, order = value.arguments[:4]
        array = _shaped(body, _code(dtype), shape, order == "F")
        return array.transpose(value.arguments[4]) if order == "K" else array
    shape, dtype, by_columns, body = value.state[-4:]
    if isinstance(body, list) and not shape:  # how NumPy saves a lone object, such as a sparse matrix
        return _array(body[0])
    return _shaped(body, _code(dtype), shape, by_columns)


def _code(dtype: _Record) -> str:
    return "".join((dtype.state[1], dtype.arguments[0]))


def _check_numbers(code: str) -> None:
    if not re.fullmatch(r"[<>|=][fiub][1248]", code):
        raise InputError("holds an array of something other than numbers where the model should be")


def _shaped(body: Any, code: str, shape: tuple[int, ...], by_columns: bool) -> Array:
    _check_numbers(code)
    body = body.arguments[0] if isinstance(body, _Record) else body
    return shaped(body.encode("latin1") if isinstance(body, str) else body, code, shape, by_columns)


def _dense(state: dict[str, Any], *, by_columns: bool) -> Array:
    """Expand a sparse matrix with checked indexing, because SciPy does not validate the indices."""
    sizes = state["_shape"] if "_shape" in state else state["shape"]
    shape = [
        int(_shaped(n.arguments[1], _code(n.arguments[0]), (), False) if isinstance(n, _Record) else n) for n in sizes
    ]
    _check_bytes(8 * math.prod(shape))
    values, minor, starts = (_array(state[name]) for name in ("data", "indices", "indptr"))
    major = np.searchsorted(starts, np.arange(len(values)), side="right") - 1
    if min(minor.min(initial=0), major.min(initial=0)) < 0:  # NumPy would count from the end
        raise IndexError
    dense = np.zeros(shape)
    with np.errstate(all="ignore"):  # the caller checks the values
        np.add.at(dense, (minor, major) if by_columns else (major, minor), values)
    return dense
