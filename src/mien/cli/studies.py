"""The commands that analyse and rehearse a pairwise study."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import progress_bar
from mien.cli.results import Results

Tables = Annotated[list[Path], Argument(metavar="CSV...", help="Trials, in FaceMap's or pwcmp's layout.")]
By = Annotated[str | None, Option(metavar="NAME,...", help="The factors that make a condition, such as part,level.")]
Method = Annotated[str, Option(metavar="bayes|pwcmp", help="pwcmp reproduces that toolbox, and can run away.")]
Outliers = Annotated[str, Option(metavar="mean|sum|none", help="sum is pwcmp's test, which punishes long sessions.")]
Columns = Annotated[
    str | None,
    Option(
        metavar="ROLE=NAME,...", help="Another layout's columns. Roles: observer, scene, a, b, choice, winner, loser."
    ),
]


def scale(
    tables: Tables,
    output: o.Csv = None,
    by: By = None,
    method: Method = "bayes",
    outliers: Outliers = "mean",
    bootstrap: Annotated[int, Option(metavar="N", help="Resamplings of the observers, for the intervals.")] = 100,
    reference: Annotated[str | None, Option(metavar="NAME", help="This condition is 0, and not the mean.")] = None,
    per: Annotated[str | None, Option(metavar="COLUMN", help="A scale for each value, such as each scene.")] = None,
    columns: Columns = None,
    plot: o.Plot = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Turn trials into JODs with intervals; higher is better."""
    from mien import study

    results = Results(output, plot=plot, report=report, inputs=tables)
    found = study.scale(
        tables, by=by, method=method, outliers=outliers, bootstrap=bootstrap, reference=reference, per=per,
        columns=columns, seed=seed,
    )  # fmt: skip
    results.table(found.columns, found.rows)
    if plot or report:
        from mien.study.analysis.figures import scale_figure
        from mien.study.analysis.report import scale_report

        results.plot(figure := scale_figure(found))
        results.report(lambda: scale_report(found, figure))
    removed = f" Removed as outliers: {', '.join(found.removed)}." if found.removed else ""
    results.finish(found.describe(), as_json, f"Scaled {len(found.trials):,} trials.{removed}")


def anova(
    tables: Tables,
    output: o.Csv = None,
    by: By = None,
    interactions: Annotated[bool, Option("--interactions", help="Also test each pair of factors.")] = False,
    method: Method = "bayes",
    outliers: Outliers = "mean",
    columns: Columns = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Test which factors matter, in pairwise trials or ratings."""
    from mien.study.analysis import anova as effects

    results = Results(output, report=report, inputs=tables)
    rows = effects.anova(
        tables, by=by, interactions=interactions, method=method, outliers=outliers, columns=columns, seed=seed
    )
    results.table(effects.COLUMNS, rows)
    results.report_table("Effects of the factors", effects.COLUMNS, rows)
    results.finish({"results": rows}, as_json)


def map(
    tables: Annotated[list[Path], Argument(metavar="CSV...", help="Trials of a FaceMap study, or its JOD tables.")],
    output: o.Csv = None,
    method: Method = "bayes",
    outliers: Outliers = "mean",
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make a table for --table; higher is more visible."""
    from mien import study

    results = Results(output, report=report, inputs=tables)
    rows = study.map(tables, method=method, outliers=outliers)
    results.table(list(rows[0]), rows)
    results.report_table("Visibility, in JODs below the reference", list(rows[0]), rows)
    results.finish({"results": rows}, as_json)


def simulate(
    output: o.Csv = None,
    scores: Annotated[Path | None, Option(metavar="FILE.csv", help="True JODs, such as a pilot's scale.")] = None,
    conditions: Annotated[int, Option(metavar="N", help="Without --scores: so many conditions, evenly spaced.")] = 20,
    spread: Annotated[float, Option(metavar="JODS", help="Without --scores: from the worst to the best.")] = 3,
    observers: Annotated[str, Option(metavar="N,N,...", help="The study sizes to try.")] = "5,10,20,40",
    trials: Annotated[int | None, Option(metavar="N", help="For each observer. [default: one batch]")] = None,
    target: Annotated[float, Option(metavar="JODS", help="The wanted half-width of the 95% intervals.")] = 0.3,
    runs: Annotated[int, Option(metavar="N", help="Simulated studies to average over.")] = 10,
    method: Method = "bayes",
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Rehearse a study, to learn how many observers it needs."""
    from mien.study.analysis import simulation

    results = Results(output, report=report, inputs=[scores])
    sizes = o.numbers_of(observers, "--observers", int, "10,20,40")
    with progress_bar("Runs") as progress:
        found = simulation.simulate(
            scores, conditions=conditions, spread=spread, observers=sizes, trials=trials, target=target, runs=runs,
            method=method, seed=seed, progress=progress,
        )  # fmt: skip
    needed = found["observers_needed"]
    summary = f"About {needed:,} observers give intervals of ±{target} JOD, if they all judge alike." if needed else ""
    results.table(simulation.COLUMNS, found["results"])
    results.report_table("A study with simulated observers", simulation.COLUMNS, found["results"], summary)
    results.finish(found, as_json, summary)
