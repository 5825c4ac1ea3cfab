"""Fits a head model to a photo: its pose, who it is, and what it does."""

from dataclasses import dataclass

import numpy as np

from mien.arrays import Array
from mien.errors import NoFaceError, about
from mien.face.model.bundled import head_model
from mien.face.model.linear import HeadModel
from mien.face.photo_fit.angles import angles_of
from mien.face.photo_fit.networks import mark
from mien.face.photo_fit.photos import PRESENCE, Found, face_in
from mien.face.photo_fit.regressor import read
from mien.geometry.align import similarity
from mien.io.files import PathLike

MOST_TURN = 72  # degrees between the nose and the camera; beyond it the landmarker's answer stops growing
MOST_DOUBT = 5
CLEAR_TURN = 55  # beyond this, too little of the face shows for its expression
_MISS = 0.0003  # metres: how closely another model is asked to follow each of about 50 independent landmarks


@dataclass(frozen=True, eq=False)
class Fit:
    """`model.shape(identity, expression)` is the head, in the model's own pose."""

    model: HeadModel
    rotation: Array  # (3, 3) from a level head to image right, up, and towards the viewer
    identity: Array  # (K,) sliders
    expression: Array  # (E,) weights
    found: Found
    seen: Array  # (2, 468, 3) the landmarks in `found.image`, seen directly and in a mirror

    @property
    def yaw(self) -> float:
        return float(angles_of(self.rotation)[0])

    @property
    def pitch(self) -> float:
        return float(angles_of(self.rotation)[1])

    @property
    def roll(self) -> float:
        return float(angles_of(self.rotation)[2])

    @property
    def turn(self) -> float:
        """Degrees between the nose and the camera."""
        return float(np.degrees(np.arccos(np.clip(self.rotation[2, 2], -1, 1))))

    @property
    def faces(self) -> int:
        """In the photo; the largest is fitted."""
        return self.found.count

    @property
    def landmarks(self) -> Array:
        """(468, 2) in the upright photo's pixels, in MediaPipe's order."""
        return self.found.points[:, :2] * self.found.scale

    @property
    def vertices(self) -> Array:
        return self.model.shape(self.identity, self.expression)


def fit_photo(photo: PathLike | Array, *, model: HeadModel | None = None) -> Fit:
    """From a file, or (H, W, 3) uint8 RGB. Raises `NoFaceError` if there is no face, or it cannot be followed."""
    with about(None if isinstance(photo, np.ndarray) else photo):
        return fit_found(face_in(photo), model)


def fit_found(found: Found, model: HeadModel | None = None) -> Fit:
    mirrored = mark(found.image, found.crop, mirrored=True)
    reading, bundled = read(seen := np.array([found.points, mirrored.points])), head_model()
    fit = Fit(bundled, reading.rotation, bundled.prior.mean + reading.identity, reading.expression, found, seen)
    # A profile can pass, faintly, for a face that lies on its side.
    faint = (found.marks.presence + mirrored.presence) / 2 < (PRESENCE if abs(fit.roll) > 60 else 1)
    if faint or fit.turn > MOST_TURN or reading.doubt > MOST_DOUBT:
        raise NoFaceError("the face is turned too far, or too hidden, to be followed")
    return (
        fit if model is None or model is bundled else Fit(model, reading.rotation, *_carried(fit, model), found, seen)
    )


def _carried(fit: Fit, model: HeadModel) -> tuple[Array, Array]:
    """Another model's sliders, fitted to the neutral face and to the expression's offsets, each by itself."""
    theirs, ours = model.dense["colour"], fit.model.dense["colour"]
    mean = theirs.on(model.shape(model.prior.mean))
    # Only the difference from each model's mean carries over, so that their anchors need not agree exactly.
    pose = similarity(ours.on(fit.model.shape(fit.model.prior.mean)), mean)
    offsets = ours.on(fit.model.identity.blend(fit.identity - fit.model.prior.mean)) @ pose[:3, :3].T
    code = _ridge(np.tensordot(model.prior.factor.T, theirs.on(model.identity.offsets), 1), offsets)
    named = dict(zip(fit.model.expression.names, fit.expression, strict=True))
    weights = np.array([named.get(name, 0) for name in model.expression.names], float)
    if model.expression.signed:
        moves, free = theirs.on(model.expression.offsets), ~np.isin(model.expression.names, list(named))
        left = ours.on(fit.model.expression.blend(fit.expression)) @ pose[:3, :3].T - np.tensordot(weights, moves, 1)
        weights[free] = _ridge(moves[free], left)
    return model.prior.mean + model.prior.factor @ code, weights


def _ridge(modes: Array, wanted: Array) -> Array:
    rows = modes.reshape(len(modes), wanted.size) * np.sqrt(50 / len(wanted)) / _MISS
    right = rows @ wanted.ravel() * np.sqrt(50 / len(wanted)) / _MISS
    return np.linalg.solve(rows @ rows.T + np.eye(len(rows)), right)
