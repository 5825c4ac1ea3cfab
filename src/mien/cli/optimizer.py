"""The commands that optimize an asset and compare its versions."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import mien
from mien.cli import optimizer_options as b
from mien.cli import options as o
from mien.cli.output import aligned, end_with, failures_in, progress_bar, show
from mien.errors import warn

_LOD_COLUMNS = (
    "file",
    "level",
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
    "screen_percent",
    "distance",
)
_KEY = (
    "The decimals are visible errors: lower is better. uniform face is that of an even spread.",
    "Switch to a finer level once the asset spans more pixels than its screen height.",
)
_ENGINE_KEY = (
    "Level 0 is the source. Screen percent and distance, in metres, hold at 1,080 pixels and a 60° field of view."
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
    """Make LODs and a report for the bundled head."""
    result = mien.demo(
        output, triangles=b.triangles_of(triangles), rigged=rigged, saliency=saliency, strength=strength, table=table,
        landmarks=landmarks, seed=seed, report=report,
    )  # fmt: skip
    _show_one(result, output, report, as_json)


def optimize(
    assets: Annotated[list[Path], Argument(metavar="ASSET...", help="Files, or folders of them.")],
    output: o.OutputFolder,
    engine: b.Engine = None,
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
    merge: b.Merge = False,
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
    """Make LODs and a report, for one asset or many."""
    options: dict[str, Any] = dict(  # noqa: C408 (these are keywords, for either function)
        triangles=b.triangles_of(triangles), ratio=b.ratios_of(ratio), max_error=b.errors_of(max_error),
        texture_size=texture_size, texture_bytes=o.bytes_of(texture_bytes), webp=webp,
        method=method, face_share=face_share, lock=lock or (), lock_border=lock_border or (),
        symmetric=symmetric, bake_normals=bake_normals, compress=compress, share=share, merge=merge,
        saliency=saliency, strength=strength, table=table, landmarks=landmarks, seed=seed, resume=resume,
        report=report, engine=engine,
    )  # fmt: skip
    if len(assets) == 1 and not assets[0].is_dir() and not scheduler:
        return _show_one(mien.optimize(assets[0], output, **options), output, report, as_json)
    with progress_bar("Assets") as progress:
        rows = mien.optimize_many(assets, output, jobs=jobs, scheduler=scheduler, progress=progress, **options)
    _show_many(rows, output, report, as_json)


def _show_one(result: dict[str, Any], folder: Path, report: Path | None, as_json: bool) -> None:
    columns = [name for name in _LOD_COLUMNS if any(lod.get(name) is not None for lod in result["lods"])]
    written = [f"{folder}; open {folder / result['report']}", report]
    show(result, as_json, *aligned(result["lods"], columns), *_KEY, _ENGINE_KEY * ("engine" in result), written=written)


def _show_many(rows: list[dict[str, Any]], folder: Path, report: Path | None, as_json: bool) -> None:
    from mien.optimizer.batch import OVERVIEW_COLUMNS, overview

    for row in rows:
        for warning in row["warnings"]:
            warn(warning)
    lines = aligned(overview(rows), OVERVIEW_COLUMNS)
    show({"results": rows}, as_json, *lines, written=[folder / "summary.csv", report])
    end_with(failures_in(rows))


def lod(
    asset: o.AssetFile,
    output: Annotated[Path, o.output("FILE", ".glb, .gltf, .fbx, .usdz, .obj or .ply. A chain adds -lod1 and so on.")],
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
    merge: b.Merge = False,
    saliency: o.Saliency = "facemap",
    strength: o.Strength = 1,
    table: o.Table = None,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make one LOD, or a chain of them."""
    mien.lod_chain(
        asset, triangles=b.triangles_of(triangles), ratio=b.ratios_of(ratio), max_error=b.errors_of(max_error),
        method=method, face_share=face_share, lock=lock or (), lock_border=lock_border or (),
        symmetric=symmetric, bake_normals=bake_normals, compress=compress, share=share, merge=merge,
        saliency=saliency, strength=strength, table=table, landmarks=landmarks, seed=seed, output=output, report=report,
        on_written=partial(_show_levels, as_json),
    )  # fmt: skip


def _show_levels(as_json: bool, written: "mien.Written") -> None:
    lines = aligned(written.summary["lods"], ("file", "triangles", "bytes", "screen_height"))
    show(written.summary, as_json, *lines, written=written.paths)


def texture(
    asset: o.AssetFile,
    output: Annotated[Path, o.output("FILE", ".glb, .gltf, .fbx, .usdz or .obj.")],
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
        list[str] | None, Option(metavar="NAME", help="Keep the UVs of this node, mesh or material. Repeatable.")
    ] = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make textures cheaper: fewer bytes, fewer texels, or both."""
    mien.texture(
        asset, bytes=o.bytes_of(byte_count), size=size, webp=webp, compress=compress, lock=lock or (),
        saliency=saliency, strength=strength, table=table, landmarks=landmarks, seed=seed, output=output, report=report,
        on_written=partial(_show_textures, as_json),
    )  # fmt: skip


def _show_textures(as_json: bool, written: "mien.Written") -> None:
    paths, result = written
    lines = aligned(result["images"], ("image", "format", "width", "height", "bytes"))
    show(
        result,
        as_json,
        *lines,
        f"{result['bytes']:,} bytes of textures, from {result['source_bytes']:,}.",
        written=paths,
    )


def pack(
    asset: o.AssetFile,
    output: Annotated[Path, o.output("FILE", ".glb or .vrm.")],
    byte_count: Annotated[
        str | None, Option("--bytes", metavar="N", help="The most bytes for the whole file, such as 300k or 1.5M.")
    ] = None,
    max_error: Annotated[
        float | None, Option(metavar="E", help="A bound on the face, hands and body errors, in place of --bytes.")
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
    mien.pack(
        asset, bytes=o.bytes_of(byte_count), max_error=max_error, ktx2=ktx2, lock=lock or (), saliency=saliency,
        strength=strength, table=table, landmarks=landmarks, seed=seed, output=output, report=report,
        on_written=partial(_show_packed, as_json),
    )  # fmt: skip


def _show_packed(as_json: bool, written: "mien.Written") -> None:
    paths, result = written
    lines = aligned([result], ("file", "bytes", "triangles", "texture_bytes"))
    show(result, as_json, *lines, f"{result['bytes']:,} bytes, from {result['source_bytes']:,}.", written=paths)


def splat(
    asset: o.AssetFile,
    count: Annotated[int, Option(metavar="N", help="The number of splats, which training keeps.")],
    output: Annotated[Path, o.output("FILE", ".ply, .splat, .spz, .glb or .gltf.")],
    steps: Annotated[
        int, Option(metavar="N", help="The steps of training. With 0, the seeded splats are written.")
    ] = 3000,
    views: Annotated[
        Path | None, Option(metavar="DIR", help="Train on these calibrated photos: COLMAP or transforms.json.")
    ] = None,
    degree: Annotated[
        int | None, Option(metavar="0..3", help="The degree of the spherical harmonics. [default: 3; 0 for .splat]")
    ] = None,
    pixels: Annotated[
        int | None, Option(metavar="PX", help="The training pictures' longest side. [default: 512; 800 for photos]")
    ] = None,
    unlit: Annotated[bool, Option("--unlit", help="Use the texture's own colours, without lighting.")] = False,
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
    finished: list[mien.Written] = []  # printed only after the progress bar has gone
    with progress_bar("Steps") as progress:
        mien.splat(
            asset, count=count, steps=steps, views=views, degree=degree, pixels=pixels, unlit=unlit, device=device,
            saliency=saliency, strength=strength, table=table, landmarks=landmarks, seed=seed, output=output,
            keep_axes=keep_axes, report=report, resume=resume, progress=progress, on_written=finished.append,
        )  # fmt: skip
    paths, result = finished[0]
    show(result, as_json, f"{result['splats']:,} splats in {result['bytes']:,} bytes.", written=paths)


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
    comparison = mien.compare(
        reference, *candidates, kind=kind, landmarks=landmarks, table=table, output=output, report=report
    )
    rows = comparison.results
    show({"results": rows}, as_json, *aligned(rows, comparison.columns), written=[output, report])
