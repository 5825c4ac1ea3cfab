"""A recogniser's comparisons, read from a table and joined to the samples that they are about."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mien.arrays import Array
from mien.errors import InputError, about, warn
from mien.quality.evaluation.naming import match_names
from mien.quality.evaluation.samples import Samples, TableLike, file_of, table_of

COLUMNS = ("a", "b", "similarity", "mated")
_SCORES = ("similarity", "score")


@dataclass(frozen=True, eq=False)
class Comparisons:
    samples: Array  # (P, 2) rows of the samples' table
    similarity: Array  # (P,)
    mated: Array  # (P,) whether both show the same person

    def __len__(self) -> int:
        return len(self.similarity)

    def take(self, chosen: Array) -> "Comparisons":
        return Comparisons(self.samples[chosen], self.similarity[chosen], self.mated[chosen])

    def people(self) -> Array:
        """(P,) the connected component of each pair, numbered from 0. Among mated pairs, a component is a person."""
        graph = coo_array((np.ones(len(self)), tuple(self.samples.T)), shape=(self.samples.max() + 1,) * 2)
        return np.unique(connected_components(graph, directed=False)[1][self.samples[:, 0]], return_inverse=True)[1]


def read_comparisons(given: TableLike, samples: Samples) -> Comparisons:
    """The pairs whose samples both have a row. Without a `mated` column, all are taken as mated."""
    with about(file_of(given)):
        if not (table := table_of(given, _SCORES)):
            raise InputError("has no pairs")
        names: dict[str, int] = {}
        numbers = [[names.setdefault(name, len(names)) for name in table.filled(end)] for end in "ab"]
        places = match_names(list(names), samples.names)
        found = Comparisons(
            places[np.array(numbers).T],
            table.numbers(table.among(_SCORES) or _SCORES[0]),
            table.flags("mated", blank=None if "mated" in table else True),
        )
        if not found.mated.any():
            raise InputError("has no mated pairs, which compare two samples of one person")
        known = found.samples.min(axis=1) >= 0
        if not known.all():
            absent = f"{list(names)[places.argmin()]!r} has no row in {samples.file or 'the quality table'}"
            if not (known & found.mated).any():
                raise InputError(f"{absent}, whose names are like {samples.names[0]!r}; give both the same names")
            warn(f"left out {(~known).sum():,} of {len(found):,} pairs whose samples are missing: {absent}")
    if not found.mated.all() and found.similarity[found.mated].mean() < found.similarity[~found.mated].mean():
        warn("mated pairs are less similar than the others; if these are distances, negate them")
    return found.take(known)
