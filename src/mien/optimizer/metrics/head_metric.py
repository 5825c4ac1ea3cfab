"""How different a candidate looks from its source: FLIP (Andersson et al. 2020) over fixed views."""

from dataclasses import dataclass

import numpy as np

from mien.arrays import Array
from mien.asset import Surface
from mien.asset.splats.model import Splats
from mien.face.landmarks.points import Head, head_camera
from mien.perception.facemap.saliency_map import FLOOR
from mien.render import Scene
from mien.render.flip import Appearance, appearance, difference
from mien.render.splats import draw_splats
from mien.runtime.jit import side_by_side

FRONT_YAWS = (-60, -30, 0, 30, 60)
BACK_YAWS = (125, 180, 235)
SCORES = ("face", "front", "back", "hands", "body")
BOUNDED = ("face", "hands", "body")  # the errors that `max_error` bounds


@dataclass(frozen=True, eq=False)
class Errors:
    """Mean FLIP error over the source's pixels: 0 is identical, 1 as different as can be."""

    face: float | None  # front views, weighted by saliency; None without a face
    front: float
    back: float
    overlap: float  # of the two outlines from the front: intersection over union
    images: dict[int, Array]  # (H, W) the error at each pixel, by the yaw of the view
    body: float | None = None  # these two are over the pixels that either covers, at rest and in motion
    hands: float | None = None

    def scores(self) -> dict[str, float]:
        """The errors that were measured, by name."""
        return {name: value for name in SCORES if (value := getattr(self, name)) is not None}

    def worst(self) -> float:
        """The greatest of the errors that `max_error` bounds."""
        return max(self.scores().get(name, 0) for name in BOUNDED)


class HeadMetric:
    """Keeps pictures of one head of a source, to compare many candidates with."""

    def __init__(self, source: Surface, face: Head, saliency: Array) -> None:
        """`saliency` (V,) weights the `face` error."""
        self._from_world = face.from_world
        scene = Scene(source.moved(self._from_world))
        self._appearances = _appearances(self._render(scene, (*FRONT_YAWS, *BACK_YAWS)))
        seen = {yaw: scene.fragments(head_camera(yaw)) for yaw in self._appearances}
        self._covered = {yaw: fragments.covered for yaw, fragments in seen.items()}
        self._weights = {
            yaw: np.maximum(seen[yaw].blend(saliency, source.triangles), FLOOR) * self._covered[yaw]
            for yaw in FRONT_YAWS
        }

    @staticmethod
    def _render(scene: Scene, yaws: tuple[int, ...]) -> dict[int, Array]:
        return {yaw: scene.render(head_camera(yaw)).colour for yaw in yaws}

    def _seen(self, candidate: Surface | Splats, yaws: tuple[int, ...]) -> tuple[dict[int, Array], Array]:
        """A candidate's pictures, and the pixels that it covers from the front. Splats are not lit again."""
        moved = candidate.moved(self._from_world)
        if isinstance(moved, Splats):
            drawn = {yaw: draw_splats(moved, head_camera(yaw)) for yaw in yaws}
            return {yaw: picture.colour for yaw, picture in drawn.items()}, drawn[0].coverage > 0.5
        scene = Scene(moved)
        return self._render(scene, yaws), scene.fragments(head_camera()).covered

    def __call__(self, candidate: Surface | Splats, *, back: bool = True) -> Errors:
        """Measure a candidate in the source's world coordinates. Without `back`, the `back` error is 0."""
        pictures, covered = self._seen(candidate, FRONT_YAWS + BACK_YAWS * back)
        overlap = (covered & self._covered[0]).sum() / max((covered | self._covered[0]).sum(), 1)
        errors = {yaw: difference(self._appearances[yaw], own) for yaw, own in _appearances(pictures).items()}

        def mean(weights: dict[int, Array], yaws: tuple[int, ...]) -> float:
            views = [
                np.average(errors[yaw], weights=weights[yaw]) for yaw in yaws if yaw in errors and weights[yaw].any()
            ]
            return float(np.mean(views)) if views else 0.0

        face, front = mean(self._weights, FRONT_YAWS), mean(self._covered, FRONT_YAWS)
        return Errors(face, front, mean(self._covered, BACK_YAWS), overlap, errors)


def _appearances(pictures: dict[int, Array]) -> dict[int, Appearance]:
    return dict(zip(pictures, side_by_side(appearance, pictures.values()), strict=True))
