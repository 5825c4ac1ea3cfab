"""Simulates a study with observers who answer by Thurstone's model."""

from collections.abc import Iterator, Sequence
from os import PathLike as OsPathLike
from typing import Any

import numpy as np
from scipy.special import ndtr

from mien.arrays import Array
from mien.errors import InputError
from mien.io.files import PathLike
from mien.runtime.batch import Progress
from mien.study.analysis.jods import read_jods
from mien.study.analysis.pairs import JOD, check_condition_count
from mien.study.analysis.sampling import next_batch
from mien.study.analysis.scaling import fit_scale
from mien.study.analysis.trials import Trials
from mien.web.reports.outputs import Outputs

COLUMNS = ("observers", "trials", "error", "random_error", "interval", "slope", "coverage")
MOST_TRIALS = 5_000_000  # of one run
MOST_RUNS = 10_000


def simulate(
    scores: PathLike | Sequence[float] | None = None, *, output: PathLike | None = None, conditions: int = 20,
    spread: float = 3, observers: Sequence[int] = (5, 10, 20, 40), trials: int | None = None, target: float = 0.3,
    runs: int = 10, method: str = "bayes", report: PathLike | None = None, seed: int = 0,
    progress: Progress | None = None,
) -> dict[str, Any]:  # fmt: skip
    """Simulate a pairwise study, to estimate how many observers it needs.

    Parameters
    ----------
    scores : path or sequence of float, optional
        The true scores in JODs, or a table of them such as a pilot study's scale.
    output : path, optional
        A CSV file to write the rows to. By default nothing is written.
    conditions : int, default 20
        Without `scores`: the number of conditions, which are evenly spaced.
    spread : float, default 3
        Without `scores`: the JODs between the worst condition and the best.
    observers : sequence of int, default (5, 10, 20, 40)
        The study sizes to try.
    trials : int, optional
        The number of trials for each observer. By default it is one fewer than there are conditions.
    target : float, default 0.3
        The wanted mean half-width of the 95% intervals, in JODs.
    runs : int, default 10
        The number of simulated studies to average over.
    method : {"bayes", "pwcmp"}, default "bayes"
        The prior on the scores. "pwcmp" reproduces that toolbox, and can diverge if a condition always wins.
    report : path, optional
        An HTML file to write a self-contained page to.
    seed : int, default 0
        Seeds the simulated answers.
    progress : callable, optional
        Called with the number of runs that are done, and their total.

    Returns
    -------
    dict
        `observers_needed` is the estimated number that reaches `target`. `results` has a row for each study size:
        the root mean square `error` in JODs with active sampling, the `random_error` with random pairs, the mean
        half-width of an `interval`, the `slope` against the true scores, and the intervals' `coverage` of them.

    Raises
    ------
    InputError
        If an option is out of range, or the true scores are all equal.
    OutputError
        If an output would replace an input, or cannot be written.
    """
    outputs = Outputs(output, report=report, inputs=[scores] if isinstance(scores, str | OsPathLike) else [])
    truth = _truth(scores, conditions, spread)
    sizes = sorted(set(np.atleast_1d(observers).tolist()))
    each = len(truth) - 1 if trials is None else trials
    if not sizes or min(sizes[0], each, runs) < 1 or not target > 0:
        raise InputError("the observers, trials, runs and target must all be above 0")
    if runs > MOST_RUNS:
        raise InputError(f"{runs:,} runs are over the limit of {MOST_RUNS:,}; a few dozen give steady means")
    if each * sizes[0] < len(truth) - 1 or each * sizes[-1] > MOST_TRIALS:
        raise InputError(
            f"observers × trials must be from {len(truth) - 1:,}, to link all conditions, to {MOST_TRIALS:,}"
        )
    measured = np.zeros((runs, 2, len(sizes), 4))
    for run in range(runs):
        for active in (0, 1):
            random = np.random.default_rng([abs(seed), run, active])
            answers = simulated_trials(truth, sizes[-1], each, random, active=bool(active))
            for k, size in enumerate(sizes):
                first = answers.only(np.arange(size * each))
                measured[run, active, k] = _measure(first, truth, method, samples=100 * active, seed=run)
        if progress:
            progress(run + 1, runs)
    chance, ours = measured.mean(axis=0).round(4).tolist()
    cells = [(n, n * each, own[0], other[0], *own[1:]) for n, own, other in zip(sizes, ours, chance, strict=True)]
    rows = [{k: None if np.isnan(v) else v for k, v in zip(COLUMNS, row, strict=True)} for row in cells]
    result = {"conditions": len(truth), "results": rows, "target": target, "observers_needed": _needed(rows, target)}
    outputs.table(COLUMNS, rows)
    outputs.report_table("A study with simulated observers", COLUMNS, rows, summary_of(result))
    outputs.write()
    return result


def summary_of(result: dict[str, Any]) -> str:
    """Say in one sentence how many observers are needed, or nothing if there are no intervals."""
    needed, target = result["observers_needed"], result["target"]
    return f"About {needed:,} observers give intervals of ±{target} JOD, if they all judge alike." if needed else ""


def _truth(scores: PathLike | Sequence[float] | None, conditions: int, spread: float) -> Array:
    if scores is None:
        check_condition_count(conditions)
        scores = np.linspace(0, spread, conditions).tolist()
    truth = np.array(list(read_jods(scores).values()) if isinstance(scores, str | OsPathLike) else scores, float)
    check_condition_count(len(truth))
    if not 0 < np.ptp(truth) < 1000:
        raise InputError("the true scores must differ, and by under 1,000 JODs")
    return truth - truth.mean()


def simulated_trials(truth: Array, observers: int, each: int, random: np.random.Generator, *, active: bool) -> Trials:
    """Simulate `each` trials for every observer.

    Conditions are named by their numbers, and each batch is chosen from all earlier answers.
    """
    wins, pairs, answers = np.zeros((len(truth),) * 2, int), [], []

    def batches() -> Iterator[Array]:
        while wins.sum() < observers * each:
            yield next_batch(wins, random=random, active=active)

    for batch in batches():
        a_won = random.random(len(batch)) < ndtr((truth[batch[:, 0]] - truth[batch[:, 1]]) / JOD)
        np.add.at(wins, tuple(np.where(a_won[:, None], batch, batch[:, ::-1]).T), 1)
        pairs.append(batch)
        answers.append(a_won)
    count = observers * each
    who = {"observer": (np.arange(count) // each + 1).astype(str)}
    return Trials({"condition": np.vstack(pairs)[:count].astype(str)}, who, np.concatenate(answers)[:count])


def _measure(trials: Trials, truth: Array, method: str, *, samples: int, seed: int) -> tuple[float, ...]:
    """The root mean square error, the intervals' half-width, the slope against the truth, and the coverage."""
    rows = fit_scale(trials, method=method, outliers="none", bootstrap=samples, seed=seed).rows
    jods, low, high = np.array([[row[name] for row in rows] for name in ("jod", "jod_low", "jod_high")], float)
    covered = np.nan if np.isnan(low).any() else np.mean((low <= truth) & (truth <= high))
    return np.sqrt(np.mean((jods - truth) ** 2)), np.mean(high - low) / 2, jods @ truth / (truth @ truth), covered


def _needed(rows: list[dict[str, Any]], target: float) -> int | None:
    """Extrapolate from the row nearest the target. Intervals narrow with the square root of the number of observers."""
    rows = [row for row in rows if row["interval"]]
    near = min(rows, key=lambda row: abs(np.log(row["interval"] / target)), default=None)
    return int(np.ceil(near["observers"] * (near["interval"] / target) ** 2)) if near else None
