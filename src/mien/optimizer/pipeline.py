"""Optimizes one asset: makes its LODs, measures their errors, and writes them with a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from mien.asset import Asset, encode, load
from mien.asset.formats.dispatch import AssetLike
from mien.asset.formats.gltf.write import file_of
from mien.errors import about, warn
from mien.face.landmarks.detection import LandmarksLike
from mien.face.landmarks.landmark_file import encode_landmarks
from mien.io.files import PathLike, read_bytes, total_bytes
from mien.io.outputs.folder import OutputFolder
from mien.optimizer.comparison import Comparison
from mien.optimizer.engines.targets import engine_files, engine_named, file_names, switching
from mien.optimizer.lod.levels import Budget, Level, level_bytes, levels_of
from mien.optimizer.lod.posed_source import is_whole
from mien.optimizer.lod.simplifier import Simplifier
from mien.optimizer.lod.uniform_baseline import compare_levels, with_limited_textures
from mien.optimizer.manifest import MANIFEST, encode_manifest, finished, results_folder
from mien.optimizer.report import page
from mien.optimizer.settings import FEWEST_TRIANGLES, Settings
from mien.optimizer.textures import TextureLimits, TextureOptimizer
from mien.web.reports.outputs import Outputs

# Without a budget, an asset gets up to LEVELS of these triangle counts.
DEFAULT_COUNTS = (32_000, 16_000, 8_000, 4_000, 2_000, 1_000)
LEVELS = 4
LANDMARKS, REPORT = "landmarks.json", "report.html"


@dataclass(frozen=True)
class Plan:
    """All that decides the result, besides the asset. The manifest stores a hash of its `repr`."""

    budget: Budget = field(default_factory=Budget)
    settings: Settings = field(default_factory=Settings)
    textures: TextureLimits = field(default_factory=TextureLimits)
    engine: str | None = None


def optimize(
    asset: AssetLike, output: PathLike, *, triangles: Sequence[int] | None = None,
    ratio: Sequence[float] | None = None, max_error: Sequence[float] | None = None, texture_size: int | None = None,
    texture_bytes: int | None = None, webp: bool = False,
    method: str = "collapse", face_share: float | None = None, lock: Sequence[str] = (),
    lock_border: Sequence[str] = (), symmetric: bool = False, bake_normals: bool = False, compress: str | None = None,
    share: bool = False, merge: bool = False, engine: str | None = None,
    saliency: PathLike = "facemap", strength: float = 1, table: PathLike | None = None,
    landmarks: LandmarksLike = None, seed: int = 0, resume: bool = False, report: PathLike | None = None,
) -> dict[str, Any]:  # fmt: skip
    """Write an asset's LODs as GLB, with `result.json`, `report.html` and any `landmarks.json`, all or nothing.

    Parameters
    ----------
    asset : Asset or path
        The source, which is not changed.
    output : path
        The folder to write into.
    triangles, ratio, max_error : sequence, optional
        As for `lod_chain`. Without any of them, up to four levels are chosen to suit the asset.
    texture_size : int, optional
        The longest side of any image, in pixels. The UVs are laid out anew for it.
    texture_bytes : int, optional
        The most bytes for the images of each level.
    webp : bool, default False
        Write images as WebP. This needs `texture_size` or `texture_bytes`.
    method, face_share, lock, lock_border, symmetric, bake_normals, compress, share, merge
        How to simplify and store the levels, as for `lod` and with the same defaults.
    engine : {"unity", "unreal", "godot", "web", "usd"}, optional
        Write the source and its levels as the one character that this engine imports, in place of a GLB for each
        level. This is the command's --for.
    saliency, strength, table, landmarks, seed
        Where viewers look, and how much that counts, as for `lod` and with the same defaults.
    resume : bool, default False
        Do no work if `output` holds the results of the same file and options.
    report : path, optional
        An .html file for a further copy of the report.

    Returns
    -------
    dict
        What the command prints with --json: the source's counts, and under "lods" the size and errors of each level.

    Raises
    ------
    MienError
        If a budget cannot be met, an input or an option cannot be used, or a file cannot be written.
    """
    budget = Budget.of(triangles, ratio, max_error, required=False)
    settings = Settings(
        method=method, face_share=face_share, lock=lock, lock_border=lock_border, symmetric=symmetric,
        bake_normals=bake_normals, compress=compress, share=share, merge=merge, saliency=saliency, strength=strength,
        table=table, landmarks=landmarks, seed=seed,
    )  # fmt: skip
    plan = Plan(
        budget, settings.absolute(), TextureLimits(texture_bytes, texture_size, webp), engine_named(engine, compress)
    )
    folder = Path(output)
    outputs = Outputs(report=report, inputs=settings.files)
    result, _ = run_plan(asset, folder, plan, resume=resume)
    copy_report(outputs, folder / result["report"])
    return result


def copy_report(outputs: Outputs, written: Path) -> None:
    """Copy the report that `run_plan` has written, if the caller named another place for it."""
    outputs.report(lambda: read_bytes(written))
    outputs.write()


def run_plan(
    given: AssetLike, path: Path, plan: Plan, *, resume: bool = False, extra: Mapping[str, bytes] | None = None
) -> tuple[dict[str, Any], bool]:
    """Do the work of `optimize`. Returns the result, and whether `resume` found it finished.

    The `extra` files are written together with the results.
    """
    with results_folder(path, plan.settings.files) as folder:
        stored = None
        if resume and not isinstance(given, Asset):
            stored = finished(folder, Path(given), repr(plan), plan.settings.files)
        return stored or _optimize_into(folder, load(given), plan, extra or {}), stored is not None


def _optimize_into(folder: OutputFolder, asset: Asset, plan: Plan, extra: Mapping[str, bytes]) -> dict[str, Any]:
    stem, ending = (asset.file.stem, asset.file.suffix.lower()) if asset.file else ("head", "")
    numbers = range(1, (plan.budget.level_count or LEVELS) + 1)
    names = [f"{stem}-lod{k}{'.vrm' if ending == '.vrm' else '.glb'}" for k in numbers]
    names = file_names(plan.engine, stem) if plan.engine else names
    folder.inputs += asset.sources
    folder.check([*names, *extra, REPORT, MANIFEST])
    with about(asset.file):
        made = (_for_engine if plan.engine else _separate_levels)(asset, plan, [folder.path / name for name in names])
    simplifier = made.simplifier
    files = {**extra, REPORT: page.report(made.comparison), **_landmark_file(simplifier, folder)}
    files |= folder.named(made.files)
    result = {
        "file": str(asset.file or ""),
        "triangles": asset.triangle_count,
        "bytes": total_bytes(asset.sources) or None,
        "found": simplifier.anatomy.found,
        "faces": len(simplifier.anatomy.faces),
        "lods": made.rows,
        **({"engine": plan.engine, "files": names} if plan.engine else {}),
        "report": REPORT,
    }
    # The manifest is written last, so that it never exists without the files that it lists.
    files[MANIFEST] = encode_manifest(result, repr(plan), asset.sources, plan.settings.files, files)
    folder.write(files, stem)
    # Further levels of an earlier run on this asset could be mistaken for this run's.
    earlier = [name for name, record in folder.ours.items() if record.recipe == stem or name.startswith(f"{stem}-lod")]
    folder.remove(name for name in (*earlier, LANDMARKS) if name not in files)
    return result


class _Made(NamedTuple):
    simplifier: Simplifier
    comparison: Comparison
    files: dict[Path, bytes]
    rows: list[dict[str, Any]]


def _levels(simplifier: Simplifier, budget: Budget) -> list[Level]:
    chosen = budget != Budget()
    return levels_of(simplifier, budget if chosen else default_budget(simplifier), only_sound=not chosen)


def _separate_levels(asset: Asset, plan: Plan, paths: Sequence[Path]) -> _Made:
    """A file for each level."""
    simplifier = plan.budget.simplifier(asset, plan.settings)
    levels = _levels(simplifier, plan.budget)
    textured = with_limited_textures(simplifier, plan.textures, [level.asset for level in levels])
    levels = [replace(level, asset=made) for level, made in zip(levels, textured, strict=True)]
    paths = paths[: len(levels)]
    encoded = [encode(level.asset, path) for level, path in zip(levels, paths, strict=True)]
    names = [path.name for path in paths]
    comparison = compare_levels(simplifier, levels, names, level_bytes(levels, encoded), plan.textures)
    files = {path: data for own in encoded for path, data in own.items()}
    return _Made(simplifier, comparison, files, _level_rows(comparison, textures=bool(plan.textures)))


def _for_engine(asset: Asset, plan: Plan, paths: Sequence[Path]) -> _Made:
    """One file with the source and all the levels. They share their textures, so the source's are reduced first."""
    assert plan.engine
    compress = (plan.settings.compress or "meshopt") if plan.engine == "web" else "none"
    settings, heads = replace(plan.settings, compress=compress, share=False), None
    if plan.textures:
        textures = TextureOptimizer(asset, settings)
        asset, heads = textures(plan.textures), textures.anatomy.heads
    simplifier = plan.budget.simplifier(asset, settings, heads)
    # A budget that the source already meets gives no level, and two budgets may give the same one.
    by_count = {level.asset.triangle_count: level for level in _levels(simplifier, plan.budget) if level.screen_height}
    levels = [by_count[count] for count in sorted(by_count, reverse=True)]
    names = [f"LOD{k}" for k in range(1, len(levels) + 1)]
    comparison = compare_levels(simplifier, levels, names, [len(file_of(level.asset)) for level in levels])
    rows = [
        {**row, **values, "file": paths[0].name, "level": number}
        for number, (row, values) in enumerate(
            zip(_level_rows(comparison, textures=False), switching(simplifier.original, levels), strict=True), 1
        )
    ]
    return _Made(simplifier, comparison, engine_files(plan.engine, simplifier.original, levels, paths[0]), rows)


def _landmark_file(simplifier: Simplifier, folder: OutputFolder) -> dict[str, bytes]:
    """Return the landmarks' file, or nothing if there is no face, or if the file there is an input or was edited."""
    path = folder.path / LANDMARKS
    if not simplifier.anatomy.faces or any(path.resolve() == file.resolve() for file in simplifier.settings.files):
        return {}
    landmarks = encode_landmarks(*simplifier.anatomy.faces)
    if not folder.is_users(LANDMARKS):
        return {LANDMARKS: landmarks}
    if not path.is_file() or path.read_bytes() != landmarks:
        warn(f"{path}: was edited, so it is left as it is; pass it with --landmarks to use it")
    return {}


def _level_rows(comparison: Comparison, *, textures: bool) -> list[dict[str, Any]]:
    return [
        {
            **entry.describe(textures=textures),
            "screen_height": entry.screen_height,
            "uniform_face": entry.uniform and entry.uniform.describe().get("face"),
            **({"fault": entry.fault} if entry.fault else {}),
        }
        for entry in comparison.entries
    ]


def default_budget(simplifier: Simplifier) -> Budget:
    """Choose counts well under the source's: the highest ones for a whole figure, and the lowest for a head."""
    total = simplifier.asset.triangle_count
    counts = [count for count in DEFAULT_COUNTS if count <= 0.7 * total]
    counts = counts[:LEVELS] if is_whole(simplifier.anatomy) else counts[-LEVELS:]
    return Budget(triangles=counts if len(counts) > 1 else [max(total // k, FEWEST_TRIANGLES) for k in (2, 4)])
