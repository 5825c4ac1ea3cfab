"""The norm-based face space: each face as its deviation from the mean, along the principal modes."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.shape.data.cohort import Cohort
from mien.shape.face_space.modes import Modes


@dataclass(frozen=True, eq=False)
class FaceSpace:
    """N faces of V points, described by their mean and K principal modes."""

    cohort: Cohort
    basis: Modes
    written: list[Path] = field(default_factory=list)  # the paths that the call wrote

    @property
    def ids(self) -> list[str]:
        return self.cohort.ids

    @property
    def mean(self) -> Array:
        """(V, 2 or 3) the mean face."""
        return self.basis.mean

    @property
    def modes(self) -> Array:
        """(K, V, 2 or 3) the offsets of one standard deviation."""
        return self.basis.axes * self.basis.spreads[:, None, None]

    @property
    def explained(self) -> Array:
        """(K,) each mode's share of the variance."""
        return self.basis.spreads**2 / self.basis.variance

    @cached_property
    def coordinates(self) -> Array:
        """(N, K) in standard deviations."""
        return self.basis.encode(self.cohort.points)

    @property
    def distinctiveness(self) -> Array:
        """(N,) the length of each face's coordinates."""
        return np.linalg.norm(self.coordinates, axis=1)

    def caricature(self, face: str | int, strength: float = 1.5) -> Array:
        """The points of a face, moved `strength` times as far from the mean. A negative strength gives the anti-face.

        `face` is an id or an index. Raises `InputError` for an unknown id.
        """
        if isinstance(face, str) and face not in self.ids:
            raise InputError(f"there is no face {face!r}; the ids are like {self.ids[0]!r}")
        return self.mean + strength * (
            self.cohort.points[self.ids.index(face) if isinstance(face, str) else face] - self.mean
        )

    @cached_property
    def columns(self) -> list[str]:
        return [
            "id",
            "distinctiveness",
            "distance",
            "size",
            *(f"mode{k + 1}" for k in range(len(self.explained))),
            "error",
        ]

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """A row for each face, and then for each input that failed."""
        distances = [np.sqrt(np.square(shape - self.mean).sum(axis=1).mean()) for shape in self.cohort.points]
        numbers = np.c_[self.distinctiveness, distances, self.cohort.sizes, self.coordinates].round(5).tolist()
        return [
            *(
                dict(zip(self.columns, [name, *row, ""], strict=True))
                for name, row in zip(self.ids, numbers, strict=True)
            ),
            *(dict.fromkeys(self.columns) | {"id": name, "error": cause} for name, cause in self.cohort.failed.items()),
        ]

    def summary(self) -> str:
        count, order = len(self.explained), np.argsort(self.distinctiveness)
        return (
            f"{len(self.ids):,} faces; {self.explained.sum():.0%} of the variance in {count} mode{'s' * (count > 1)}. "
            f"The most average is {self.ids[order[0]]}, and the most distinctive {self.ids[order[-1]]}."
        )
