"""Assembles an Asset from the plain meshes and materials of formats other than glTF."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset.formats.linked import image_type
from mien.asset.model import Asset, Json, Part, check_finite, check_indices
from mien.geometry.weld import distinct_rows
from mien.io.images import decode_image, encode_image

Indexed = tuple[Array, Array]  # values (N, K), and which of them each corner takes (T, 3)

PLAIN_GREY = (0.6, 0.6, 0.6, 1.0)


class Builder:
    """Collects materials and parts. Each named object becomes a node with a mesh."""

    def __init__(self, *sources: Path) -> None:
        self.sources = list(sources)
        self._parts: list[Part] = []
        self._objects: dict[str, int] = {}
        self._materials: list[Json] = []
        self._images: dict[bytes, int] = {}
        self._extensions: list[str] = []

    def texture(self, image: bytes) -> Json:
        if image_type(image) == "webp":  # core glTF holds only PNG and JPEG
            image = encode_image(decode_image(image))
        return {"index": self._images.setdefault(image, len(self._images))}

    def material(
        self,
        name: str,
        colour: tuple[float, ...] = (1, 1, 1, 1),
        image: bytes | None = None,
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

    def move_texture(self, material: int, transform: Json) -> None:
        """Scale and shift a material's colour texture."""
        texture = self._materials[material]["pbrMetallicRoughness"]["baseColorTexture"]
        texture["extensions"] = {"KHR_texture_transform": transform}
        self._extensions = ["KHR_texture_transform"]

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
        document = {
            "asset": {"version": "2.0"},
            "extensionsUsed": self._extensions,
            "scene": 0,
            "scenes": [{"nodes": list(self._objects.values())}],
            "nodes": [{"name": name, "mesh": mesh, **place} for name, mesh in self._objects.items()],
            "meshes": [{"name": name, "primitives": []} for name in self._objects],
            "materials": self._materials,
            "textures": [{"source": index} for index in self._images.values()],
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
