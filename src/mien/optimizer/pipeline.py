"""The main job on one asset: LODs, their errors and a report, written as one set of files."""

import glob
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mien.asset import Asset, encode, load
from mien.asset.formats.dispatch import AssetLike
from mien.errors import about, warn
from mien.face.landmarks.landmark_file import encode_landmarks
from mien.io.files import PathLike, total_bytes, write_files
from mien.optimizer.comparison import Comparison, Entry
from mien.optimizer.lod.levels import Budget, Level, level_bytes, levels_of
from mien.optimizer.lod.posed_source import is_whole
from mien.optimizer.lod.simplifier import Simplifier
from mien.optimizer.manifest import MANIFEST, finished, is_edited, manifest
from mien.optimizer.metrics.asset_metric import AssetMetric
from mien.optimizer.report.page import report
from mien.optimizer.settings import FEWEST_TRIANGLES, Settings
from mien.optimizer.textures import TextureLimits, TextureOptimizer

LADDER = (32_000, 16_000, 8_000, 4_000, 2_000, 1_000)
LEVELS = 4


@dataclass(frozen=True)
class Plan:
    """All that decides the result, besides the asset."""

    budget: Budget = field(default_factory=Budget)
    settings: Settings = field(default_factory=Settings)
    textures: TextureLimits = field(default_factory=TextureLimits)

    @classmethod
    def of(
        cls, *, triangles: Sequence[int] | None = None, ratio: Sequence[float] | None = None,
        max_error: Sequence[float] | None = None, texture_size: int | None = None, texture_bytes: int | None = None,
        webp: bool = False, **settings: Any,
    ) -> "Plan":  # fmt: skip
        budget = Budget.of(triangles, ratio, max_error, required=False)
        return cls(budget, Settings(**settings).absolute(), TextureLimits(texture_bytes, texture_size, webp))


def optimize(asset: AssetLike, output: PathLike, *, resume: bool = False, **options: Any) -> dict[str, Any]:
    """Write GLB LODs, `result.json`, `report.html` and any `landmarks.json` into a folder, all or nothing.

    Options are those of `lod_chain`, and for each level `texture_size`, `texture_bytes` and `webp`,
    as for `texture`. Without a budget, up to four levels are
    chosen to suit the asset. Returns what `result.json` holds. With `resume`, a file whose results
    are up to date is not worked on again.
    """
    plan = Plan.of(**options)
    stored = finished(Path(output), Path(asset), repr(plan)) if resume and not isinstance(asset, Asset) else None
    return stored or run_plan(asset, Path(output), plan)


def run_plan(given: AssetLike, folder: Path, plan: Plan, extra: dict[Path, bytes] | None = None) -> dict[str, Any]:
    asset = load(given)
    with about(asset.file):
        simplifier = plan.budget.simplifier(asset, plan.settings)
        chosen = plan.budget != Budget()
        levels = levels_of(simplifier, plan.budget if chosen else default_budget(simplifier), only_sound=not chosen)
        textured = _textured(simplifier, plan.textures, [level.asset for level in levels])
        levels = [replace(level, asset=made) for level, made in zip(levels, textured, strict=True)]
        stem, ending = (asset.file.stem, asset.file.suffix.lower()) if asset.file else ("head", "")
        names = [f"{stem}-lod{k}{'.vrm' if ending == '.vrm' else '.glb'}" for k in range(1, len(levels) + 1)]
        encoded = [encode(level.asset, folder / name) for level, name in zip(levels, names, strict=True)]
        comparison = judged(simplifier, levels, names, level_bytes(levels, encoded), plan.textures)
    files = {**(extra or {}), folder / "report.html": report(comparison)}
    anatomy, marks = simplifier.anatomy, folder / "landmarks.json"
    if anatomy.faces and marks.absolute() not in plan.settings.files:
        landmarks = encode_landmarks(*anatomy.faces)
        if is_edited(marks) and marks.read_bytes() != landmarks:
            warn(f"{marks}: was edited, so it is left as it is; pass it with --landmarks to use it")
        else:
            files[marks] = landmarks
    for own in encoded:
        files |= own
    result = {
        "file": str(asset.file or ""),
        "triangles": asset.triangle_count,
        "bytes": total_bytes(asset.sources) or None,
        "found": anatomy.found,
        "faces": len(anatomy.faces),
        "lods": [
            {
                **e.describe(textures=bool(plan.textures)),
                "screen_height": e.screen_height,
                "uniform_face": e.uniform and e.uniform.describe().get("face"),
                **({"fault": e.fault} if e.fault else {}),
            }
            for e in comparison.entries
        ],
        "report": "report.html",
    }
    inputs = [*asset.sources, *plan.settings.files]
    # Last, so that a receipt is only ever seen with its files.
    files[folder / MANIFEST] = json.dumps(manifest(result, repr(plan), inputs, files), indent=1).encode()
    outdated = [
        path
        for path in (*folder.glob(f"{glob.escape(stem)}-lod*"), *folder.glob("texture_*"), marks)
        if path not in files
        and path.is_file()
        and not is_edited(path)
        and not any(path.samefile(p) for p in inputs if p.exists())
    ]
    write_files(files, inputs=inputs)
    for path in outdated:  # further levels of an earlier run would pass for this one's
        path.unlink(missing_ok=True)
    return result


def _textured(simplifier: Simplifier, limits: TextureLimits | None, levels: list[Asset]) -> list[Asset]:
    """Each level gets a layout of its own, which its larger triangles can follow."""
    if not limits:
        return levels
    texturer = TextureOptimizer(simplifier.original, simplifier.settings, simplifier.anatomy.heads)
    return [texturer(limits, level) for level in levels]


def default_budget(simplifier: Simplifier) -> Budget:
    """Rungs well under the source's count: the highest for a whole figure, the lowest for a head."""
    total = simplifier.asset.triangle_count
    rungs = [count for count in LADDER if count <= 0.7 * total]
    rungs = rungs[:LEVELS] if is_whole(simplifier.anatomy) else rungs[-LEVELS:]
    return Budget(triangles=rungs if len(rungs) > 1 else [max(total // k, FEWEST_TRIANGLES) for k in (2, 4)])


def judged(
    simplifier: Simplifier, levels: Sequence[Level], names: Sequence[str], sizes: Sequence[int],
    textures: TextureLimits | None = None,
) -> Comparison:  # fmt: skip
    """The levels with their errors, each beside the same count spent without saliency."""
    even = replace(simplifier.settings, saliency="uniform", face_share=None, bake_normals=False)
    counts = [level.asset.triangle_count for level in levels]
    evenly = Simplifier(simplifier.original, even, simplifier.anatomy.heads)
    uniform = _textured(evenly, textures, evenly.chain(counts, quiet=True))
    entries = [
        Entry(
            name,
            level.asset,
            simplifier.judge(level.asset),
            level.screen_height,
            Entry("uniform", plain, simplifier.judge(plain, back=False, figure=False)),
            level.fault,
            size,
        )
        for level, name, size, plain in zip(levels, names, sizes, uniform, strict=True)
    ]
    return Comparison(simplifier.reference, entries)


def judged_textures(texturer: TextureOptimizer, limits: TextureLimits, made: Asset, name: str) -> Comparison:
    """An asset's cheaper textures with their errors, beside the same budget spent without saliency."""
    judge, even = AssetMetric(texturer.maps), replace(texturer.settings, saliency="uniform")
    plain = TextureOptimizer(texturer.asset, even, texturer.anatomy.heads)(limits)
    uniform = Entry("uniform", plain, judge(plain, back=False, figure=False))
    return Comparison(texturer.maps, [Entry(name, made, judge(made), uniform=uniform)])
