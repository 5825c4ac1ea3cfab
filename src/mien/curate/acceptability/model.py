"""A trained model of which heads are acceptable.

Its file holds the training data and the settings. The classifiers are fitted again from those when it is used.
"""

import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.curate.acceptability.ensembles import CLASSIFIERS, JOININGS, Crowd, agreeing
from mien.curate.acceptability.features import Scaler
from mien.curate.acceptability.gaussian_process import VARIANCES, GaussianProcess
from mien.curate.acceptability.ratings import Ratings, agreement
from mien.errors import InputError
from mien.io.files import PathLike
from mien.io.stored import check_version, fits, require, stored_arrays

VERSION = 1
METHODS = ("gp", *(f"{kind}-{joining}" for kind in CLASSIFIERS for joining in JOININGS))
_ANY_UNIT, _SCALED = 1e100, 1e9  # bounds on features, as given and as scaled

Learned = dict[str, Array]


def learn(method: str, values: Array, votes: Array) -> Learned:
    """Fit the parameters that depend on the expert's ratings."""
    if method == "gp":
        process = GaussianProcess.learned(values, votes)
        return {"kept": process.trusted, "variances": process.variances, "weights": process.weights}
    if method.endswith("expert"):
        return {"kept": np.zeros(len(votes) - 1, bool)}
    if not (kept := agreeing(votes)).any():
        raise InputError(f"{method} needs ratings by others than the expert")
    return {
        "kept": kept,
        "lessons": Crowd(method.partition("-")[0], values, votes, kept).outputs[np.isfinite(votes[0])],
    }


def scored(method: str, learned: Learned, values: Array, votes: Array, heads: Array) -> Array:
    """The scores of the rows `heads`. A positive score means "accept"."""
    if method == "gp":
        return GaussianProcess(learned["variances"], learned["weights"], learned["kept"]).predict(values, votes, heads)
    kind, _, joining = method.partition("-")
    return Crowd(kind, values, votes, learned["kept"]).scores(joining, heads, learned.get("lessons"))


@dataclass(frozen=True, eq=False)
class Model:
    method: str
    scaler: Scaler
    ids: list[str]  # of the rated heads
    values: Array  # (N, D) as scaled
    ratings: Ratings
    learned: Learned
    # (2, N) held-out scores without any rating of the head, and with the proxies' ratings. NaN where there is none.
    held_out: Array
    false_accept: float
    table: list[dict[str, Any]]

    def places(self, ids: list[str], values: Array) -> Array:
        """Each head's row if these heads are appended to the rated ones.

        A head with the id and the features of a rated head gets that head's row.
        """
        known = {name: k for k, name in enumerate(self.ids)}
        at = np.array([known.get(name, -1) for name in ids])
        same = (at >= 0) & np.isclose(values, self.values[at], atol=1e-3).all(axis=1)
        return np.where(same, at, len(self.ids) + np.arange(len(ids)))

    def encode(self) -> bytes:
        plain = {"method": self.method, "ids": self.ids, "false_accept": self.false_accept, "table": self.table}
        text = json.dumps({"version": VERSION, **plain, "names": self.scaler.names, "raters": self.ratings.raters})
        arrays: dict[str, Any] = {f"learned_{name}": values for name, values in self.learned.items()}
        np.savez_compressed(
            buffer := io.BytesIO(), settings=np.frombuffer(text.encode(), np.uint8), mean=self.scaler.mean,
            factors=self.scaler.factors, values=self.values, votes=self.ratings.votes, random=self.ratings.random,
            held_out=self.held_out, **arrays,
        )  # fmt: skip
        return buffer.getvalue()


def described(model: Model) -> dict[str, Any]:
    """The facts that `mien curate train --json` prints."""
    ratings, names = model.ratings, model.scaler.names
    columns = ratings.raters[1:], *(v.tolist() for v in (*agreement(ratings.votes), model.learned["kept"]))
    proxies = [
        {"rater": r, "correlation": round(c, 3), "shared": n, "kept": kept}
        for r, c, n, kept in zip(*columns, strict=True)
    ]
    shares = model.learned.get("weights", 0) * model.values.var(axis=0)
    names = names if len(names) == len(shares) else tuple(f"mode {k + 1}" for k in range(len(shares)))
    relevance = [
        {"feature": names[k], "share": round(float(shares[k] / shares.sum()), 4)}
        for k in np.argsort(-shares)
        if shares[k]
    ]
    rated = int(np.isfinite(ratings.votes[0]).sum())
    return {"method": model.method, "rated": rated, "results": model.table, "proxies": proxies, "relevance": relevance}


def load_model(path: PathLike) -> Model:
    with stored_arrays(path, otherwise="is no model; make one with `mien curate train`") as file:
        plain = json.loads(file["settings"].tobytes())
        check_version(plain["version"], VERSION)
        model = Model(
            plain["method"], Scaler(tuple(plain["names"]), file["mean"], file["factors"]), plain["ids"],
            file["values"], Ratings(tuple(plain["raters"]), file["votes"], file["random"]),
            {name[8:]: file[name] for name in file if name.startswith("learned_")}, file["held_out"],
            plain["false_accept"], plain["table"],
        )  # fmt: skip
        _check(model)
        _check_learned(model)
    return model


def _check(model: Model) -> None:
    scaler, ratings, (heads, columns) = model.scaler, model.ratings, model.values.shape
    measures = len(scaler.mean)
    of_meshes = scaler.factors.ndim == 2
    require(
        model.method in METHODS and 0 < model.false_accept < 1,
        isinstance(model.table, list) and all(isinstance(row, dict) for row in model.table),
        isinstance(model.ids, list) and len(model.ids) == heads,
        all(isinstance(name, str) for name in (*model.ids, *scaler.names, *ratings.raters)),
        len(scaler.names) == 1 if of_meshes else len(scaler.names) == measures == columns,
        fits(scaler.mean, (measures,), "f", -_ANY_UNIT, _ANY_UNIT),
        fits(scaler.factors, (measures, columns) if of_meshes else (columns,), "f", -_ANY_UNIT, _ANY_UNIT),
        fits(model.values, (heads, columns), "f", -_SCALED, _SCALED) and model.values.size,
        fits(np.nan_to_num(model.held_out), (2, heads)) and fits(ratings.random, (heads,), "b"),
        fits(np.nan_to_num(ratings.votes), (len(ratings.raters), heads)) and len(ratings.raters),
    )
    require(np.isin(np.nan_to_num(ratings.votes), (0, 1)).all(), np.isin((0, 1), ratings.votes[0]).all())


def _check_learned(model: Model) -> None:
    learned, votes, names = model.learned, model.ratings.votes, {"kept"}
    require(fits(learned["kept"], (len(votes) - 1,), "b"))
    if model.method == "gp":
        names |= {"variances", "weights"}
        require(fits(learned["variances"], VARIANCES.shape, "f", 1e-6, 1e4))
        require(fits(learned["weights"], model.values.shape[1:], "f", 1e-30))
        require(fits(model.values * np.sqrt(learned["weights"]), model.values.shape, "f", -_SCALED, _SCALED))
    elif not model.method.endswith("expert"):
        names |= {"lessons"}
        shape = np.isfinite(votes[0]).sum(), learned["kept"].sum()
        require(fits(learned["lessons"], shape, "f", -_SCALED, _SCALED), learned["kept"].any())
    require(learned.keys() == names)
