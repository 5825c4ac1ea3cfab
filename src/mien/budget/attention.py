"""Where viewers look on one asset, whatever is then spent there: triangles, texels or splats."""

from functools import cached_property

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface, flatten
from mien.budget import costs
from mien.budget.exposure import Exposure, exposure
from mien.budget.motion import poses
from mien.budget.settings import SALIENCIES, Settings
from mien.errors import NoFaceError
from mien.face.find import face_of
from mien.face.points import Face
from mien.geometry.measure import areas
from mien.perception.painted import read_painted
from mien.perception.spread import FLOOR, Saliency, peak_of, table_for

HEAD_SIDE = 5.6  # the square root of a head's area, in eye distances: the scale when there is no face


class Attention:
    """Each step is taken when first needed and then kept; uniform saliency never looks for the face."""

    def __init__(self, asset: Asset, settings: Settings, kind: str) -> None:
        """`kind` names the table's column that steers, such as "blur"."""
        self.asset, self.settings, self.kind = asset, settings, kind
        self.surface = flatten(asset)
        self.source = str(settings.saliency).lower()
        self._table = table_for(kind, settings.table)

    @cached_property
    def face(self) -> Face:
        return face_of(self.surface, self.settings.landmarks)

    @cached_property
    def maps(self) -> Saliency:
        return Saliency.of(self.asset, self.surface, self.face, self._table, self.kind)

    @cached_property
    def uses_face(self) -> bool:
        """Whether the face steers; the baselines, and a painted map on something else, do without."""
        if self.source in SALIENCIES:
            return self.source == "facemap"
        try:
            return bool(self.face)
        except NoFaceError:  # a painted map needs no face
            return False

    @cached_property
    def from_world(self) -> Array:
        """The 4×4 map from the world to `local`."""
        if self.uses_face:
            return self.face.from_world
        scale = HEAD_SIDE / np.sqrt(areas(self.surface.positions, self.surface.triangles).sum())
        matrix = np.diag([scale, scale, scale, 1])
        matrix[:3, 3] = -scale * self.surface.positions.mean(axis=0)
        return matrix

    @cached_property
    def local(self) -> Surface:
        """The surface in the face's frame, or failing that at a head's size."""
        return self.surface.moved(self.from_world)

    @cached_property
    def saliency(self) -> Array:
        """(V,) the map that steers, in JODs or on their scale."""
        if self.source == "facemap":
            return costs.with_ears(self.maps.values, self.local, self.face)
        if self.source == "uniform":
            return np.ones(len(self.surface.positions))
        if self.source in SALIENCIES:
            from mien.perception.baselines import baseline

            return FLOOR + baseline(self.source, self.local.positions, self.local.triangles)
        face, peak = self.face if self.uses_face else None, peak_of(self._table[self.kind])
        painted = read_painted(self.settings.saliency, self.asset, self.surface, face, peak)
        if np.isnan(painted).any():
            painted = np.where(np.isnan(painted), self.maps.values if self.uses_face else FLOOR, painted)
        return np.maximum(painted, FLOOR)

    @cached_property
    def seen(self) -> Exposure:
        """The same everywhere if no face says which way viewers look."""
        if not self.uses_face:
            ones = np.ones(len(self.surface.positions))
            return Exposure(ones, 0 * ones, ones)
        return exposure(self.local, poses(self.asset, self.from_world))
