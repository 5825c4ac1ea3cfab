"""Fits a head model's pose, identity and expression to a photo."""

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

MOST_TURN = 72  # degrees between the nose and the camera; beyond it the landmarker's estimate saturates
MOST_UNCERTAINTY = 5  # degrees; a fit whose expected error is larger is refused
CLEAR_TURN = 55  # degrees; beyond this, too little of the face shows to read its expression
_LANDMARK_ERROR = 0.0003  # metres allowed at each of about 50 independent landmarks, when fitting another model


@dataclass(frozen=True, eq=False)
class Fit:
    """A head model fitted to a photo.

    Attributes
    ----------
    model : HeadModel
        The model that was fitted.
    yaw, pitch, roll : float
        The head's angles in degrees. Positive yaw turns the nose to image left, positive pitch looks up, and positive
        roll is clockwise.
    rotation : (3, 3) float
        The same pose as a matrix, from a level head to image right, up, and towards the viewer.
    identity, expression : (K,) and (E,) float
        The slider weights, in the order of `model.identity.names` and `model.expression.names`.
    vertices : (V, 3) float
        `model.shape(identity, expression)`: the head in metres, without the rotation.
    landmarks : (468, 2) float
        The landmarks in the upright photo's pixels, in MediaPipe's order.
    faces : int
        How many faces were found in the photo. The largest is the one that was fitted.
    """

    model: HeadModel
    rotation: Array
    identity: Array
    expression: Array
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
        """The number of faces in the photo."""
        return self.found.count

    @property
    def landmarks(self) -> Array:
        """(468, 2) in the upright photo's pixels, in MediaPipe's order."""
        return self.found.points[:, :2] * self.found.scale

    @property
    def vertices(self) -> Array:
        return self.model.shape(self.identity, self.expression)


def fit_photo(photo: PathLike | Array, *, model: HeadModel | None = None) -> Fit:
    """Fit a head model to the largest face in a photo.

    Parameters
    ----------
    photo : path or (H, W, 3) uint8
        An image file, or RGB pixels.
    model : HeadModel, optional
        The model to fit. The default is the bundled one.

    Returns
    -------
    Fit
        The pose, identity, expression and landmarks.

    Raises
    ------
    NoFaceError
        If there is no face, or it is too small, too hidden, or turned by more than 72 degrees.
    InputError
        If the photo cannot be read.
    """
    with about(None if isinstance(photo, np.ndarray) else photo):
        return fit_found(face_in(photo), model)


def fit_found(found: Found, model: HeadModel | None = None) -> Fit:
    mirrored = mark(found.image, found.crop, mirrored=True)
    seen = np.array([found.points, mirrored.points])
    reading = read(seen)
    bundled = head_model()
    fit = Fit(bundled, reading.rotation, bundled.prior.mean + reading.identity, reading.expression, found, seen)
    # The landmarker can mistake a profile for a face on its side, with low confidence. So such faces must score higher.
    faint = (found.marks.presence + mirrored.presence) / 2 < (PRESENCE if abs(fit.roll) > 60 else 1)
    if faint or fit.turn > MOST_TURN or reading.uncertainty > MOST_UNCERTAINTY:
        raise NoFaceError("the face is turned too far, or too hidden, to be followed")
    if model is None or model is bundled:
        return fit
    return Fit(model, reading.rotation, *_transferred(fit, model), found, seen)


def _transferred(fit: Fit, model: HeadModel) -> tuple[Array, Array]:
    """Fit another model's identity to the neutral face, and its expression to the expression's offsets."""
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
    rows = modes.reshape(len(modes), wanted.size) * np.sqrt(50 / len(wanted)) / _LANDMARK_ERROR
    right = rows @ wanted.ravel() * np.sqrt(50 / len(wanted)) / _LANDMARK_ERROR
    return np.linalg.solve(rows @ rows.T + np.eye(len(rows)), right)
