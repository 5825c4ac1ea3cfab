"""Advice for the person in a photo, and the limits that a photo must meet.

Left and right are the person's own, if the photo is not mirrored.
"""

from dataclasses import dataclass, fields

import numpy as np

from mien.errors import InputError
from mien.face.photo_fit.fit import Fit

# These only decide when advice is given. They do not change the scores, or which photos pass.
NOTICED = 8  # degrees; a smaller angle gets no advice
LARGE = 20  # degrees; under this, the advice says "a little"
RELAXED = 90  # the neutrality from which the expression gets no advice
_ANGLES = {
    "yaw": ("turn {}to your left", "turn {}to your right"),
    "pitch": ("lower your chin {}", "raise your chin {}"),
    "roll": ("tilt your head {}to your right", "tilt your head {}to your left"),
}
_MOVES = {
    ("mouthSmile", "mouthDimple", "cheekSquint"): "relax your smile",
    ("jawOpen",): "close your mouth",
    ("brow",): "relax your brows",
    ("eyeBlink", "eyeSquint"): "open your eyes",
    ("",): "relax your face",
}


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A photo passes if it has one face, and meets all the limits that are given."""

    max_yaw: float | None = None
    max_pitch: float | None = None
    max_roll: float | None = None
    min_neutrality: float | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            largest = 100 if field.name == "min_neutrality" else 180
            if value is not None and not 0 <= value <= largest:
                raise InputError(
                    f"{field.name.replace('_', ' ')} is {value}; angles go from 0 to 180, and neutrality to 100"
                )

    def __bool__(self) -> bool:
        return any(getattr(self, field.name) is not None for field in fields(self))

    def broken(self, row: dict[str, float | None]) -> list[str]:
        """The names of the measures that are outside their limits."""
        over = [
            name
            for name in _ANGLES
            if (most := getattr(self, f"max_{name}")) is not None and abs(row[name] or 0) > most
        ]
        return over + ["neutrality"] * ((row["neutrality"] or 0) < (self.min_neutrality or 0))


def advice(fit: Fit, row: dict[str, float | None], limits: Limits) -> str:
    """Advice on each fault that is large enough to notice, or that breaks a limit."""
    broken = limits.broken(row)
    words = ["be alone in the photo"] * (fit.faces > 1)
    if abs(fit.roll) > 60:
        return "; ".join([*words, "turn the photo upright"])
    for name, phrases in _ANGLES.items():
        if abs(angle := row[name] or 0) > NOTICED or name in broken:
            words.append(phrases[angle < 0].format("a little " * (abs(angle) < LARGE)).strip())
    if (score := row["neutrality"]) is not None and (score < RELAXED or "neutrality" in broken):
        strongest = fit.model.expression.names[int(np.argmax(fit.expression))]
        words.append(next(phrase for starts, phrase in _MOVES.items() if strongest.startswith(starts)))
    return "; ".join(words)
