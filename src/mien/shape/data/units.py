"""Infers a mesh's unit from the distance between its eyes, since files state no unit or a wrong one."""

from mien.errors import InputError

UNITS = {"mm": 1.0, "cm": 10.0, "in": 25.4, "dm": 100.0, "m": 1000.0}  # in millimetres
USUAL_EYES = 63.0  # the mean adult distance between the pupils
# A baby's eye distance, and more than any adult's. The range is too narrow for two units to fit.
_NARROWEST, _WIDEST = 38.0, 85.0


def unit_of(eye_distance: float, given: str | None = None) -> str | None:
    """The `given` unit, or else the one in which the eye distance is human, or else None."""
    if given is None:
        return next((name for name, size in UNITS.items() if _NARROWEST <= eye_distance * size <= _WIDEST), None)
    if given.lower() not in UNITS:
        raise InputError(f"there is no unit {given!r}; use one of {', '.join(UNITS)}")
    return given.lower()


def millimetres(eye_distance: float, given: str | None = None) -> float:
    """The millimetres in one of the file's units. If no unit fits, the usual eye distance is assumed."""
    return UNITS[unit] if (unit := unit_of(eye_distance, given)) else USUAL_EYES / eye_distance
