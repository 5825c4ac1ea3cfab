"""The norm-based face space: each face as its deviation from the mean, along the principal modes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.io.files import PathLike
from mien.runtime.batch import Progress
from mien.shape.data.cohort import Cohort, read_cohort
from mien.shape.face_space.modes import Modes, principal_modes

MOST_MODES = 200
_EXPLAINED = 0.95


@dataclass(frozen=True, eq=False)
class FaceSpace:
    cohort: Cohort
    basis: Modes

    @property
    def ids(self) -> list[str]:
        return self.cohort.ids

    @property
    def mean(self) -> Array:
        """(V, 2 or 3)."""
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
        """A face by its id or number, `strength` times as far from the mean. Below 0 it is the anti-face."""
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


def space(
    inputs: PathLike | Iterable[PathLike],
    *,
    modes: int | None = None,
    align: str = "similarity",
    units: str | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> FaceSpace:
    """The face space of meshes with one topology, of a table of landmarks, or of photos.

    By default it has the modes that hold 95% of the variance, but at most one for every three faces: with as many
    modes as faces, all are equally distinctive.
    """
    if modes is not None and not 1 <= modes <= MOST_MODES:
        raise InputError(f"modes is {modes}; it must be from 1 to {MOST_MODES}")
    cohort = read_cohort(inputs, align=align, units=units, jobs=jobs, scheduler=scheduler, progress=progress)
    basis = principal_modes(cohort.points, modes or min(MOST_MODES, max(1, len(cohort.ids) // 3)))
    count = modes or int(np.searchsorted(np.cumsum(basis.spreads**2), _EXPLAINED * basis.variance)) + 1
    return FaceSpace(cohort, basis.first(count))
