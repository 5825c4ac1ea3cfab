"""Builds the decimator's input from an asset: its channels, weights, seams and locks."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface
from mien.errors import InputError
from mien.geometry.adjacency import border_edges
from mien.geometry.decimate import Problem
from mien.geometry.measure import areas
from mien.geometry.weld import distinct_rows
from mien.optimizer.importance.weights import BORDER, LEAST, channel_weights, line_contrast
from mien.optimizer.lod.repair import back_vertices

UV, COLOURS = slice(3, 5), slice(5, 9)


def is_coloured(surface: Surface) -> bool:
    return bool((surface.colours != 1).any())


def build_problem(
    asset: Asset, local: Surface, weights: tuple[Array, Array], motion: Array, kept: Array, fixed_borders: Array
) -> Problem:
    """Build the problem. `weights` are those of shading and of shape, as `error_weights` returns them.

    `kept` marks the pieces that are not simplified, and that lock the vertices which touch them. `fixed_borders` marks
    the pieces whose open edges are locked.
    """
    colours = local.colours if is_coloured(local) else local.colours[:, :0]
    groups = local.vertex_pieces()
    backs = back_vertices(local)
    # Where both sides of a material show anyway, its reversed copies add nothing.
    needless = (
        backs & np.array([material.two_sided for material in local.materials])[groups] & np.isin(groups, groups[~backs])
    )
    drawn = ~kept[local.pieces] & ~needless[local.triangles].all(axis=1)
    return Problem(
        positions=local.positions,
        triangles=np.compress(drawn, local.triangles, axis=0),
        values=np.concatenate([local.normals, local.uv, colours, motion], axis=1, dtype=np.float32),
        weights=channel_weights(local, *weights, colours=colours.shape[1], motions=motion.shape[1]),
        groups=groups,
        labels=_labels(asset, local),
        locked=kept[groups] | _on_borders(local, fixed_borders),
        motion=np.c_[motion, backs] if backs.any() else motion,  # so the two sides are never welded
        seamed=UV.stop + colours.shape[1],
        copies=np.ones(len(local.materials), int),
        border_weight=BORDER,
        least_weight=LEAST,
        contrast=line_contrast(local),
    )


def _labels(asset: Asset, local: Surface) -> Array:
    """Label the vertices by the attributes that the decimator does not see, so that it keeps their seams.

    Those are further UVs and colours, the handedness of tangents, and custom data.
    """
    labels = np.zeros(len(local.positions), np.int32)
    for piece, (index, _) in enumerate(asset.instances()):
        seen = ("POSITION", "NORMAL", "COLOR_0", local.materials[piece].uv_name)
        others = [
            values[:, 3:] if name == "TANGENT" else values
            for name, values in asset.parts[index].attributes.items()
            if name not in seen and not name.startswith(("JOINTS_", "WEIGHTS_"))
        ]
        if others:
            labels[local.piece(piece)[0]] = distinct_rows(*others)[1]
    return labels


def _on_borders(local: Surface, pieces: Array) -> Array:
    """(V,) the vertices on the open edges of the marked pieces; UV seams are not open."""
    marked = np.zeros(len(local.positions), bool)
    for piece in np.flatnonzero(pieces):
        vertices, triangles = local.piece(int(piece))
        _, sites = distinct_rows(local.positions[vertices])
        marked[vertices] = np.isin(sites, border_edges(sites[triangles]))
    return marked


def flat_pieces(local: Surface) -> Array:
    """Mark the pieces without any area, such as one that a node scales to nothing. They cannot be simplified."""
    return np.bincount(local.pieces, areas(local.positions, local.triangles), len(local.materials)) == 0


def named_pieces(asset: Asset, patterns: Sequence[str]) -> Array:
    """Mark the pieces whose node, mesh or material has one of the names; `*` and `?` are wildcards."""
    names = []
    for index, node in asset.instances():
        part, document = asset.parts[index], asset.document
        owners = [document["nodes"][node], document["meshes"][part.mesh]]
        owners += [] if part.material is None else [document["materials"][part.material]]
        names.append([str(owner.get("name", "")) for owner in owners])
    marked = np.zeros(len(names), bool)
    for pattern in map(str.casefold, patterns):
        found = [any(pattern == n.casefold() or fnmatchcase(n.casefold(), pattern) for n in own) for own in names]
        if not any(found):
            known = list(dict.fromkeys(name for own in names for name in own if name))
            raise InputError(f"no part is named {pattern!r}; the names are {', '.join(known[:40]) or 'all empty'}")
        marked |= found
    return marked
