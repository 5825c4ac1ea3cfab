"""Finding equal rows, and dropping what no triangle uses."""

import numpy as np

from mien.arrays import Array
from mien.runtime.jit import kernel, whole


def distinct_rows(*tables: Array) -> tuple[Array, Array]:
    """Group the rows that are equal in all of `tables`, each (N,) or (N, K), in linear time.

    Returns the first row of each group, in order of appearance, and each row's group.
    """
    words = []
    for table in tables:
        columns = table[:, None] if table.ndim == 1 else table
        columns = columns + 0.0 if columns.dtype.kind == "f" else columns.astype(np.int32)  # -0.0 is 0.0
        words.append(np.ascontiguousarray(columns).view(np.uint32))
    rows = np.hstack(words)
    slots = np.full(2 << len(rows).bit_length(), -1, np.int32)
    firsts, groups = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    return firsts[: _hash_rows(rows, slots, firsts, groups)], groups


@kernel
def _hash_rows(rows: Array, slots: Array, firsts: Array, groups: Array) -> int:
    count, width, mask = 0, rows.shape[1], len(slots) - 1
    for i in range(len(rows)):
        code = 0
        for k in range(width):
            code = (code ^ whole(rows[i, k])) * 0x2545F4914F6CDD1D
            code ^= code >> 32
        slot = code & mask
        while slots[slot] >= 0:
            k = 0
            while k < width and rows[i, k] == rows[firsts[slots[slot]], k]:
                k += 1
            if k == width:
                break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot], firsts[count] = count, i
            count += 1
        groups[i] = slots[slot]
    return count


def distinct_triangles(triangles: Array) -> Array:
    """The first of each set of triangles with the same three vertices, in either winding."""
    a, b, c = triangles.T
    return distinct_rows(np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c), a + b + c)[0]


def compact(indices: Array, count: int) -> tuple[Array, Array]:
    """The items out of `count` that `indices` uses, in order, and each item's new number or -1."""
    used = np.zeros(count, bool)
    used[indices] = True
    return np.flatnonzero(used), np.where(used, np.cumsum(used) - 1, -1).astype(np.int32)
