"""Millimetres. Mesh files state no unit, or a wrong one, so the distance between the eyes decides."""

from mien.errors import InputError

UNITS = {"mm": 1.0, "cm": 10.0, "in": 25.4, "dm": 100.0, "m": 1000.0}  # in millimetres
USUAL_EYES = 63.0  # the mean adult distance between the pupils
_NARROWEST, _WIDEST = 38.0, 85.0  # a baby's, and beyond any adult's; no two units fit between them


def unit_of(eye_distance: float, given: str | None = None) -> str | None:
    """The `given` unit, or else the one that makes the eyes human. None if there is no such."""
    if given is None:
        return next((name for name, size in UNITS.items() if _NARROWEST <= eye_distance * size <= _WIDEST), None)
    if given.lower() not in UNITS:
        raise InputError(f"there is no unit {given!r}; use one of {', '.join(UNITS)}")
    return given.lower()


def millimetres(eye_distance: float, given: str | None = None) -> float:
    """In one of the file's units. Where no unit fits, the eyes are taken to be as far apart as usual."""
    return UNITS[unit] if (unit := unit_of(eye_distance, given)) else USUAL_EYES / eye_distance
