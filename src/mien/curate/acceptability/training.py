"""Learns the expert's verdicts from their ratings and their proxies'."""

from collections.abc import Callable

import numpy as np

from mien.arrays import Array
from mien.curate.acceptability.comparison import compared
from mien.curate.acceptability.ensembles import installed
from mien.curate.acceptability.features import Scaler, read_features
from mien.curate.acceptability.model import METHODS, Model, described, learn, load_model
from mien.curate.acceptability.ratings import Ratings, read_ratings
from mien.curate.acceptability.thresholds import check_rate, held_out_scores, shortfall
from mien.errors import InputError, about, warn
from mien.io.files import PathLike
from mien.io.stored import Trained
from mien.io.tables.cells import loose
from mien.runtime.blas import sized_threads
from mien.web.reports.outputs import ANY, Outputs

FEWEST, MOST = 3, 3000  # The fewest of each verdict that the expert must give, and the most ratings in all.


def train(
    features: PathLike, ratings: PathLike, output: PathLike | None = None, *, expert: str = "expert",
    false_accept: float = 0.02, method: str = "gp", update: PathLike | None = None, splits: int = 64, seed: int = 0,
    jobs: int = 1, report: PathLike | None = None, progress: Callable[[int, int], None] | None = None,
) -> Trained:  # fmt: skip
    """Learn which heads an expert accepts, from the ratings of the expert and of other raters, called proxies.

    Parameters
    ----------
    features
        A table with an id and the sliders of each head, or a folder of meshes of one topology.
    ratings
        A table with the columns `rater`, `id` and `accept`.
    output
        The model's file, with any ending. By default nothing is written.
    expert
        The name of the rater whose verdicts are learned. The default is "expert".
    false_accept
        Of the heads that the expert would reject, the share that may be accepted. The default is 0.02.
    method
        "gp" (the default) for a Gaussian process, or one of the paper's methods, such as "svc-ensemble".
    update
        The file of an earlier model. Its method, expert and ratings are kept, except those of the raters in `ratings`.
        If the expert is not among these, only the proxies are trained again. By default a new model is made.
    splits
        The number of random splits on which the methods are compared. The default is 64, and 0 skips the comparison.
    seed
        Decides the splits and the folds. The default is 0.
    jobs
        The number of processes for the comparison. The default is 1.
    report
        An HTML page to write. By default there is none.
    progress
        Called with the number of splits done and the total.

    Returns
    -------
    Trained
        A dictionary with the table of methods as `results`, the `proxies`, and the features by `relevance`. It also
        has the `model`, which `apply` takes, and `save(path)`.

    Raises
    ------
    InputError
        If an option is out of range, or the expert did not accept at least three heads and reject at least three.
    OutputError
        If a file cannot be written, or would replace an input.
    """
    outputs = Outputs(output, endings=ANY, report=report, inputs=[features, ratings, update])
    check_rate(false_accept, "false-accept")
    old = load_model(update) if update else None
    heads, seed = read_features(features), abs(seed)
    method, expert = (old.method, old.ratings.raters[0]) if old else (method.lower(), expert)
    if method not in METHODS or not 0 <= splits <= 1000:
        raise InputError(f"give 0 to 1,000 splits, and one of the methods {', '.join(METHODS)}")
    with about(features):
        scaler = old.scaler if old else Scaler.of(heads)
        values = scaler(heads)
    given = read_ratings(ratings, heads.ids, expert)
    ids, values, votes = _merged(old, heads.ids, values, given) if old else (heads.ids, values, given)
    rated = np.isfinite(votes.votes).any(axis=0)
    ids, values = np.array(ids)[rated].tolist(), values[rated]
    votes = Ratings(votes.raters, votes.votes[:, rated], votes.random[rated])
    with about(ratings):
        _check_expert(votes)
    with sized_threads(len(values)):
        if old and np.isnan(given.votes[0]).all():
            model = _with_new_proxies(old, ids, values, votes, false_accept)
        else:
            table = compared(values, votes.votes, splits=splits, seed=seed, jobs=jobs, progress=progress)
            learned, held_out = learn(method, values, votes.votes), held_out_scores(method, values, votes, seed)
            model = Model(method, scaler, ids, values, votes, learned, held_out, false_accept, table)
    trained = Trained(described(model), model, model.encode)
    _write(trained, outputs)
    if splits and "xgboost" not in installed():
        warn("the table lacks XGBoost; for that, in mien's folder run: pip install '.[learn]'")
    if lack := shortfall(model.held_out[0, votes.votes[0] == 0], false_accept):
        warn(lack)
    return trained


def _write(trained: Trained, outputs: Outputs) -> None:
    def page() -> bytes:
        from mien.curate.acceptability.report import model_report

        return model_report(trained)

    if outputs.output:
        outputs.files[outputs.output] = trained.model.encode()
    outputs.report(page)
    outputs.write()


def _check_expert(ratings: Ratings) -> None:
    name, counts = ratings.raters[0], [int((ratings.votes[0] == verdict).sum()) for verdict in (1, 0)]
    if not sum(counts):
        raise InputError(f"has no ratings by the expert {name!r}; its raters are {', '.join(ratings.raters[1:21])}")
    if min(counts) < FEWEST or sum(counts) > MOST:
        raise InputError(
            f"{name} accepted {counts[0]:,} heads and rejected {counts[1]:,}; "
            f"it takes {FEWEST} of each, and at most {MOST:,} in all"
        )


def _merged(old: Model, ids: list[str], values: Array, new: Ratings) -> tuple[list[str], Array, Ratings]:
    """Append the new heads to the old model's, and replace the ratings of every rater who has new ones."""
    count, at = len(old.ids), old.places(ids, values)
    raters = {loose(name): name for name in (*old.ratings.raters, *new.raters)}
    votes, random = np.full((len(raters), count + len(ids)), np.nan), np.r_[old.ratings.random, new.random]
    votes[: len(old.ratings.raters), :count] = old.ratings.votes
    for name, own in zip(new.raters, new.votes, strict=True):
        if np.isfinite(own).any():
            row = list(raters).index(loose(name))
            votes[row] = np.nan
            votes[row, at] = own
            if row == 0:
                random[at] = new.random
    return old.ids + ids, np.vstack([old.values, values]), Ratings(tuple(raters.values()), votes, random)


def _with_new_proxies(old: Model, ids: list[str], values: Array, ratings: Ratings, false_accept: float) -> Model:
    """Keep what was learned from the expert. New raters count only after new ratings by the expert."""
    warn("the thresholds are those of the earlier proxies; the promise holds again after new ratings by the expert")
    if strangers := ratings.raters[len(old.ratings.raters) :]:
        warn(f"{', '.join(strangers[:20])} will count after new ratings by the expert")
    held_out, kept = np.full((2, len(ids)), np.nan), np.r_[old.learned["kept"], np.zeros(len(strangers), bool)]
    held_out[:, np.isfinite(ratings.votes[0])] = old.held_out[:, np.isfinite(old.ratings.votes[0])]
    return Model(
        old.method, old.scaler, ids, values, ratings, old.learned | {"kept": kept}, held_out, false_accept, old.table
    )
