"""How much an error in a texture matters at each vertex."""

from dataclasses import dataclass

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface, flatten
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import areas, smoothstep
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.importance.weights import BODY_SCALES, HIDDEN

KIND = "blur"
# The constants below move quality between the face and the rest. They affect benchmarks/textures.py.
COMPRESSION = 0.2  # the compression map's share of the saliency that steers a codec; the blur map has the rest
BASELINE = 0.08  # JODs added everywhere, so that places of low saliency keep some quality
BEHIND = 0.45  # JODs added where the surface faces backwards, since in views from behind no face draws the eye
HAND_SCALE = 0.7  # the size at which hands are seen; they are looked at from closer than the rest of the body
ROLES = {"colour": 1.0, "normal": 0.4, "data": 0.2}  # how much an error of one level in each kind of map shows


@dataclass(frozen=True, eq=False)
class TextureImportance:
    """The importance of texture errors. Each list has one array for each part of an asset."""

    positions: list[Array]  # (V, 3) in eye distances
    values: list[Array]  # (V, 2) the importance of a unit of area on screen, and the scale at which it is shown

    @classmethod
    def of(
        cls, importance: Importance, asset: Asset, *, coding: bool = False, behind: float = BEHIND
    ) -> "TextureImportance":
        """`asset` is the asset of `importance`, or a version of it with the same parts, such as a level of detail.

        `coding` mixes in the compression map.
        """
        values = _values(importance, coding, behind)
        local = importance.local if asset is importance.asset else flatten(asset).moved(importance.from_world)
        if not np.array_equal(local.positions, importance.local.positions):
            values = _transferred(importance.local, values, local)
        positions = [part.positions * np.linalg.norm(importance.from_world[:3, 0]) for part in asset.parts]
        shown: dict[int, Array] = {}
        for piece, (part, _) in enumerate(asset.instances()):
            vertices, _ = local.piece(piece)
            positions[part], shown[part] = local.positions[vertices], np.maximum(shown.get(part, 0), values[vertices])
        usual = values.mean(axis=0)  # for parts that only another scene shows
        return cls(positions, [shown.get(k, np.tile(usual, (len(own), 1))) for k, own in enumerate(positions)])

    def triangles(self, asset: Asset, part: int) -> tuple[Array, Array]:
        """Return (T,) the importance per unit of area of a part's triangles, and (T,) their areas on screen."""
        triangles = asset.parts[part].triangles
        values, scales = self.values[part][triangles].mean(axis=1).T
        return values, areas(self.positions[part], triangles) * scales**2 + 1e-12


def _values(importance: Importance, coding: bool, behind: float) -> Array:
    saliency, strength = importance.saliency, importance.settings.strength
    if importance.source == "facemap" and importance.anatomy.heads:
        maps = importance.maps.maps
        if coding and "compression" in maps:
            saliency = saliency + COMPRESSION * (maps["compression"] - maps[KIND])
        saliency = saliency + behind * smoothstep(0.4, -0.5, importance.local.normals[:, 2])
    values = (saliency + BASELINE) * (HIDDEN + importance.seen.area)
    scales = BODY_SCALES.texels**importance.body
    for hand in importance.anatomy.hands if importance.uses_anatomy else ():
        scales[hand] = HAND_SCALE
    return np.c_[values**strength, (scales * importance.zoom) ** min(strength, 1)]


def _transferred(source: Surface, values: Array, level: Surface) -> Array:
    """Transfer `values` to the vertices of `level`, piece by piece, so that teeth do not get the values of lips."""
    result = []
    for piece in range(len(source.materials)):
        vertices, triangles = source.piece(piece)
        found = TriangleTree(source.positions[vertices], triangles).closest(level.positions[level.piece(piece)[0]])
        result.append(found.blend(values[vertices]))
    return np.concatenate(result)
