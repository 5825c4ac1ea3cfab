"""Groups of images that share UVs. The images of a group can only get a new layout together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.material import REPEAT
from mien.geometry.adjacency import components
from mien.geometry.measure import sum_at
from mien.optimizer.textures.importance import TextureImportance
from mien.optimizer.textures.uses import Use

MOST_TILES = 3  # UVs that span more are tiling on purpose


@dataclass(frozen=True, eq=False)
class UvGroup:
    """The parts that use the images of one group, joined into one mesh."""

    uses: Sequence[Use]
    channels: Sequence[Use]  # one for each part and UV set
    starts: Array  # (channels + 1,) each one's first triangle
    triangles: Array  # (T, 3)
    origins: Array  # (V,) each vertex's number in its part
    positions: Array  # (V, 3) in eye distances
    uv: Array  # (V, 2) in the current images
    values: Array  # (T,) importance per unit of area
    areas: Array  # (T,)

    @classmethod
    def of(cls, asset: Asset, importance: TextureImportance, uses: Sequence[Use]) -> "UvGroup | None":
        """Join the parts of these `uses`. Returns None if their UVs must not change."""
        channels = {(use.part, use.sampling.uv_name): use for use in uses}
        alike = all(
            use.sampling.uv_transform == channels[use.part, use.sampling.uv_name].sampling.uv_transform for use in uses
        )
        flat = any(abs(np.linalg.det(np.reshape(use.sampling.uv_transform, (2, 3))[:, :2])) < 1e-9 for use in uses)
        if flat or not (alike and all(use.movable for use in uses)):
            return None
        rows, count = [], 0
        for use in channels.values():
            own, points = asset.parts[use.part].triangles, importance.positions[use.part]
            rows.append(
                (own + count, np.arange(len(points)), points, use.uv(asset), *importance.triangles(asset, use.part))
            )
            count += len(points)
        starts = np.cumsum([0, *(len(row[0]) for row in rows)])
        group = cls(uses, list(channels.values()), starts, *map(np.concatenate, zip(*rows, strict=True)))
        wraps = {use.sampling.wrap for use in uses}
        uv = group.uv - _tiles(group.uv, group.triangles) * (np.array(list(wraps)) == REPEAT).all(axis=0)
        low, high = uv[group.triangles].min(axis=(0, 1)), uv[group.triangles].max(axis=(0, 1))
        torn = len({(use.image, use.sampling.wrap) for use in uses}) > len(group.images) and (
            low.min() < 0 or high.max() > 1
        )
        return None if torn or not 1e-6 < min(high - low) <= max(high - low) <= MOST_TILES else replace(group, uv=uv)

    @property
    def images(self) -> dict[int, Use]:
        """A use of each image, by its number."""
        return {use.image: use for use in self.uses}

    @property
    def mass(self) -> Array:
        """(T,) each triangle's share of the importance."""
        return self.values * self.areas / (self.values * self.areas).sum()

    def readers(self, image: int) -> Array:
        """(T,) which triangles show that image."""
        own = {(use.part, use.sampling.uv_name) for use in self.uses if use.image == image}
        return np.repeat([(use.part, use.sampling.uv_name) in own for use in self.channels], np.diff(self.starts))

    def remade(self, vertices: Array, triangles: Array) -> "UvGroup":
        """With the listed `vertices`, and the same triangles among those."""
        own = {name: getattr(self, name)[vertices] for name in ("origins", "positions", "uv")}
        return replace(self, triangles=triangles, **own)


def _tiles(uv: Array, triangles: Array) -> Array:
    """(V, 2) the tile in which each vertex's chart has its middle."""
    charts = components(triangles, len(uv))
    sums = sum_at(charts[:, None], np.c_[uv, np.ones(len(uv))], len(uv))[charts]
    return np.floor(sums[:, :2] / sums[:, 2:])


def groups(uses: Sequence[Use]) -> Iterator[list[Use]]:
    """Group the uses that are connected by a shared image, or by the same UV set of a part."""
    numbers: dict[object, int] = {}
    keys = [(use.image, use.image, (use.part, use.sampling.uv_name)) for use in uses]
    links = np.array([[numbers.setdefault(key, len(numbers)) for key in row] for row in keys], int).reshape(-1, 3)
    labels = components(links, len(numbers))[links[:, 0]]
    for label in np.unique(labels):
        yield [use for use, own in zip(uses, labels, strict=True) if own == label]
