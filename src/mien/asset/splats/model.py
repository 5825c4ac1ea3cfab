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
    """3D Gaussians in world coordinates. All arrays are float32."""

    positions: Array  # (N, 3)
    rotations: Array  # (N, 4) unit quaternions, x y z w
    scales: Array  # (N, 3) standard deviations along the rotated axes
    opacities: Array  # (N,) from 0 to 1
    harmonics: Array  # (N, K, 3) with K = 1, 4, 9 or 16; the sRGB colour is 0.5 plus their sum
    sources: tuple[Path, ...] = ()  # the files that were read, the main one first

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def degree(self) -> int:
        return isqrt(self.harmonics.shape[1]) - 1

    @property
    def file(self) -> Path | None:
        return self.sources[0] if self.sources else None

    def moved(self, matrix: Array) -> "Splats":
        """Under a 4×4 rotation, uniform scale and shift."""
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
