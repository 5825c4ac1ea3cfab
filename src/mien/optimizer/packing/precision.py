"""The grades of quantisation for a packed file, and how saliency varies the step from place to place."""

from dataclasses import replace

import numpy as np

from mien.asset import Asset, flatten
from mien.asset.model import Precision
from mien.geometry.measure import lengths
from mien.perception.facemap.saliency_map import Saliency

# The finest grade comes first. Each later one takes fewer bytes and has more error, and `RateModel` chooses among them.
# The steps for positions are in eye distances here.
GRADES = (
    Precision(position=0.0005, uv=2**-13, normal_bits=8, morph=8, morph_normal=2**-5, rotation_bits=12),
    Precision(position=0.0005, uv=2**-12, normal_bits=8, morph=16, morph_normal=2**-4, rotation_bits=11),
    Precision(position=0.001, uv=2**-12, normal_bits=8, morph=16, morph_normal=2**-3, rotation_bits=10),
    Precision(position=0.008, uv=2**-10, normal_bits=6, morph=4, morph_normal=2**-1, rotation_bits=9),
)
LOOKED_AT = 0.15  # JODs; where the saliency is lower, the step is twice as large, which saves bytes


def at_grade(asset: Asset, grade: int, maps: Saliency) -> Asset:
    """Mark `asset` to be written at one of the `GRADES`. It may be any version of the asset that `maps` belong to."""
    surface, anatomy, parts = flatten(asset), maps.anatomy, list(asset.parts)
    looked_at = (
        maps.field.at(surface.positions)[maps.kind] > LOOKED_AT if anatomy.heads else np.ones(len(surface.uv), bool)
    )
    for hand in anatomy.hands:
        centre = (points := anatomy.surface.positions[hand]).mean(axis=0)
        looked_at |= lengths(surface.positions - centre) < lengths(points - centre).max()
    for piece, (index, _) in enumerate(asset.instances()):
        parts[index] = replace(parts[index], coarseness=(~looked_at[surface.piece(piece)[0]]).astype(np.int8))
    eye_distance = min(head.eye_distance for head in anatomy.subjects)
    share = GRADES[grade].position * eye_distance / np.ptp(surface.positions, axis=0).max()
    return replace(
        asset, parts=tuple(parts), storage="meshopt", precision=replace(GRADES[grade], position=share, sparse=True)
    )
