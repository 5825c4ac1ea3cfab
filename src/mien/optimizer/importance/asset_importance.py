"""The saliency and visibility of one asset, by which triangles, texels and splats are all allocated."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface, flatten
from mien.errors import warn
from mien.face.landmarks.anatomy import Anatomy
from mien.face.landmarks.points import Head
from mien.geometry.measure import areas, transform
from mien.optimizer.importance.motion import poses
from mien.optimizer.importance.visibility import Visibility, figure, visibility
from mien.optimizer.importance.weights import HEADLESS, with_ears
from mien.optimizer.settings import SALIENCIES, Settings
from mien.perception.facemap.saliency_map import FLOOR, Saliency, peak_of, table_for
from mien.perception.painted import read_painted

HEAD_SIDE = 5.6  # the square root of a head's area, in eye distances: the scale when there is no face
GREATEST_ZOOM = 2.5  # limits how much budget a very small head can take from a larger one
FALLBACK_WARNINGS = {
    "head": "no face found, so the budget favours the head that its rig names",
    "visibility": "no face or head joint found, so the budget is spent by visibility alone",
}


class Importance:
    """Each value is computed on first use and then kept, so that uniform saliency never searches for the face."""

    def __init__(self, asset: Asset, settings: Settings, kind: str, heads: tuple[Head, ...] | None = None) -> None:
        """`kind` names the column of the JOD table to use, such as "blur". Passing `heads` saves the search."""
        self.asset, self.settings, self.kind = asset, settings, kind
        self.surface = flatten(asset)
        self.source = str(settings.saliency).lower()
        self._table, self._heads = table_for(kind, settings.table), heads

    def of_kind(self, kind: str, settings: Settings) -> "Importance":
        """Return the same asset's importance for another kind of distortion, reusing the heads and the visibility."""
        other = Importance(self.asset, settings, kind, self.anatomy.heads)
        other.seen = self.seen
        return other

    @cached_property
    def anatomy(self) -> Anatomy:
        if self._heads is not None:
            return Anatomy(self.asset, self.surface, self._heads)
        anatomy = Anatomy.of(self.asset, self.surface, self.settings.landmarks)
        if self.source == "facemap" and anatomy.found in FALLBACK_WARNINGS:
            warn(f"{self.asset.file or 'the asset'}: {FALLBACK_WARNINGS[anatomy.found]}")
        return anatomy

    @cached_property
    def maps(self) -> Saliency:
        return Saliency.of(self.anatomy, self._table, self.kind)

    @cached_property
    def uses_anatomy(self) -> bool:
        """Whether heads, hands and visibility count. They do not for baselines, or for a painted map with no head."""
        return self.source == "facemap" or (self.source not in SALIENCIES and bool(self.anatomy.heads))

    @cached_property
    def from_world(self) -> Array:
        """The 4×4 map from the world to `local`."""
        if self.uses_anatomy:
            return self.anatomy.from_world
        scale = HEAD_SIDE / np.sqrt(areas(self.surface.positions, self.surface.triangles).sum())
        matrix = np.diag([scale, scale, scale, 1])
        matrix[:3, 3] = -scale * self.surface.positions.mean(axis=0)
        return matrix

    @cached_property
    def local(self) -> Surface:
        """The surface in the first head's frame. If the anatomy is not used, it is scaled to the size of a head."""
        return self.surface.moved(self.from_world)

    @cached_property
    def saliency(self) -> Array:
        """(V,) the saliency that the settings choose, in JODs or on their scale."""
        if self.source == "facemap":
            return self._with_ears() if self.anatomy.heads else np.full(len(self.surface.positions), HEADLESS)
        if self.source == "uniform":
            return np.ones(len(self.surface.positions))
        if self.source in SALIENCIES:
            from mien.perception.baselines import baseline

            return FLOOR + baseline(self.source, self.local.positions, self.local.triangles)
        face, peak = next(iter(self.anatomy.faces), None), peak_of(self._table[self.kind])
        painted = read_painted(self.settings.saliency, self.asset, self.surface, face, peak)
        return np.maximum(np.where(np.isnan(painted), self.maps.values, painted), FLOOR)

    def _with_ears(self) -> Array:
        values = self.maps.values
        for face in self.anatomy.faces:
            values = with_ears(values, transform(face.from_world, self.surface.positions), face)
        return values

    @cached_property
    def seen(self) -> Visibility:
        """How visible each vertex is, at rest or in any pose. For the baselines it is the same everywhere."""
        if not self.uses_anatomy:
            ones = np.ones(len(self.surface.positions))
            return Visibility(ones, 0 * ones)
        anatomy = self.anatomy

        def of_subject(number: int, local: Surface) -> Array:
            posed = (anatomy.share_of(number, own).moved(anatomy.subjects[number].from_world) for own in poses(anatomy))
            return np.array(visibility(local, posed, evenly=not anatomy.heads))

        return Visibility(*self._by_subject(of_subject))

    @cached_property
    def seen_at_rest(self) -> Array:
        """(V,) like `seen.area` but without poses, for results that cannot move, such as splats."""
        return self._by_subject(lambda _, local: visibility(local, evenly=not self.anatomy.heads).area)

    @cached_property
    def body(self) -> Array:
        """(V,) 1 on a body, which is seen from further off than a head, and 0 elsewhere or for a baseline."""
        if not self.uses_anatomy:
            return np.zeros(len(self.surface.positions))
        return self._by_subject(lambda _, local: figure(local))

    @cached_property
    def zoom(self) -> Array:
        """(V,) the magnification of each vertex's head against the first head. A smaller head is seen closer up."""
        if not self.uses_anatomy:
            return np.ones(len(self.surface.positions))
        sizes = np.array([head.eye_distance for head in self.anatomy.subjects])
        return np.minimum(sizes[0] / sizes, GREATEST_ZOOM)[self.anatomy.owners(self.surface.positions)]

    def _by_subject(self, measure: Callable[[int, Surface], Array]) -> Array:
        """Measure each subject's share of the surface in that subject's frame, and merge the (..., V) results."""
        anatomy = self.anatomy
        owners = anatomy.owners(self.surface.positions)
        result = measure(0, anatomy.share_of(0, self.surface).moved(self.from_world))
        for number, head in enumerate(anatomy.subjects[1:], 1):
            own = measure(number, anatomy.share_of(number, self.surface).moved(head.from_world))
            result = np.where(owners == number, own, result)
        return result
