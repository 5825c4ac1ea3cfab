"""The type that every splat file loads into."""

from dataclasses import dataclass, replace
from math import isqrt
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.asset.splats.harmonics import turned
from mien.geometry.align import scale_of
from mien.geometry.measure import transform


@dataclass(frozen=True, eq=False)
class Splats:
    """3D Gaussian splats in world coordinates. `len` gives their number.

    Attributes
    ----------
    positions : (N, 3) float32
        The centres.
    rotations : (N, 4) float32
        Unit quaternions, in the order x, y, z, w.
    scales : (N, 3) float32
        The standard deviations along the rotated axes, in world units.
    opacities : (N,) float32
        From 0 to 1.
    harmonics : (N, K, 3) float32
        Spherical harmonic coefficients, with K = 1, 4, 9 or 16. The sRGB colour is 0.5 plus the series' value in the
        viewing direction.
    degree : int
        The degree of the harmonics, from 0 to 3.
    sources : tuple of Path
        The files that were read, the main one first.
    """

    positions: Array
    rotations: Array
    scales: Array
    opacities: Array
    harmonics: Array
    sources: tuple[Path, ...] = ()

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def degree(self) -> int:
        return isqrt(self.harmonics.shape[1]) - 1

    @property
    def file(self) -> Path | None:
        return self.sources[0] if self.sources else None

    def moved(self, matrix: Array) -> "Splats":
        """A copy moved by a 4×4 similarity transform: a rotation, a uniform scale and a shift."""
        scale = scale_of(matrix)
        rotation = matrix[:3, :3] / scale
        quaternions = (Rotation.from_matrix(rotation) * Rotation.from_quat(self.rotations)).as_quat()
        return replace(
            self,
            positions=transform(matrix, self.positions).astype(np.float32),
            rotations=quaternions.astype(np.float32),
            scales=self.scales * np.float32(scale),
            harmonics=turned(self.harmonics, rotation),
        )
