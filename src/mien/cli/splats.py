"""The command that makes Gaussian splats."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mien.cli import options as o
from mien.cli.output import progress_bar
from mien.cli.results import Results
from mien.errors import about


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
