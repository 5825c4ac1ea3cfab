"""Reorders triangles and vertices for a GPU's caches and for meshopt's codec."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from mien.asset.model import Asset, Part


def in_cache_order(asset: Asset, kept: Container[int] = ()) -> Asset:
    """Reorder every part except the `kept` ones, and drop unused vertices."""
    small = asset.storage == "meshopt"
    return replace(asset, parts=tuple(p if k in kept else _ordered(p, small) for k, p in enumerate(asset.parts)))


def _ordered(part: Part, small: bool) -> Part:
    import meshopt

    indices, places, count = meshopt.reorder_mesh(part.triangles.astype(np.uint32).ravel(), True, small)
    return part.remade(np.argsort(places, kind="stable")[:count], indices.reshape(-1, 3).astype(np.int32))
