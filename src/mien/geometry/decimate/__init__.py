"""Decimation with continuous weights over positions and attributes.

Edges collapse in order of a memoryless quadric error (Lindstrom and Turk 1998; Hoppe 1999 for the
attributes). Near each target the mesh is also refitted to samples of the source by least squares.
"""

from mien.geometry.decimate.chain import (
    Decimated,
    Matches,
    StuckError,
    bare_problem,
    coarsen,
    collapse_towards,
    decimate,
)
from mien.geometry.decimate.mesh import Problem

__all__ = ["Decimated", "Matches", "Problem", "StuckError", "bare_problem", "coarsen", "collapse_towards", "decimate"]
