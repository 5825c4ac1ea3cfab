"""The `study` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import aligned, announcer, progress_bar, show
from mien.io.files import read_text

Folder = Annotated[
    Path, Argument(metavar="DIR", help="A folder from `study distort`, or one of pictures, videos, meshes or splats.")
]
Tables = Annotated[list[Path], Argument(metavar="CSV...", help="Trials, in FaceMap's or pwcmp's layout.")]
By = Annotated[str | None, Option(metavar="NAME,...", help="The factors that make a condition, such as part,level.")]
Method = Annotated[str, Option(metavar="bayes|pwcmp", help="pwcmp reproduces that toolbox, but can diverge.")]
Outliers = Annotated[str, Option(metavar="mean|sum|none", help="sum is pwcmp's test, which penalises long sessions.")]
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
        int | None, Option(metavar="N", help="Use N random points on the face in place of the landmarks.")
    ] = None,
    distortions: Annotated[
        str | None,
        Option(metavar="KIND,...", help="Only these of smoothing, noise, simplification, compression and blur."),
    ] = None,
    levels: Annotated[str | None, Option(metavar="1,2", help="Only these levels; 2 is the stronger.")] = None,
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each stimulus as a whole GLB into this folder.")
    ] = None,
    whole: Annotated[bool, Option("--whole", help="Like --export, into the output's sub-folder `whole`.")] = False,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make the stimuli: five distortions around 32 landmarks."""
    from mien import study

    with progress_bar("Points") as progress:
        result = study.distort(
            asset, output, points=points, random=random, distortions=distortions, levels=levels, export=export,
            whole=whole, landmarks=landmarks, report=report, seed=seed, progress=progress,
        )  # fmt: skip
    summary = f"Made {result['stimuli']:,} stimuli in {result['bytes'] / 1e6:.1f} MB."
    show(result, as_json, summary, written=[f"{output}; open {result['sheet']}", result["export"], report])


def serve(
    folder: Folder,
    task: Annotated[str, Option(metavar="pairs|rating", help="Choose between two, or rate from 1 to 10.")] = "pairs",
    trials: Annotated[
        int | None, Option(metavar="N", help="Trials for each observer. [default: 250, or fewer in a small study]")
    ] = None,
    training: Annotated[int, Option(metavar="N", help="Practice trials, whose answers are stored separately.")] = 5,
    instructions: Annotated[Path | None, Option(metavar="FILE.txt", help="Your own text for the first screen.")] = None,
    question: Annotated[str | None, Option(metavar="TEXT", help="Your own question above each trial.")] = None,
    exclude: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Pairs never to show, as condition_A,condition_B.")
    ] = None,
    sampler: Annotated[str, Option(metavar="active|random", help="active picks the most useful pairs.")] = "active",
    host: o.Host = "127.0.0.1",
    port: o.Port = 8000,
    allow_host: o.AllowHost = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Collect answers in the browser, until Ctrl+C. They go to DIR/study.sqlite."""
    from mien import study

    study.serve(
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
    from mien import study
    from mien.study.server.answers import summary_of

    rows = study.export(folder, output, training=training, report=report)
    result = {"file": str(output), "answers": len(rows), "observers": len({row["observer"] for row in rows})}
    show(result, as_json, summary_of(rows), written=[output, report])


def scale(
    tables: Tables,
    output: o.Csv = None,
    by: By = None,
    method: Method = "bayes",
    outliers: Outliers = "mean",
    bootstrap: Annotated[int, Option(metavar="N", help="Resamplings of the observers, for the intervals.")] = 100,
    reference: Annotated[str | None, Option(metavar="NAME", help="The condition at 0. [default: the mean]")] = None,
    per: Annotated[str | None, Option(metavar="COLUMN", help="Scale each value of this column separately.")] = None,
    columns: Columns = None,
    plot: o.Plot = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Turn trials into JODs with intervals; higher is better."""
    from mien import study

    found = study.scale(
        tables, output=output, by=by, method=method, outliers=outliers, bootstrap=bootstrap, reference=reference,
        per=per, columns=columns, plot=plot, report=report, seed=seed,
    )  # fmt: skip
    table = [] if output else aligned(found.rows, found.columns)
    removed = f" Removed as outliers: {', '.join(found.removed)}." if found.removed else ""
    summary = f"Scaled {len(found.trials):,} trials.{removed}"
    show(found.describe(), as_json, *table, summary, written=[output, plot, report])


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
    from mien import study
    from mien.study.analysis.anova import COLUMNS

    rows = study.anova(
        tables, output=output, by=by, interactions=interactions, method=method, outliers=outliers, columns=columns,
        report=report, seed=seed,
    )  # fmt: skip
    table = [] if output else aligned(rows, COLUMNS)
    show({"results": rows}, as_json, *table, written=[output, report])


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

    rows = study.map(tables, output=output, method=method, outliers=outliers, report=report)
    table = [] if output else aligned(rows, list(rows[0]))
    show({"results": rows}, as_json, *table, written=[output, report])


def simulate(
    output: o.Csv = None,
    scores: Annotated[Path | None, Option(metavar="FILE.csv", help="True JODs, such as a pilot's scale.")] = None,
    conditions: Annotated[int, Option(metavar="N", help="Without --scores: N evenly spaced conditions.")] = 20,
    spread: Annotated[float, Option(metavar="JODS", help="Without --scores: the range of the true scores.")] = 3,
    observers: Annotated[str, Option(metavar="N,N,...", help="The study sizes to try.")] = "5,10,20,40",
    trials: Annotated[int | None, Option(metavar="N", help="Trials for each observer. [default: one batch]")] = None,
    target: Annotated[float, Option(metavar="JODS", help="The wanted half-width of the 95% intervals.")] = 0.3,
    runs: Annotated[int, Option(metavar="N", help="Simulated studies to average over.")] = 10,
    method: Method = "bayes",
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Simulate a study, to learn how many observers it needs."""
    from mien import study
    from mien.study.analysis.simulation import COLUMNS, summary_of

    sizes = o.numbers_of(observers, "--observers", int, "10,20,40")
    with progress_bar("Runs") as progress:
        found = study.simulate(
            scores, output=output, conditions=conditions, spread=spread, observers=sizes, trials=trials, target=target,
            runs=runs, method=method, report=report, seed=seed, progress=progress,
        )  # fmt: skip
    table = [] if output else aligned(found["results"], COLUMNS)
    show(found, as_json, *table, summary_of(found), written=[output, report])
