"""Writes an Asset as a GLB, or as a glTF file with its buffer and textures beside it."""

import hashlib
import json
import struct
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import numpy as np

from mien.arrays import Array
from mien.asset.formats.gltf import quantise
from mien.asset.formats.gltf.bind_units import in_morph_steps
from mien.asset.formats.gltf.clips import AT_REST, Clips, is_plain
from mien.asset.formats.gltf.compression import MESHOPT
from mien.asset.formats.gltf.streams import INDICES, VERTICES, Stored, Streams, short_floats
from mien.asset.formats.linked import image_type, plain_name, texture_path
from mien.asset.model import Asset, Json, Part
from mien.asset.pose import move_points, placement, world_matrices

QUANTIZATION = "KHR_mesh_quantization"
COARSEST = 64  # a part's step is at most this many times what it would be if the part were the whole asset
_LISTS = ("nodes", "scenes", "meshes", "skins", "materials", "animations", "textures", "samplers", "cameras")
DIGITS = 5  # of a rounded file's rotations and scales


def encode_glb(asset: Asset, path: Path) -> dict[Path, bytes]:
    writer, files = _Writer(asset), _image_files(asset, path) if asset.shares_images else {}
    places = _linked(files) if files else [{"bufferView": writer.streams.blob(image)} for image in asset.images]
    document, binary = writer.finish(places, {})
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(binary), len(text), b"JSON")
    images = {file: asset.images[index] for index, file in files.items()}
    return {**images, path: b"".join([header, text, struct.pack("<I4s", len(binary), b"BIN\0"), binary])}


def file_of(asset: Asset) -> bytes:
    """The asset as a GLB. Images that it shares with other levels are not in it."""
    return encode_glb(asset, path := Path("asset.glb"))[path]


def encode_gltf(asset: Asset, path: Path) -> dict[Path, bytes]:
    files, buffer = _image_files(asset, path), path.with_name(plain_name(path.stem) + ".bin")
    document, binary = _Writer(asset).finish(_linked(files), {"uri": quote(buffer.name)})
    images = {file: asset.images[index] for index, file in files.items()}
    return {**images, buffer: binary, path: json.dumps(document, indent=1).encode()}


def _image_files(asset: Asset, path: Path) -> dict[int, Path]:
    """A shared image is named for its content, so that every level which has it finds the same file."""
    if not asset.shares_images:
        return {index: texture_path(path, index, image) for index, image in enumerate(asset.images)}
    digests = (hashlib.sha256(image).hexdigest()[:12] for image in asset.images)
    return {k: texture_path(path.with_stem("texture"), own, asset.images[k]) for k, own in enumerate(digests)}


def _linked(files: Mapping[int, Path]) -> list[Json]:
    return [{"uri": quote(file.name)} for file in files.values()]


class _Writer:
    """Builds the document and the binary chunk of one asset.

    Accessors and buffer views that the document refers to keep their numbers, so that unknown extensions stay valid.
    The exceptions are the bind matrices and key frames of a quantised asset, which are written anew.
    """

    def __init__(self, asset: Asset) -> None:
        if asset.storage == "meshopt" and not asset.precision.sparse and asset.document.get("skins"):
            asset = in_morph_steps(asset, {k: step * asset.precision.morph for k, step in _steps_of(asset)[0].items()})
        self._asset, self._rounds, self._filters = asset, asset.storage != "plain", asset.storage == "meshopt"
        clips, skins = asset.document.get("animations", []), asset.document.get("skins", [])
        self._rewritten = [self._rounds and bool(clip["channels"]) and is_plain(asset, clip) for clip in clips]
        freed, held = {skin.get("inverseBindMatrices") for skin in skins if self._rounds}, set[int]()
        for clip, rewritten in zip(clips, self._rewritten, strict=True):
            (freed if rewritten else held).update(own[end] for own in clip["samplers"] for end in ("input", "output"))
        self._kept = {index: accessor for index, accessor in asset.accessors.items() if index not in freed - held}
        self.streams = Streams(asset.views, self._kept, compress=self._filters, compress_sparse=asset.precision.sparse)

    @cached_property
    def _steps(self) -> tuple[dict[int, float], Array]:
        return _steps_of(self._asset)

    @cached_property
    def _position_bits(self) -> int:
        """The bits that the coordinate farthest from its origin takes. A bind matrix needs as many."""
        reaches = (np.abs(part.positions).max() / self._steps[0][k] for k, part in enumerate(self._asset.parts))
        return int(np.ceil(np.log2(max(2**12, *reaches))))

    def _vertices(self, name: str, stored: Stored, moving: Array | None = None) -> int:
        kind = ("" if moving is None else "target ") + name.partition("_")[0]
        return self.streams.accessor(kind, stored, target=VERTICES, bounded=name == "POSITION", moving=moving)

    def _skin(self, skin: Json) -> Json:
        if "inverseBindMatrices" not in skin:
            return skin
        values = self._asset.accessors[skin["inverseBindMatrices"]].values
        stored = quantise.matrices(values, self._position_bits) if self._filters else Stored(values)
        return skin | {"inverseBindMatrices": self.streams.accessor("bind matrices", stored, given={"type": "MAT4"})}

    def _primitive(self, index: int, part: Part) -> Json:
        attributes, precision = _well_formed(part.attributes), self._asset.precision
        stored = {name: Stored(values) for name, values in attributes.items()}
        targets = [{name: Stored(values) for name, values in target.items()} for target in part.targets]
        if self._rounds:
            step = (
                self._steps[0][index]
                * np.exp2(np.zeros(len(part.positions)) if part.coarseness is None else part.coarseness)[:, None]
            )
            stored = {
                k: quantise.attribute(k, v, precision, step, filters=self._filters) for k, v in attributes.items()
            }
            targets = [
                {k: quantise.offsets(k, v, precision, step, filters=self._filters) for k, v in own.items()}
                for own in part.targets
            ]
            if sets := [name for name in attributes if name.startswith("WEIGHTS_")]:
                stored |= zip(sets, quantise.skin_weights([attributes[name] for name in sets]), strict=True)
        for name in (name for name in stored if name.startswith("JOINTS_")):  # a joint without weight must be 0
            joints = stored[name].values * (stored[name.replace("JOINTS", "WEIGHTS")].values > 0)
            stored[name] = Stored(joints.astype(np.min_scalar_type(joints.max())))
        # glTF reserves each index type's highest value, and meshopt cannot compress one-byte indices.
        narrowest = np.min_scalar_type(max(len(part.positions), 256 * self._filters))
        primitive = {**part.other, "attributes": {name: self._vertices(name, own) for name, own in stored.items()}}
        primitive["indices"] = self.streams.accessor(
            "triangles", Stored(part.triangles.reshape(-1, 1).astype(narrowest)), target=INDICES
        )
        if part.material is not None:
            primitive["material"] = part.material
        if targets:  # three.js needs all targets to have the same attributes, so only unused ones are dropped
            used = {name for target in targets for name, own in target.items() if own.values.any()} | {"POSITION"}
            kept = [{name: own for name, own in target.items() if name in used} or target for target in targets]
            moving = np.flatnonzero(np.any([own.values.any(axis=1) for one in kept for own in one.values()], axis=0))
            primitive["targets"] = [{k: self._vertices(k, own, moving) for k, own in one.items()} for one in kept]
        return primitive

    def _keep_numbered(self) -> None:
        targets: dict[int, int] = {}
        for primitive in (p for mesh in self._asset.document["meshes"] for p in mesh["primitives"]):  # points and lines
            for named in (primitive["attributes"], *primitive.get("targets", [])):
                targets |= dict.fromkeys(named.values(), VERTICES)
            targets[primitive.get("indices", -1)] = INDICES
        for index, data in self._asset.views.items():
            self.streams.blob(data, index)
        for index, own in self._kept.items():
            name = f"{own.description['type']} of {own.values.dtype}"
            self.streams.accessor(
                name, Stored(own.values), target=targets.get(index), given=own.description, index=index
            )

    def finish(self, image_places: list[Json], buffer_place: Json) -> tuple[Json, bytes]:
        asset, document = self._asset, dict(self._asset.document)
        self._keep_numbered()
        document["meshes"] = [{**mesh, "primitives": list(mesh["primitives"])} for mesh in document["meshes"]]
        for index, part in enumerate(asset.parts):
            document["meshes"][part.mesh]["primitives"].append(self._primitive(index, part))
        if any(self._rewritten):
            clips, given = Clips(asset, self.streams, self._steps[1], filters=self._filters), document["animations"]
            document["animations"] = [
                clips(clip) if own else clip for clip, own in zip(given, self._rewritten, strict=True)
            ]
        if self._rounds:
            document["skins"] = list(map(self._skin, document.get("skins", [])))
            document["nodes"] = list(map(_brief, document["nodes"], self._steps[1]))
        layout, binary = self.streams.finish(buffer_place)
        if self._rounds:
            for key in ("extensionsUsed", "extensionsRequired"):
                document[key] = list(
                    dict.fromkeys([*document.get(key, []), QUANTIZATION, *MESHOPT[: len(layout["buffers"]) - 1]])
                )
        images = zip(document.get("images", []), asset.images, image_places, strict=True)
        document |= {
            "asset": {**document["asset"], "generator": "mien"},
            "images": [{**image, "mimeType": f"image/{image_type(data)}", **place} for image, data, place in images],
            **{key: list(map(_without_empty_lists, document[key])) for key in _LISTS if key in document},
            **layout,
        }
        return _without_empty_lists(document), binary


def _without_empty_lists(entry: Json) -> Json:
    """glTF forbids empty arrays in its own properties, but some exporters write them."""
    return {key: value for key, value in entry.items() if value != [] or key in ("extras", "primitives")}


def _brief(node: Json, step: float) -> Json:
    """The node with its transform rounded, and without the parts of it that change nothing.

    `step` is that of key frames, in the parent's units. Errors add up along a limb, so each is far below it.
    """
    rounded = {key: np.array(node[key], float) for key in (*AT_REST, "matrix") if key in node}
    if "translation" in rounded:
        rounded["translation"] = rounded["translation"].round(int(np.ceil(-np.log10(step / 16 + 1e-30))))
    if "rotation" in rounded:
        rounded["rotation"] = rounded["rotation"].round(DIGITS)
    if "scale" in rounded:
        rounded["scale"] = np.array([float(f"{value:.{DIGITS}e}") for value in rounded["scale"]])
    brief = node | {key: short_floats(values.astype(np.float32)) for key, values in rounded.items()}
    return {key: value for key, value in brief.items() if key not in AT_REST or tuple(value) != AT_REST[key]}


def _steps_of(asset: Asset) -> tuple[dict[int, float], Array]:
    """The step of positions in each part's units, and that of translations in the units of each node's parent."""
    worlds, scales, corners = world_matrices(asset), dict[int, float](), []
    for index, node in asset.instances():
        matrices = placement(asset, asset.parts[index], node, worlds)
        points = move_points(matrices, asset.parts[index].positions)
        scales[index] = max(scales.get(index, 0), float(np.linalg.norm(matrices[0, :3, :3], 2)))
        corners += [points.min(axis=0), points.max(axis=0)]
    step, parents = asset.precision.position * np.ptp(corners, axis=0).max(), asset.parents()
    own = [asset.precision.position * np.ptp(part.positions, axis=0).max() for part in asset.parts]
    # A part that is not drawn, or is scaled to nothing until a clip shows it, goes by its own size.
    parts = {k: min(step / scales[k] if scales.get(k) else np.inf, COARSEST * own[k]) or 1e-9 for k in range(len(own))}
    sizes = np.linalg.norm(worlds[:, :3, :3], 2, axis=(1, 2))
    above = np.array([sizes[parents[node]] if node in parents else 1.0 for node in range(len(worlds))])
    return parts, step * asset.precision.morph / 2 / np.where(above > 0, above, 1)


def _well_formed(attributes: Mapping[str, Array]) -> dict[str, Array]:
    """Meet glTF's rules where sources often do not: colours within 0 to 1, and weights that sum to 1."""
    result = {k: np.clip(v, 0, 1) if k.startswith("COLOR_") else v for k, v in attributes.items()}
    if sets := [name for name in result if name.startswith("WEIGHTS_")]:
        result |= {name: np.maximum(result[name], 0) for name in sets}
        total = sum(result[name].sum(axis=1, keepdims=True, dtype=float) for name in sets)
        for name in sets:
            result[name] = (result[name] / np.where(total > 0, total, 1)).astype(np.float32)
    return result
