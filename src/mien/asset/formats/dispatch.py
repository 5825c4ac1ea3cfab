"""Loading and saving by file ending."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.asset.formats.fbx.read import read_fbx
from mien.asset.formats.gltf.read import read_gltf
from mien.asset.formats.gltf.write import encode_glb, encode_gltf
from mien.asset.formats.obj import encode_obj, read_obj
from mien.asset.formats.ply import encode_ply, read_ply
from mien.asset.formats.root import widened
from mien.asset.formats.splats.formats import encode_splats, holds_splats
from mien.asset.formats.stl import read_stl
from mien.asset.formats.unused_images import without_unused_images
from mien.asset.model import Asset, Part, check_finite, check_triangle_count
from mien.asset.splats.model import Splats
from mien.errors import InputError, OutputError, about, check_extra
from mien.geometry.measure import normalised, vertex_normals
from mien.io.files import PathLike, output_format, read_bytes
from mien.io.outputs.writing import write_files

READERS = {
    ".fbx": read_fbx,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".vrm": read_gltf,
    ".obj": read_obj,
    ".ply": read_ply,
    ".stl": read_stl,
}


def _encode_fbx(asset: Asset, path: Path) -> dict[Path, bytes]:
    from mien.asset.formats.fbx.write import encode_fbx  # imported only when needed, to keep the start short

    return encode_fbx(asset, path)


def _encode_usd(asset: Asset, path: Path) -> dict[Path, bytes]:
    from mien.asset.formats.usd.write import encode_usd

    return encode_usd(asset, path)


WRITERS = {
    ".glb": encode_glb,
    ".gltf": encode_gltf,
    ".vrm": encode_glb,
    ".fbx": _encode_fbx,
    **dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), _encode_usd),
    ".obj": encode_obj,
    ".ply": encode_ply,
}

AssetLike = Asset | PathLike


def load(source: AssetLike, *, root: PathLike | None = None) -> Asset:
    """Read a mesh with its materials, textures, rig and animations.

    Parameters
    ----------
    source : path or Asset
        A GLB, glTF, VRM, FBX, OBJ, PLY or STL file. An `Asset` is returned unchanged.
    root : path, optional
        A further folder under which linked files may be read. The default is the environment's `MIEN_ROOT`.
        Without either, they must lie under the file's own folder, or be images in a `textures` folder beside it.

    Returns
    -------
    Asset
        The file's content. An image that is missing, unused or outside those folders is left out, with a `MienWarning`.

    Raises
    ------
    InputError
        If the file is missing, damaged or over a size limit, or holds no triangles. For Gaussian splats, use
        `load_splats`.
    """
    if isinstance(source, Asset):
        return source
    path = Path(source)
    with widened(root), about(path):
        if path.is_file() and holds_splats(path):
            raise InputError(
                "holds Gaussian splats, and a mesh is needed here; `mien compare` takes them as candidates"
            )
        if path.suffix.lower() not in READERS and not path.is_dir():
            raise InputError(f"cannot read this kind of file; use one of {', '.join(READERS)}")
        data = read_bytes(path)
        with np.errstate(all="ignore"):  # whatever overflows is refused below
            asset = READERS[path.suffix.lower()](path, data)
        count = asset.triangle_count
        check_triangle_count(count)
        if not count:
            raise InputError("holds no triangles; it is cut short, or is points or curves and not a mesh")
        return without_unused_images(replace(asset, parts=tuple(map(_checked, asset.parts))))


def _checked(part: Part) -> Part:
    """Refuse non-finite values, and give normals the unit length that glTF requires."""
    for attributes in (part.attributes, *part.targets):
        for name, values in attributes.items():
            check_finite(values, "coordinates" if name == "POSITION" else f"{name} values")
    if "NORMAL" not in part.attributes:
        return part
    normals = part.attributes["NORMAL"]
    lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals, dtype=float))[:, None]
    if (np.abs(lengths - 1) < 1e-5).all():
        return part
    if (lengths == 0).any():
        normals = np.where(lengths == 0, vertex_normals(part.positions.astype(float), part.triangles), normals)
    return replace(part, attributes={**part.attributes, "NORMAL": normalised(normals.astype(float)).astype(np.float32)})


def encode(asset: Asset, path: PathLike) -> dict[Path, bytes]:
    """The files that hold `asset` under the name `path`, whose ending picks the format."""
    return WRITERS[check_holds(asset, path)](asset, Path(path))


def check_holds(asset: Asset, path: PathLike) -> str:
    """The ending of `path`, if its format can hold the asset's rig."""
    ending = output_format(path, WRITERS)
    if WRITERS[ending] is _encode_usd:
        check_extra("usd", "pxr")
    if (asset.is_rigged or asset.document.get("animations")) and ending in (".obj", ".ply"):
        with about(path):
            raise OutputError(f"{ending} files hold no skins, morph targets or animations; write .glb or .fbx")
    return ending


def save(asset: Asset | Splats, path: PathLike, *, keep_axes: bool = False) -> None:
    """Write a mesh or splats. Either all the files of the format are written, or none.

    Parameters
    ----------
    asset : Asset or Splats
        What to write.
    path : path
        The ending picks the format: .glb, .gltf, .vrm, .fbx, .usd, .usda, .usdc, .usdz, .obj or .ply for a mesh, and
        .ply, .splat, .spz, .glb or .gltf for splats.
    keep_axes : bool, default False
        For splats only: write the coordinates as they are, instead of rotating them to the format's usual axes.

    Raises
    ------
    OutputError
        If the format is unknown or cannot hold the asset, such as a rig in an OBJ, or if a file cannot be written. A
        file that `asset` was read from is never replaced.
    """
    files = encode_splats(asset, path, keep_axes=keep_axes) if isinstance(asset, Splats) else encode(asset, path)
    write_files(files, inputs=asset.sources)
