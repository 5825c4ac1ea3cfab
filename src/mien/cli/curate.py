"""The `curate` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien import curate
from mien.cli import options as o
from mien.cli.output import aligned, announcer, end_with, progress_bar, show

Features = Annotated[
    Path, Option(metavar="FILE.csv|DIR", help="An id and sliders for each head, or meshes of one topology.")
]
_METHOD = "gp, or a row of the table such as svc-ensemble. Those with xgboost need the learn extra."
_RATE = "Of the heads that the expert would reject, the share that may be accepted."


def generate(
    output: o.OutputFolder,
    count: Annotated[int, Option("--count", "-n", metavar="N", help="How many heads.")] = 200,
    model: o.HeadModel = None,
    examples: Annotated[
        Path | None, Option(metavar="FILE.csv|DIR", help="Make heads like these: sliders, or a folder of meshes.")
    ] = None,
    spread: Annotated[float, Option(metavar="S", help="Below 1 gives more average heads; above 1, more unusual.")] = 1,
    portraits: Annotated[bool, Option("--portraits/--no-portraits", help="Write a picture of each head.")] = True,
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
    with progress_bar("Heads") as progress:
        made = curate.generate(
            output, count=count, model=model, examples=examples, spread=spread, portraits=portraits, pixels=pixels,
            meshes=meshes, landmarks=landmarks, seed=seed, scheduler=scheduler, resume=resume, progress=progress,
            jobs=o.jobs_for(jobs, count if meshes else count // 4), report=report,
        )  # fmt: skip
    show(made.describe(), as_json, made.summary(), written=[*made.files, report])
    end_with(made.failures)


def serve(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="A folder with portraits/ID.jpg or .png, and optionally heads.csv.")
    ],
    expert: Annotated[str, Option(metavar="NAME", help="The rater who gets the most informative heads.")] = "expert",
    host: o.Host = "127.0.0.1",
    port: o.Port = 8000,
    allow_host: o.AllowHost = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Collect ratings in the browser, until Ctrl+C. They go to DIR/ratings.sqlite."""
    ready = announcer("Raters", as_json)
    curate.serve(folder, ready=ready, expert=expert, host=host, port=port, allow_hosts=allow_host or (), seed=seed)


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder of heads that was or is being served.")],
    output: Annotated[Path, o.output("FILE.csv", "Columns rater,id,accept,chosen.")],
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Write the ratings as a table, also while serving."""
    rows = curate.export(folder, output=output, report=report)
    raters = len({row["rater"] for row in rows})
    summary = f"Ratings: {len(rows):,}. Raters: {raters:,}."
    show({"file": str(output), "ratings": len(rows), "raters": raters}, as_json, summary, written=[output, report])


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
        Path | None, Option(metavar="MODEL", help="Start from this model; replace only the raters in --ratings.")
    ] = None,
    splits: Annotated[int, Option(metavar="N", help="Random splits for the table of methods; 0 skips it.")] = 64,
    jobs: o.Jobs = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Learn the expert's verdicts, with the help of other raters."""
    from mien.curate.acceptability.comparison import COLUMNS

    with progress_bar("Splits") as progress:
        facts = curate.train(
            features, ratings, output, expert=expert, false_accept=false_accept, method=method, update=update,
            splits=splits, seed=seed, jobs=o.jobs_for(jobs, 30 * splits), report=report, progress=progress,
        )  # fmt: skip
    table = aligned(facts["results"], COLUMNS)
    dropped = ", ".join(proxy["rater"] for proxy in facts["proxies"] if not proxy["kept"])
    show(facts, as_json, *table, f"Proxies left out: {dropped}." if dropped else "", written=[output, report])


def apply(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model from `curate train`.")],
    features: Features,
    output: o.Csv = None,
    ratings: Annotated[Path | None, Option(metavar="FILE.csv", help="Ratings of these same heads.")] = None,
    false_accept: Annotated[float | None, Option(metavar="RATE", help=f"{_RATE} [default: the model's]")] = None,
    false_reject: Annotated[float, Option(metavar="RATE", help="The share of good heads that may be rejected.")] = 0.05,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Sort heads into accept, review and reject."""
    from mien.curate.acceptability.verdicts import COLUMNS

    rows = curate.apply(
        model, features, output=output, ratings=ratings, false_accept=false_accept, false_reject=false_reject,
        report=report,
    )  # fmt: skip
    table = [] if output else aligned(rows, COLUMNS)
    show({"results": rows}, as_json, *table, rows.summary(), written=[output, report])
