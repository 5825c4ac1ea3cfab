"""Wavefront OBJ."""

import re
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset.formats.build import Builder, Indexed, mended_colours, mended_normals
from mien.asset.formats.linked import plain_name
from mien.asset.formats.mtl import Library, encode_mtl
from mien.asset.formats.text import columns, format_rows, parse_rows
from mien.asset.material import PLAIN_GREY, check_materials
from mien.asset.model import MAX_TRIANGLES, Asset, check_finite, check_indices, check_triangle_count
from mien.asset.pose import flatten
from mien.errors import InputError, warn
from mien.geometry.measure import vertex_normals
from mien.geometry.polygons import triangulate
from mien.geometry.weld import distinct_rows
from mien.io.images import to_linear, to_srgb

_CONTINUED = re.compile(rb"(#[^\r\n]*)|\\ *\r?\n")  # a comment that ends in a backslash is not continued


@dataclass
class _Statements:
    """A file's lines by keyword, with the state that each face was given in."""

    v: list[bytes] = field(default_factory=list)
    vt: list[bytes] = field(default_factory=list)
    vn: list[bytes] = field(default_factory=list)
    f: list[bytes] = field(default_factory=list)
    paint: dict[int, list[bytes]] = field(default_factory=dict)  # ZBrush's #MRGB lines, by the vertices so far
    libraries: list[str] = field(default_factory=list)
    runs: list[tuple[int, str, str]] = field(default_factory=list)  # first face, object, material
    seen: list[tuple[int, int, int, int]] = field(default_factory=list)  # first face; v, vt, vn so far


def read_obj(path: Path, data: bytes) -> Asset:
    if len(data) > MAX_TRIANGLES * len(b"f 1 2 3\n"):  # refuse a huge file before the slow split into lines
        check_triangle_count(data.count(b"\nf "))
    lines = sorted_lines(data, path.stem)
    check_triangle_count(len(lines.f))
    builder = Builder(path)
    if not lines.f:
        return builder.asset()
    positions, colours = parse_vertices(lines.v, path)
    paint = parse_paint(lines, path) if colours is None else None
    uv = columns(*parse_rows(lines.vt, "texture coordinate"), 0, 2) * (1, -1) + (0, 1)
    normals = mended_normals(columns(*parse_rows(lines.vn, "normal"), 0, 3))
    corners, sizes = parse_corners(lines)
    check_indices(corners[:, 0], len(positions))
    for column, (table, what) in enumerate(((uv, "texture coordinate"), (normals, "normal")), 1):
        if not len(table):
            corners[:, column] = -1  # some exporters write indices into a table that they leave out
        check_indices(corners[corners[:, column] != -1, column], len(table), what)
    places, polygon = triangulate(positions, corners[:, 0], sizes)
    uv = np.vstack([uv, (0, 0)])  # for corners that have none
    library = Library(builder, path, lines.libraries)
    for (name, material), chosen in parse_groups(lines.runs, polygon).items():
        at, uv_at, normal_at = (corners[:, column][places[chosen]] for column in range(3))
        attributes: dict[str, Indexed] = {"POSITION": (positions, at)}
        if uv_at.max() >= 0:
            attributes["TEXCOORD_0"] = uv, uv_at
        if normal_at.min() >= 0:
            attributes["NORMAL"] = normals, normal_at
        elif normal_at.max() >= 0:
            filled = np.vstack([normals, vertex_normals(positions, at)])
            attributes["NORMAL"] = filled, np.where(normal_at < 0, len(normals) + at, normal_at)
        number = library.material(material, PLAIN_GREY if colours is None and paint is None else (1,) * 4)
        if colours is not None:
            attributes["COLOR_0"] = colours, at
        elif paint is not None and not (builder.has_colour_map(number) and "TEXCOORD_0" in attributes):
            attributes["COLOR_0"] = paint, at  # ZBrush shows a texture in place of the paint, and glTF would multiply
        builder.part(name, attributes, number)
    check_materials(asset := builder.asset())
    return asset


def sorted_lines(data: bytes, name: str) -> _Statements:
    data = data.removeprefix(b"\xef\xbb\xbf").replace(b"\t", b" ")
    if b"\\" in data:
        data = _CONTINUED.sub(lambda found: found[1] or b" ", data)
    lines = _Statements(runs=[(0, name, "")])
    bulk = {b"v": lines.v, b"vt": lines.vt, b"vn": lines.vn, b"f": lines.f}
    naming = b"o" if re.search(rb"\no ", b"\n" + data) else b"g"
    for key, run in groupby(map(bytes.lstrip, data.splitlines()), lambda line: line.partition(b" ")[0]):
        if key == b"f":
            lines.seen.append((len(lines.f), len(lines.v), len(lines.vt), len(lines.vn)))
        if key in bulk:
            bulk[key] += [line[len(key) :].partition(b"#")[0] for line in run]
        elif key == b"#MRGB":
            lines.paint.setdefault(len(lines.v), []).extend(line[len(key) :] for line in run)
        elif key in (b"mtllib", b"usemtl", naming):
            values = [line[len(key) :].decode(errors="replace").strip() for line in run]
            _, current, material = lines.runs[-1]
            if key == b"mtllib":
                lines.libraries += values
            else:
                state = (current, values[-1]) if key == b"usemtl" else (values[-1] or name, material)
                lines.runs.append((len(lines.f), *state))
    return lines


def parse_vertices(rows: list[bytes], owner: Path | str = "an OBJ file") -> tuple[Array, Array | None]:
    """Positions, and the linear colours that many scanners put after them."""
    values, counts = parse_rows(rows, "vertex")
    if len(counts) and counts.min() < 3:
        raise InputError("a vertex has under three coordinates; the file may be cut short")
    check_finite(positions := columns(values, counts, 0, 3), "coordinates")
    if not (given := counts >= 6).any():
        return positions, None
    stored = mended_colours(columns(values, counts, 3, 6)[given], owner)
    colours = np.ones((len(positions), 3))
    colours[given] = stored / (255 if stored.max() > 1.5 else 1)
    return positions, to_linear(np.clip(colours, 0, 1))


def parse_paint(lines: _Statements, path: Path) -> Array | None:
    """The linear colours of ZBrush's polypaint. A block gives the vertices before it a mask and a colour each."""
    if not lines.paint:
        return None
    colours = np.ones((len(lines.v), 3))
    try:
        for end, rows in lines.paint.items():
            block = np.frombuffer(bytes.fromhex(b"".join(rows).decode()), np.uint8).reshape(-1, 4)
            colours[max(end - len(block), 0) : end] = block[:, 1:] / 255
    except ValueError:
        warn(f"{path}: its #MRGB paint is damaged or does not fit its vertices; going on without it")
        return None
    return to_linear(colours)


def parse_corners(lines: _Statements) -> tuple[Array, Array]:
    """(C, 3) position, UV and normal numbers from 0, or -1 where left out; and each face's size."""
    text = b"\n".join([*lines.f, b""])
    text = text.replace(b"//", b"/0/").replace(b"/ ", b"/0 ").replace(b"/\n", b"/0\n")
    codes = np.frombuffer(text, np.uint8)
    numbers, _ = parse_rows([text.replace(b"/", b" ")], "face", int)
    gap = (codes <= 32) | (codes == ord("/"))
    before = np.flatnonzero(gap[:-1] & ~gap[1:])  # the byte before each number
    leads = np.flatnonzero(codes[before] != ord("/"))
    sizes = np.diff(np.searchsorted(before[leads], np.flatnonzero(codes == 10)), prepend=0)
    widths = np.diff(leads, append=len(numbers))
    if sizes[-1] < 3 or len(set(widths[-sizes[-1] :])) > 1 or len(numbers) != widths.sum():
        raise InputError("the last face is incomplete; the file is cut short")
    check_triangle_count(int(np.maximum(sizes - 2, 0).sum()))
    corners = columns(numbers, widths, 0, 3).astype(np.int64)
    if corners.min() < 0:
        seen = np.array(lines.seen)
        so_far = np.repeat(np.repeat(seen[:, 1:], np.diff(seen[:, 0], append=len(sizes)), axis=0), sizes, axis=0)
        back = corners + so_far + 1
        corners = np.where(corners < 0, np.where(back > 0, back, -1), corners)
    return corners - 1, sizes


def parse_groups(runs: list[tuple[int, str, str]], polygon: Array) -> dict[tuple[str, str], Array]:
    """The triangles of each pair of object and material."""
    bounds = np.searchsorted(polygon, [*(first for first, _, _ in runs), np.inf])
    groups: dict[tuple[str, str], list[Array]] = {}
    for (_, name, material), start, stop in zip(runs, bounds[:-1], bounds[1:], strict=True):
        if stop > start:
            groups.setdefault((name, material), []).append(np.arange(start, stop))
    return {key: np.concatenate(ranges) for key, ranges in groups.items()}


def encode_obj(asset: Asset, path: Path) -> dict[Path, bytes]:
    """The OBJ in world coordinates, with its MTL and textures."""
    surface = flatten(asset)
    library = path.with_name(plain_name(path.stem) + ".mtl")
    files, materials, layouts = encode_mtl(asset, library)
    text = [f"mtllib {library.name}\n"] if files else []
    written = {"v": 1, "vt": 1, "vn": 1}
    for index, (part, node) in enumerate(asset.instances()):
        vertices, triangles = surface.piece(index)
        attributes = asset.parts[part].attributes
        points = surface.positions[vertices]
        if "COLOR_0" in attributes:
            points = np.c_[points, to_srgb(surface.colours[vertices, :3])]
        tables, layout = {"v": points}, layouts[asset.parts[part].material]
        if layout.uv_name in attributes:
            tables["vt"] = layout.texture_uv(attributes[layout.uv_name]) * (1, -1) + (0, 1)
        tables["vn"] = surface.normals[vertices]
        text.append(f"o {plain_name(str(asset.document['nodes'][node].get('name') or f'node{node}'))}\n")
        numbers = []
        for key, table in tables.items():
            firsts, groups = distinct_rows(table)
            text.append(format_rows(key + (" %.12g" if key == "v" else " %.7g") * table.shape[1], table[firsts]))
            numbers.append(groups[triangles] + written[key])
            written[key] += len(firsts)
        if files:
            text.append(f"usemtl {materials[asset.parts[part].material]}\n")
        corner = " %d/%d/%d" if len(numbers) == 3 else " %d//%d"
        text.append(format_rows("f" + corner * 3, np.stack(numbers, axis=-1)))
    return {**files, path: "".join(text).encode()}
