"""The command that makes levels of detail."""

from pathlib import Path
from typing import Annotated

from mien.cli import budgets as b
from mien.cli import options as o
from mien.cli.results import ANY, Results
from mien.errors import about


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
