"""The public functions that make levels of detail: `lod` for one, and `lod_chain` for several."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mien.asset import Asset, encode, load
from mien.asset.formats.dispatch import AssetLike, check_holds
from mien.errors import about
from mien.face.landmarks.detection import LandmarksLike
from mien.io.files import PathLike
from mien.optimizer.lod.levels import Budget, Level, level_bytes, levels_of
from mien.optimizer.settings import Settings
from mien.optimizer.writing import OnWritten, add_report, write_outputs
from mien.web.reports.outputs import ANY, Outputs


def lod(
    asset: AssetLike, *, triangles: int | None = None, ratio: float | None = None, max_error: float | None = None,
    method: str = "collapse", face_share: float | None = None, lock: Sequence[str] = (),
    lock_border: Sequence[str] = (), symmetric: bool = False, bake_normals: bool = False, compress: str | None = None,
    share: bool = False, merge: bool = False,
    saliency: PathLike = "facemap", strength: float = 1, table: PathLike | None = None,
    landmarks: LandmarksLike = None, seed: int = 0, output: PathLike | None = None, report: PathLike | None = None,
) -> Asset:  # fmt: skip
    """Simplify an asset, and keep the most triangles where viewers look.

    Give exactly one of `triangles`, `ratio` and `max_error`.

    Parameters
    ----------
    asset : Asset or path
        The source, which is not changed.
    triangles : int, optional
        The most triangles that the result may have, from 4 up.
    ratio : float, optional
        The share of the source's triangles to keep, above 0 and at most 1.
    max_error : float, optional
        A bound on the `face`, `hands` and `body` errors that `compare` measures (mean FLIP, from 0 to 1).
    method : str, default "collapse"
        "collapse" collapses edges. "remesh" is the FaceMap paper's method, and needs the `remesh` extra.
    face_share : float, optional
        The share of the triangles that the face gets, between 0 and 1. By default the errors decide.
    lock : sequence of str, default ()
        Names of nodes, meshes or materials to leave as they are. `*` and `?` are wildcards.
    lock_border : sequence of str, default ()
        Names of parts whose open edges stay as they are.
    symmetric : bool, default False
        Keep a symmetric mesh symmetric.
    bake_normals : bool, default False
        Bake the source's detail into a normal map.
    compress : str, optional
        How glTF is stored: "none" or "meshopt". By default it is stored as the source is.
    share : bool, default False
        Link to images that all levels share, and keep the animations only in the finest level.
    merge : bool, default False
        Join the parts into one mesh with an atlas for each alpha mode, without the morph targets and joints that move
        less than a pixel at the level's screen height.
    saliency : str or path, default "facemap"
        Where viewers look: "facemap", "uniform", "spectral", "curvature", or a file with a painted map.
    strength : float, default 1
        From 0 to 3. At 0 the budget is spread evenly; above 1 the face gets more.
    table : path, optional
        A CSV file of JODs by landmark, to use in place of FaceMap's.
    landmarks : Face, list of Face or path, optional
        Known landmarks. By default the faces are searched for.
    seed : int, default 0
        Seeds the random projection of a rig's motion. Nothing else is random.
    output : path, optional
        The file to write the result to, in any mesh format of `save`.
    report : path, optional
        An .html file for a page that shows the result beside its source.

    Returns
    -------
    Asset
        The simplified asset. If it has lost its shape, there is a `MienWarning`.

    Raises
    ------
    MienError
        If the budget cannot be met, an input or an option cannot be used, or a file cannot be written.
    """
    budget = Budget.of(triangles, ratio, max_error)
    settings = Settings(
        method=method, face_share=face_share, lock=lock, lock_border=lock_border, symmetric=symmetric,
        bake_normals=bake_normals, compress=compress, share=share, merge=merge, saliency=saliency, strength=strength,
        table=table, landmarks=landmarks, seed=seed,
    )  # fmt: skip
    (level,) = _make_levels(asset, budget, settings, output, report, heights=report is not None)
    return level.asset


def lod_chain(
    asset: AssetLike, *, triangles: Sequence[int] | None = None,
    ratio: Sequence[float] | None = None, max_error: Sequence[float] | None = None,
    method: str = "collapse", face_share: float | None = None, lock: Sequence[str] = (),
    lock_border: Sequence[str] = (), symmetric: bool = False, bake_normals: bool = False, compress: str | None = None,
    share: bool = False, merge: bool = False,
    saliency: PathLike = "facemap", strength: float = 1, table: PathLike | None = None,
    landmarks: LandmarksLike = None, seed: int = 0, output: PathLike | None = None, report: PathLike | None = None,
    on_written: OnWritten | None = None,
) -> list[Level]:  # fmt: skip
    """Make several levels of detail, each with the screen height at which to switch to it.

    Parameters
    ----------
    asset : Asset or path
        The source, which is not changed.
    triangles, ratio, max_error : sequence, optional
        As for `lod`, with one value for each level. Give exactly one of the three. Counts and ratios are all made in
        one simplification pass.
    method, face_share, lock, lock_border, symmetric, bake_normals, compress, share, merge
        How to simplify and store the levels, as for `lod` and with the same defaults.
    saliency, strength, table, landmarks, seed
        Where viewers look, and how much that counts, as for `lod` and with the same defaults.
    output : path, optional
        The file to write, as for `lod`. Several levels get -lod1, -lod2 and so on added to its name.
    report : path, optional
        An .html file for a page that shows the levels beside their source.
    on_written : callable, optional
        Is called with a `Written` once the files are written.

    Returns
    -------
    list of Level
        One for each value of the budget, in the same order.

    Raises
    ------
    MienError
        If a budget cannot be met, an input or an option cannot be used, or a file cannot be written.
    """
    budget = Budget.of(triangles, ratio, max_error)
    settings = Settings(
        method=method, face_share=face_share, lock=lock, lock_border=lock_border, symmetric=symmetric,
        bake_normals=bake_normals, compress=compress, share=share, merge=merge, saliency=saliency, strength=strength,
        table=table, landmarks=landmarks, seed=seed,
    )  # fmt: skip
    return _make_levels(asset, budget, settings, output, report, on_written=on_written)


def _make_levels(
    asset: AssetLike, budget: Budget, settings: Settings, output: PathLike | None, report: PathLike | None, *,
    heights: bool = True, on_written: OnWritten | None = None,
) -> list[Level]:  # fmt: skip
    paths = _level_paths(Path(output or "level.glb"), budget.level_count)  # a report names its levels in any case
    outputs = Outputs(report=report, inputs=settings.files)
    for path in paths if output else ():
        outputs.reserve(path, ANY)
    source = load(asset)
    outputs.protect(source.sources)
    if output:
        check_holds(source, output)
    with about(source.file):
        simplifier = budget.simplifier(source, settings)
        levels = levels_of(simplifier, budget, heights=heights)
        if not (output or report):
            return levels
        encoded = [encode(level.asset, path) for level, path in zip(levels, paths, strict=True)]
        sizes = level_bytes(levels, encoded)
        for files in encoded if output else ():
            outputs.files |= files
        if report:
            from mien.optimizer.lod.uniform_baseline import compare_levels

            add_report(outputs, compare_levels(simplifier, levels, [path.name for path in paths], sizes))
    rows = list(map(_row, levels, paths, sizes))
    only_row = rows[0] if len(rows) == 1 else {}
    write_outputs(outputs, {**only_row, "source_triangles": source.triangle_count, "lods": rows}, on_written)
    return levels


def _level_paths(output: Path, count: int) -> list[Path]:
    if count == 1:
        return [output]
    return [output.parent / f"{output.stem}-lod{number}{output.suffix}" for number in range(1, count + 1)]


def _row(level: Level, path: Path, size: int) -> dict[str, Any]:
    row = {"file": str(path), "triangles": level.asset.triangle_count, "bytes": size}
    return {**row, "screen_height": level.screen_height, **({"fault": level.fault} if level.fault else {})}
