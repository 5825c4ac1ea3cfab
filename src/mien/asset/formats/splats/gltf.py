"""Splats in glTF files, by the extension KHR_gaussian_splatting."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset.formats.gltf.buffers import Buffers, fractions, wrong_size
from mien.asset.formats.gltf.container import json_text, parsed
from mien.asset.formats.gltf.read import is_surface, opened
from mien.asset.formats.gltf.write import encode_glb, encode_gltf
from mien.asset.formats.splats.checks import LARGEST, check_count, checked, usable
from mien.asset.model import Accessor, Asset, Json, Part, check_finite
from mien.asset.pose import world_matrices
from mien.asset.splats.axes import mapped
from mien.asset.splats.harmonics import CONSTANT
from mien.asset.splats.model import Splats
from mien.errors import InputError
from mien.io.files import read_bytes
from mien.io.images import to_bytes, to_linear

EXTENSION = "KHR_gaussian_splatting"
SETTINGS = {"kernel": "ellipse", "colorSpace": "srgb_rec709_display"}
POINTS = 0
_SHAPE = {"POSITION": 3, f"{EXTENSION}:ROTATION": 4, f"{EXTENSION}:SCALE": 3, f"{EXTENSION}:OPACITY": 1}


def _harmonic_names(degree: int) -> list[str]:
    return [f"{EXTENSION}:SH_DEGREE_{band}_COEF_{k}" for band in range(degree + 1) for k in range(2 * band + 1)]


def _is_splats(primitive: Json) -> bool:
    return EXTENSION in primitive.get("extensions", {})


def gltf_holds_splats(path: Path) -> bool:
    """A file that has triangles as well counts as a mesh."""
    if EXTENSION.encode() not in (text := json_text(path)):
        return False
    try:
        primitives = [primitive for mesh in parsed(text)["meshes"] for primitive in mesh["primitives"]]
        return any(map(_is_splats, primitives)) and not any(map(is_surface, primitives))
    except (KeyError, TypeError, AttributeError):
        return False


def read_gltf(path: Path) -> Splats:
    """All the splats that the default scene shows, where its nodes put them."""
    with opened(path, read_bytes(path)) as (document, buffers):
        meshes = document.get("meshes", [])
        found = [(index, p) for index, mesh in enumerate(meshes) for p in mesh["primitives"] if _is_splats(p)]
        parts = tuple(Part(np.zeros((0, 3), np.int32), {}, mesh) for mesh, _ in found)
        scene = Asset(parts, {"nodes": [{"mesh": index} for index in range(len(meshes))], **document})
        shown = [(found[part][1], node) for part, node in scene.instances()]
        if not shown:
            raise InputError(f"its scene holds no Gaussian splats ({EXTENSION})")
        check_count(
            sum(document["accessors"][p.get("indices", p["attributes"]["POSITION"])]["count"] for p, _ in shown)
        )
        check_finite(worlds := world_matrices(scene), "transforms", LARGEST)
        pieces = [mapped(_primitive(path, document, buffers, primitive), worlds[node]) for primitive, node in shown]
    return replace(_joined(pieces), sources=tuple(buffers.sources))


def _primitive(path: Path, document: Json, buffers: Buffers, primitive: Json) -> Splats:
    settings, named = primitive["extensions"][EXTENSION], primitive["attributes"]
    _check_kind(settings, named)

    def table(name: str, width: int) -> Array:
        values = buffers.accessor(named[name])
        if values.shape != (document["accessors"][named["POSITION"]]["count"], width):
            raise wrong_size(name)
        return fractions(values) if document["accessors"][named[name]].get("normalized") else values.astype(np.float32)

    degree = max((band for band in range(5) if _harmonic_names(band)[-1] in named), default=0)
    positions, rotations, scales, opacities = (table(name, width) for name, width in _SHAPE.items())
    harmonics = np.stack([table(name, 3) for name in _harmonic_names(degree)], axis=1)
    arrays = [positions, rotations, scales, opacities[:, 0], harmonics]
    if "indices" in primitive:
        rows = buffers.indices(primitive["indices"], len(positions))
        arrays = [values[rows] for values in arrays]
    return usable(path, *arrays)


def _check_kind(settings: Json, named: Json) -> None:
    if packing := next((name for name in settings.get("extensions", {}) if "compression" in name), None):
        raise InputError(f"its splats are packed by {packing[:80]}; export it without compression, or as SPZ")
    if not _SHAPE.keys() <= named.keys():
        raise InputError(f"follows an early draft of {EXTENSION}, or lacks attributes; export it again, or as PLY")
    if (kernel := settings.get("kernel", "ellipse")) != "ellipse":
        raise InputError(f"its splats have the kernel {str(kernel)[:40]!r}; only 'ellipse' is read")
    if (space := settings.get("colorSpace", SETTINGS["colorSpace"])) != SETTINGS["colorSpace"]:
        raise InputError(f"its splats blend in {str(space)[:40]!r}; only {SETTINGS['colorSpace']!r} is read")


def _joined(pieces: list[Splats]) -> Splats:
    most = max(piece.harmonics.shape[1] for piece in pieces)
    rows = [
        (
            p.positions,
            p.rotations,
            p.scales,
            p.opacities,
            np.pad(p.harmonics, ((0, 0), (0, most - (p.degree + 1) ** 2), (0, 0))),
        )
        for p in pieces
    ]
    return checked(*map(np.concatenate, zip(*rows, strict=True)))


def encode_splat_gltf(splats: Splats, path: Path) -> dict[Path, bytes]:
    """Encode splats with `COLOR_0` as well, so that a viewer without the extension shows coloured points."""
    tables = dict(
        zip(_SHAPE, (splats.positions, splats.rotations, splats.scales, splats.opacities[:, None]), strict=True)
    )
    tables |= zip(_harmonic_names(splats.degree), splats.harmonics.transpose(1, 0, 2), strict=True)
    tables["COLOR_0"] = to_bytes(np.c_[to_linear(0.5 + CONSTANT * splats.harmonics[:, 0]), splats.opacities])
    bounds = {"min": splats.positions.min(axis=0).tolist(), "max": splats.positions.max(axis=0).tolist()}
    further: dict[str, Json] = {"POSITION": bounds, "COLOR_0": {"normalized": True}}
    accessors = [
        Accessor(
            values, {"type": f"VEC{values.shape[1]}" if values.shape[1] > 1 else "SCALAR", **further.get(name, {})}
        )
        for name, values in tables.items()
    ]
    attributes = {name: index for index, name in enumerate(tables)}
    document = {
        "asset": {"version": "2.0"},
        "extensionsUsed": [EXTENSION],
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"mode": POINTS, "attributes": attributes, "extensions": {EXTENSION: SETTINGS}}]}],
    }
    encode = encode_glb if path.suffix.lower() == ".glb" else encode_gltf
    return encode(Asset((), document, accessors=dict(enumerate(accessors))), path)
