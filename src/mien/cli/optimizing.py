"""The main job, on the bundled head or on the user's assets."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mien.cli import budgets as b
from mien.cli import options as o
from mien.cli.output import end_with, failures_in, progress_bar
from mien.cli.results import Results
from mien.errors import warn
from mien.io.files import read_bytes

_LOD_COLUMNS = (
    "file",
    "triangles",
    "bytes",
    "texture_bytes",
    "face",
    "uniform_face",
    "front",
    "back",
    "hands",
    "body",
    "screen_height",
)
_ASSET_COLUMNS = ("file", "status", "triangles", "lods")
_KEY = (
    "The decimals are visible errors: lower is better. uniform face is that of an even spread.",
    "Switch to a finer level once the asset spans more pixels than its screen height.",
)


def demo(
    output: o.OutputFolder = Path("demo"),
    triangles: b.Triangles = None,
    rigged: Annotated[bool, Option("--rigged", help="Give the head its 52 ARKit morph targets.")] = False,
    saliency: o.Saliency = "facemap",
    strength: o.Strength = 1,
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: Annotated[int, Option(metavar="N", help="0 is the average face; others vary it.")] = 0,
) -> None:
    """Run the main job on the bundled head."""
    options = b.settings_of(locals()) | b.budgets_of(triangles)
    import mien

    _tell_one(Results(report=report), mien.demo(output, rigged=rigged, **options), output, as_json)


def optimize(
    assets: Annotated[list[Path], Argument(metavar="ASSET...", help="Files, or folders of them.")],
    output: o.OutputFolder,
    triangles: b.Triangles = None,
    ratio: b.Ratio = None,
    max_error: b.MaxError = None,
    texture_size: b.TextureSize = None,
    texture_bytes: Annotated[str | None, Option(metavar="N", help="The most bytes for each level's images.")] = None,
    webp: b.Webp = False,
    method: b.Method = "collapse",
    face_share: b.FaceShare = None,
    lock: b.Lock = None,
    lock_border: b.LockBorder = None,
    symmetric: b.Symmetric = False,
    bake_normals: b.BakeNormals = False,
    compress: b.Compress = None,
    share: b.Share = False,
    saliency: o.Saliency = "facemap",
    strength: o.Strength = 1,
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    jobs: Annotated[int, Option(metavar="N", help="Assets to work on at once; one already uses all cores.")] = 1,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Run the main job: LODs and a report, for one asset or many."""
    options = b.settings_of(locals()) | b.budgets_of(triangles, ratio, max_error)
    options |= {"texture_size": texture_size, "texture_bytes": o.bytes_of(texture_bytes), "webp": webp}
    import mien

    results = Results(report=report)
    if len(assets) == 1 and not assets[0].is_dir() and not scheduler:
        return _tell_one(results, mien.optimize(assets[0], output, resume=resume, **options), output, as_json)
    with progress_bar("Assets") as progress:
        rows = mien.optimize_many(
            assets, output, jobs=jobs, scheduler=scheduler, resume=resume, progress=progress, **options
        )
    _tell_many(results, rows, output, as_json)


def _tell_one(results: Results, result: dict[str, Any], folder: Path, as_json: bool) -> None:
    page = folder / result["report"]
    results.show(
        [name for name in _LOD_COLUMNS if any(lod.get(name) is not None for lod in result["lods"])], result["lods"]
    )
    results.report(lambda: read_bytes(page))
    results.finish(result, as_json, *_KEY, written=[f"{folder}; open {page}"])


def _tell_many(results: Results, rows: list[dict[str, Any]], folder: Path, as_json: bool) -> None:
    for row in rows:
        for warning in row["warnings"]:
            warn(warning)
    shown = [row | {"lods": ", ".join(str(lod["triangles"]) for lod in row["lods"])} for row in rows]
    results.show(_ASSET_COLUMNS, shown)
    results.report_table("Optimized assets", (*_ASSET_COLUMNS, "folder", "error"), shown)
    results.finish({"results": rows}, as_json, written=[folder / "summary.csv"])
    end_with(failures_in(rows))
