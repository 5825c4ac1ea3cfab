"""Extracts the features of a photo, a 3D head or a video's frames."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, flatten, load
from mien.asset.formats.dispatch import READERS
from mien.errors import NoFaceError, about
from mien.expression.action_units import units_of
from mien.expression.posing.rig import shapes_shown
from mien.expression.reading.features import features_of
from mien.face.landmarks.back_projection import FACE_CENTRE, draft, scenes_of
from mien.face.landmarks.detection import LandmarksLike, face_of
from mien.face.landmarks.points import HEAD_CENTRE
from mien.face.photo_fit.fit import CLEAR_TURN, Fit, fit_found, fit_photo
from mien.face.photo_fit.photos import Found, follow
from mien.face.synthesis.portraits import SOFT_LIGHT
from mien.io.images import to_bytes
from mien.io.video import ENDINGS as VIDEOS
from mien.io.video import Video
from mien.render import Camera, orbit

VIEWS = ((0, 0), (12, 5), (-12, 5), (0, -8))  # the angles in degrees from which a 3D head is rendered


class FaceFeatures(NamedTuple):
    features: Array  # (N, 2, F) for each picture of one face
    fit: Fit  # the fit of the first picture
    rest: Array | None = None  # as `features`, of the same pictures at rest
    units: dict[int, float] | None = None  # intensities, where a rig's own weights give them


def is_video(path: object) -> bool:
    return isinstance(path, Path) and path.suffix.lower() in VIDEOS


def _features(fit: Fit) -> Array:
    if fit.turn > CLEAR_TURN:
        raise NoFaceError(f"the face is turned {fit.turn:.0f}°; its expression can be read up to {CLEAR_TURN}°")
    return features_of(fit.found.image, fit.seen)


def face_features(source: Path | Array | Asset, landmarks: LandmarksLike = None) -> FaceFeatures:
    """The features of a photo or a 3D head."""
    with about(source if isinstance(source, Path) else None):
        if isinstance(source, Asset) or (isinstance(source, Path) and source.suffix.lower() in READERS):
            return _head(load(source), landmarks)
        fit = fit_photo(source)
        return FaceFeatures(_features(fit)[None], fit)


def _head(asset: Asset, landmarks: LandmarksLike) -> FaceFeatures:
    """Render a head, and take the features of the pictures.

    If the file sets weights of ARKit's shapes, they give the units directly. If it sets those of other
    morph targets, the head is also rendered at rest, to serve as the baseline.
    """
    posed = flatten(asset)
    targets = {name: 0 for part in asset.parts for name in asset.target_names(part)}
    rest = flatten(asset, targets) if targets else posed
    from_world = face_of(rest, landmarks).from_world
    fits = []
    stated = units_of(shapes_shown(asset))
    is_stated = any(stated.values())
    for surface in (posed, rest) if not (is_stated or np.array_equal(posed.positions, rest.positions)) else (posed,):
        # The first scene has the head's own colours, if it has any.
        scene = next(iter(scenes_of(draft(surface.moved(from_world), np.array(HEAD_CENTRE), 4)).values()))
        cameras = (Camera(np.array(FACE_CENTRE), orbit(*view), 4.6, (288, 288), 20) for view in VIEWS)
        fits.append([fit_photo(to_bytes(scene.render(c, light=SOFT_LIGHT, background=0.3).colour)) for c in cameras])
    own, *still = (np.array(list(map(_features, pictures))) for pictures in fits)
    return FaceFeatures(own, fits[0][0], still[0] if still else None, stated if is_stated else None)


class FrameFeatures(NamedTuple):
    frame: int
    seconds: float
    features: Array | None  # (2, F)
    error: str


def frames_of(path: Path) -> Iterator[FrameFeatures]:
    """Track one face through a video. Whenever it is lost, search again for the largest face."""
    last: Found | None = None
    for frame in Video(path).frames():
        try:
            last, previous = None, last
            last = follow(frame.image, previous)
            yield FrameFeatures(frame.index, frame.seconds, _features(fit_found(last)), "")
        except NoFaceError as error:
            yield FrameFeatures(frame.index, frame.seconds, None, str(error))
