"""A rig with morph targets, in any format that holds them."""

from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, flatten, load
from mien.asset.pose import move_vectors, placement, world_matrices
from mien.errors import InputError
from mien.face.model.importers.source import Source, check_size, labels_of
from mien.face.model.importers.targets import expression_of, is_identity, shapes_of
from mien.geometry.weld import distinct_rows

SLIDER_SPREAD = 0.25  # the standard deviation of a slider; at 1 it reaches the extreme that its artist made


def read_rig(path: Path) -> Source:
    """Read a rig with its face at rest. Identity sliders are relative to their weights in the file."""
    asset = load(path)
    names = dict.fromkeys(name for index, _ in asset.instances() for name in asset.target_names(asset.parts[index]))
    if not names:
        raise InputError("has no morph targets; give a rig with them, or the folder that holds a model's OBJs")
    movements = [name for name in names if not is_identity(name)]
    surface = flatten(asset, dict.fromkeys(movements, 0.0))
    count = len(surface.positions)
    check_size(len(names), count)
    offsets = {name: np.zeros((count, 3), np.float32) for name in names}
    _read_targets(asset, surface.starts, offsets)
    expression = expression_of({name: offsets.pop(name) for name in movements}, count)
    identity = shapes_of(offsets, count)
    source = Source(
        surface, labels_of(asset), surface.positions, surface.triangles, identity, expression, SLIDER_SPREAD
    )
    return source.remade(*_welded(source))


def _read_targets(asset: Asset, starts: Array, offsets: dict[str, Array]) -> None:
    """Fill in each target's offsets in world coordinates."""
    worlds = world_matrices(asset)
    for piece, (index, node) in enumerate(asset.instances()):
        part = asset.parts[index]
        linear = placement(asset, part, node, worlds)[:, :3, :3]
        for name, target in zip(asset.target_names(part), part.targets, strict=True):
            if "POSITION" in target:
                offsets[name][starts[piece] : starts[piece + 1]] = move_vectors(linear, target["POSITION"])


def _welded(source: Source) -> tuple[Array, Array]:
    """Join the copies along seams. Lips that touch stay apart, because they move apart."""
    firsts, groups = distinct_rows(source.vertices)
    tolerance = 1e-3 * np.abs(source.expression.offsets).max(initial=0)
    for offsets in source.expression.offsets:
        apart = np.abs(offsets - offsets[firsts[groups]]).max(axis=1, keepdims=True) > tolerance
        if apart.any():
            firsts, groups = distinct_rows(groups, np.where(apart, offsets, np.inf))
    return firsts, groups
