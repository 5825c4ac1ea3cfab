"""Quality from a head's angles: ISO/IEC 29794-5's measure, and SYP-Lasso (Grimmer et al. 2023, arXiv 2303.00491).

Angles are in degrees, as numbers or arrays. Positive yaw turns the nose to image left; positive pitch looks up.
"""

import json
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mien.arrays import Array
from mien.errors import InputError, about
from mien.io.files import PathLike
from mien.io.tables.json_file import read_json

FORMAT, VERSION = "mien pose model", 1

# Down and right (the nose to image right) are the negative parts of pitch and yaw, and stay negative.
TERMS = (
    "1", "down", "up", "right", "left", "down^2", "down*right", "down*left",
    "up^2", "up*right", "up*left", "right^2", "left^2",
)  # fmt: skip
PUBLISHED = {
    "arcface": (
        9.645138e-01, 6.572677e-03, -1.386678e-02, 9.800262e-03, -5.523608e-03, -5.340141e-04, 3.482242e-04,
        -2.386833e-04, -1.201982e-04, -3.589015e-04, 2.478732e-04, -1.292216e-04, -1.001317e-04,
    ),
    "magface": (
        9.741536e-01, 5.720655e-03, -1.279922e-02, 9.310358e-03, -5.215879e-03, -5.329381e-04, 3.137875e-04,
        -2.109141e-04, -1.479182e-04, -3.319214e-04, 2.306610e-04, -1.298923e-04, -9.664339e-05,
    ),
    "curricularface": (
        9.696756e-01, 6.778890e-03, -1.535516e-02, 1.157359e-02, -6.328104e-03, -5.656834e-04, 3.815379e-04,
        -2.392279e-04, -1.293870e-04, -3.998937e-04, 2.723331e-04, -1.100068e-04, -9.873570e-05,
    ),
    "cognitec": (
        9.976554e-01, -5.670360e-03, 5.756028e-03, -1.572500e-03, 1.844701e-03, -4.401891e-04, -8.924731e-05,
        7.287287e-05, -4.419454e-04, 7.000871e-05, -4.838704e-06, -1.862319e-04, -1.224601e-04,
    ),
}  # fmt: skip


def _cosine_score(angles: ArrayLike) -> Array:
    return 100 * np.maximum(np.cos(np.radians(angles)), 0) ** 2


def iso_score(angles: ArrayLike) -> Array:
    """The whole-number score, 0 to 100, of each angle by itself. Halves round up, as in OFIQ."""
    return np.floor(_cosine_score(angles) + 0.5).astype(int)


def iso_pose(yaw: ArrayLike, pitch: ArrayLike) -> Array:
    """The lower of the two angles' scores, unrounded."""
    return np.minimum(_cosine_score(yaw), _cosine_score(pitch))


def pose_terms(yaw: ArrayLike, pitch: ArrayLike) -> Array:
    """(..., 13) values of `TERMS`."""
    y, p = np.broadcast_arrays(np.asarray(yaw, float), np.asarray(pitch, float))
    a, b, c, d = np.minimum(p, 0), np.maximum(p, 0), np.minimum(y, 0), np.maximum(y, 0)
    return np.stack([np.ones_like(y), a, b, c, d, a * a, a * c, a * d, b * b, b * c, b * d, c * c, d * d], axis=-1)


@dataclass(frozen=True)
class PoseModel:
    """Predicts a recogniser's similarity between a frontal photo and a turned one of the same person."""

    coefficients: tuple[float, ...]  # one for each of `TERMS`
    # The angles that it was fitted on. Syn-YawPitch's grid is not published, so the defaults follow its figure.
    yaw_range: tuple[float, float] = (-45, 45)
    pitch_range: tuple[float, float] = (-34, 34)

    def similarity(self, yaw: ArrayLike, pitch: ArrayLike) -> Array:
        """The predicted similarity, for angles in degrees."""
        return pose_terms(yaw, pitch) @ self.coefficients

    def quality(self, yaw: ArrayLike, pitch: ArrayLike) -> Array:
        """The predicted similarity as a score from 0 to 100, unrounded."""
        return 50 * (np.clip(self.similarity(yaw, pitch), -1, 1) + 1)

    def covers(self, yaw: float, pitch: float) -> bool:
        """Whether the angles are among those it was fitted on. Beyond them, the polynomial can rise again."""
        return self.yaw_range[0] <= yaw <= self.yaw_range[1] and self.pitch_range[0] <= pitch <= self.pitch_range[1]

    def encode(self) -> bytes:
        """The JSON that `pose_model` reads."""
        terms = dict(zip(TERMS, self.coefficients, strict=True))
        ranges = {"yaw_range": self.yaw_range, "pitch_range": self.pitch_range}
        return json.dumps({"format": FORMAT, "version": VERSION, "coefficients": terms, **ranges}, indent=1).encode()


def pose_model(name_or_file: PathLike | PoseModel = "arcface") -> PoseModel:
    """One of the `PUBLISHED` models, or one that `quality fit` wrote."""
    if isinstance(name_or_file, PoseModel):
        return name_or_file
    if (name := str(name_or_file).lower()) in PUBLISHED:
        return PoseModel(PUBLISHED[name])
    with about(name_or_file):
        unknown = InputError(f"is not a pose model; give a file from `mien quality fit`, or {', '.join(PUBLISHED)}")
        if not name.endswith(".json"):
            raise unknown
        try:
            stored = read_json(name_or_file)
            if stored["format"] != FORMAT:
                raise unknown
            if stored["version"] != VERSION:
                raise InputError(f"is of version {stored['version']}, and this mien reads {VERSION}; update mien")
            coefficients = np.array([float(stored["coefficients"][term]) for term in TERMS])
            yaw, pitch = ranges = np.array([stored["yaw_range"], stored["pitch_range"]], float).reshape(2, 2)
        except (ValueError, KeyError, TypeError) as error:
            raise unknown from error
        if not np.isfinite([*coefficients, *ranges.flat]).all():
            raise unknown
    return PoseModel(tuple(coefficients.tolist()), tuple(yaw.tolist()), tuple(pitch.tolist()))
