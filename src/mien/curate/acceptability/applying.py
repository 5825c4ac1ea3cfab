"""Applies a trained model to heads, and writes the verdicts."""

from pathlib import Path

from mien.curate.acceptability.model import Model, load_model
from mien.curate.acceptability.verdicts import COLUMNS, Verdicts, classify
from mien.io.files import PathLike
from mien.web.reports.outputs import Outputs


def apply(
    model: Model | PathLike, features: PathLike, *, output: PathLike | None = None, ratings: PathLike | None = None,
    false_accept: float | None = None, false_reject: float = 0.05, report: PathLike | None = None,
) -> Verdicts:  # fmt: skip
    """Sort heads into "accept", "review" and "reject".

    Parameters
    ----------
    model
        The file that `train` wrote, or the `model` of its result.
    features
        The heads, in the same form as for `train`.
    output
        A .csv file for the rows. By default nothing is written.
    ratings
        Ratings of these same heads; by default none. The proxies' improve the scores, and the expert's are final.
    false_accept
        Of the heads that the expert would reject, the share that is accepted on average. The default is the model's.
    false_reject
        Of the heads that the expert would accept, the share that is rejected on average. The default is 0.05.
    report
        An HTML page to write. By default there is none.

    Returns
    -------
    Verdicts
        A list with a row of `id`, `score` and `verdict` for each head.

    Raises
    ------
    InputError
        If the model is damaged, the features are not those of the model, or a rate is not between 0 and 1.
    OutputError
        If a file cannot be written, or would replace an input.
    """
    model_file = None if isinstance(model, Model) else model
    outputs = Outputs(output, report=report, inputs=[model_file, features, Path(features, "heads.csv"), ratings])
    loaded = model if isinstance(model, Model) else load_model(model)
    verdicts = classify(loaded, features, ratings=ratings, false_accept=false_accept, false_reject=false_reject)
    outputs.table(COLUMNS, verdicts)
    if report:
        from mien.curate.acceptability.report import verdict_report

        outputs.report(lambda: verdict_report(verdicts, Path(features)))
    outputs.write()
    return verdicts
