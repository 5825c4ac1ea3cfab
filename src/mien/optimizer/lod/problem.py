"""States an asset as a problem for the decimator: its channels, seams and locks."""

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
from mien.optimizer.importance import weights as costs
from mien.optimizer.lod.repair import back_sheets

UV, COLOURS = slice(3, 5), slice(5, 9)


def is_coloured(surface: Surface) -> bool:
    return bool((surface.colours != 1).any())


def state_problem(
    asset: Asset, local: Surface, attention: tuple[Array, Array], motion: Array, kept: Array, fixed_borders: Array
) -> Problem:
    """`kept` and `fixed_borders` mark pieces. The former stay out of the problem, and hold what touches them."""
    colours = local.colours if is_coloured(local) else local.colours[:, :0]
    groups = local.vertex_pieces()
    backs = back_sheets(local)
    # Where both sides of a material show anyway, its reversed copies add nothing.
    needless = backs & np.array([look.two_sided for look in local.looks])[groups] & np.isin(groups, groups[~backs])
    drawn = ~kept[local.pieces] & ~needless[local.triangles].all(axis=1)
    return Problem(
        positions=local.positions,
        triangles=np.compress(drawn, local.triangles, axis=0),
        values=np.concatenate([local.normals, local.uv, colours, motion], axis=1, dtype=np.float32),
        weights=costs.channel_weights(local, *attention, colours=colours.shape[1], motions=motion.shape[1]),
        groups=groups,
        labels=_labels(asset, local),
        locked=kept[groups] | _on_borders(local, fixed_borders),
        motion=np.c_[motion, backs] if backs.any() else motion,  # so the two sheets are never welded
        seamed=UV.stop + colours.shape[1],
        copies=np.ones(len(local.looks), int),
        border_weight=costs.BORDER,
        least_weight=costs.LEAST,
        contrast=costs.line_contrast(local),
    )


def _labels(asset: Asset, local: Surface) -> Array:
    """Seams in what the decimator does not see: further UVs and colours, tangents' handedness, custom data."""
    labels = np.zeros(len(local.positions), np.int32)
    for piece, (index, _) in enumerate(asset.instances()):
        seen = ("POSITION", "NORMAL", "COLOR_0", local.looks[piece].uv_name)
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
    """Pieces without any area, such as one that a node scales to nothing. They can only be left alone."""
    return np.bincount(local.pieces, areas(local.positions, local.triangles), len(local.looks)) == 0


def named_pieces(asset: Asset, patterns: Sequence[str]) -> Array:
    """The pieces whose node, mesh or material has one of the names; `*` and `?` are wildcards."""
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
