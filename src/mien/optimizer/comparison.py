"""Judges candidates against a reference."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from mien.arrays import Array
from mien.asset import Asset, flatten, load
from mien.asset.formats.dispatch import AssetLike
from mien.asset.formats.gltf.write import file_of
from mien.asset.formats.linked import texture_sides
from mien.asset.formats.splats.formats import FORMATS, holds_splats, load_splats
from mien.asset.splats.axes import GLTF, HALF_TURNS, mapped
from mien.asset.splats.model import Splats
from mien.errors import InputError, about
from mien.face.landmarks.anatomy import Anatomy
from mien.face.landmarks.detection import LandmarksLike
from mien.geometry.measure import transform
from mien.io.files import PathLike, total_bytes
from mien.optimizer.lod.simplifier import KIND
from mien.optimizer.metrics.asset_metric import AssetMetric
from mien.optimizer.metrics.head_metric import SCORES, Errors
from mien.perception.facemap.saliency_map import Saliency, table_for

COLUMNS = ("file", "triangles", "splats", "bytes", "texture_bytes", "texture_size", *SCORES)


def amount(asset: Asset | Splats) -> tuple[str, int]:
    """What it is made of, "triangles" or "splats", and how many."""
    return ("splats", len(asset)) if isinstance(asset, Splats) else ("triangles", asset.triangle_count)


def texture_cost(asset: Asset) -> dict[str, int]:
    """The bytes of all its images together, and the longest side among them."""
    sizes = list(map(texture_sides, asset.images))
    return {"texture_bytes": sum(map(len, asset.images)), "texture_size": max(map(max, sizes), default=0)}


@dataclass(frozen=True, eq=False)
class Entry:
    """One candidate with its verdict."""

    name: str
    asset: Asset | Splats
    verdict: Errors
    screen_height: int | None = None
    uniform: "Entry | None" = None  # the same budget, spent without saliency
    fault: str | None = None
    bytes: int | None = None  # of its files; without any, a mesh counts as the GLB that it would be

    @property
    def sources(self) -> tuple[Path, ...]:
        return self.asset.sources

    @cached_property
    def _size(self) -> int | None:
        return len(file_of(self.asset)) if self.bytes is None and isinstance(self.asset, Asset) else self.bytes

    def describe(self, *, textures: bool = False) -> dict[str, Any]:
        unit, count = amount(self.asset)
        cost = texture_cost(self.asset) if textures and isinstance(self.asset, Asset) else {}
        errors = {name: round(value, 5) for name, value in self.verdict.scores().items()}
        size = {} if self._size is None else {"bytes": self._size}
        return {"file": self.name, unit: count, **size, **cost, **errors}


@dataclass(frozen=True, eq=False)
class Comparison:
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


def compare(
    reference: AssetLike, *candidates: AssetLike | Splats, kind: str = KIND, landmarks: LandmarksLike = None,
    table: PathLike | None = None,
) -> Comparison:  # fmt: skip
    """How different each candidate, a mesh or splats, looks from the reference mesh.

    All must stand in the same world coordinates, but for the half turns by which splat files' axes differ.
    """
    assets = list(map(_loaded, candidates))
    columns, source = table_for(kind, table), load(reference)
    with about(source.file):
        maps = Saliency.of(Anatomy.of(source, flatten(source), landmarks), columns, kind)
    judge, entries = AssetMetric(maps), []
    side = np.ptp(maps.surface.positions, axis=0).max()
    for number, (given, asset) in enumerate(zip(candidates, assets, strict=True), 1):
        name = f"candidate {number}" if isinstance(given, Asset | Splats) else str(given)
        if isinstance(asset, Splats) and asset is not given and FORMATS[Path(name).suffix.lower()].axes != GLTF:
            asset = _turned_onto(asset, maps.surface.positions)
        verdict = judge(asset)
        shape = asset if isinstance(asset, Splats) else flatten(asset)
        strays = 0.05 if isinstance(asset, Splats) else 0
        extent = np.ptp(np.quantile(shape.positions, [strays, 1 - strays], axis=0), axis=0).max()
        if verdict.overlap < 0.3 or extent > 2 * side:
            with about(name):
                raise InputError("does not lie where the reference does; export it with the same axes and units")
        size = None if isinstance(given, Asset | Splats) else total_bytes(asset.sources)
        entries.append(Entry(name, asset, verdict, bytes=size))
    return Comparison(maps, entries)


def _loaded(candidate: AssetLike | Splats) -> Asset | Splats:
    if isinstance(candidate, Asset | Splats):
        return candidate
    return load_splats(candidate) if holds_splats(candidate) else load(candidate)


def _turned_onto(splats: Splats, points: Array) -> Splats:
    """Under the half turn, if any, that brings them nearest to `points`. Outlines cannot tell front from back."""
    tree, centres = KDTree(points[:: len(points) // 20_000 + 1]), splats.positions[:: len(splats) // 1000 + 1]
    return mapped(splats, min(HALF_TURNS, key=lambda turn: tree.query(transform(turn, centres))[0].mean()))
