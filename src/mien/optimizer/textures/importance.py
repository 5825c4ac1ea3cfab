"""How much an error in a texture matters at each vertex."""

from dataclasses import dataclass

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface, flatten
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import areas, smoothstep
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.importance.weights import HIDDEN

KIND = "blur"
COMPRESSION = 0.2  # that map's share in what steers a codec; the blur map has the rest
GLANCE = 0.08  # JODs added everywhere: the rest of a head is seen too
BEHIND = 0.45  # added again for what faces away, which has views to itself
BODY_SCALE = 0.35  # a whole figure is seen from further off than its face
HAND_SCALE = 0.7  # hands are looked at from closer than the rest of it
ROLES = {"colour": 1.0, "normal": 0.4, "data": 0.2}  # what a change of one level does to the picture


@dataclass(frozen=True, eq=False)
class TextureImportance:
    """For each part of an asset."""

    positions: list[Array]  # (V, 3) in eye distances
    values: list[Array]  # (V, 2) the worth of a unit of area as it is shown, and the scale at which it is shown

    @classmethod
    def of(
        cls, attention: Importance, asset: Asset, *, coding: bool = False, behind: float = BEHIND
    ) -> "TextureImportance":
        """`asset` is the attention's, or has its parts in another form. `coding` brings in the compression map."""
        values = _values(attention, coding, behind)
        local = attention.local if asset is attention.asset else flatten(asset).moved(attention.from_world)
        if not np.array_equal(local.positions, attention.local.positions):
            values = _carried(attention.local, values, local)
        positions = [part.positions * np.linalg.norm(attention.from_world[:3, 0]) for part in asset.parts]
        shown: dict[int, Array] = {}
        for piece, (part, _) in enumerate(asset.instances()):
            vertices, _ = local.piece(piece)
            positions[part], shown[part] = local.positions[vertices], np.maximum(shown.get(part, 0), values[vertices])
        usual = values.mean(axis=0)  # for what only another scene shows
        return cls(positions, [shown.get(k, np.tile(usual, (len(own), 1))) for k, own in enumerate(positions)])

    def triangles(self, asset: Asset, part: int) -> tuple[Array, Array]:
        """(T,) the worth of a part's triangles for each unit of area, and their areas as they are shown."""
        triangles = asset.parts[part].triangles
        values, scales = self.values[part][triangles].mean(axis=1).T
        return values, areas(self.positions[part], triangles) * scales**2 + 1e-12


def _values(attention: Importance, coding: bool, behind: float) -> Array:
    saliency, strength = attention.saliency, attention.settings.strength
    if attention.source == "facemap" and attention.anatomy.heads:
        maps = attention.maps.maps
        if coding and "compression" in maps:
            saliency = saliency + COMPRESSION * (maps["compression"] - maps[KIND])
        saliency = saliency + behind * smoothstep(0.4, -0.5, attention.local.normals[:, 2])
    values = (saliency + GLANCE) * (HIDDEN + attention.seen.area)
    scales = BODY_SCALE**attention.body
    for hand in attention.anatomy.hands if attention.source == "facemap" else ():
        scales[hand] = HAND_SCALE
    return np.c_[values**strength, (scales * attention.zoom) ** min(strength, 1)]


def _carried(source: Surface, values: Array, level: Surface) -> Array:
    """Piece by piece, so that teeth do not take the worth of lips."""
    result = []
    for piece in range(len(source.looks)):
        vertices, triangles = source.piece(piece)
        found = TriangleTree(source.positions[vertices], triangles).closest(level.positions[level.piece(piece)[0]])
        result.append(found.blend(values[vertices]))
    return np.concatenate(result)
