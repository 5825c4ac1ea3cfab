"""Draws a trial simplification and its source, and attributes the visible error to their vertices.

The decimator's weights only predict what will show. A pupil, a lash or a finger has little area, so its loss is
cheap by that prediction but obvious in a picture. The decimator corrects its weights by the errors found here.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset import Surface
from mien.face.landmarks.points import HEAD_CENTRE, HEAD_WIDTH
from mien.geometry.decimate import Decimated
from mien.optimizer.lod.posed_source import PosedSource
from mien.optimizer.metrics.head_metric import BOUNDED
from mien.optimizer.metrics.views import body_cameras, hand_cameras
from mien.render import Camera, Fragments, Light, Scene, orbit
from mien.render.flip import Appearance, appearance, difference
from mien.runtime.jit import kernel, side_by_side

# The weight of a relative change in each region's error. "outline" is the mismatch of the head's silhouette. These
# trade triangles between the regions, as benchmarks/whole_characters.py and benchmarks/saving.py measure.
ON_A_FIGURE = {"face": 1.0, "head": 0.9, "outline": 0.12, "hands": 0.45, "body": 1.5}
ON_A_HEAD = {"face": 1.0, "head": 0.03, "outline": 0.12, "hands": 0.2, "body": 0.02}
WRONG_PIECE = 0.4  # added where another material shows: a bald patch is obvious even if hair and skin are alike
ANGULAR = 0.01  # above this mismatch an outline shows corners, so its weight stops falling as its error grows
STRONGER = 3  # how much more the face counts for each further unit of strength
FAINT = 1e-3  # an error too small to see; it is added to each region's mean, to keep the weights finite
# Yaw and pitch.
FACE_VIEWS, EXPRESSION_VIEWS = ((0, 0), (32, 6), (-32, -6), (62, -4), (-62, 4)), ((12, 0), (-28, 0))
HEAD_VIEWS = ((92, 3), (-70, 0), (146, -3), (182, 5), (218, 0))  # opposite views would have the same outline
BODY_VIEWS, BENT_VIEWS = ((0, 0), (80, 0), (170, 10)), ((35, 15), (215, -10), (300, 0))
FACE_CENTRE, FACE_WIDTH = (0, -0.45, -0.5), 3.6  # in the face's frame
FACE_PIXELS, HEAD_PIXELS, HAND_PIXELS, BODY_PIXELS, BUST_PIXELS = 384, 288, 144, 448, 160
LIGHT = Light(lamps=((0.5, 0.55, 0.7, 0.8), (-0.6, -0.35, 0.7, 0.2)), ambient=0.15, gloss=0.08)
BACKGROUND = 0.07

Framing = tuple[str, Camera]  # a region, and a view of it


class ReferenceView(NamedTuple):
    """One picture of the source."""

    region: str
    camera: Camera
    appearance: Appearance
    seen: Fragments
    weights: Array  # (H, W) what an error in each pixel counts for


class ErrorFeedback:
    """Keeps pictures of a source, and is called on each trial mesh to compare it with them."""

    def __init__(
        self, posed_source: PosedSource, saliency: Array, strength: float, *, even_errors: bool, face_weight: float
    ) -> None:
        """`saliency` (V,) weights the face's pixels, and `face_weight` multiplies the weight of the whole face.

        With `even_errors`, the region with the highest error counts most, so that one bound on all of them is met with
        the fewest triangles.
        """
        self._posed = posed_source
        self._saliency = saliency**strength
        self._whole = posed_source.is_whole
        self._even_errors = even_errors
        shares = ON_A_FIGURE if self._whole else ON_A_HEAD
        self._shares = shares | {"face": shares["face"] * face_weight * STRONGER ** (strength - 1)}
        framings = [
            (
                posed_source.rest,
                [*self._faces(FACE_VIEWS), *self._heads(), *self._figure(posed_source.rest, BODY_VIEWS)],
            )
        ]
        framings += [(posed, [*self._faces(EXPRESSION_VIEWS)]) for posed in posed_source.expressions]
        framings += [(posed, [*self._figure(posed, BENT_VIEWS)]) for posed in posed_source.bent[1:]]
        self._references = [(posed, list(self._draw_references(posed, own))) for posed, own in framings if own]

    def _close(
        self, centre: tuple[float, ...], width: float, pixels: int, views: Iterable[tuple[int, int]]
    ) -> list[Camera]:
        """Make close views of each head. If there are several, a view draws only its own, so that none hides it."""
        heads = self._posed.anatomy.heads
        reach = np.inf if len(heads) == 1 else HEAD_WIDTH / 2.5
        local = [Camera(np.array(centre), orbit(*view), width, (pixels, pixels), reach=reach) for view in views]
        return [head.in_world(camera) for head in heads for camera in local]

    def _faces(self, views: Iterable[tuple[int, int]]) -> list[Framing]:
        return [("face", camera) for camera in self._close(FACE_CENTRE, FACE_WIDTH, FACE_PIXELS, views)]

    def _heads(self) -> list[Framing]:
        return [("head", camera) for camera in self._close(HEAD_CENTRE, 1.2 * HEAD_WIDTH, HEAD_PIXELS, HEAD_VIEWS)]

    def _figure(self, posed: Surface, views: Iterable[tuple[int, int]]) -> list[Framing]:
        anatomy, pixels = self._posed.anatomy, BODY_PIXELS if self._whole else BUST_PIXELS
        hands = [("hands", camera) for camera in hand_cameras(anatomy, posed, HAND_PIXELS)]
        return [*hands, *(("body", camera) for camera in body_cameras(anatomy, posed, views, pixels))]

    def _draw_references(self, posed: Surface, framings: list[Framing]) -> Iterator[ReferenceView]:
        pictures = _draw(posed, [camera for _, camera in framings])
        for (region, camera), (drawn, seen) in zip(framings, pictures, strict=True):
            own = (seen.blend(self._saliency, posed.triangles) if region == "face" else seen.covered).astype(np.float32)
            around = cv2.dilate(own, np.ones((15, 15), np.uint8))  # for what stands out of the source's outline
            yield ReferenceView(region, camera, drawn, seen, np.where(seen.covered, own, around) / max(own.sum(), 1))

    def __call__(self, mesh: Decimated) -> tuple[Array, Array]:
        """Return the weighted error that is due to each vertex of the source, and to each vertex of the mesh."""
        first = len(self._saliency)  # the mesh's vertices follow the source's in each region's totals
        views = Counter[str]()
        totals: dict[str, Array] = defaultdict(lambda: np.zeros(first + len(mesh.positions)))
        for posed, references in self._references:
            pictures = _draw(self._posed.following(mesh, posed), [reference.camera for reference in references])
            for reference, (drawn, seen) in zip(references, pictures, strict=True):
                wrong = posed.pieces[reference.seen.triangle] != mesh.groups[mesh.triangles[seen.triangle, 0]]
                wrong &= seen.covered & reference.seen.covered
                errors = {reference.region: difference(reference.appearance, drawn) + WRONG_PIECE * wrong}
                if reference.region == "head":
                    errors["outline"] = seen.covered != reference.seen.covered
                for region, own in errors.items():
                    views[region] += 1
                    theirs, ours, weighted = reference.seen, seen, own * reference.weights
                    _add_errors(
                        weighted, theirs.triangle, theirs.weights, ours.triangle, posed.triangles, totals[region]
                    )
                    _add_errors(
                        weighted, ours.triangle, ours.weights, theirs.triangle, mesh.triangles, totals[region][first:]
                    )
        means = {region: own.sum() / views[region] + FAINT for region, own in totals.items()}
        total = sum(self._region_weight(region, means) / views[region] * own for region, own in totals.items())
        return np.asarray(total)[:first], np.asarray(total)[first:]

    def _region_weight(self, region: str, means: dict[str, float]) -> float:
        """Return the weight of one unit of a region's error, given the mean error of each region."""
        if self._even_errors and region in BOUNDED:
            worst = max(means[name] for name in BOUNDED if name in means)
            return max((means[region] / worst) ** 2, 0.1) / worst
        return self._shares[region] / min(means[region], ANGULAR if region == "outline" else 1)


def _draw(surface: Surface, cameras: list[Camera]) -> list[tuple[Appearance, Fragments]]:
    scene = Scene(surface)

    def draw(camera: Camera) -> tuple[Appearance, Fragments]:
        _, picture, seen = scene.draw(camera, light=LIGHT, samples=2, background=BACKGROUND)
        coarse = (np.ascontiguousarray(own[::2, ::2]) for own in (seen.triangle, seen.weights, seen.depth))
        return appearance(picture.colour), Fragments(*coarse)

    return side_by_side(draw, cameras)


@kernel
def _add_errors(errors: Array, ids: Array, weights: Array, others: Array, triangles: Array, totals: Array) -> None:
    """Add each pixel's error to its triangle's corners. Add only half where the other mesh covers the pixel too."""
    for y in range(len(ids)):
        for x in range(ids.shape[1]):
            if ids[y, x] >= 0:
                share = errors[y, x] * (0.5 if others[y, x] >= 0 else 1.0)
                for k in range(3):
                    totals[triangles[ids[y, x], k]] += share * weights[y, x, k]
