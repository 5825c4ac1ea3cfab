"""The `curate` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import announcer, end_with, progress_bar
from mien.cli.results import ANY, Results

Features = Annotated[
    Path, Option(metavar="FILE.csv|DIR", help="An id and sliders for each head, or meshes of one topology.")
]
_METHOD = "gp, or a row of the table such as svc-ensemble. Those with xgboost need the learn extra."
_RATE = "The share of heads that the expert would reject which may be accepted."


def generate(
    output: o.OutputFolder,
    count: Annotated[int, Option("--count", "-n", metavar="N", help="How many heads.")] = 200,
    model: o.HeadModel = None,
    examples: Annotated[
        Path | None, Option(metavar="FILE.csv|DIR", help="Make heads like these: sliders, or a folder of meshes.")
    ] = None,
    spread: Annotated[float, Option(metavar="S", help="Below 1 is nearer the average head, and above 1 bolder.")] = 1,
    portraits: Annotated[bool, Option("--portraits/--no-portraits", help="A picture of each head.")] = True,
    pixels: o.Pixels = 256,
    meshes: Annotated[str | None, Option(metavar="glb|obj|ply", help="Also write each head as a mesh.")] = None,
    landmarks: o.Landmarks = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make natural, varied heads: sliders, portraits and meshes."""
    from mien import curate

    results = Results(report=report, inputs=[model, examples, landmarks])
    with progress_bar("Heads") as progress:
        made = curate.generate(
            output, count=count, model=model, examples=examples, spread=spread, portraits=portraits, pixels=pixels,
            meshes=meshes, landmarks=landmarks, seed=seed, scheduler=scheduler, resume=resume, progress=progress,
            jobs=o.jobs_for(jobs, count if meshes else count // 4),
        )  # fmt: skip
    results.report(made.report)
    results.finish(made.describe(), as_json, made.summary(), written=made.files)
    end_with(made.failures)


def serve(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="With portraits/ID.jpg or .png, and heads.csv if you have it.")
    ],
    expert: Annotated[str, Option(metavar="NAME", help="The rater who gets the heads that teach most.")] = "expert",
    host: o.Host = "127.0.0.1",
    port: o.Port = 8000,
    allow_host: o.AllowHost = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Collect ratings in the browser, until Ctrl+C. They go to DIR/ratings.sqlite."""
    from mien.curate import server as live

    ready = announcer("Raters", as_json)
    live.serve(folder, ready=ready, expert=expert, host=host, port=port, allow_hosts=allow_host or (), seed=seed)


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder of heads that was or is being served.")],
    output: Annotated[Path, o.output("FILE.csv", "Columns rater,id,accept,chosen.")],
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Write the ratings as a table, also while serving."""
    from mien.curate import server as live

    results = Results(report=report)
    rows = live.export(folder, output)
    raters = len({row["rater"] for row in rows})
    summary = f"Ratings: {len(rows):,}. Raters: {raters:,}."
    results.report_table("Ratings", (), rows, summary)
    results.finish({"file": str(output), "ratings": len(rows), "raters": raters}, as_json, summary, written=[output])


def train(
    features: Features,
    ratings: Annotated[Path, Option(metavar="FILE.csv", help="Columns rater,id,accept.")],
    output: Annotated[Path, o.output("MODEL", "The model's file.")],
    expert: Annotated[str, Option(metavar="NAME", help="The rater whose verdicts are to be learned.")] = "expert",
    false_accept: Annotated[float, Option(metavar="RATE", help=_RATE)] = 0.02,
    method: Annotated[
        str, Option(metavar="NAME", callback=o.needing("learn", "xgboost", prefix="xgboost"), help=_METHOD)
    ] = "gp",
    update: Annotated[
        Path | None, Option(metavar="MODEL", help="Keep this model, but for the raters in --ratings.")
    ] = None,
    splits: Annotated[int, Option(metavar="N", help="Random splits for the table of methods; 0 skips it.")] = 64,
    jobs: o.Jobs = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Learn the expert's verdicts, with the help of other raters."""
    from mien.curate.acceptability import comparison, training

    results = Results(output, endings=ANY, report=report, inputs=[features, ratings, update])
    with progress_bar("Splits") as progress:
        facts = training.train(
            features, ratings, output, expert=expert, false_accept=false_accept, method=method, update=update,
            splits=splits, seed=seed, jobs=o.jobs_for(jobs, 30 * splits), progress=progress,
        )  # fmt: skip
    results.show(comparison.COLUMNS, facts["results"])
    if report:
        from mien.curate.acceptability.report import model_sections
        from mien.web.reports.document import document

        results.report(lambda: document("A trained curator", "", model_sections(facts)))
    dropped = ", ".join(proxy["rater"] for proxy in facts["proxies"] if not proxy["kept"])
    results.finish(facts, as_json, f"Proxies left out: {dropped}." if dropped else "", written=[output])


def apply(
    model: Annotated[Path, Argument(metavar="MODEL", help="From `curate train`.")],
    features: Features,
    output: o.Csv = None,
    ratings: Annotated[Path | None, Option(metavar="FILE.csv", help="Ratings of these very heads.")] = None,
    false_accept: Annotated[float | None, Option(metavar="RATE", help=f"{_RATE} [default: the model's]")] = None,
    false_reject: Annotated[float, Option(metavar="RATE", help="The same for good heads that are rejected.")] = 0.05,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Sort heads into accept, review and reject."""
    from mien.curate.acceptability.verdicts import COLUMNS, judge

    results = Results(output, report=report, inputs=[model, features, features / "heads.csv", ratings])
    judged = judge(model, features, ratings=ratings, false_accept=false_accept, false_reject=false_reject)
    results.table(COLUMNS, judged.rows)
    if report:
        from mien.curate.acceptability.report import verdict_report

        results.report(lambda: verdict_report(judged, features))
    results.finish({"results": judged.rows}, as_json, judged.summary())
