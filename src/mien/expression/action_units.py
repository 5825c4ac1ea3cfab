"""FACS action units, and the ARKit shapes that show them."""

from collections.abc import Mapping

from mien.errors import InputError

# Each unit's name, and its shapes at full intensity. A shape without a side stands for both.
UNITS: dict[int, tuple[str, dict[str, float]]] = {
    1: ("inner brow raiser", {"browInnerUp": 1}),
    2: ("outer brow raiser", {"browOuterUp": 1}),
    4: ("brow lowerer", {"browDown": 1}),
    5: ("upper lid raiser", {"eyeWide": 1}),
    6: ("cheek raiser", {"cheekSquint": 1}),
    7: ("lid tightener", {"eyeSquint": 1}),
    9: ("nose wrinkler", {"noseSneer": 1}),
    10: ("upper lip raiser", {"mouthUpperUp": 1}),
    12: ("lip corner puller", {"mouthSmile": 1}),
    14: ("dimpler", {"mouthDimple": 1}),
    15: ("lip corner depressor", {"mouthFrown": 1}),
    16: ("lower lip depressor", {"mouthLowerDown": 1}),
    17: ("chin raiser", {"mouthShrugLower": 1, "mouthShrugUpper": 0.5}),
    18: ("lip pucker", {"mouthPucker": 1}),
    20: ("lip stretcher", {"mouthStretch": 1}),
    22: ("lip funneler", {"mouthFunnel": 1}),
    24: ("lip pressor", {"mouthPress": 1}),
    25: ("lips part", {"jawOpen": 0.12, "mouthLowerDown": 0.25}),  # ARKit has no shape for it
    26: ("jaw drop", {"jawOpen": 0.5}),
    45: ("blink", {"eyeBlink": 1}),
}
_UNSIDED = ("browInnerUp", "jawOpen", "mouthShrugLower", "mouthShrugUpper", "mouthPucker", "mouthFunnel")


def column(unit: int) -> str:
    return f"AU{unit:02}"


def shapes_of(intensities: Mapping[int, float]) -> dict[str, float]:
    """ARKit weights by name. Where two units share a shape, the greater weight is used."""
    weights: dict[str, float] = {}
    for unit, intensity in intensities.items():
        if unit not in UNITS:
            raise InputError(f"AU{unit} has no ARKit shape; those that have are {', '.join(map(str, UNITS))}")
        for shape, share in UNITS[unit][1].items():
            for name in (shape,) if shape in _UNSIDED else (f"{shape}Left", f"{shape}Right"):
                weights[name] = max(weights.get(name, 0), share * intensity)
    return weights


def units_of(shapes: Mapping[str, float]) -> dict[int, float]:
    """The inverse of `shapes_of`. A small movement of the jaw or the lower lip counts only as AU25."""
    found, parting = {}, shapes_of({25: 1})
    for unit in UNITS:
        full = shapes_of({unit: 1})
        starts = {name: parting.get(name, 0) * (unit != 25) for name in full}
        shares = [(shapes.get(name, 0) - starts[name]) / (weight - starts[name]) for name, weight in full.items()]
        found[unit] = min(max(*shares, 0), 1)
    return found
