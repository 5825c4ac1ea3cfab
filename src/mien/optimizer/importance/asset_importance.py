"""Where viewers look on one asset, whatever is then spent there: triangles, texels or splats."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface, flatten
from mien.errors import warn
from mien.face.landmarks.anatomy import Anatomy
from mien.face.landmarks.points import Head
from mien.geometry.measure import areas, transform
from mien.optimizer.importance import weights as costs
from mien.optimizer.importance.motion import poses
from mien.optimizer.importance.visibility import Visibility, figure, visibility
from mien.optimizer.settings import SALIENCIES, Settings
from mien.perception.facemap.saliency_map import FLOOR, Saliency, peak_of, table_for
from mien.perception.painted import read_painted

HEAD_SIDE = 5.6  # the square root of a head's area, in eye distances: the scale when there is no face
GREATEST_ZOOM = 2.5
INSTEAD = {
    "head": "no face found, so the budget favours the head that its rig names",
    "visibility": "no face or head joint found, so the budget is spent by visibility alone",
}


class Importance:
    """Each step is taken when first needed and then kept; uniform saliency never looks for the face."""

    def __init__(self, asset: Asset, settings: Settings, kind: str, heads: tuple[Head, ...] | None = None) -> None:
        """`kind` names the table's column that steers, such as "blur". `heads` that are known save the search."""
        self.asset, self.settings, self.kind = asset, settings, kind
        self.surface = flatten(asset)
        self.source = str(settings.saliency).lower()
        self._table, self._heads = table_for(kind, settings.table), heads

    def of_kind(self, kind: str, settings: Settings) -> "Importance":
        """The attention on the same asset for another use. It shares the heads and what is visible."""
        other = Importance(self.asset, settings, kind, self.anatomy.heads)
        other.seen = self.seen
        return other

    @cached_property
    def anatomy(self) -> Anatomy:
        if self._heads is not None:
            return Anatomy(self.asset, self.surface, self._heads)
        anatomy = Anatomy.of(self.asset, self.surface, self.settings.landmarks)
        if self.source == "facemap" and anatomy.found in INSTEAD:
            warn(f"{self.asset.file or 'the asset'}: {INSTEAD[anatomy.found]}")
        return anatomy

    @cached_property
    def maps(self) -> Saliency:
        return Saliency.of(self.anatomy, self._table, self.kind)

    @cached_property
    def uses_anatomy(self) -> bool:
        """Whether heads, hands and visibility steer. The baselines, and a map painted on a prop, do without."""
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
        """The surface in the first head's frame, or failing that at a head's size."""
        return self.surface.moved(self.from_world)

    @cached_property
    def saliency(self) -> Array:
        """(V,) the map that steers, in JODs or on their scale."""
        if self.source == "facemap":
            return self._with_ears() if self.anatomy.heads else np.full(len(self.surface.positions), costs.HEADLESS)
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
            values = costs.with_ears(values, transform(face.from_world, self.surface.positions), face)
        return values

    @cached_property
    def seen(self) -> Visibility:
        """The same everywhere for the baselines."""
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
        """(V,) as `seen.area`, for what can never move."""
        return self._by_subject(lambda _, local: visibility(local, evenly=not self.anatomy.heads).area)

    @cached_property
    def body(self) -> Array:
        """(V,) as `on_body` if FaceMap steers, and 0 under any other map."""
        return self.on_body if self.source == "facemap" else np.zeros(len(self.surface.positions))

    @cached_property
    def on_body(self) -> Array:
        """(V,) 1 on a body, which is seen from further off than a head, and 0 elsewhere."""
        return self._by_subject(lambda _, local: figure(local))

    @cached_property
    def zoom(self) -> Array:
        """(V,) how much closer each vertex's own head is seen from than the first, because it is smaller."""
        if not self.uses_anatomy:
            return np.ones(len(self.surface.positions))
        sizes = np.array([head.eye_distance for head in self.anatomy.subjects])
        return np.minimum(sizes[0] / sizes, GREATEST_ZOOM)[self.anatomy.owners(self.surface.positions)]

    def _by_subject(self, measure: Callable[[int, Surface], Array]) -> Array:
        """(..., V) values that are taken for each subject's share of the surface, in that subject's frame."""
        anatomy = self.anatomy
        owners, result = (
            anatomy.owners(self.surface.positions),
            measure(0, anatomy.share_of(0, self.surface).moved(self.from_world)),
        )
        for number, head in enumerate(anatomy.subjects[1:], 1):
            own = measure(number, anatomy.share_of(number, self.surface).moved(head.from_world))
            result = np.where(owners == number, own, result)
        return result
