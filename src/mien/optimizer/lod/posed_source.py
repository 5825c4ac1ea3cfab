"""Poses a source, and moves a simplified mesh into the same poses without rebuilding it as an asset."""

from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.asset import Surface, rig
from mien.face.landmarks.anatomy import Anatomy
from mien.geometry.decimate import Decimated
from mien.geometry.measure import interpolate, normalised, transform
from mien.optimizer.importance.visibility import figure
from mien.optimizer.lod.problem import COLOURS, UV, is_coloured
from mien.optimizer.metrics.views import Stance


def is_whole(anatomy: Anatomy) -> bool:
    """Whether there is more to see than heads or busts."""
    return not anatomy.heads or figure(anatomy.share_of(0, anatomy.surface).moved(anatomy.from_world)).max() > 0.5


class PosedSource:
    """All surfaces are in world coordinates, and meshes in the frame of the anatomy's first subject."""

    def __init__(self, anatomy: Anatomy, simplified: Array) -> None:
        """`simplified` marks the triangles that are being simplified; the others are left out."""
        self.anatomy = anatomy
        asset = anatomy.asset
        turns = rig.bends(asset)
        self.is_whole = is_whole(anatomy)
        self.rest = anatomy.surface.only(simplified)
        blends = [morphs for name, morphs in anatomy.expressions.items() if name != "smile"]
        self.expressions = [Stance(morphs).of(asset).only(simplified) for morphs in blends]
        ways = [{joint: sign * turn for joint, turn in turns.items()} for sign in (1, -1) if turns]
        self.bent = [Stance(turns=own).of(asset).only(simplified) for own in ways]

    def following(self, mesh: Decimated, posed: Surface) -> Surface:
        """Return the mesh with the source's materials, moved as the source moves into one of its poses."""
        rest, frame = self.rest, self.anatomy.subjects[0].frame
        at = mesh.corners, mesh.weights
        positions, normals = transform(frame, mesh.positions), normalised(mesh.values[:, :3] @ frame[:3, :3].T)
        if posed is not rest:
            positions = positions + interpolate(posed.positions, *at) - interpolate(rest.positions, *at)
            normals = normalised(normals + interpolate(posed.normals, *at) - interpolate(rest.normals, *at))
        normal_uv, tangents = (
            None if own is None else interpolate(own, *at) for own in (rest.normal_uv, posed.tangents)
        )
        return replace(
            rest,
            positions=positions,
            normals=normals,
            uv=mesh.values[:, UV].astype(float),
            colours=mesh.values[:, COLOURS].astype(float) if is_coloured(rest) else np.ones((len(positions), 4)),
            triangles=mesh.triangles,
            pieces=mesh.groups[mesh.triangles[:, 0]].astype(np.int32),
            normal_uv=normal_uv,
            tangents=tangents,
        )
