"""Optimizes many assets, each into a folder of its own, and writes a summary of them all."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mien.asset.formats.dispatch import READERS
from mien.errors import InputError
from mien.face.landmarks.detection import LandmarksLike
from mien.io.files import PathLike, as_paths, files_under
from mien.io.outputs.folder import LEDGER, file_digest, output_folder, read_ledger
from mien.io.tables import encode_csv
from mien.optimizer.engines.targets import engine_named
from mien.optimizer.lod.levels import Budget
from mien.optimizer.manifest import listed_outputs
from mien.optimizer.pipeline import Plan, run_plan
from mien.optimizer.settings import Settings
from mien.optimizer.textures import TextureLimits
from mien.runtime.batch import Progress, run_batch
from mien.web.reports.outputs import Outputs

COLUMNS = (
    "file",
    "status",
    "source_triangles",
    "lod",
    "triangles",
    "bytes",
    "face",
    "front",
    "back",
    "hands",
    "body",
    "uniform_face",
    "screen_height",
    "error",
    "warnings",
)
SUMMARY = "summary.csv"
LEVEL_NAME = re.compile(r"-lod(\d+|s)$")
OVERVIEW_COLUMNS = ("file", "status", "triangles", "lods")


def optimize_many(
    inputs: Sequence[PathLike] | PathLike, output: PathLike, *, triangles: Sequence[int] | None = None,
    ratio: Sequence[float] | None = None, max_error: Sequence[float] | None = None, texture_size: int | None = None,
    texture_bytes: int | None = None, webp: bool = False,
    method: str = "collapse", face_share: float | None = None, lock: Sequence[str] = (),
    lock_border: Sequence[str] = (), symmetric: bool = False, bake_normals: bool = False, compress: str | None = None,
    share: bool = False, merge: bool = False, engine: str | None = None,
    saliency: PathLike = "facemap", strength: float = 1, table: PathLike | None = None,
    landmarks: LandmarksLike = None, seed: int = 0, jobs: int = 1, scheduler: str | None = None, resume: bool = False,
    report: PathLike | None = None, progress: Progress | None = None,
) -> list[dict[str, Any]]:  # fmt: skip
    """Run `optimize` on many assets, and write `summary.csv`. An asset that fails does not stop the others.

    Parameters
    ----------
    inputs : path or sequence of paths
        Asset files, and folders that are searched for them.
    output : path
        The folder in which each asset gets a folder of its own.
    triangles, ratio, max_error, texture_size, texture_bytes, webp
        The budgets for each asset, as for `optimize` and with the same defaults.
    method, face_share, lock, lock_border, symmetric, bake_normals, compress, share, merge
        How to simplify and store the levels, as for `lod` and with the same defaults.
    engine : {"unity", "unreal", "godot", "web", "usd"}, optional
        Write the source and its levels as the one character that this engine imports, in place of a GLB for each
        level. This is the command's --for.
    saliency, strength, table, landmarks, seed
        Where viewers look, and how much that counts, as for `lod` and with the same defaults.
    jobs : int, default 1
        How many assets to work on at once, each in its own process. One asset already uses all cores.
    scheduler : str, optional
        The address of a Dask cluster to run on. This needs the `cluster` extra.
    resume : bool, default False
        Skip the assets whose results are up to date.
    report : path, optional
        An .html file for a table of the assets.
    progress : callable, optional
        Is called with the number of finished assets and the number of all.

    Returns
    -------
    list of dict
        For each asset, what `optimize` returns, with its "folder", "error" and "warnings", and a "status" of "done",
        "skipped" or "failed".

    Raises
    ------
    MienError
        If an option cannot be used, a folder holds no assets, or the summary cannot be written.
    """
    budget = Budget.of(triangles, ratio, max_error, required=False)
    settings = Settings(
        method=method, face_share=face_share, lock=lock, lock_border=lock_border, symmetric=symmetric,
        bake_normals=bake_normals, compress=compress, share=share, merge=merge, saliency=saliency, strength=strength,
        table=table, landmarks=landmarks, seed=seed,
    )  # fmt: skip
    plan = Plan(
        budget, settings.absolute(), TextureLimits(texture_bytes, texture_size, webp), engine_named(engine, compress)
    )
    outputs = Outputs(report=report, inputs=settings.files)
    tasks = _tasks(as_paths(inputs), Path(output))
    if landmarks is not None and len(tasks) > 1:
        raise InputError("landmarks belong to one asset; optimize that one by itself")
    with output_folder(output, earlier=_earlier_summary(Path(output))) as folder:
        folder.check([SUMMARY])
        tell = progress or (lambda *_: None)
        rows = _run_all(plan, tasks, jobs=jobs, scheduler=scheduler, resume=resume, progress=tell)
        folder.write({SUMMARY: encode_csv(COLUMNS, [line for row in rows for line in _lines(row)])})
    outputs.report_table("Optimized assets", (*OVERVIEW_COLUMNS, "folder", "error"), overview(rows))
    outputs.write()
    return rows


def overview(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Prepare the rows of `optimize_many` for a table, in which "lods" is the levels' triangle counts as text."""
    return [row | {"lods": ", ".join(str(lod["triangles"]) for lod in row["lods"])} for row in rows]


def _run_all(
    plan: Plan, tasks: list[tuple[Path, Path]], *, jobs: int, scheduler: str | None, resume: bool, progress: Progress
) -> list[dict[str, Any]]:
    # The paths are made absolute, because a cluster's workers may have other working folders.
    absolute = [(asset.absolute(), folder.absolute()) for asset, folder in tasks]
    outcomes = run_batch(partial(_run, plan, resume), absolute, jobs=jobs, scheduler=scheduler)
    rows = {}
    progress(0, len(tasks))
    for index, outcome in outcomes:
        asset, folder = tasks[index]
        rows[index] = {
            **(outcome.value or {"status": "failed", "lods": []}),
            "file": str(asset),
            "folder": str(folder),
            "error": outcome.error.removeprefix(f"{absolute[index][0]}: "),
            "warnings": list(outcome.warnings),
        }
        progress(len(rows), len(tasks))
    return [rows[index] for index in range(len(tasks))]


def _run(plan: Plan, resume: bool, task: tuple[Path, Path]) -> dict[str, Any]:
    asset, folder = task
    result, skipped = run_plan(asset, folder, plan, resume=resume)
    return {**result, "status": "skipped" if skipped else "done"}


def _earlier_summary(folder: Path) -> dict[str, str]:
    """The digest of a summary that a release before 0.3.0 wrote, when there was no ledger."""
    path = folder / SUMMARY
    is_old = path.is_file() and not (folder / LEDGER).exists() and path.read_bytes().startswith(b"file,status,source_")
    return {SUMMARY: file_digest(path)} if is_old else {}


def _tasks(inputs: Sequence[Path], output: Path) -> list[tuple[Path, Path]]:
    """Pair each asset with its output folder, which mirrors its place under the folder that was named."""
    found: dict[Path, tuple[Path, Path]] = {}
    for given in inputs:
        inside = _assets_under(given) if given.is_dir() else []
        for path in inside or [given]:
            found.setdefault(path.resolve(), (path, path.relative_to(given) if inside else Path(path.name)))
    stems = Counter(str(name.with_suffix("")).casefold() for _, name in found.values())
    tasks, taken = [], Counter[str]()
    for path, name in found.values():
        alone = stems[str(name.with_suffix("")).casefold()] == 1
        folder = str(name.with_suffix("")) + ("" if alone else f"-{name.suffix[1:]}")
        while taken[folder.casefold()]:
            folder += "+"
        taken[folder.casefold()] += 1
        tasks.append((path, output / folder))
    return tasks


def _assets_under(folder: Path) -> list[Path]:
    """The assets in a folder, without the levels that earlier runs wrote. Those are known by their manifests."""
    files = files_under(folder, READERS)
    written = {own: {*listed_outputs(own), *(r.name for r in read_ledger(own))} for own in {f.parent for f in files}}
    assets = [file for file in files if not (LEVEL_NAME.search(file.stem) and file.name in written[file.parent])]
    if not assets:
        raise InputError(f"{folder}: holds only the levels of earlier runs; name the folder of their sources")
    if len(assets) < len(files):
        logging.getLogger("mien").info(f"{folder}: passing over {len(files) - len(assets):,} levels of earlier runs")
    return assets


def _lines(row: dict[str, Any]) -> list[dict[str, Any]]:
    """Make an asset's lines of `summary.csv`: one for each level, or a single one if it failed."""
    shared = {
        **row,
        "source_triangles": row.get("triangles"),
        "triangles": None,
        "bytes": None,
        "warnings": "; ".join(row["warnings"]),
    }
    return [
        {**shared, **lod, "file": row["file"], "lod": str(Path(row["folder"], lod["file"]))} for lod in row["lods"]
    ] or [shared]
