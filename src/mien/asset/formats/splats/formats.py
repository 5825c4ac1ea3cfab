"""Loads and saves splats by file ending. In memory, splats always use glTF's axes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.asset.formats.root import widened
from mien.asset.formats.splats.checks import checked
from mien.asset.formats.splats.dot_splat import encode_splat, read_splat
from mien.asset.formats.splats.gltf import encode_splat_gltf, gltf_holds_splats, read_gltf
from mien.asset.formats.splats.ply import encode_ply, ply_holds_splats, read_ply
from mien.asset.formats.splats.spz import encode_spz, read_spz
from mien.asset.splats.axes import GLTF, PLY, SPZ, mapped, to_gltf
from mien.asset.splats.model import Splats
from mien.errors import InputError, about
from mien.io.files import PathLike, output_format


class Format(NamedTuple):
    read: Callable[[Path], Splats]
    encode: Callable[[Splats, Path], dict[Path, bytes]]
    axes: str
    holds_splats: Callable[[Path], bool] | None = None  # where the ending may also be a mesh's


_GLTF = Format(read_gltf, encode_splat_gltf, GLTF, gltf_holds_splats)
FORMATS = {
    ".ply": Format(read_ply, encode_ply, PLY, ply_holds_splats),
    ".splat": Format(read_splat, encode_splat, PLY),
    ".spz": Format(read_spz, encode_spz, SPZ),
    ".glb": _GLTF,
    ".gltf": _GLTF,
}
ENDINGS = tuple(FORMATS)


def load_splats(path: PathLike, *, keep_axes: bool = False, root: PathLike | None = None) -> Splats:
    """Read a file of Gaussian splats.

    Parameters
    ----------
    path : path
        A .ply, .splat, .spz, .glb or .gltf file.
    keep_axes : bool, default False
        Keep the file's coordinates, instead of rotating them from the format's usual axes to glTF's.
    root : path, optional
        A further folder under which linked files may be read. The default is the environment's `MIEN_ROOT`.

    Returns
    -------
    Splats
        The splats, in the file's units.

    Raises
    ------
    InputError
        If the file is missing, damaged or over a size limit, or holds no splats.
    """
    path = Path(path)
    with widened(root), about(path):
        if (kind := FORMATS.get(path.suffix.lower())) is None:
            raise InputError(f"cannot read splats from this kind of file; use one of {', '.join(ENDINGS)}")
        with np.errstate(all="ignore"):  # every reader checks its result
            splats = kind.read(path)
    splats = replace(splats, sources=splats.sources or (path,))
    return splats if keep_axes else mapped(splats, to_gltf(kind.axes))


def encode_splats(splats: Splats, path: PathLike, *, keep_axes: bool = False) -> dict[Path, bytes]:
    """The files that hold `splats` under the name `path`, whose ending picks the format.

    They are turned to that format's usual axes, unless `keep_axes`. Shapes that it cannot hold raise `OutputError`;
    colours that it cannot hold give a `MienWarning`.
    """
    kind = FORMATS[output_format(path, ENDINGS)]
    with about(path):
        splats = checked(splats.positions, splats.rotations, splats.scales, splats.opacities, splats.harmonics)
        return kind.encode(splats if keep_axes else mapped(splats, to_gltf(kind.axes).T), Path(path))


def holds_splats(path: PathLike) -> bool:
    """Whether a file holds splats rather than a mesh, by its ending or header. False if the header is unreadable."""
    kind = FORMATS.get(Path(path).suffix.lower())
    if kind is None or kind.holds_splats is None:
        return kind is not None
    try:
        return kind.holds_splats(Path(path))
    except InputError:
        return False
