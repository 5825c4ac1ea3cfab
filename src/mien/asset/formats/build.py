"""Assembles an Asset from the plain meshes and materials of formats other than glTF."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset.formats.linked import image_type
from mien.asset.material import CLAMP, REPEAT
from mien.asset.model import Asset, Json, Part, check_finite, check_indices
from mien.errors import warn
from mien.geometry.weld import distinct_rows
from mien.io.images import decode_image, encode_image

Indexed = tuple[Array, Array]  # values (N, K), and which of them each corner takes (T, 3)


class Map(NamedTuple):
    """An image and how it lies on a mesh. UVs have V up, and are scaled, turned anticlockwise and then shifted."""

    image: bytes
    uv_set: int = 0
    clamped: tuple[bool, bool] = (False, False)
    scale: tuple[float, float] = (1, 1)
    offset: tuple[float, float] = (0, 0)
    angle: float = 0  # radians


class Builder:
    """Collects materials and parts. Each named object becomes a node with a mesh."""

    def __init__(self, *sources: Path) -> None:
        self.sources = list(sources)
        self._parts: list[Part] = []
        self._objects: dict[str, int] = {}
        self._materials: list[Json] = []
        self._images: dict[bytes, int] = {}
        self._textures: dict[tuple[int, tuple[bool, bool]], int] = {}
        self._extensions: list[str] = []

    def texture(self, given: bytes | Map) -> Json:
        """Add a texture, and return a glTF reference to it."""
        image, uv_set, clamped, (su, sv), (ou, ov), angle = given if isinstance(given, Map) else Map(given)
        if image_type(image) == "webp":  # core glTF holds only PNG and JPEG
            image = encode_image(decode_image(image))
        key = self._images.setdefault(image, len(self._images)), clamped
        info: Json = {"index": self._textures.setdefault(key, len(self._textures))}
        if uv_set:
            info["texCoord"] = uv_set
        if (su, sv, ou, ov, angle) != (1, 1, 0, 0, 0):
            offset = [float(ou - sv * np.sin(angle)), float(1 - sv * np.cos(angle) - ov)]  # glTF's V points down
            moved = {"scale": [su, sv], "offset": offset} | ({"rotation": angle} if angle else {})
            info["extensions"] = {"KHR_texture_transform": moved}
            self._extensions = ["KHR_texture_transform"]
        return info

    def material(
        self,
        name: str,
        colour: tuple[float, ...] = (1, 1, 1, 1),
        image: bytes | Map | None = None,
        roughness: float = 0.7,
        **other: object,
    ) -> int:
        """Add a non-metal material. It is two-sided, because these formats have no back-face culling."""
        factor = np.clip(colour, 0, 1).astype(float).tolist()
        surface = {"baseColorFactor": factor, "metallicFactor": 0, "roughnessFactor": roughness}
        if image is not None:
            surface["baseColorTexture"] = self.texture(image)
        self._materials.append({"name": name, "pbrMetallicRoughness": surface, "doubleSided": True, **other})
        return len(self._materials) - 1

    def has_colour_map(self, material: int) -> bool:
        return "baseColorTexture" in self._materials[material]["pbrMetallicRoughness"]

    def part(self, name: str, attributes: Mapping[str, Indexed], material: int | None) -> Array:
        """Add triangles whose attributes have indices of their own. Returns each vertex's first corner."""
        part, firsts = self.weld(attributes, material)
        self.add(name, part)
        return firsts

    def add(self, name: str, part: Part) -> None:
        self._parts.append(replace(part, mesh=self._objects.setdefault(name, len(self._objects))))

    def weld(self, attributes: Mapping[str, Indexed], material: int | None) -> tuple[Part, Array]:
        """As `part`, for a caller that places the part itself."""
        firsts, vertices = distinct_rows(*(index.ravel() for _, index in attributes.values()))
        # The file's own vertices come first and in its order; their copies along seams follow.
        origin = attributes["POSITION"][1].ravel()[firsts]
        leaders, _ = distinct_rows(origin)
        ranks = origin + (origin.max() + 1)
        ranks[leaders] = origin[leaders]
        order = np.argsort(ranks, kind="stable")
        numbers = np.empty(len(order), np.int32)
        numbers[order] = np.arange(len(order))
        firsts, vertices = firsts[order], numbers[vertices]
        values = {key: table[index.ravel()[firsts]] for key, (table, index) in attributes.items()}
        if material is not None and "TEXCOORD_0" not in values:
            material = self._untextured(material)
        return Part(vertices.reshape(-1, 3), values, material=material), firsts

    def _untextured(self, index: int) -> int:
        """glTF forbids a textured material on a part without UVs."""
        plain = without_textures(self._materials[index])
        if plain not in self._materials:
            self._materials.append(plain)
        return self._materials.index(plain)

    def asset(self) -> Asset:
        origin = self._origin()
        parts = []
        for part in self._parts:
            values = {**part.attributes, "POSITION": part.positions - origin}
            parts.append(replace(part, attributes={k: v.astype(np.float32) for k, v in values.items()}))
        place = {"translation": origin.tolist()} if origin.any() else {}
        wraps = list(dict.fromkeys(clamped for _, clamped in self._textures if any(clamped)))
        samplers = [{"wrapS": CLAMP if u else REPEAT, "wrapT": CLAMP if v else REPEAT} for u, v in wraps]
        document = {
            "asset": {"version": "2.0"},
            "extensionsUsed": self._extensions,
            "scene": 0,
            "scenes": [{"nodes": list(self._objects.values())}],
            "nodes": [{"name": name, "mesh": mesh, **place} for name, mesh in self._objects.items()],
            "meshes": [{"name": name, "primitives": []} for name in self._objects],
            "materials": self._materials,
            "textures": [
                {"source": image} | ({"sampler": wraps.index(clamped)} if any(clamped) else {})
                for image, clamped in self._textures
            ],
            **({"samplers": samplers} if samplers else {}),
            "images": [{} for _ in self._images],
        }
        return Asset(tuple(parts), document, tuple(self._images), sources=tuple(self.sources))

    def _origin(self) -> Array:
        """Zero, unless the model lies so far out (survey coordinates) that float32 would spoil it."""
        if not self._parts:
            return np.zeros(3)
        points = np.vstack([part.positions for part in self._parts])
        check_finite(points, "coordinates")
        low, high = points.min(axis=0).astype(float), points.max(axis=0).astype(float)
        return low if np.abs(low).max() > 100 * (high - low).max() else np.zeros(3)


def mended_colours(colours: Array, owner: Path | str) -> Array:
    """(N, K) colours, with the median of the others in place of each that is NaN or infinite."""
    good = np.asarray(np.isfinite(colours).all(axis=1))
    if good.all():
        return colours
    warn(f"{owner}: {(~good).sum():,} of {len(good):,} colours are not finite numbers, and get the median colour")
    return np.where(good[:, None], colours, np.median(colours[good], axis=0) if good.any() else 1)


def mended_normals(normals: Array) -> Array:
    """(N, 3) normals, with zero in place of each that is NaN or infinite. Loading computes those again."""
    return np.where(np.isfinite(normals).all(axis=1, keepdims=True), normals, 0)


def mesh_asset(positions: Array, triangles: Array) -> Asset:
    """An asset of one plain part, from (V, 3) positions and (T, 3) vertex numbers."""
    check_indices(np.asarray(triangles), len(positions))
    builder = Builder()
    builder.add("mesh", Part(np.array(triangles, np.int32), {"POSITION": np.asarray(positions)}))
    return builder.asset()


def without_textures(material: Json, textures: set[int] | None = None) -> Json:
    """A copy of a material that no longer uses the given textures, or any."""

    def dropped(key: str, value: object) -> bool:
        is_texture = key.endswith("Texture") and isinstance(value, dict)
        return is_texture and (textures is None or value.get("index") in textures)  # type: ignore[attr-defined]

    return {
        key: without_textures(value, textures) if isinstance(value, dict) else value
        for key, value in material.items()
        if not dropped(key, value)
    }
