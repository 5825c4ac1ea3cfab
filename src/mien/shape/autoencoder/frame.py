"""The fixed arrays that convert between millimetres and the numbers that the network works with."""

from typing import NamedTuple

from mien.arrays import Array


class Frame(NamedTuple):
    """The normalisation of shapes, and the M modes of the linear path. M is 0 for the plain network."""

    mean: Array  # (V, 3)
    spread: Array  # (V, 3) the unit of the spiral encoder's input
    unit: Array  # (V, 3) the unit of the spiral decoder's output
    readers: Array  # (M, 3V) the linear encoder: a shape's codes are its dot products with these rows
    writers: Array  # (M, 3V) the linear decoder: each code adds a multiple of one row
