"""The result of a comparison: a reference, and candidates with their errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mien.asset import Asset
from mien.asset.formats.gltf.write import file_of
from mien.asset.formats.linked import texture_sides
from mien.asset.splats.model import Splats
from mien.optimizer.metrics.head_metric import SCORES, Errors
from mien.perception.facemap.saliency_map import Saliency

COLUMNS = ("file", "triangles", "splats", "bytes", "texture_bytes", "texture_size", *SCORES)


def amount(asset: Asset | Splats) -> tuple[str, int]:
    """Return what the asset is made of, "triangles" or "splats", and how many."""
    return ("splats", len(asset)) if isinstance(asset, Splats) else ("triangles", asset.triangle_count)


def texture_cost(asset: Asset) -> dict[str, int]:
    """The bytes of all its images together, and the longest side among them."""
    sizes = list(map(texture_sides, asset.images))
    return {"texture_bytes": sum(map(len, asset.images)), "texture_size": max(map(max, sizes), default=0)}


@dataclass(frozen=True, eq=False)
class Entry:
    """One candidate with its errors."""

    name: str
    asset: Asset | Splats
    errors: Errors
    screen_height: int | None = None
    uniform: "Entry | None" = None  # a baseline with the same budget, made without saliency
    fault: str | None = None
    bytes: int | None = None  # the size of its files; a mesh without files is measured as a GLB

    @cached_property
    def _size(self) -> int | None:
        return len(file_of(self.asset)) if self.bytes is None and isinstance(self.asset, Asset) else self.bytes

    def describe(self, *, textures: bool = False) -> dict[str, Any]:
        unit, count = amount(self.asset)
        cost = texture_cost(self.asset) if textures and isinstance(self.asset, Asset) else {}
        errors = {name: round(value, 5) for name, value in self.errors.scores().items()}
        size = {} if self._size is None else {"bytes": self._size}
        return {"file": self.name, unit: count, **size, **cost, **errors}


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` returns. Read the candidates' errors from `results`."""

    reference: Saliency
    entries: Sequence[Entry]

    @property
    def results(self) -> list[dict[str, Any]]:
        """`file`, `triangles` or `splats`, `bytes`, `face`, `front`, `back`, `hands` and `body` for each candidate.

        `face` and `hands` are there only if the reference has them.
        If a mesh has other images than the reference, every mesh also has `texture_bytes` and `texture_size`.
        """
        own = set(self.reference.asset.images)
        textures = any(isinstance(entry.asset, Asset) and set(entry.asset.images) != own for entry in self.entries)
        return [entry.describe(textures=textures) for entry in self.entries]

    @property
    def columns(self) -> list[str]:
        """The fields that any of the results has, in a table's order."""
        used = {name for result in self.results for name in result}
        return [name for name in COLUMNS if name in used]
