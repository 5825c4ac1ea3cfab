"""A folder of OBJs in ICT-FaceKit's layout: the neutral mesh, and a whole mesh for each shape at weight 1."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset import flatten, load
from mien.asset.formats.obj import parse_corners, parse_groups, parse_vertices, sorted_lines
from mien.asset.formats.root import Root
from mien.errors import InputError, about
from mien.face.model.importers.source import Source, check_size, labels_of
from mien.face.model.importers.targets import expression_of, shapes_of
from mien.geometry.measure import lengths
from mien.geometry.polygons import triangulate
from mien.io.files import files_in, read_bytes

NEUTRALS = ("generic_neutral_mesh", "neutral")
SUBFOLDER = "FaceXModel"  # where ICT-FaceKit's repository keeps the meshes

_IDENTITY = re.compile(r"identity[_-]?(\d+)", re.IGNORECASE)
_VERTEX = re.compile(rb"\nv[ \t]([^#\n]*)")


def read_folder(folder: Path) -> Source:
    """Read a folder of OBJs. The vertices keep their order in the files."""
    neutral, files = _listing(folder / SUBFOLDER if (folder / SUBFOLDER).is_dir() else folder)
    root = Root(folder)
    asset = load(root.check(neutral))
    vertices, groups = _numbered(neutral)
    triangles = np.vstack([groups[index] for index, _ in asset.instances()]).astype(np.int32)
    count = len(vertices)
    check_size(len(files), count)
    edges = triangles[:: 1 + len(triangles) // 2000, :2]
    offsets = {file.stem: _offsets(root.check(file), vertices, edges) for file in files}
    modes = sorted((int(match[1]), name) for name in offsets if (match := _IDENTITY.fullmatch(name)))
    identity = replace(shapes_of({name: offsets.pop(name) for _, name in modes}, count), signed=True)
    return Source(flatten(asset), labels_of(asset), vertices, triangles, identity, expression_of(offsets, count))


def _listing(folder: Path) -> tuple[Path, list[Path]]:
    files = files_in(folder, (".obj",), deep=False)
    neutrals = [file for name in NEUTRALS for file in files if file.stem.lower() == name]
    if not neutrals:
        raise InputError(f"holds no {NEUTRALS[0]}.obj; name ICT-FaceKit's folder, or a model's own file")
    if len(neutrals) == len(files):
        raise InputError("holds only a neutral mesh; add shapes such as identity000.obj and jawOpen.obj")
    return neutrals[0], [file for file in files if file not in neutrals]


def _numbered(path: Path) -> tuple[Array, list[Array]]:
    """The file's vertices in its own order, which an `Asset` does not keep, and each part's triangles."""
    lines = sorted_lines(read_bytes(path), path.stem)
    positions, (corners, sizes) = parse_vertices(lines.v)[0], parse_corners(lines)
    places, polygon = triangulate(positions, corners[:, 0], sizes)
    return positions, [corners[places[chosen], 0] for chosen in parse_groups(lines.runs, polygon).values()]


def _offsets(path: Path, neutral: Array, edges: Array) -> Array:
    with about(path):
        data = read_bytes(path)
        rows = _VERTEX.findall(b"\n" + data)
        if len(rows) != len(neutral) or b"\\" in rows[0]:  # perhaps written in a way that only the full reader knows
            rows = sorted_lines(data, path.stem).v
        if len(rows) != len(neutral):
            raise InputError(
                f"has {len(rows):,} vertices and the neutral mesh {len(neutral):,}; export all with one topology"
            )
        offsets = parse_vertices(rows)[0] - neutral
        change, size = (lengths(values[edges[:, 0]] - values[edges[:, 1]]) for values in (offsets, neutral))
        if (change > 0.8 * size).mean() > 0.5:
            raise InputError("does not match the neutral mesh; export both with the same vertex order, units and axes")
        return offsets.astype(np.float32)
