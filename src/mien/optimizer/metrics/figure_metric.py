"""How different a candidate's whole body and its hands look from the source's, at rest and in motion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface, rig
from mien.asset.splats.model import Splats
from mien.face.landmarks.anatomy import Anatomy
from mien.optimizer.importance.motion import target_names
from mien.optimizer.metrics.views import BODY_PIXELS, BODY_VIEWS, HAND_PIXELS, Stance, body_cameras, hand_cameras
from mien.render import Camera, Scene
from mien.render.flip import Appearance, appearance, difference
from mien.render.splats import draw_splats
from mien.runtime.jit import side_by_side

BACKGROUND = 0.11  # a middle grey, against which both dark clothes and pale skin have an outline


class Photo(NamedTuple):
    appearance: Appearance
    covered: Array  # (H, W) bool


class FigureMetric:
    """Keeps pictures of a source's body and hands, to compare many candidates with."""

    def __init__(self, anatomy: Anatomy) -> None:
        self._asset = asset = anatomy.asset
        blends = [anatomy.expressions[name] for name in ("blink", "jaw open") if name in anatomy.expressions]
        morphs = {name: 1.0 for blend in blends or anatomy.expressions.values() for name in blend}
        self._motion = Stance(morphs, rig.bends(asset))
        self._references = []
        for posed in (anatomy.surface, *([self._motion.of(asset)] if morphs or self._motion.turns else [])):
            cameras = {
                "body": list(body_cameras(anatomy, posed, BODY_VIEWS, BODY_PIXELS)),
                "hands": list(hand_cameras(anatomy, posed, HAND_PIXELS)),
            }
            self._references.append({region: (own, photographed(posed, own)) for region, own in cameras.items() if own})

    def __call__(self, candidate: Asset | Splats) -> dict[str, float]:
        """`body`, and `hands` if the source has any: mean FLIP over the pixels that either covers.

        Splats, and a mesh without the source's rig, are compared only at rest.
        """
        errors: dict[str, list[float]] = {}
        for posed, references in zip(self._poses(candidate), self._references, strict=False):
            for region, (cameras, sources) in references.items():
                errors.setdefault(region, []).extend(map(error_between, sources, photographed(posed, cameras)))
        return {region: float(np.mean(own)) for region, own in errors.items()}

    def _poses(self, candidate: Asset | Splats) -> list[Surface | Splats]:
        if isinstance(candidate, Splats):
            return [candidate]
        stances = [Stance()]
        morphs, turns = self._motion.morphs, self._motion.turns
        joints = rig.same_joints(self._asset, candidate) if turns else {}
        names, own = target_names(self._asset), target_names(candidate)
        if set(names) & set(own):  # a merged level may lack some targets, and then does not move there
            targets = dict(zip(own, own, strict=True))
            morphs = {name: weight for name, weight in morphs.items() if name in targets}
        else:  # some tools drop the targets' names, and keep their order
            targets = dict(zip(names, own, strict=False))
        if joints is not None and set(morphs) <= set(targets) and len(self._references) > 1:
            moved = {targets[name]: weight for name, weight in morphs.items()}
            stances.append(Stance(moved, {joints[joint]: turn for joint, turn in turns.items()}))
        return [stance.of(candidate) for stance in stances]


def photographed(subject: Surface | Splats, cameras: Sequence[Camera]) -> list[Photo]:
    if isinstance(subject, Splats):
        pictures = [draw_splats(subject, camera, background=BACKGROUND) for camera in cameras]
    else:
        scene = Scene(subject)
        pictures = [scene.render(camera, background=BACKGROUND) for camera in cameras]
    return side_by_side(lambda picture: Photo(appearance(picture.colour), picture.coverage > 0.1), pictures)


def error_between(source: Photo, candidate: Photo) -> float:
    either = source.covered | candidate.covered
    return float(difference(source.appearance, candidate.appearance)[either].mean()) if either.any() else 0.0
