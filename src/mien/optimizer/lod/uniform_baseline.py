"""Compares levels of detail with a baseline that has the same triangle counts and is made without saliency."""

from collections.abc import Sequence
from dataclasses import replace

from mien.asset import Asset
from mien.optimizer.comparison import Comparison, Entry
from mien.optimizer.lod.levels import Level
from mien.optimizer.lod.simplifier import Simplifier
from mien.optimizer.textures import TextureLimits, TextureOptimizer


def compare_levels(
    simplifier: Simplifier, levels: Sequence[Level], names: Sequence[str], sizes: Sequence[int],
    textures: TextureLimits | None = None,
) -> Comparison:  # fmt: skip
    """Measure the errors of each level, and of its uniform baseline. `sizes` are the levels' bytes."""
    settings = replace(simplifier.settings, saliency="uniform", face_share=None, bake_normals=False, merge=False)
    uniform = Simplifier(simplifier.original, settings, simplifier.anatomy.heads)
    counts = [level.asset.triangle_count for level in levels]
    baselines = with_limited_textures(uniform, textures, uniform.chain(counts, quiet=True))
    entries = [
        Entry(
            name,
            level.asset,
            simplifier.metric(level.asset),
            level.screen_height,
            Entry("uniform", baseline, simplifier.metric(baseline, back=False, figure=False)),
            level.fault,
            size,
        )
        for level, name, size, baseline in zip(levels, names, sizes, baselines, strict=True)
    ]
    return Comparison(simplifier.reference, entries)


def with_limited_textures(simplifier: Simplifier, limits: TextureLimits | None, levels: list[Asset]) -> list[Asset]:
    """Bring each level's textures within `limits`. Each gets its own UV layout, which suits its larger triangles."""
    if not limits:
        return levels
    if simplifier.settings.merge:  # a merged level no longer has the source's parts
        settings = replace(simplifier.settings, lock=())
        return [TextureOptimizer(level, settings, simplifier.anatomy.heads)(limits) for level in levels]
    optimizer = TextureOptimizer(simplifier.original, simplifier.settings, simplifier.anatomy.heads)
    return [optimizer(limits, level) for level in levels]
