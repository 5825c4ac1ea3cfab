"""Meshes in PLY files."""

import re
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset.formats.build import Builder, Indexed, mended_colours, mended_normals
from mien.asset.formats.linked import read_texture, texture_path
from mien.asset.formats.ply_elements import Element, encode_elements, read_elements, scalars
from mien.asset.material import PLAIN_GREY
from mien.asset.model import Asset, check_finite, check_indices, check_triangle_count
from mien.asset.pose import flatten
from mien.errors import InputError
from mien.geometry.polygons import triangulate, unstrip
from mien.geometry.weld import distinct_rows
from mien.io.images import to_bytes, to_linear, to_srgb


def read_ply(path: Path, data: bytes) -> Asset:
    elements, comments = read_elements(data)
    vertex, face = elements.get("vertex", {}), elements.get("face", {})
    positions = scalars(vertex, "x y z")
    if positions is None:
        raise InputError("has no vertices with x, y and z; export it as a mesh")
    check_finite(positions, "coordinates")
    builder = Builder(path)
    corners, sizes = _index_lists(face)
    check_indices(corners, len(positions))
    check_triangle_count(int(np.maximum(sizes - 2, 0).sum()))
    places, polygon = triangulate(positions if sizes.max(initial=0) <= 3 else positions.astype(float), corners, sizes)
    triangles = corners[places]
    strips, lengths = _index_lists(elements.get("tristrips", {}))
    if len(strips):
        triangles = np.vstack([triangles, unstrip(np.insert(strips, np.cumsum(lengths), -1))])
        check_indices(triangles, len(positions))
        face = {}  # its further properties would cover only some of the triangles
    attributes = {"POSITION": (positions, triangles), **_vertex_attributes(vertex, triangles, path)}
    attributes |= _face_attributes(face, places, polygon, len(corners), path, coloured="COLOR_0" in attributes)
    files = [text[12:] for text in comments if text.lower().startswith("texturefile ")]
    given = scalars(face, "texnumber")
    numbers = np.zeros(len(triangles), int) if given is None else given[polygon, 0]
    numbers = np.where((numbers >= 0) & (numbers < len(files)), numbers, len(files)).astype(int)
    for number in np.unique(numbers):
        image = read_texture(path, files[number], builder.sources) if number < len(files) else None
        chosen = {key: (table, index[numbers == number]) for key, (table, index) in attributes.items()}
        if image and "TEXCOORD_0" in chosen:
            chosen.pop("COLOR_0", None)  # scanners store the same colours twice, and glTF would multiply them
        colour = (1, 1, 1, 1) if image or "COLOR_0" in chosen else PLAIN_GREY
        builder.part(path.stem, chosen, builder.material(f"material{number}", colour, image))
    return builder.asset()


def _index_lists(element: Element) -> tuple[Array, Array]:
    column = element.get("vertex_indices") or element.get("vertex_index")
    if column is None or column.sizes is None:
        return np.zeros(0, int), np.zeros(0, int)
    check_finite(column.values, "indices", 2**53)
    return column.values.astype(np.int64), column.sizes


def stored_colours(element: Element, path: Path) -> Array | None:
    """An element's sRGB colours from 0 to 1, whether they are stored as bytes, as 16 bits or as floats."""
    colours = scalars(element, "red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue")
    if colours is None:
        return None
    colours = mended_colours(colours, path)
    full = 65535 if colours.dtype == np.uint16 else 255
    return np.clip(colours / (1 if colours.dtype.kind == "f" and colours.max(initial=0) <= 1.5 else full), 0, 1)


def _vertex_attributes(vertex: Element, triangles: Array, path: Path) -> dict[str, Indexed]:
    uv = scalars(vertex, "s t", "u v", "texture_u texture_v", "texture_s texture_t")
    normals, colours = scalars(vertex, "nx ny nz"), stored_colours(vertex, path)
    tables = {
        "NORMAL": None if normals is None else mended_normals(normals),
        "TEXCOORD_0": None if uv is None else uv * (1, -1) + (0, 1),
        "COLOR_0": None if colours is None else to_linear(colours),
    }
    return {name: (table, triangles) for name, table in tables.items() if table is not None}


def _face_attributes(
    face: Element, places: Array, polygon: Array, corners: int, path: Path, coloured: bool
) -> dict[str, Indexed]:
    def shared(table: Array, index: Array) -> Indexed:
        firsts, groups = distinct_rows(table)
        return table[firsts], groups[index]

    found = {}
    if "texcoord" in face and len(face["texcoord"].values) == 2 * corners:
        found["TEXCOORD_0"] = shared(face["texcoord"].values.reshape(-1, 2) * (1, -1) + (0, 1), places)
    if not coloured and (colours := stored_colours(face, path)) is not None:
        found["COLOR_0"] = shared(to_linear(colours), np.repeat(polygon[:, None], 3, axis=1))
    return found


def encode_ply(asset: Asset, path: Path) -> dict[Path, bytes]:
    """One binary mesh in world coordinates, with its colour textures beside it, as MeshLab lays them out."""
    surface = flatten(asset)
    has = {name for part in asset.parts for name in part.attributes}
    far_out = np.abs(surface.positions).max() > 100 * np.ptp(surface.positions, axis=0).max()
    vertex = dict(zip("xyz", surface.positions.T.astype(float if far_out else np.float32), strict=True))
    vertex |= zip(("nx", "ny", "nz"), surface.normals.T.astype(np.float32), strict=True)
    drawn = [asset.parts[index].attributes for index, _ in asset.instances()]
    for name in sorted(has):  # an application's own scalars, such as saliency
        if re.fullmatch(r"_\w+", name, re.ASCII) and all(name in own and own[name].shape[1] == 1 for own in drawn):
            vertex.setdefault(name[1:].lower(), np.concatenate([own[name][:, 0] for own in drawn]).astype(np.float32))
    face = {"vertex_indices": surface.triangles}
    uv = (surface.uv * (1, -1) + (0, 1)).astype(np.float32)
    if "TEXCOORD_0" in has:
        vertex |= {"s": uv[:, 0], "t": uv[:, 1]}
    factors = np.array([material.colour for material in surface.materials])
    plain = {material.colour for material in surface.materials if material.image is None} - {PLAIN_GREY}
    if "COLOR_0" in has or plain:
        colours = surface.colours * np.repeat(factors, np.diff(surface.starts), axis=0)
        vertex |= zip(("red", "green", "blue"), to_bytes(to_srgb(colours[:, :3])).T, strict=True)
    images = list(dict.fromkeys(material.image for material in surface.materials if material.image))
    if images and len({material.image for material in surface.materials}) > 1:
        numbers = np.array(
            [images.index(material.image) if material.image else -1 for material in surface.materials], np.int32
        )
        face |= {"texcoord": uv[surface.triangles].reshape(-1, 6), "texnumber": numbers[surface.pieces]}
    files = {texture_path(path, index, image): image for index, image in enumerate(images)}
    comments = [f"TextureFile {file.name}" for file in files]
    return {**files, path: encode_elements({"vertex": vertex, "face": face}, comments)}
