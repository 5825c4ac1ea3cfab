"""The main job on many assets."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mien.asset.formats.dispatch import READERS
from mien.errors import InputError
from mien.io.files import PathLike, write_files
from mien.io.tables import encode_csv
from mien.optimizer.manifest import MANIFEST, finished
from mien.optimizer.pipeline import Plan, run_plan
from mien.runtime.batch import run_batch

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


def optimize_many(
    inputs: Sequence[PathLike] | PathLike, output: PathLike, *, jobs: int = 1, scheduler: str | None = None,
    resume: bool = False, progress: Callable[[int, int], None] | None = None, **options: Any,
) -> list[dict[str, Any]]:  # fmt: skip
    """`optimize` each file, and each asset under each folder, into a folder of its own; write `summary.csv`.

    Returns a row for each asset, with `status` "done", "skipped" or "failed". A failure stops no
    other. `resume` skips what is already there and up to date. `progress` gets the numbers finished
    and in all.
    """
    plan, output = Plan.of(**options), Path(output)
    tasks = _tasks([inputs] if isinstance(inputs, str | Path) else inputs, output)  # type: ignore[arg-type]
    if plan.settings.landmarks is not None and len(tasks) > 1:
        raise InputError("landmarks belong to one asset; optimize that one by itself")
    # Whole paths, as a cluster's workers may have other working folders.
    whole = [(asset.absolute(), folder.absolute()) for asset, folder in tasks]
    outcomes = run_batch(partial(_run, plan, resume), whole, jobs=jobs, scheduler=scheduler)
    tell, rows = progress or (lambda *_: None), {}
    tell(0, len(tasks))
    for index, outcome in outcomes:
        asset, folder = tasks[index]
        row = outcome.value or {"status": "failed", "lods": []}
        error = outcome.error.removeprefix(f"{whole[index][0]}: ")
        rows[index] = {
            **row,
            "file": str(asset),
            "folder": str(folder),
            "error": error,
            "warnings": list(outcome.warnings),
        }
        tell(len(rows), len(tasks))
    ordered = [rows[index] for index in range(len(tasks))]
    write_files({output / "summary.csv": encode_csv(COLUMNS, [line for row in ordered for line in _lines(row)])})
    return ordered


def _run(plan: Plan, resume: bool, task: tuple[Path, Path]) -> dict[str, Any]:
    asset, folder = task
    if resume and (result := finished(folder, asset, repr(plan))):
        return {**result, "status": "skipped"}
    return {**run_plan(asset, folder, plan), "status": "done"}


def _tasks(inputs: Sequence[PathLike], output: Path) -> list[tuple[Path, Path]]:
    """Each asset with its output folder, which mirrors its place under the folder that was named."""
    found: dict[Path, tuple[Path, Path]] = {}
    for given in map(Path, inputs):
        inside = [path for path in sorted(given.rglob("*")) if _is_source(path, given, output)]
        if given.is_dir() and not inside:
            raise InputError(f"{given}: holds no assets; they end in {', '.join(READERS)}")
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


def _is_source(path: Path, root: Path, output: Path) -> bool:
    hidden = any(piece.startswith(".") for piece in path.relative_to(root).parts)
    ours = path.resolve().is_relative_to(output.resolve()) and "-lod" in path.stem
    earlier = "-lod" in path.stem and path.with_name(MANIFEST).is_file()
    return path.suffix.lower() in READERS and not (hidden or ours or earlier or path.is_dir())


def _lines(row: dict[str, Any]) -> list[dict[str, Any]]:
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
