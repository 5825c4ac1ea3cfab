"""From a FaceMap study to a table of how visible each distortion is at each landmark."""

from collections.abc import Mapping
from typing import Any

from mien.errors import InputError, warn
from mien.io.files import PathLike
from mien.io.tables.reading import has_column
from mien.study.analysis.codes import DISTORTIONS, PARTS, REFERENCE
from mien.study.analysis.jods import read_jods
from mien.study.analysis.scaling import fit_scale, screened
from mien.study.analysis.trials import Trials, TrialsLike, paths_of, read_trials, sources_of
from mien.web.reports.outputs import Outputs


def map(
    trials: TrialsLike, *, output: PathLike | None = None, method: str = "bayes", outliers: str = "mean",
    report: PathLike | None = None,
) -> list[dict[str, Any]]:  # fmt: skip
    """Make a table of how visible each distortion is at each landmark, for use as a saliency `table`.

    Parameters
    ----------
    trials : path, sequence of paths, or Trials
        The trials of a FaceMap study. They may instead be its JOD tables: one by part, one by part and
        distortion, or both. `method` and `outliers` then play no part.
    output : path, optional
        A CSV file to write the rows to. By default nothing is written.
    method : {"bayes", "pwcmp"}, default "bayes"
        The prior on the scores. "pwcmp" reproduces that toolbox, and can diverge if a condition always wins.
    outliers : {"mean", "sum", "none"}, default "mean"
        The test that removes inconsistent observers: by their mean log-likelihood per trial, or by its sum, as
        pwcmp does, which penalises long sessions.
    report : path, optional
        An HTML file to write a self-contained page to.

    Returns
    -------
    list of dict
        A row for each `landmark`, with a column for each kind of distortion and one named `overall`. A value is
        the reference's JOD minus the condition's, so higher is more visible.

    Raises
    ------
    InputError
        If a table is not valid, or no distortion was tested at every landmark.
    OutputError
        If an output would replace an input, or cannot be written.
    """
    outputs = Outputs(output, report=report, inputs=sources_of(trials))
    rows = _visibility_rows(trials, method, outliers)
    outputs.table(list(rows[0]), rows)
    outputs.report_table("Visibility, in JODs below the reference", list(rows[0]), rows)
    outputs.write()
    return rows


def _visibility_rows(trials: TrialsLike, method: str, outliers: str) -> list[dict[str, Any]]:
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
    fits = (fit_scale(kept, by=by, method=method, outliers="none", bootstrap=0) for by in ("part", "distortion,part"))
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
