"""The `study` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import announcer, progress_bar
from mien.cli.results import Results
from mien.io.files import read_text

Folder = Annotated[
    Path, Argument(metavar="DIR", help="A folder from `study distort`, or one of pictures, videos, meshes or splats.")
]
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


def distort(
    asset: o.AssetFile,
    output: o.OutputFolder,
    points: Annotated[
        str | None, Option(metavar="NAME,...", help="Only these landmarks, such as nose_tip, eye_left, eye or r10.")
    ] = None,
    random: Annotated[
        int | None, Option(metavar="N", help="So many random points on the face, in place of the landmarks.")
    ] = None,
    distortions: Annotated[
        str | None,
        Option(metavar="KIND,...", help="Only these of smoothing, noise, simplification, compression and blur."),
    ] = None,
    levels: Annotated[str | None, Option(metavar="1,2", help="Only these levels; 2 is the stronger.")] = None,
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each stimulus as a whole GLB into this folder.")
    ] = None,
    whole: Annotated[bool, Option("--whole", help="As --export, into the output's folder `whole`.")] = False,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make the stimuli: five distortions around 32 landmarks."""
    given = {name: value for name, value in locals().items() if name != "as_json"}
    from mien.study import stimuli

    with progress_bar("Points") as progress:
        result = stimuli.distort(**given, progress=progress)
    summary = f"Made {result['stimuli']:,} stimuli in {result['bytes'] / 1e6:.1f} MB."
    Results().finish(result, as_json, summary, written=[f"{output}; open {result['sheet']}", result["export"], report])


def serve(
    folder: Folder,
    task: Annotated[str, Option(metavar="pairs|rating", help="Choose between two, or rate from 1 to 10.")] = "pairs",
    trials: Annotated[
        int | None, Option(metavar="N", help="For each observer. [default: 250, or fewer in a small study]")
    ] = None,
    training: Annotated[int, Option(metavar="N", help="Practice trials, whose answers are kept apart.")] = 5,
    instructions: Annotated[Path | None, Option(metavar="FILE.txt", help="Your own text for the first screen.")] = None,
    question: Annotated[str | None, Option(metavar="TEXT", help="Your own question above each trial.")] = None,
    exclude: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Pairs never to show, as condition_A,condition_B.")
    ] = None,
    sampler: Annotated[str, Option(metavar="active|random", help="active shows the pairs that teach most.")] = "active",
    host: o.Host = "127.0.0.1",
    port: o.Port = 8000,
    allow_host: o.AllowHost = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Collect answers in the browser, until Ctrl+C. They go to DIR/study.sqlite."""
    from mien.study import server as live

    live.serve(
        folder,
        ready=announcer("Observers", as_json),
        task=task,
        trials=trials,
        training=training,
        instructions=read_text(instructions) if instructions else None,
        question=question,
        exclude=exclude,
        sampler=sampler,
        host=host,
        port=port,
        allow_hosts=allow_host or (),
        seed=seed,
    )


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder of a study that was or is being served.")],
    output: Annotated[Path, o.output("FILE.csv", "A row for each answer.")],
    training: Annotated[bool, Option("--training", help="The practice answers, in place of the study's.")] = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Write the answers as a table, also while serving."""
    from mien.study import server as live

    results = Results(report=report)
    rows = live.export(folder, output, training=training)
    observers = len({row["observer"] for row in rows})
    summary = f"Answers: {len(rows):,}. Observers: {observers:,}."
    results.report_table("Answers", (), rows, summary)
    result = {"file": str(output), "answers": len(rows), "observers": observers}
    results.finish(result, as_json, summary, written=[output])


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
