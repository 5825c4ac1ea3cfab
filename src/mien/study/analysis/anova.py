"""Which factors matter: an analysis of variance on JODs or ratings, and tests that permute observers."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.special import chdtrc, fdtrc

from mien.arrays import Array
from mien.errors import InputError, about
from mien.io.tables.reading import has_column, read_table
from mien.io.tables.table import usual_spellings
from mien.study.analysis.codes import REFERENCE
from mien.study.analysis.design import Design
from mien.study.analysis.pairs import JOD, MOST_CONDITIONS, log_chance
from mien.study.analysis.scaling import screened
from mien.study.analysis.trials import SIDE, Trials, TrialsLike, paths_of, read_trials

COLUMNS = ("factor", "test", "df", "statistic", "p", "share")
PERMUTATIONS = 1999


def anova(
    trials: TrialsLike, *, by: Sequence[str] | str | None = None, interactions: bool = False, method: str = "bayes",
    outliers: str = "mean", columns: Mapping[str, str] | str | None = None, seed: int = 0,
) -> list[dict[str, Any]]:  # fmt: skip
    """A row of `COLUMNS` for each factor. It takes pairwise trials, or ratings as `export` writes them."""
    if not isinstance(trials, Trials) and all(has_column(path, "rating") for path in paths_of(trials)):
        return linear_model(*_ratings(trials), interactions=interactions)
    given, random = read_trials(trials, columns), np.random.default_rng(abs(seed))
    factors = given.chosen(by)
    kept, _ = screened(given, method.lower(), outliers.lower())
    design = Design(kept, factors, method.lower())
    design.check_connected()
    if len(factors) > 1:  # the reference belongs to no level of any factor
        tested = ~(design.values == REFERENCE).any(axis=1)
        levels = dict(zip(factors, design.values[tested].T, strict=True))
        rows = linear_model(JOD * design.scores[tested], levels, interactions=interactions)
    else:
        ratio, df = (
            2 * (design.pairs.misfit(0 * design.scores)[0] - design.pairs.misfit(design.scores)[0]),
            design.pairs.count - 1,
        )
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
        usual = usual_spellings(cells := [cell[:200] for table in tables for cell in table.column(name)])
        factors[name] = np.array([usual[cell] for cell in cells])
    return np.concatenate(values), factors


def linear_model(values: Array, factors: Mapping[str, Array], *, interactions: bool) -> list[dict[str, Any]]:
    """Type II sums of squares, which do not depend on the factors' order. `share` is of the whole variance."""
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
        """The squares that are left, and the rank."""
        blocks = [np.zeros(len(values), int), *(codes[term] for term in terms)]
        matrix = sparse.hstack([sparse.csr_array((np.ones(len(b)), (np.arange(len(b)), b))) for b in blocks])
        sizes, axes = eigh((matrix.T @ matrix).toarray())
        real = sizes > 1e-9 * sizes[-1]
        return values @ values - (((matrix.T @ values) @ axes[:, real]) ** 2 / sizes[real]).sum(), int(real.sum())

    left, rank = fit(list(codes))
    if rank >= len(values) or left <= 1e-12 * (values @ values):
        raise InputError("the model fits every value, which leaves nothing to test against; use fewer terms")
    rows = []
    for term in codes:
        others = [other for other in codes if not set(term) <= set(other)]
        (before, fewer), (after, more) = fit(others), fit([*others, term])
        if more > fewer:
            ratio = max(before - after, 0) / (more - fewer) / (left / (len(values) - rank))
            p, share = (
                fdtrc(more - fewer, len(values) - rank, ratio),
                round(float((before - after) / (values @ values)), 4),
            )
            rows.append(_row(" × ".join(term), "F", more - fewer, ratio, p, share))
    return rows


def _surprises(design: Design) -> Array:
    """(T,) how hard each answer pulls its winner above its loser."""
    return log_chance(design.scores[design.winners] - design.scores[design.losers])[1]


def _scene_test(trials: Trials, design: Design, random: np.random.Generator) -> list[dict[str, Any]]:
    """Do scenes pull the conditions their own ways? A linear model cannot tell, as each scene's zero is arbitrary.

    Observers who saw one scene swap scenes with each other, and those who saw several swap their own.
    """
    names, scene = np.unique(trials.columns.get("scene", ()), return_inverse=True)
    if len(names) < 2 or len(design.observers) < 2:
        return []
    keys, visit = np.unique(design.observer * len(names) + scene, return_inverse=True)
    who, scenes = np.divmod(keys, len(names))
    pull, cells = _surprises(design), (np.tile(visit, 2), np.r_[design.winners, design.losers])
    pulls = sparse.csr_array((np.r_[pull, -pull], cells)).toarray()
    circle = np.where(np.bincount(who)[who] > 1, who, -1)

    def statistic(labels: Array) -> float:
        members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
        return float(((members @ pulls) ** 2 / (members @ pulls**2 + 1)).sum())

    found, shuffled, beaten = statistic(scenes), scenes.copy(), 1
    for _ in range(PERMUTATIONS):
        shuffled[np.argsort(circle, kind="stable")] = scenes[np.lexsort((random.random(len(circle)), circle))]
        beaten += statistic(shuffled) >= found * (1 - 1e-12)
    return [_row("scene", "permutation", None, found, beaten / (PERMUTATIONS + 1))]


def _side_test(trials: Trials, design: Design, random: np.random.Generator) -> list[dict[str, Any]]:
    """Is the face's left judged otherwise than its right? Each observer's sum of pulls may have either sign."""
    sides = trials.factors.get(SIDE, np.full((len(trials), 2), ""))
    lean = ((sides == "left") * 1 - (sides == "right")) @ (1, -1) * np.where(trials.a_won, 1, -1)
    sums = np.bincount(design.observer, _surprises(design) * lean)
    if len(sums) < 2 or not sums.any():
        return []
    flipped = np.abs(random.choice((-1, 1), (PERMUTATIONS, len(sums))) @ sums)
    beaten = 1 + (flipped >= abs(sums.sum()) * (1 - 1e-12)).sum()
    return [_row(SIDE, "permutation", None, sums.sum() / np.linalg.norm(sums), beaten / (PERMUTATIONS + 1))]
