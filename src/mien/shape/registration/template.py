"""The mesh that every result has: the bundled head's visible skin, closed over the eyes and subdivided once."""

from functools import cache

import numpy as np

from mien.arrays import Array
from mien.face.landmarks.mesh_fitting import template_of
from mien.face.model.bundled import head_arrays, head_model
from mien.geometry.adjacency import border_edges, components
from mien.geometry.measure import areas, smoothstep, sum_at
from mien.geometry.smooth import Membrane
from mien.geometry.subdivide import catmull_clark
from mien.geometry.weld import compact
from mien.shape.registration.folds import Topology

REGIONS = ("face", "head")
# The rings of quads that turn inwards at the lids and lips. No scanner sees them, so they are removed.
HIDDEN_RINGS = 2
_NOSE = (0.0, -0.5, 0.1)
_NECK = -2.4  # the neck's opening lies below this


class Template:
    """A coarse mesh and its subdivision. The first `len(used)` fine vertices correspond to the coarse ones."""

    def __init__(self) -> None:
        self.template = template_of(head_model())
        quads = _skin(self.template.mean)
        self.used, numbers = compact(quads, len(self.template.mean))  # of the model's vertices
        self.subdivision, finer = catmull_clark(numbers[quads], len(self.used))
        self.mean: Array = self.subdivision @ self.template.mean[self.used]
        self.coarse = Topology(_halved(numbers[quads], self.mean), len(self.used))
        self.fine = Topology(_halved(finer, self.mean), len(self.mean))
        self.areas: Array = sum_at(self.fine.triangles, areas(self.mean, self.fine.triangles) / 3, len(self.mean))
        depth = _depth_in_face(self.mean)
        # Hair hides the skull, and clothes the neck.
        self.face_weight: Array = smoothstep(-0.5, 0, depth)
        self.hairy: Array = smoothstep(0.35, 0.6, self.mean[: len(self.used), 1])  # (coarse,) above the brows
        self.in_face: Array = _patch(self.fine.triangles, np.repeat(depth[finer].mean(axis=1) > 0, 2))


class Region:
    """The part of the fine mesh that is written."""

    def __init__(self, name: str) -> None:
        skin = skin_template()
        chosen = skin.in_face | (name == "head")
        self.used, numbers = compact(skin.fine.triangles[chosen], len(skin.mean))  # of the fine mesh's vertices
        self.mean: Array = skin.mean[self.used]
        self.mesh = Topology(numbers[skin.fine.triangles[chosen]], len(self.used))
        self.in_face: Array = skin.in_face[chosen]
        inner = np.linalg.norm(self.mean - _NOSE, axis=1) < 1.1
        self.features: Array = self.mesh.triangles[inner[self.mesh.triangles].all(axis=1)]  # eyes, nose and mouth
        self.membrane = Membrane(self.mean, self.mesh.triangles)


@cache
def region_of(name: str) -> Region:
    return Region(name)


@cache
def skin_template() -> Template:
    return Template()


def _halved(quads: Array, points: Array) -> Array:
    """Two triangles for each quad, cut along its shorter diagonal, which keeps the mesh symmetric."""
    first, second = (np.linalg.norm(points[quads[:, k]] - points[quads[:, k + 2]], axis=1) for k in (0, 1))
    turned = np.where((first > second)[:, None], np.roll(quads, -1, axis=1), quads)
    return turned[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def _skin(points: Array) -> Array:
    head = head_arrays()
    quads = head["quads"][np.isin(head["regions"][::2], ("face", "neck"))]
    for _ in range(HIDDEN_RINGS):
        rim = border_edges(_halved(quads, points))
        quads = quads[~np.isin(quads, rim[points[rim[:, 0], 1] > _NECK]).any(axis=1)]
    rim = border_edges(_halved(quads, points))
    x, y, _ = points[rim[:, 0]].T
    return np.vstack([quads, *(_lid_to_lid(rim[(y > -0.5) & (x * side > 0)], points) for side in (-1, 1))])


def _lid_to_lid(rim: Array, points: Array) -> Array:
    """Quads that span an eye's opening. Unlike a fan about the pupil, they only narrow when it closes."""
    before = dict(rim[:, ::-1].tolist())
    loop = [min(before, key=lambda vertex: abs(points[vertex, 0]))]
    while len(loop) < len(rim):
        loop.append(before[loop[-1]])

    def strip(shift: int) -> Array:
        ring, steps = np.roll(loop, shift), np.arange(len(loop) // 2 - 1)
        return np.c_[ring[steps], ring[steps + 1], ring[-2 - steps], ring[-1 - steps]]

    return min(map(strip, range(-3, 4)), key=lambda quads: np.ptp(points[quads, 0], axis=1).sum())


def _depth_in_face(points: Array) -> Array:
    """About how far inside the face each point lies: below the hairline, before the ears and above the throat."""
    _, y, z = points.T
    outline = np.interp(
        y, (-2.1, -1.85, -1.3, -0.85, 0.2, 0.7, 1.1, 1.4), (0.5, -0.6, -1.05, -1.17, -1.1, -0.8, -0.3, 0.5)
    )
    return z - outline


def _patch(triangles: Array, chosen: Array) -> Array:
    """(T,) the largest connected piece of the `chosen` triangles."""
    pieces = components(triangles[chosen], triangles.max() + 1)[triangles[:, 0]]
    return chosen & (pieces == np.bincount(pieces[chosen]).argmax())
