"""FBX LOD Groups: nodes whose children are the levels, with the distances at which they switch."""

from collections.abc import Sequence

import numpy as np

from mien.asset.formats.fbx.document import ROOT, Document, fixed, properties
from mien.asset.formats.fbx.hierarchy import CENTIMETRES, add_model
from mien.asset.formats.fbx.records import Long
from mien.asset.model import Asset
from mien.asset.pose import flatten
from mien.asset.screen_size import switch_distance

_USE_LEVEL = 0  # rather than always showing or hiding it


def thresholds(source: Asset, screen_heights: Sequence[int | None]) -> list[float]:
    """The distance in centimetres from which each level after the source is shown."""
    side = CENTIMETRES * float(np.ptp(flatten(source).positions, axis=0).max())
    return list(np.maximum.accumulate([switch_distance(side, height or 1) for height in screen_heights[1:]]))


def add_lod_group(document: Document, name: str, distances: Sequence[float]) -> Long:
    own = properties(
        fixed("ThresholdsUsedAsPercentage", "bool", 0),
        fixed("WorldSpace", "bool", 0),
        *(fixed(f"Thresholds|Level{k}", "Distance", distance, "cm") for k, distance in enumerate(distances)),
        *(fixed(f"DisplayLevels|Level{k}", "enum", _USE_LEVEL) for k in range(len(distances) + 1)),
    )
    group = add_model(document, name, "LodGroup", ROOT)
    document.connect(document.add("NodeAttribute", name, "LodGroup", [own]), group)
    return group
