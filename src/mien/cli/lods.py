"""Commands that make and judge levels of detail."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from mien.cli import options as o
from mien.cli.faces import check_report, page
from mien.cli.output import answer, note, progress_bar
from mien.cli.output import table as aligned
from mien.errors import about
from mien.files import output_format, write_files

LOD_COLUMNS = ("file", "triangles", "texture_bytes", "face", "uniform_face", "front", "back", "screen_height")


def _tell(result: dict[str, Any], folder: Path, as_json: bool) -> None:
    columns = [name for name in LOD_COLUMNS if name in result["lods"][0]]
    answer(result, as_json, *aligned(result["lods"], columns), "", f"Open {folder / result['report']}")


def demo(
    output: o.OutputFolder = Path("demo"),
    triangles: o.Triangles = None,
    rigged: Annotated[bool, Option("--rigged", help="Give the head its 52 ARKit morph targets.")] = False,
    seed: Annotated[int, Option(help="0 is the average face; others vary it.")] = 0,
    as_json: o.Json = False,
) -> None:
    """Run the main job on the bundled head."""
    import mien

    _tell(mien.demo(output, seed=seed, rigged=rigged, **o.budgets_of(triangles)), output, as_json)


def optimize(
    assets: Annotated[list[Path], Argument(metavar="ASSET...", help="Files, or folders of them.")],
    output: o.OutputFolder,
    triangles: o.Triangles = None,
    ratio: o.Ratio = None,
    max_error: o.MaxError = None,
    texture_size: o.TextureSize = None,
    texture_bytes: Annotated[str | None, Option(metavar="N", help="The most bytes for each level's images.")] = None,
    webp: o.Webp = False,
    saliency: o.Saliency = "facemap",
    strength: o.Strength = 1,
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    method: o.Method = "collapse",
    face_share: o.FaceShare = None,
    lock: o.Lock = None,
    lock_border: o.LockBorder = None,
    symmetric: o.Symmetric = False,
    bake_normals: o.BakeNormals = False,
    jobs: Annotated[int, Option(metavar="N", help="Assets to work on at once.")] = 1,
    scheduler: o.Scheduler = None,
    resume: Annotated[bool, Option("--resume", help="Skip assets whose results are up to date.")] = False,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """The main job: LODs and a report, for one asset or many."""
    options = {**o.settings_of(locals()), **o.budgets_of(triangles, ratio, max_error)}
    options |= {"texture_size": texture_size, "texture_bytes": o.bytes_of(texture_bytes), "webp": webp}
    import mien

    if len(assets) == 1 and not assets[0].is_dir() and not scheduler:
        return _tell(mien.optimize(assets[0], output, resume=resume, **options), output, as_json)
    with progress_bar("Assets") as progress:
        rows = mien.optimize_many(
            assets, output, jobs=jobs, scheduler=scheduler, resume=resume, progress=progress, **options
        )
    for row in rows:
        for warning in row["warnings"]:
            note(f"warning: {warning}")
        if row["error"]:
            note(f"error: {row['file']}: {row['error']}")
    shown = [{**row, "lods": ", ".join(str(lod["triangles"]) for lod in row["lods"])} for row in rows]
    lines = aligned(shown, ("file", "status", "triangles", "lods"))
    answer({"results": rows}, as_json, *lines, "", f"Wrote {output / 'summary.csv'}")
    if any(row["error"] for row in rows):
        raise Exit(1)


def lod(
    asset: o.AssetFile,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help=".glb, .gltf, .obj or .ply. A chain adds -lod1, -lod2, ...")
    ],
    triangles: o.Triangles = None,
    ratio: o.Ratio = None,
    max_error: o.MaxError = None,
    saliency: o.Saliency = "facemap",
    strength: o.Strength = 1,
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    method: o.Method = "collapse",
    face_share: o.FaceShare = None,
    lock: o.Lock = None,
    lock_border: o.LockBorder = None,
    symmetric: o.Symmetric = False,
    bake_normals: o.BakeNormals = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make one LOD, or a chain of them."""
    given = o.settings_of(locals())
    from mien.asset import encode, load
    from mien.asset.formats import check_holds
    from mien.budget.levels import Budget, levels_of
    from mien.budget.settings import Settings
    from mien.budget.simplifier import Simplifier

    budget, settings = Budget.of(*o.budgets_of(triangles, ratio, max_error).values()), Settings(**given)
    check_report(report)
    loaded = load(asset)
    check_holds(loaded, output)
    with about(asset):
        simplifier = Simplifier(loaded, settings)
        levels = levels_of(simplifier, budget)
        paths = [output.with_stem(f"{output.stem}-lod{k + 1}") for k in range(len(levels))] if levels[1:] else [output]
        files = {
            file: data
            for level, path in zip(levels, paths, strict=True)
            for file, data in encode(level.asset, path).items()
        }
        if report:
            from mien.budget.job import judged

            files |= page(report, judged(simplifier, levels, [path.name for path in paths]))
    write_files(files, inputs=(*loaded.sources, *settings.files))
    rows = [
        {"file": str(path), "triangles": level.asset.triangle_count, "screen_height": level.screen_height}
        for level, path in zip(levels, paths, strict=True)
    ]
    result = {**(rows[0] if len(rows) == 1 else {}), "source_triangles": loaded.triangle_count, "lods": rows}
    answer(result, as_json, *aligned(rows, ("file", "triangles", "screen_height")))


def compare(
    reference: Annotated[Path, Argument(metavar="REFERENCE", help="The source.")],
    candidates: Annotated[list[Path], Argument(metavar="CANDIDATE...", help="Versions of it, from any tool.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help=".json, .csv, .html, or .png for heat maps.")
    ] = None,
    kind: o.Kind = "simplification",
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Measure how different candidates look from a reference."""
    import mien
    from mien.budget.report import ENDINGS, encode_comparison

    check_report(report)
    if output:
        output_format(output, ENDINGS)
    comparison = mien.compare(reference, *candidates, kind=kind, landmarks=landmarks, table=table)
    sources = [*comparison.reference.asset.sources, *(path for e in comparison.entries for path in e.sources)]
    files = {path: encode_comparison(comparison, path) for path in (output, report) if path}
    write_files(files, inputs=(*sources, landmarks, table))
    answer({"results": comparison.results}, as_json, *aligned(comparison.results, comparison.columns))
