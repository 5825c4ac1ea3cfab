"""The pictures that are taken of each synthetic person: a reference, a grid of poses, and expressions."""

import re
from dataclasses import dataclass

import numpy as np

from mien.errors import InputError

MOST_STEPS = 61

# The five expressions of Multi-PIE, on which NeutrEx was evaluated, as weights of ARKit's shapes.
# A name without Left or Right stands for both sides.
EXPRESSIONS = {
    "smile": {"mouthSmile": 1, "cheekSquint": 0.5, "mouthUpperUp": 0.35, "mouthLowerDown": 0.25, "jawOpen": 0.08},
    "surprise": {"browInnerUp": 1, "browOuterUp": 1, "eyeWide": 1, "jawOpen": 0.45},
    "squint": {"eyeSquint": 1, "eyeBlink": 0.45, "cheekSquint": 0.6, "browDown": 0.6},
    "disgust": {"noseSneer": 1, "mouthUpperUp": 0.7, "browDown": 0.8, "mouthFrown": 0.5, "eyeSquint": 0.4},
    "scream": {"jawOpen": 1, "mouthStretch": 0.7, "mouthUpperUp": 0.5, "eyeBlink": 0.7, "browDown": 0.8},
}


@dataclass(frozen=True)
class GridPicture:
    name: str
    yaw: float = 0
    pitch: float = 0
    expression: str = "neutral"
    strength: float = 0

    def weights(self, shapes: tuple[str, ...]) -> dict[str, float]:
        """The weight of each of a model's `shapes` that the expression uses."""
        moved = EXPRESSIONS.get(self.expression, {})
        sideless = {shape: re.sub("(Left|Right)$", "", shape) for shape in shapes}
        return {shape: self.strength * moved[name] for shape, name in sideless.items() if name in moved}


REFERENCE = GridPicture("reference")


def plan_shots(grid: int | str, max_yaw: float, max_pitch: float, expressions: int) -> tuple[GridPicture, ...]:
    """The pictures to take of each person, with the reference first.

    `grid` is the number of steps of yaw and of pitch, as in 12 or "12x8". `expressions` is the number of strengths.
    """
    if not (steps := re.fullmatch(r"(\d{1,9})(?: ?[x×,] ?(\d{1,9}))?", str(grid).strip().lower())):
        raise InputError(f"the grid {grid!r} is not understood; write it as in 12 or 12x8")
    counts = int(steps[1]), int(steps[2] or steps[1])
    if max(*counts, expressions) > MOST_STEPS or expressions < 0:
        raise InputError(f"the grid and the expressions take from 0 to {MOST_STEPS} steps; 12 gives 12×12 poses")
    if not (1 <= max_yaw <= 90 and 1 <= max_pitch <= 90):
        raise InputError("the largest yaw and pitch must be from 1° to 90°")
    yaws, pitches = (
        (np.linspace(-most, most, count).round(2) * (count > 1) + 0.0).tolist()
        for most, count in zip((max_yaw, max_pitch), counts, strict=True)
    )
    poses = [GridPicture(f"y{yaw:+g}_p{pitch:+g}", yaw, pitch) for pitch in pitches for yaw in yaws]
    strengths = [round((step + 1) / expressions, 3) for step in range(expressions)]
    faces = [
        GridPicture(f"{name}_{strength:g}", 0, 0, name, strength) for name in EXPRESSIONS for strength in strengths
    ]
    if not poses + faces:
        raise InputError("there is nothing to render; ask for a grid or for expressions")
    return REFERENCE, *poses, *faces
