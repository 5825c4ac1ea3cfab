"""The commands that evaluate quality scores against a face recogniser."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mien.cli import options as o
from mien.cli.output import aligned
from mien.cli.results import PLOTS, Results
from mien.errors import InputError
from mien.io.files import output_format
from mien.io.tables import encode_csv

PairsFile = Annotated[Path, Option(metavar="FILE.csv", help="Columns a,b,similarity, and mated if some are not.")]
StartingError = Annotated[float, Option(metavar="SHARE", help="The share of mated pairs that count as errors.")]
Limit = Annotated[float, Option(metavar="SHARE", help="The pAUC runs to this share of pairs discarded.")]


def edc(
    pairs: PairsFile,
    quality: Annotated[Path, Option(metavar="FILE.csv", help="The sample's name, then scores; or OFIQ's CSV.")],
    output: Annotated[Path | None, o.output("FILE", "The plot (.png, .svg, .pdf) or the table (.csv).")] = None,
    starting_error: StartingError = 0.05,
    limit: Limit = 0.2,
    columns: Annotated[str | None, Option(metavar="NAME,...", help="The scores to judge. [default: all]")] = None,
    lower_better: Annotated[str | None, Option(metavar="NAME,...", help="Scores of which less is better.")] = None,
    pose_model: Annotated[str | None, Option(metavar="NAME|FILE", help="Also judge this model of the angles.")] = None,
    curves: Annotated[Path | None, Option(metavar="FILE.csv", help="Also write every step of the curves.")] = None,
    plot: o.Plot = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Judge quality scores by error-versus-discard curves."""
    from mien.quality.evaluation import discard

    drawn = output is not None and output_format(output, (*PLOTS, ".csv")) in PLOTS
    if drawn and plot:
        raise InputError("both -o and --plot name a plot; keep one")
    output, plot = (None, output) if drawn else (output, plot)
    results = Results(output, plot=plot, report=report, inputs=[pairs, quality])
    results.reserve(curves, (".csv",))
    found = discard.edc(
        pairs, quality, starting_error=starting_error, limit=limit, columns=o.names_of(columns),
        lower_better=o.names_of(lower_better), pose_model=pose_model,
    )  # fmt: skip
    results.table(discard.COLUMNS, found.rows)
    if curves:
        results.files[curves] = encode_csv(discard.STEP_COLUMNS, found.steps())
    if plot or report:
        from mien.quality.evaluation.figures import discard_figure, discard_report

        results.plot(figure := discard_figure(found))
        results.report(lambda: discard_report(found, figure))
    results.finish(found.describe(), as_json, found.summary())


def fit(
    pairs: PairsFile,
    quality: Annotated[Path, Option(metavar="FILE.csv", help="The sample's name, then its yaw and pitch.")],
    output: Annotated[Path, o.output("FILE.json", "The model, for --pose-model.")],
    alpha: Annotated[float, Option(metavar="A", help="The lasso's penalty; more gives fewer terms.")] = 1e-6,
    starting_error: StartingError = 0.1,
    limit: Limit = 0.2,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the pose-impact map: .png, .svg or .pdf.")] = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Fit a pose model to your recogniser. Its map shows what each pose costs."""
    from mien.quality.evaluation import discard
    from mien.quality.evaluation import pose_fitting as refit

    results = Results(output, plot=plot, report=report, inputs=[pairs, quality], endings=(".json",))
    found = refit.fit(pairs, quality, alpha=alpha, starting_error=starting_error, limit=limit)
    results.files[output] = found.model.encode()
    if plot or report:
        from mien.quality.evaluation.figures import impact_figure, refit_report

        results.plot(figure := impact_figure(found))
        results.report(lambda: refit_report(found, figure))
    lines = [found.summary()]
    if found.held_out:
        lines += ["On people left out of the fit:", *aligned(found.held_out.rows, discard.COLUMNS)]
    results.finish(found.describe(), as_json, *lines)
