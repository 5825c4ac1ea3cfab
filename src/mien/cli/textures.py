"""The command that makes textures cheaper."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mien.cli import budgets as b
from mien.cli import options as o
from mien.cli.results import ANY, Results
from mien.errors import about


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
