"""Measures how different meshes or splats look from a reference mesh."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from mien.arrays import Array
from mien.asset import Asset, flatten, load
from mien.asset.formats.dispatch import AssetLike
from mien.asset.formats.splats.formats import FORMATS, holds_splats, load_splats
from mien.asset.splats.axes import GLTF, HALF_TURNS, mapped
from mien.asset.splats.model import Splats
from mien.errors import InputError, about
from mien.face.landmarks.anatomy import Anatomy
from mien.face.landmarks.detection import LandmarksLike
from mien.geometry.measure import transform
from mien.io.files import PathLike, total_bytes
from mien.optimizer.comparison import Comparison, Entry
from mien.optimizer.lod.simplifier import KIND
from mien.optimizer.metrics.asset_metric import AssetMetric
from mien.optimizer.report.page import ENDINGS, encode_comparison
from mien.optimizer.settings import Settings
from mien.optimizer.writing import add_report
from mien.perception.facemap.saliency_map import Saliency, table_for
from mien.web.reports.outputs import Outputs


def compare(
    reference: AssetLike, *candidates: AssetLike | Splats, kind: str = KIND, landmarks: LandmarksLike = None,
    table: PathLike | None = None, output: PathLike | None = None, report: PathLike | None = None,
) -> Comparison:  # fmt: skip
    """Measure how different each candidate looks from the reference, as mean FLIP errors from 0 to 1.

    Parameters
    ----------
    reference : Asset or path
        The source mesh.
    *candidates : Asset, Splats or path
        Versions of it in the same world coordinates. The half turns by which splat formats' axes differ are undone.
    kind : str, default "simplification"
        The kind of distortion whose saliency map weights the `face` error.
    landmarks : Face, list of Face or path, optional
        The reference's landmarks. By default its faces are searched for.
    table : path, optional
        A CSV file of JODs by landmark, to use in place of FaceMap's.
    output : path, optional
        A .json, .csv or .html file for the results, or a .png file for heat maps.
    report : path, optional
        An .html file for a page that shows the candidates beside the reference.

    Returns
    -------
    Comparison
        Its `results` have a row for each candidate.

    Raises
    ------
    MienError
        If a file cannot be read or written, or a candidate does not lie where the reference does.
    """
    outputs = Outputs(output, endings=ENDINGS, report=report, inputs=Settings(table=table, landmarks=landmarks).files)
    assets = list(map(_loaded, candidates))
    columns = table_for(kind, table)
    source = load(reference)
    outputs.protect([path for asset in (source, *assets) for path in asset.sources])
    with about(source.file):
        maps = Saliency.of(Anatomy.of(source, flatten(source), landmarks), columns, kind)
    metric = AssetMetric(maps)
    entries = []
    for number, (given, asset) in enumerate(zip(candidates, assets, strict=True), 1):
        in_memory = isinstance(given, Asset | Splats)
        name = f"candidate {number}" if in_memory else str(given)
        if isinstance(asset, Splats) and not in_memory and FORMATS[Path(name).suffix.lower()].axes != GLTF:
            asset = _turned_onto(asset, maps.surface.positions)
        entries.append(Entry(name, asset, metric(asset), bytes=None if in_memory else total_bytes(asset.sources)))
        _check_placement(entries[-1], maps.surface.positions)
    comparison = Comparison(maps, entries)
    if outputs.output:
        outputs.files[outputs.output] = encode_comparison(comparison, outputs.output)
    add_report(outputs, comparison)
    outputs.write()
    return comparison


def _check_placement(entry: Entry, reference_points: Array) -> None:
    """Refuse a candidate whose outline hardly overlaps the reference's, or that is over twice as large."""
    shape = entry.asset if isinstance(entry.asset, Splats) else flatten(entry.asset)
    strays = 0.05 if isinstance(shape, Splats) else 0  # the share of points to ignore at each end of each axis
    extent = np.ptp(np.quantile(shape.positions, [strays, 1 - strays], axis=0), axis=0).max()
    if entry.errors.overlap < 0.3 or extent > 2 * np.ptp(reference_points, axis=0).max():
        with about(entry.name):
            raise InputError("does not lie where the reference does; export it with the same axes and units")


def _loaded(candidate: AssetLike | Splats) -> Asset | Splats:
    if isinstance(candidate, Asset | Splats):
        return candidate
    return load_splats(candidate) if holds_splats(candidate) else load(candidate)


def _turned_onto(splats: Splats, points: Array) -> Splats:
    """Apply the half turn, if any, that brings the splats nearest to `points`.

    Distances decide, because outlines cannot tell front from back.
    """
    tree = KDTree(points[:: len(points) // 20_000 + 1])
    centres = splats.positions[:: len(splats) // 1000 + 1]
    return mapped(splats, min(HALF_TURNS, key=lambda turn: tree.query(transform(turn, centres))[0].mean()))
