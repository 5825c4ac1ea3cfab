"""Writes saliency maps to files, to view or to paint over, and reads them back.

Images run from black at 0 to white at the table's highest value. Vertex colours use the magma colour map over the same
range.
"""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from mien.arrays import Array
from mien.asset import Asset, Surface, encode, flatten, load
from mien.asset.formats.build import Builder
from mien.asset.formats.dispatch import READERS, WRITERS
from mien.asset.formats.linked import plain_name
from mien.errors import InputError, OutputError, about
from mien.face.landmarks.points import Face
from mien.geometry.closest import TriangleTree
from mien.io.files import PathLike, output_format, read_bytes
from mien.io.images import decode_image, encode_image, heat_colours, to_linear, to_srgb
from mien.io.outputs.writing import write_files
from mien.perception.facemap.saliency_map import Saliency
from mien.render import rasterise_uv

ENDINGS = (*WRITERS, ".png", ".npy")
MAX_SIZE = 8192
_LUMA = (0.299, 0.587, 0.114)


def save_saliency(result: Saliency, path: PathLike, *, size: int = 1024) -> list[Path]:
    """Write a saliency map to a file.

    Parameters
    ----------
    result : Saliency
        The result of `saliency`. The map of its `kind` is written.
    path : path
        The ending picks the format: a mesh format such as .glb or .ply for vertex colours, .png for a grey image in UV
        space, or .npy for one value per vertex, in JOD.
    size : int, default 1024
        The side of a .png in pixels, from 16 to 8192.

    Returns
    -------
    list of Path
        The files that were written. An asset with several UV spaces gets one image for each.

    Raises
    ------
    InputError
        If `size` is out of range.
    OutputError
        If a file cannot be written or would replace an input, or an image is wanted of an asset without UVs.
    """
    files = encode_saliency(result, Path(path), size)
    write_files(files, inputs=result.asset.sources)
    return list(files)


def encode_saliency(result: Saliency, path: Path, size: int) -> dict[Path, bytes]:
    ending = output_format(path, ENDINGS)
    if ending == ".npy":
        np.save(buffer := io.BytesIO(), result.values.astype(np.float32))
        return {path: buffer.getvalue()}
    if ending != ".png":
        return encode(_coloured(result), path)
    if not 16 <= size <= MAX_SIZE:
        raise InputError(f"the size is {size}; it must be from 16 to {MAX_SIZE} pixels")
    surface = result.surface
    spaces = _uv_spaces(result.asset, surface, result.face, path)
    if not spaces:
        with about(result.asset.file):
            raise OutputError("has no UVs to draw a map in; write .glb, .ply or .npy")
    files = {}
    for file, pieces in spaces.items():
        triangles = surface.triangles[np.isin(surface.pieces, pieces)]
        # The first triangle to reach a texel keeps it, so where UVs overlap the more salient goes first.
        triangles = triangles[np.argsort(-result.values[triangles].sum(axis=1), kind="stable")]
        texels = rasterise_uv(surface.uv, triangles, (size, size))
        files[file] = encode_image(texels.spread(texels.blend(result.values / result.peak, triangles)))
    return files


def _coloured(result: Saliency) -> Asset:
    surface, builder = result.surface, Builder()
    tables = {"POSITION": surface.positions, "NORMAL": surface.normals}
    tables["COLOR_0"] = to_linear(heat_colours(result.values / result.peak))
    tables |= {f"_{kind.upper()}": values[:, None] for kind, values in result.maps.items()}
    builder.part(
        "saliency", {name: (table, surface.triangles) for name, table in tables.items()}, builder.material(result.kind)
    )
    return replace(builder.asset(), sources=result.asset.sources)


def _uv_spaces(asset: Asset, surface: Surface, face: Face | None, path: Path) -> dict[Path, list[int]]:
    """The pieces in each UV space, by the file that holds its map.

    Materials with one colour texture share a space. The face's space takes `path`, and each other
    one adds its material's name to it. Without a face, the first space takes `path`.
    """
    spaces: dict[object, list[int]] = {}
    names: dict[object, str] = {}
    for piece, (index, _) in enumerate(asset.instances()):
        part, drawn = asset.parts[index], surface.materials[piece]
        if drawn.uv_name in part.attributes:
            key = drawn.image or part.material
            spaces.setdefault(key, []).append(piece)
            material = {} if part.material is None else asset.document["materials"][part.material]
            name = plain_name(str(material.get("name") or f"material{part.material}"))
            names.setdefault(key, f"{name}{piece}" if name in names.values() else name)
    votes: Array = np.zeros(len(surface.materials))
    if face is not None and len(spaces) > 1:
        nearest = TriangleTree(surface.positions, surface.triangles).closest(face.points).triangle
        votes = np.bincount(surface.pieces[nearest], minlength=len(votes))
    main = max(spaces, key=lambda key: votes[spaces[key]].sum(), default=None)
    return {
        path if key == main else path.with_name(f"{path.stem}.{names[key]}{path.suffix}"): pieces
        for key, pieces in spaces.items()
    }


def read_painted(path: PathLike, asset: Asset, surface: Surface, face: Face | None, peak: float) -> Array:
    """(V,) JODs from an image in UV space, a mesh's vertex colours or an array. NaN where none is painted."""
    path = Path(path)
    with about(path):
        if not path.suffix:
            raise InputError(
                "is not a kind of saliency; choose facemap, uniform, spectral or curvature, or name a file"
            )
        if path.suffix.lower() == ".npy":
            return _read_array(read_bytes(path), asset, surface)
        if path.suffix.lower() in READERS:
            return peak * _read_colours(flatten(load(path)), surface)
        return peak * _read_images(path, asset, surface, face)


def _read_array(data: bytes, asset: Asset, surface: Surface) -> Array:
    try:
        values = np.load(io.BytesIO(data), allow_pickle=False).astype(float).ravel()
    except (ValueError, EOFError, AttributeError, MemoryError) as error:
        raise InputError("is not a NumPy array of numbers; write one with `mien saliency`") from error
    points = surface.positions
    if len(values) != len(points) and asset.file:
        # The array follows the file's vertices, and repairing reversed copies of triangles adds or drops some.
        points = flatten(load(asset.file)).positions
    if len(values) != (count := len(points)) or (np.abs(values) >= 1e4).any():  # NaN marks a vertex that is not painted
        raise InputError(f"must hold {count:,} finite values, one for each vertex; write one with `mien saliency`")
    return values if count == len(surface.positions) else values[KDTree(points).query(surface.positions)[1]]


def _read_colours(painted: Surface, surface: Surface) -> Array:
    if (painted.colours == 1).all():
        raise InputError("has no vertex colours; paint the weights on it, from black to white")
    found = TriangleTree(painted.positions, painted.triangles).closest(surface.positions)
    if np.median(found.distance) > 0.05 * np.ptp(surface.positions, axis=0).max():
        raise InputError("does not lie where the asset does; export it with the same axes and units")
    colours = to_srgb(painted.colours[:, :3])
    lightness, scale = colours @ _LUMA, heat_colours(np.linspace(0, 1, 256)) @ _LUMA
    grey = np.ptp(colours, axis=1).max() < 0.02
    return found.blend(
        lightness if grey else np.interp(lightness, np.maximum.accumulate(scale), np.linspace(0, 1, 256))
    )


def _read_images(path: Path, asset: Asset, surface: Surface, face: Face | None) -> Array:
    read_bytes(path)
    spaces = _uv_spaces(asset, surface, face, path)
    if not spaces:
        raise InputError("is an image, but the asset has no UVs; paint vertex colours on a copy of the mesh")
    values = np.full(len(surface.positions), np.nan)
    for file, pieces in spaces.items():
        if file.is_file():
            with about(file):
                pixels = decode_image(read_bytes(file)) / np.float32(255)
            image = pixels[..., :3] @ np.array(_LUMA, np.float32)
            for vertices, _ in map(surface.piece, pieces):
                uv = surface.uv[vertices]
                size = np.array(image.shape[::-1])
                column, line = np.minimum(np.where(uv == 1, 1, uv % 1) * size, size - 1).astype(int).T
                values[vertices] = np.where(pixels[line, column, 3] > 0.5, image[line, column], np.nan)
    return values
