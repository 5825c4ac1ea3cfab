"""The commands that learn an art director's verdicts, and apply them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import progress_bar
from mien.cli.results import ANY, Results

Features = Annotated[
    Path, Option(metavar="FILE.csv|DIR", help="An id and sliders for each head, or meshes of one topology.")
]
_METHOD = "gp, or a row of the table such as svc-ensemble. Those with xgboost need the learn extra."
_RATE = "The share of heads that the expert would reject which may be accepted."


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
