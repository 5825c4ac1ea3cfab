"""Measures the resting proportions of one photo or 3D head, and notes what makes them uncertain."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface, flatten, load
from mien.asset.formats.dispatch import READERS
from mien.asset.pose import default_weights
from mien.errors import InputError, about
from mien.face.landmarks.detection import face_of
from mien.face.landmarks.points import Face
from mien.face.measures.resting import DENSE, MEASURES, photo_proportions, proportions
from mien.face.model.importers.source import words_of
from mien.face.model.importers.targets import is_identity
from mien.face.photo_fit.fit import CLEAR_TURN, Fit, fit_photo
from mien.face.photo_fit.photos import ENDINGS

# A photo gets a note if the weight of an expression shape is over the first, and is refused if it is over the second.
# The second cannot be much lower, because some mouths at rest are fitted as a smile of 0.3.
SLIGHT_EXPRESSION, CLEAR_EXPRESSION = 0.15, 0.4
SURE_YAW, SURE_PITCH = 25, 15  # degrees; a photo that is turned further gets a note
MOST_PITCH = 30  # degrees; a photo that is pitched further is refused
OPEN_MOUTH = 0.08  # the gap between the lips, in eye distances, over which a head gets a note


@dataclass(frozen=True)
class Measurer:
    landmarks: Mapping[str, Array] | None = None

    def __call__(self, path: Path) -> dict[str, Any]:
        """A row with the `MEASURES`, a `note`, and the `linked` files of a head, such as its textures."""
        with about(path):
            if is_head(path):
                asset = load(path)
                face, linked = self.head(asset)[1], asset.sources[1:]
                measures, notes = proportions(face.dense), _head_notes(asset, face)
            elif path.is_file() and path.suffix.lower() not in ENDINGS:
                raise InputError(f"is not a photo or a 3D head; use one of {', '.join([*ENDINGS, *READERS])}")
            else:
                fit, linked = fit_photo(path), ()
                notes, measures = _photo_notes(fit), photo_proportions(fit)
        row = dict(zip(MEASURES, measures.round(4).tolist(), strict=True))
        return row | {"note": "; ".join(filter(None, notes)), "linked": [str(file.resolve()) for file in linked]}

    def head(self, asset: Asset) -> tuple[Surface, Face]:
        """The head's surface and its face, with a rig's expression set to rest."""
        surface = flatten(asset, dict.fromkeys(_posed_targets(asset), 0.0))
        return surface, face_of(surface, self.landmarks)


def is_head(path: Path) -> bool:
    return path.suffix.lower() in READERS


def _posed_targets(asset: Asset) -> set[str]:
    parts = ((asset.parts[index], node) for index, node in asset.instances())
    return {
        name
        for part, node in parts
        for name, weight in zip(asset.target_names(part), default_weights(asset, part, node), strict=True)
        if weight and not is_identity(name)
    }


def _head_notes(asset: Asset, face: Face) -> list[str]:
    gap = float(np.linalg.norm(np.subtract(*face.dense[DENSE.mouth]))) / face.eye_distance
    return [
        "the rig's expression was set to rest" * bool(_posed_targets(asset)),
        "the mouth is open, which lengthens the face" * (gap > OPEN_MOUTH),
        "the face is far from a human one, so its measures are less sure" * (face.confidence < 0.6),
    ]


def _photo_notes(fit: Fit) -> list[str]:
    """Raises `InputError` for a photo that cannot show the face at rest."""
    if fit.turn > CLEAR_TURN or abs(fit.pitch) > MOST_PITCH:
        raise InputError("the head is turned too far to be measured; use a photo from the front")
    shapes = zip(fit.expression, fit.model.expression.names, strict=True)
    weight, name = max((float(weight), name) for weight, name in shapes if not name.startswith("eye"))
    movement = words_of(re.sub("(Left|Right)$", "", name))
    if weight > CLEAR_EXPRESSION:
        raise InputError(f"the face is not at rest ({movement} {weight:.2f}); use a neutral photo")
    return [
        f"the face may not be at rest ({movement} {weight:.2f})" * (weight > SLIGHT_EXPRESSION),
        "the head is turned, so its measures are less sure" * (abs(fit.yaw) > SURE_YAW or abs(fit.pitch) > SURE_PITCH),
        f"the largest of {fit.faces} faces" * (fit.faces > 1),
    ]
