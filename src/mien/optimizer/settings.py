"""The options that the optimizer's functions share, and the checks of their budgets."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

from mien.errors import BudgetError, InputError
from mien.face.landmarks.detection import LandmarksLike
from mien.io.files import PathLike

SALIENCIES = ("facemap", "uniform", "spectral", "curvature")
METHODS = ("collapse", "remesh")
FEWEST_TRIANGLES = 4
STRONGEST = 3


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options that `lod` documents. The manifest stores a hash of this class's `repr`."""

    saliency: PathLike = "facemap"  # or "uniform", "spectral", "curvature", or a painted file
    strength: float = 1  # 0 spreads the budget evenly; above 1, more goes to the face
    table: PathLike | None = None  # JODs in place of FaceMap's
    landmarks: LandmarksLike = None
    method: str = "collapse"
    face_share: float | None = None  # of the triangles; by default the errors decide
    lock: Sequence[str] = ()  # parts to leave as they are, by node, mesh or material name
    lock_border: Sequence[str] = ()  # parts whose open edges stay as they are; "*" for all
    symmetric: bool = False
    bake_normals: bool = False
    compress: str | None = None  # "none" or "meshopt"; by default as the source
    share: bool = False  # levels link to one set of images, and only the finest has the animations
    merge: bool = False  # one mesh, and one atlas for each alpha mode
    seed: int = 0  # for the projection of a rig's motion; nothing else is random

    def __post_init__(self) -> None:
        for name in ("lock", "lock_border"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value))
        object.__setattr__(self, "strength", float(self.strength))
        if not 0 <= self.strength <= STRONGEST:
            raise InputError(f"strength is {self.strength}; it must be from 0 to {STRONGEST}")
        if self.face_share is not None and not 0 < self.face_share < 1:
            raise InputError(f"the face's share is {self.face_share}; it must lie between 0 and 1, such as 0.4")
        if self.method not in METHODS:
            raise InputError(f"there is no method {self.method!r}; choose from {', '.join(METHODS)}")
        if self.method == "remesh" and (self.symmetric or self.lock_border or self.face_share):
            raise InputError("remesh cannot keep symmetry, lock borders or set the face's share; use collapse")

    def _paths(self) -> dict[str, Path]:
        given = {name: getattr(self, name) for name in ("saliency", "table", "landmarks")}
        paths = {name: Path(value) for name, value in given.items() if isinstance(value, str | os.PathLike)}
        return {name: path for name, path in paths.items() if name != "saliency" or str(path).lower() not in SALIENCIES}

    @property
    def files(self) -> list[Path]:
        """The inputs that these settings name."""
        return list(self._paths().values())

    def absolute(self) -> "Settings":
        """Return the same settings with absolute paths, so that they hold in any working folder."""
        return replace(self, **{name: path.absolute() for name, path in self._paths().items()})  # type: ignore[arg-type]


def check_counts(counts: Sequence[int]) -> None:
    for count in counts:
        if not isinstance(count, Integral) or count < FEWEST_TRIANGLES:
            raise BudgetError(
                f"a budget of {count} triangles is impossible; give a whole number from {FEWEST_TRIANGLES} up"
            )


def check_bytes(count: int | None) -> None:
    if count is not None and not isinstance(count, Integral):
        raise BudgetError(f"a budget of {count} bytes is impossible; give a whole number")


def check_fractions(values: Sequence[float], what: str) -> None:
    for value in values:
        if math.isnan(value) or not 0 < value <= 1:
            raise BudgetError(f"{what} of {value} is impossible; give a number above 0 and at most 1")
