"""Scales a pairwise study, and writes its table, plot and report."""

from collections.abc import Mapping, Sequence

from mien.io.files import PathLike
from mien.study.analysis.scaling import Scale, fit_scale
from mien.study.analysis.trials import TrialsLike, sources_of
from mien.web.reports.outputs import Outputs


def scale(
    trials: TrialsLike, *, output: PathLike | None = None, by: Sequence[str] | str | None = None,
    method: str = "bayes", outliers: str = "mean", bootstrap: int = 100, reference: str | None = None,
    per: str | None = None, columns: Mapping[str, str] | str | None = None, plot: PathLike | None = None,
    report: PathLike | None = None, seed: int = 0,
) -> Scale:  # fmt: skip
    """Turn pairwise trials into scores with 95% intervals, by Thurstone's model.

    Scores are in just-objectionable differences (JODs), and higher is better. If two conditions are one JOD
    apart, 75% of answers prefer the better one.

    Parameters
    ----------
    trials : path, sequence of paths, or Trials
        Tables of pairwise trials, in FaceMap's or pwcmp's layout.
    output : path, optional
        A CSV file to write the rows to. By default nothing is written.
    by : str or sequence of str, optional
        The factors that make a condition, such as "part,level". By default it is the `condition` column, or else
        every factor but the side of the face.
    method : {"bayes", "pwcmp"}, default "bayes"
        The prior on the scores. "pwcmp" reproduces that toolbox, and can diverge if a condition always wins.
    outliers : {"mean", "sum", "none"}, default "mean"
        The test that removes inconsistent observers: by their mean log-likelihood per trial, or by its sum, as
        pwcmp does, which penalises long sessions.
    bootstrap : int, default 100
        How many times the observers are resampled for the intervals.
    reference : str, optional
        The condition whose score is 0. By default the mean score is 0.
    per : str, optional
        A column, such as "scene". Each of its values gets a scale of its own.
    columns : mapping or str, optional
        The column names of another layout, as in "a=left,b=right,choice=answer". The roles are observer, scene,
        a, b, choice, winner and loser.
    plot : path, optional
        A .png, .svg or .pdf file to draw the scale in.
    report : path, optional
        An HTML file to write a self-contained page to.
    seed : int, default 0
        Seeds the resampling.

    Returns
    -------
    Scale
        Its `rows` have the `condition`, `jod`, `jod_low` and `jod_high`. `removed` names the outliers.

    Raises
    ------
    InputError
        If a table or an option is not valid, or the trials do not connect all the conditions.
    OutputError
        If an output would replace an input, or cannot be written.
    """
    outputs = Outputs(output, plot=plot, report=report, inputs=sources_of(trials))
    result = fit_scale(
        trials, by=by, method=method, outliers=outliers, bootstrap=bootstrap, reference=reference, per=per,
        columns=columns, seed=seed,
    )  # fmt: skip
    outputs.table(result.columns, result.rows)
    if plot or report:  # Matplotlib is slow to import
        from mien.study.analysis.figures import scale_figure
        from mien.study.analysis.report import scale_report

        figure = scale_figure(result)
        outputs.plot(lambda: figure)
        outputs.report(lambda: scale_report(result, figure))
    outputs.write()
    return result
