"""Pairs that are never shown."""

from collections.abc import Sequence

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about
from mien.io.files import PathLike
from mien.io.tables.reading import read_table
from mien.io.tables.table import Table
from mien.study.server.scenes import Scene


def excluded_pairs(scenes: Sequence[Scene], path: PathLike | None) -> dict[str, Array]:
    """Return an (N, N) mask for each scene that marks the pairs never to show.

    These are the pairs of two references, and the rows of the table at `path`. The table has the columns condition_A
    and condition_B, and a `scene` column if a row applies to only one scene.
    """
    references = {scene.name: [condition.is_reference for condition in scene.conditions] for scene in scenes}
    masks = {name: np.outer(marks, marks) for name, marks in references.items()}
    numbers = {scene.name: {c.name: number for number, c in enumerate(scene.conditions)} for scene in scenes}
    with about(path):
        table = read_table(path, having=("condition_a",)) if path else Table.of([])
        for line, a, b, only in zip(
            table.lines, *map(table.optional, ("condition_a", "condition_b", "scene")), strict=True
        ):
            found = {name: at for name, at in numbers.items() if only in ("", name) and a in at and b in at}
            if not found:
                where, example = f"scene {only!r}" if only else "scene", scenes[0].conditions[0].name
                raise InputError(f"line {line}: no {where} has both {a!r} and {b!r}; names are like {example!r}")
            for name, at in found.items():
                masks[name][at[a], at[b]] = masks[name][at[b], at[a]] = True
    return masks
