"""Tests which factors matter: an analysis of variance on JODs or ratings, and permutation tests over observers."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.special import chdtrc, fdtrc

from mien.arrays import Array
from mien.errors import InputError, about
from mien.io.files import PathLike
from mien.io.tables.reading import has_column, read_table
from mien.io.tables.spellings import usual_spellings
from mien.study.analysis.codes import REFERENCE
from mien.study.analysis.design import Design
from mien.study.analysis.pairs import JOD, MOST_CONDITIONS, log_chance
from mien.study.analysis.scaling import screened
from mien.study.analysis.trials import SIDE, Trials, TrialsLike, paths_of, read_trials, sources_of
from mien.web.reports.outputs import Outputs

COLUMNS = ("factor", "test", "df", "statistic", "p", "share")
PERMUTATIONS = 1999  # the smallest possible p is then 0.0005; more would take longer


def anova(
    trials: TrialsLike, *, output: PathLike | None = None, by: Sequence[str] | str | None = None,
    interactions: bool = False, method: str = "bayes", outliers: str = "mean",
    columns: Mapping[str, str] | str | None = None, report: PathLike | None = None, seed: int = 0,
) -> list[dict[str, Any]]:  # fmt: skip
    """Test which factors of a study affect its results.

    Several factors get a type II analysis of variance on the conditions' JODs, and a single factor gets a
    likelihood-ratio test. The scene and the side of the face get permutation tests.

    Parameters
    ----------
    trials : path, sequence of paths, or Trials
        Tables of pairwise trials, in FaceMap's or pwcmp's layout.
        They may instead be ratings, as `export` writes them. The factors are then the condition, the scene and the
        observer, and `by`, `method`, `outliers`, `columns` and `seed` play no part.
    output : path, optional
        A CSV file to write the rows to. By default nothing is written.
    by : str or sequence of str, optional
        The factors that make a condition, such as "part,level". By default it is the `condition` column, or else
        every factor but the side of the face.
    interactions : bool, default False
        Also test the interaction of each pair of factors.
    method : {"bayes", "pwcmp"}, default "bayes"
        The prior on the scores. "pwcmp" reproduces that toolbox, and can diverge if a condition always wins.
    outliers : {"mean", "sum", "none"}, default "mean"
        The test that removes inconsistent observers: by their mean log-likelihood per trial, or by its sum, as
        pwcmp does, which penalises long sessions.
    columns : mapping or str, optional
        The column names of another layout, as in "a=left,b=right,choice=answer". The roles are observer, scene,
        a, b, choice, winner and loser.
    report : path, optional
        An HTML file to write a self-contained page to.
    seed : int, default 0
        Seeds the permutation tests.

    Returns
    -------
    list of dict
        A row for each `factor`, with its `test`, `df`, `statistic`, `p`, and `share` of the total variance.

    Raises
    ------
    InputError
        If a table or an option is not valid, or the model leaves no residual to test against.
    OutputError
        If an output would replace an input, or cannot be written.
    """
    outputs = Outputs(output, report=report, inputs=sources_of(trials))
    if not isinstance(trials, Trials) and all(has_column(path, "rating") for path in paths_of(trials)):
        rows = linear_model(*_ratings(trials), interactions=interactions)
    else:
        rows = _pairwise_tests(read_trials(trials, columns), by, method, outliers, seed, interactions=interactions)
    outputs.table(COLUMNS, rows)
    outputs.report_table("Effects of the factors", COLUMNS, rows)
    outputs.write()
    return rows


def _pairwise_tests(
    given: Trials, by: Sequence[str] | str | None, method: str, outliers: str, seed: int, *, interactions: bool
) -> list[dict[str, Any]]:
    random = np.random.default_rng(abs(seed))
    factors = given.chosen(by)
    kept, _ = screened(given, method.lower(), outliers.lower())
    design = Design(kept, factors, method.lower())
    design.check_connected()
    if len(factors) > 1:  # the reference belongs to no level of any factor
        tested = ~(design.values == REFERENCE).any(axis=1)
        levels = dict(zip(factors, design.values[tested].T, strict=True))
        rows = linear_model(JOD * design.scores[tested], levels, interactions=interactions)
    else:
        ratio = 2 * (design.pairs.loss(0 * design.scores)[0] - design.pairs.loss(design.scores)[0])
        df = design.pairs.count - 1
        rows = [_row(factors[0], "likelihood ratio", df, ratio, chdtrc(df, max(ratio, 0)))]
    if "observer" in kept.columns:
        rows += _scene_test(kept, design, random) + _side_test(kept, design, random)
    return rows


def _row(
    factor: str, test: str, df: int | None, statistic: float, p: float, share: float | None = None
) -> dict[str, Any]:
    return dict(zip(COLUMNS, (factor, test, df, round(float(statistic), 4), float(f"{p:.3g}"), share), strict=True))


def _ratings(given: Any) -> tuple[Array, dict[str, Array]]:
    values, tables = [], []
    for path in paths_of(given):
        with about(path):
            tables.append(read_table(path, having=("rating",)))
            values.append(tables[-1].numbers("rating"))
    factors = {}
    for name in (name for name in ("condition", "scene", "observer") if all(name in table for table in tables)):
        cells = [cell[:200] for table in tables for cell in table.column(name)]
        usual = usual_spellings(cells, name, ids=name != "condition")
        factors[name] = np.array([usual[cell] for cell in cells])
    return np.concatenate(values), factors


def linear_model(values: Array, factors: Mapping[str, Array], *, interactions: bool) -> list[dict[str, Any]]:
    """Test each term by its type II sum of squares, which does not depend on the order of the factors.

    A row's `share` is that sum divided by the total sum of squares.
    """
    codes: dict[tuple[str, ...], Array] = {
        (name,): np.unique(levels, return_inverse=True)[1] for name, levels in factors.items()
    }
    codes = {term: code for term, code in codes.items() if code.any()}
    for a, b in list(combinations(codes, 2)) if interactions else ():
        codes[a + b] = np.unique(codes[a] * len(values) + codes[b], return_inverse=True)[1]
    if not codes or sum(code.max() + 1 for code in codes.values()) > MOST_CONDITIONS:
        raise InputError(f"the model needs factors that vary, with at most {MOST_CONDITIONS:,} levels in all")
    values = values - values.mean()

    def fit(terms: list[tuple[str, ...]]) -> tuple[float, int]:
        """Return the residual sum of squares of a model with these terms, and its rank."""
        blocks = [np.zeros(len(values), int), *(codes[term] for term in terms)]
        matrix = sparse.hstack([sparse.csr_array((np.ones(len(b)), (np.arange(len(b)), b))) for b in blocks])
        eigenvalues, axes = eigh((matrix.T @ matrix).toarray())
        nonzero = eigenvalues > 1e-9 * eigenvalues[-1]
        explained = (((matrix.T @ values) @ axes[:, nonzero]) ** 2 / eigenvalues[nonzero]).sum()
        return values @ values - explained, int(nonzero.sum())

    residual, rank = fit(list(codes))
    residual_df = len(values) - rank
    if residual_df <= 0 or residual <= 1e-12 * (values @ values):
        raise InputError("the model fits every value, which leaves nothing to test against; use fewer terms")
    rows = []
    for term in codes:
        others = [other for other in codes if not set(term) <= set(other)]  # without the terms that contain this one
        residual_without, rank_without = fit(others)
        residual_with, rank_with = fit([*others, term])
        squares, df = residual_without - residual_with, rank_with - rank_without
        if df > 0:
            ratio = max(squares, 0) / df / (residual / residual_df)
            share = round(float(squares / (values @ values)), 4)
            rows.append(_row(" × ".join(term), "F", df, ratio, fdtrc(df, residual_df, ratio), share))
    return rows


def _residuals(design: Design) -> Array:
    """(T,) the slope of each answer's log-likelihood. It is large for an answer that the fit did not expect."""
    return log_chance(design.scores[design.winners] - design.scores[design.losers])[1]


def _scene_test(trials: Trials, design: Design, random: np.random.Generator) -> list[dict[str, Any]]:
    """Test whether the conditions' scores differ between scenes.

    A linear model cannot test this, because each scene's zero is arbitrary. So the scene labels are permuted: among the
    observers who saw one scene, and within each observer who saw several.
    """
    names, scene = np.unique(trials.columns.get("scene", ()), return_inverse=True)
    if len(names) < 2 or len(design.observers) < 2:
        return []
    keys, visit = np.unique(design.observer * len(names) + scene, return_inverse=True)
    who, scenes = np.divmod(keys, len(names))
    residual = _residuals(design)
    cells = (np.tile(visit, 2), np.r_[design.winners, design.losers])
    sums = sparse.csr_array((np.r_[residual, -residual], cells)).toarray()
    stratum = np.where(np.bincount(who)[who] > 1, who, -1)

    def statistic(labels: Array) -> float:
        members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
        return float(((members @ sums) ** 2 / (members @ sums**2 + 1)).sum())

    found = statistic(scenes)
    shuffled = scenes.copy()
    as_extreme = 1  # the observed labelling counts
    for _ in range(PERMUTATIONS):
        shuffled[np.argsort(stratum, kind="stable")] = scenes[np.lexsort((random.random(len(stratum)), stratum))]
        as_extreme += statistic(shuffled) >= found * (1 - 1e-12)
    return [_row("scene", "permutation", None, found, as_extreme / (PERMUTATIONS + 1))]


def _side_test(trials: Trials, design: Design, random: np.random.Generator) -> list[dict[str, Any]]:
    """Test whether the left and the right of the face differ, by flipping the sign of each observer's residuals."""
    sides = trials.factors.get(SIDE, np.full((len(trials), 2), ""))
    lean = ((sides == "left") * 1 - (sides == "right")) @ (1, -1) * np.where(trials.a_won, 1, -1)
    sums = np.bincount(design.observer, _residuals(design) * lean)
    if len(sums) < 2 or not sums.any():
        return []
    flipped = np.abs(random.choice((-1, 1), (PERMUTATIONS, len(sums))) @ sums)
    as_extreme = 1 + (flipped >= abs(sums.sum()) * (1 - 1e-12)).sum()
    return [_row(SIDE, "permutation", None, sums.sum() / np.linalg.norm(sums), as_extreme / (PERMUTATIONS + 1))]
