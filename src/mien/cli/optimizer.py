"""The commands that optimize an asset and compare its versions."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mien.cli import optimizer_options as b
from mien.cli import options as o
from mien.cli.output import end_with, failures_in, progress_bar
from mien.cli.results import ANY, Results
from mien.errors import about, warn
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


def lod(
    asset: o.AssetFile,
    output: Annotated[Path, o.output("FILE", ".glb, .gltf, .obj or .ply. A chain adds -lod1, -lod2 and so on.")],
    triangles: b.Triangles = None,
    ratio: b.Ratio = None,
    max_error: b.MaxError = None,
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
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make one LOD, or a chain of them."""
    given, budgets = b.settings_of(locals()), b.budgets_of(triangles, ratio, max_error).values()
    from mien.asset import encode, load
    from mien.asset.formats.dispatch import check_holds
    from mien.optimizer.lod.levels import Budget, level_bytes, levels_of
    from mien.optimizer.settings import Settings

    budget, settings, is_chain = Budget.of(*budgets), Settings(**given), any(own and own[1:] for own in budgets)
    results, loaded = Results(None if is_chain else output, endings=ANY, report=report), load(asset)
    results.protect((*loaded.sources, *settings.files))
    check_holds(loaded, output)
    with about(asset):
        simplifier = budget.simplifier(loaded, settings)
        levels = levels_of(simplifier, budget)
        paths = [output.with_stem(f"{output.stem}-lod{k + 1}") for k in range(len(levels))] if levels[1:] else [output]
        encoded = [encode(level.asset, path) for level, path in zip(levels, paths, strict=True)]
        sizes = level_bytes(levels, encoded)
        for files in encoded:
            results.files |= files
        if report:
            from mien.optimizer.pipeline import judged

            results.report_comparison(judged(simplifier, levels, [path.name for path in paths], sizes))
    rows = [
        {
            "file": str(path),
            "triangles": level.asset.triangle_count,
            "bytes": size,
            "screen_height": level.screen_height,
        }
        | ({"fault": level.fault} if level.fault else {})
        for level, path, size in zip(levels, paths, sizes, strict=True)
    ]
    results.show(("file", "triangles", "bytes", "screen_height"), rows)
    alone = rows[0] if len(rows) == 1 else {}
    results.finish({**alone, "source_triangles": loaded.triangle_count, "lods": rows}, as_json)


def texture(
    asset: o.AssetFile,
    output: Annotated[Path, o.output("FILE", ".glb, .gltf or .obj.")],
    byte_count: Annotated[
        str | None,
        Option("--bytes", metavar="N", help="The most bytes for all images together, such as 22000, 22k or 1.5M."),
    ] = None,
    size: b.TextureSize = None,
    webp: b.Webp = False,
    compress: b.Compress = None,
    saliency: o.Saliency = "facemap",
    strength: o.Strength = 1,
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    lock: Annotated[
        list[str] | None, Option(metavar="NAME", help="Leave the UVs of this node, mesh or material. Repeatable.")
    ] = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make textures cheaper: fewer bytes, fewer texels, or both."""
    given = b.settings_of(locals())
    from mien.asset import encode, load
    from mien.asset.formats.dispatch import check_holds
    from mien.optimizer.settings import Settings
    from mien.optimizer.textures.compression import TextureLimits, TextureOptimizer, required
    from mien.optimizer.textures.images import describe

    limits, settings = required(TextureLimits(o.bytes_of(byte_count), size, webp)), Settings(**given)
    results, loaded = Results(output, endings=ANY, report=report), load(asset)
    results.protect((*loaded.sources, *settings.files))
    check_holds(loaded, output)
    with about(asset):
        texturer = TextureOptimizer(loaded, settings)
        made = texturer.alone(limits)
        results.files |= encode(made, output)
        if report:
            from mien.optimizer.pipeline import judged_textures

            results.report_comparison(judged_textures(texturer, limits, made, output.name))
    rows, before, after = describe(made), sum(map(len, loaded.images)), sum(map(len, made.images))
    result = {"file": str(output), "bytes": after, "source_bytes": before, "images": rows}
    results.show(("image", "format", "width", "height", "bytes"), rows)
    results.finish(result, as_json, f"{after:,} bytes of textures, from {before:,}.")


def pack(
    asset: o.AssetFile,
    output: Annotated[Path, o.output("FILE", ".glb or .vrm.")],
    byte_count: Annotated[
        str | None, Option("--bytes", metavar="N", help="The most bytes for the whole file, such as 300k or 1.5M.")
    ] = None,
    max_error: Annotated[
        float | None, Option(metavar="E", help="A bound on face, hands and body, in place of the bytes.")
    ] = None,
    ktx2: Annotated[bool, Option("--ktx2", help="Write GPU textures, through ktx or basisu.")] = False,
    lock: b.Lock = None,
    saliency: o.Saliency = "facemap",
    strength: o.Strength = 1,
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make the best-looking compressed file of a given size."""
    import mien
    from mien.asset import encode
    from mien.io.files import total_bytes

    results = Results(output, endings=(".glb", ".vrm"), report=report, inputs=[landmarks, table, Path(saliency)])
    results.protect((loaded := mien.load(asset)).sources)
    made = mien.pack(
        loaded, bytes=o.bytes_of(byte_count), max_error=max_error, ktx2=ktx2, lock=lock or (), saliency=saliency,
        strength=strength, table=table, landmarks=landmarks, seed=seed,
    )  # fmt: skip
    results.files |= encode(made, output)
    row = {"file": str(output), "bytes": len(results.files[output]), "triangles": made.triangle_count}
    row["texture_bytes"] = sum(map(len, made.images))
    if report:
        results.report_comparison(mien.compare(loaded, made, landmarks=landmarks, table=table))
    results.show(list(row), [row])
    before = total_bytes(loaded.sources)
    results.finish({**row, "source_bytes": before}, as_json, f"{row['bytes']:,} bytes, from {before:,}.")


def splat(
    asset: o.AssetFile,
    count: Annotated[int, Option(metavar="N", help="The number of splats, which training keeps.")],
    output: Annotated[Path, o.output("FILE", ".ply, .splat, .spz, .glb or .gltf.")],
    steps: Annotated[int | None, Option(metavar="N", help="Of training; 0 converts at once. [default: 3000]")] = None,
    views: Annotated[
        Path | None, Option(metavar="DIR", help="Train on these calibrated photos: COLMAP or transforms.json.")
    ] = None,
    degree: Annotated[int | None, Option(metavar="0..3", help="Of the harmonics. [default: 3; 0 for .splat]")] = None,
    pixels: Annotated[
        int | None, Option(metavar="PX", help="The training pictures' longest side. [default: 512; 800 for photos]")
    ] = None,
    unlit: Annotated[bool, Option("--unlit", help="Use the texture's own colours, without the study's lamps.")] = False,
    keep_axes: Annotated[
        bool | None,
        Option(help="Keep the asset's axes, and not the format's. [default: for .ply and .splat from photos]"),
    ] = None,
    device: Annotated[str, Option(metavar="cpu|cuda", help="Where to train. cuda needs the cuda extra.")] = "cpu",
    saliency: o.Saliency = "facemap",
    strength: o.Strength = 1,
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    resume: o.ResumeTraining = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make Gaussian splats, most of them where viewers look."""
    from mien.asset import load
    from mien.asset.formats.splats.formats import ENDINGS, encode_splats
    from mien.optimizer.settings import Settings
    from mien.optimizer.splats.pipeline import Recipe, SplatOptimizer

    results, ending = Results(output, endings=ENDINGS, report=report), output.suffix.lower()
    given = {"steps": steps, "degree": 0 if degree is None and ending == ".splat" else degree}
    recipe = Recipe(
        count=count, views=views, pixels=pixels, unlit=unlit, **{k: v for k, v in given.items() if v is not None}
    )
    settings = Settings(saliency=saliency, strength=strength, table=table, landmarks=landmarks, seed=seed)
    loaded, checkpoint = load(asset), output.with_name(f"{output.name}.checkpoint.npz")
    results.protect((*loaded.sources, *settings.files))
    with about(asset), progress_bar("Steps") as progress:
        splatter = SplatOptimizer(loaded, settings, recipe, device)
        splats = splatter.run(checkpoint=checkpoint, resume=resume, progress=progress)
    keep = views is not None and ending in (".ply", ".splat") if keep_axes is None else keep_axes
    results.files = files = encode_splats(splats, output, keep_axes=keep)
    result = {"file": str(output), "splats": len(splats), "steps": recipe.steps, "bytes": sum(map(len, files.values()))}
    if report:
        from mien.optimizer.comparison import Comparison, Entry
        from mien.optimizer.metrics.asset_metric import AssetMetric

        maps = splatter.attention.maps
        entry = Entry(str(output), splats, AssetMetric(maps)(splats))
        results.report_comparison(Comparison(maps, [entry]))
        result |= entry.describe()
    results.protect(splats.sources)
    results.finish(result, as_json, f"{len(splats):,} splats in {result['bytes']:,} bytes.")
    if recipe.steps:
        checkpoint.unlink(missing_ok=True)


def compare(
    reference: Annotated[Path, Argument(metavar="REFERENCE", help="The source.")],
    candidates: Annotated[list[Path], Argument(metavar="CANDIDATE...", help="Versions of it, from any tool.")],
    output: Annotated[Path | None, o.output("FILE", ".json, .csv, .html, or .png for heat maps.")] = None,
    kind: o.Kind = "simplification",
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Measure how different candidates look from a reference."""
    import mien
    from mien.optimizer.report.page import ENDINGS, encode_comparison

    results = Results(output, endings=ENDINGS, report=report, inputs=[landmarks, table])
    comparison = mien.compare(reference, *candidates, kind=kind, landmarks=landmarks, table=table)
    results.protect([*comparison.reference.asset.sources, *(path for e in comparison.entries for path in e.sources)])
    if output:
        results.files[output] = encode_comparison(comparison, output)
    results.report_comparison(comparison)
    results.show(comparison.columns, comparison.results)
    results.finish({"results": comparison.results}, as_json)
