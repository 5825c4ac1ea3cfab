"""Expressions as users write them: a category, the "not face", or a list of units."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from mien.errors import InputError
from mien.expression.action_units import shapes_of
from mien.expression.categories import CATEGORIES, NOT_FACE, NOT_FACE_UNITS

ExpressionLike = str | Mapping[int, float]

_NAMED = {name: units for name, (units, _) in CATEGORIES.items()} | {NOT_FACE: NOT_FACE_UNITS}
_UNIT = re.compile(r"(?:au)?(\d{1,3})(?::(\d{1,9}\.?\d{0,20}|\.\d{1,20}))?", re.ASCII)


@dataclass(frozen=True)
class Expression:
    name: str
    units: Mapping[int, float]  # intensities from 0 to 1

    @property
    def shapes(self) -> dict[str, float]:
        """The ARKit weights that are above zero."""
        return {name: weight for name, weight in shapes_of(self.units).items() if weight}


def expressions_of(given: ExpressionLike | Iterable[ExpressionLike], intensity: float = 1) -> list[Expression]:
    """Parse expressions, and drop repeats. "all" stands for neutral, the 23 categories and the "not face"."""
    if not 0 <= intensity <= 1:
        raise InputError(f"the intensity is {intensity:g}; it must be from 0 to 1")
    found: dict[str, Mapping[int, float]] = {}
    for one in [given] if isinstance(given, str | Mapping) else given:
        if isinstance(one, str) and not re.search(r"\d", one):
            found |= {name: dict.fromkeys(_NAMED[name], 1.0) for name in _categories(one)}
        else:
            units = _checked(_units(one) if isinstance(one, str) else one)
            found[code_of(units)] = units
    if not found:
        raise InputError("name an expression, such as happy, or units, such as 1,2,12:0.6")
    return [Expression(name, {unit: intensity * own for unit, own in units.items()}) for name, units in found.items()]


def code_of(units: Mapping[int, float]) -> str:
    """The units as a text such as "AU1+2+12:0.6", which `expressions_of` reads back."""
    listed = "+".join(f"{unit}" + f":{intensity:.3g}" * (intensity != 1) for unit, intensity in sorted(units.items()))
    return f"AU{listed}" if units else "no units"


def _categories(text: str) -> list[str]:
    key = re.sub(r"[\s_\"-]+", "", text.lower())
    if names := [name for name in _NAMED if key in ("all", name.replace(" ", ""))]:
        return names
    hints = difflib.get_close_matches(text.lower()[:40], _NAMED, 1)
    advice = f"did you mean {hints[0]!r}?" if hints else f"use units such as 1,2,12:0.6, or all, {', '.join(_NAMED)}"
    raise InputError(f"{text[:40]!r} is not an expression; {advice}")


def _units(text: str) -> dict[int, float]:
    tidy = re.sub(r"(?<=au)[\s_-]+|\s+(?=:)|(?<=:)\s+", "", text.lower())
    matches = [_UNIT.fullmatch(word) for word in re.findall(r"[^\s,;+]+", tidy)]
    if not all(matches) or re.search(r":0,\d", tidy):  # a decimal comma would be read as the start of another unit
        raise InputError(f"{text[:40]!r} is not a list of units; write it as in 1,2,12:0.6 or AU12+AU25")
    units = {int(match[1]): float(match[2] or 1) for match in matches if match}
    if len(units) < len(matches):
        raise InputError(f"{text[:40]!r} names a unit twice; keep one")
    return units


def _checked(units: Mapping[int, float]) -> Mapping[int, float]:
    shapes_of(units)
    for unit, intensity in units.items():
        if not 0 <= intensity <= 1:
            raise InputError(f"the intensity of AU{unit} is {intensity:g}; it must be from 0 to 1")
    return units
