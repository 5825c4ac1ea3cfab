"""From a FaceMap study to a table of how visible each distortion is at each landmark."""

from collections.abc import Mapping
from typing import Any

from mien.errors import InputError, warn
from mien.io.files import PathLike
from mien.io.tables.reading import has_column
from mien.study.analysis.codes import DISTORTIONS, PARTS, REFERENCE
from mien.study.analysis.jods import read_jods
from mien.study.analysis.scaling import scale, screened
from mien.study.analysis.trials import Trials, TrialsLike, paths_of, read_trials


def map(trials: TrialsLike, *, method: str = "bayes", outliers: str = "mean") -> list[dict[str, Any]]:
    """A row for each landmark, with the reference's JOD minus the condition's for each kind, and `overall`.

    In place of trials it takes JOD tables: one by part, one by part and distortion, or both.
    """
    tables: list[PathLike] = [] if isinstance(trials, Trials) else [p for p in paths_of(trials) if has_column(p, "jod")]
    if tables and len(tables) < len(paths_of(trials)):  # type: ignore[arg-type]
        raise InputError("give trials or JOD tables, and not both")
    scales = [read_jods(path) for path in tables] or _scales(read_trials(trials), method, outliers)
    columns = {kind: values for jods in scales for kind, values in visibility(jods).items()}
    lacking = {kind: [name for name in PARTS.values() if name not in values] for kind, values in columns.items()}
    kinds = [kind for kind in (*DISTORTIONS.values(), "overall") if lacking.get(kind) == []]
    if not kinds:
        missing = ", ".join(sorted([*lacking.values(), list(PARTS.values())], key=len)[0])
        raise InputError(f"a map needs the reference and every landmark, scaled without levels; these lack {missing}")
    for kind, names in lacking.items():
        if names:
            warn(f"{kind} is left out, as it was not tested at {', '.join(names)}")
    return [{"landmark": name} | {kind: round(columns[kind][name], 6) for kind in kinds} for name in PARTS.values()]


def _scales(trials: Trials, method: str, outliers: str) -> list[dict[str, float]]:
    if not {"part", "distortion"} <= trials.factors.keys():
        raise InputError("a map needs trials with the columns part_A, part_B, distortion_A and distortion_B")
    kept, _ = screened(trials, method.lower(), outliers.lower())
    fits = (scale(kept, by=by, method=method, outliers="none", bootstrap=0) for by in ("part", "distortion,part"))
    return [{row["condition"]: row["jod"] for row in fit.rows} for fit in fits]


def visibility(jods: Mapping[str, float]) -> dict[str, dict[str, float]]:
    """Reference minus condition, by kind and landmark, from labels such as `r10` or `jpg_r10`."""
    columns: dict[str, dict[str, float]] = {}
    for prefix, kind in (("", "overall"), *((f"{code}_", kind) for code, kind in DISTORTIONS.items())):
        reference = jods.get(f"{REFERENCE}_{REFERENCE}" if prefix else REFERENCE)
        for code, name in PARTS.items():
            if reference is not None and prefix + code in jods:
                columns.setdefault(kind, {})[name] = reference - jods[prefix + code]
    return columns
