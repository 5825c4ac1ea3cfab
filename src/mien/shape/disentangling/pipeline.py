"""What changes in a face with one attribute, free of others (Liu et al., MICCAI 2021)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.io.files import PathLike
from mien.runtime.batch import Progress
from mien.runtime.blas import sized_threads
from mien.shape.data.attributes import Attribute, Attributes, names_in, read_attributes
from mien.shape.disentangling.codes import MOST_CODES, Codes, read_codes
from mien.shape.disentangling.directions import Directions, best_count, correlation, directions
from mien.shape.display.changes import Change

FOLDS, REPEATS = 5, 4
FEWEST = 20  # people
_SHUFFLES = 12
_STEPS = 5  # along a trained decoder's path, which bends


@dataclass(frozen=True, eq=False)
class Disentangled:
    codes: Codes
    attributes: Attributes
    used: Array  # (N,) who has every value
    folds: Array  # (N,) in which each was held out, or -1
    vectors: Directions  # from all of those people
    scores: Array  # (N,) each one's projection on a P that was found without them, or NaN
    results: list[dict[str, Any]]  # held-out correlations: P's first, and then those to compare it with

    @property
    def count(self) -> int:
        """Of the codes that are used."""
        return len(self.vectors.mean)

    @property
    def target_r(self) -> float:
        return self.results[0]["target_r"]

    @property
    def bias_r(self) -> dict[str, float]:
        return self.results[0]["bias_r"]

    @cached_property
    def changes(self) -> dict[str, Change]:
        """P, T, R, and S_name for each bias. Each one's `offsets` are the change of shape between its `ends`."""
        target, vectors, biases = self.attributes.target, self.vectors, self.attributes.biases
        others = " and ".join(bias.name for bias in biases)
        found = {"T": self._change(f"T: {target.name}", "All that goes with it.", target, 0, vectors.target)}
        if biases:
            free = f"Free of {others}, as the shape tells them."
            found = {"P": self._change(f"P: {target.name} alone", free, target, 0, vectors.free), **found}
            same = f"Between people of the same {others}, by regression."
            found["R"] = self._change(f"R: {target.name}, adjusted", same, target, 0, vectors.adjusted)
        columns = [(bias, column) for bias in biases for column in range(bias.values.shape[1])]
        for (bias, column), vector in zip(columns, vectors.biases, strict=True):
            name = bias.name if bias.values.shape[1] == 1 else f"{bias.name}={bias.labels[column]}"
            found[f"S_{name}"] = self._change(f"S: {name}", "All that goes with this bias.", bias, column, vector)
        return found

    def _change(self, title: str, caption: str, attribute: Attribute, column: int, vector: Array) -> Change:
        """From one category to the other, or over the middle 90% of the people."""
        values = attribute.values[self.used, column]
        low, high = np.quantile(values, (0.05, 0.95))
        low, high = (values.min(), values.max()) if attribute.labels or low == high else (low, high)
        steps = np.linspace(low, high, 2 if self.codes.baseline is None else _STEPS) - values.mean()
        labels = attribute.labels if len(attribute.labels) < 3 else ("others", attribute.labels[column])
        ends = (labels[0], labels[1]) if labels else (float(low), float(high))
        return Change(title, caption, self._shapes(np.outer(steps, vector)), ends)

    @cached_property
    def noise(self) -> float:
        """The size of the change that shuffled attributes give, against that along P. Near 1, the map shows nothing."""
        codes, target = self.codes.values[self.used, : self.count], self.attributes.target.values[self.used, 0]
        biases, random = self.attributes.bias_values[self.used], np.random.default_rng(0)
        shuffled = [directions(random.permutation(codes), target, biases).free for _ in range(_SHUFFLES)]
        middle, *moved = self._shapes(np.array([0 * shuffled[0], self.vectors.free, *shuffled]) * target.std())
        spreads = 1 if self.codes.form.spreads is None else self.codes.form.spreads
        found, *chance = (float(np.square((shape - middle) / spreads).mean()) for shape in moved)
        return round(float(np.sqrt(fmean(chance) / max(found, 1e-30))), 3)

    def _shapes(self, moves: Array) -> Array:
        path = np.zeros((len(moves), self.codes.values.shape[1]))
        path[:, : self.count] = self.vectors.mean + moves
        return self.codes.decode(path)

    def facts(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "target": self.attributes.target.name,
            "target_r": self.target_r,
            "bias_r": self.bias_r,
            "noise": self.noise,
            "people": int(self.used.sum()),
            "held_out": int(np.isfinite(self.scores).sum()),
            "left_out": int((~self.used).sum()),
            "codes": self.count,
            "results": self.results,
            "failures": self.codes.failed,
        } | ({"features": list(self.codes.form.names)} if self.codes.kind == "features" else {})

    def summary(self) -> str:
        facts = self.facts()
        kind = f"features ({', '.join(facts['features'][:30])})" if "features" in facts else self.codes.kind
        return (
            f"{facts['people']:,} people, {self.count} {kind}. "
            + f"{facts['left_out']:,} more lack a value, and are left out. " * bool(facts["left_out"])
            + "The tables have no ids, so their rows are paired in order. " * (not self.codes.named)
            + f"Correlations are those of {facts['held_out']:,} held-out people; "
            + f"chance alone gives a bias about {0.8 / np.sqrt((self.folds == 0).sum()):.2f}. "
            + f"Shuffled attributes give a change {self.noise:.0%} as large."
        )


def disentangle(
    source: PathLike,
    *,
    attributes: PathLike,
    target: str,
    bias: str | Sequence[str] = (),
    features: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    modes: int | None = None,
    align: str | None = None,
    units: str | None = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Disentangled:
    """`source` is a model from `train`, a folder of meshes or photos, or a table of landmarks or other features."""
    if modes is not None and not 1 <= modes <= MOST_CODES:
        raise InputError(f"modes is {modes}; it must be from 1 to {MOST_CODES}")
    read_attributes(attributes, None, target=target, bias=bias)  # a slip there must not wait for a thousand meshes
    studied = [part for name in (target, *names_in(bias)) for part in (name, name.partition("=")[0])]
    reading = {"align": align, "units": units, "jobs": jobs, "scheduler": scheduler, "progress": progress}
    codes = read_codes(Path(source), features=names_in(features), exclude=names_in(exclude), studied=studied, **reading)
    if modes and not codes.ranked:
        raise InputError(f"--modes is for shapes, and {source} gives its own {codes.kind}")
    if not codes.named and codes.failed:
        raise InputError(
            f"{source}: row {next(iter(codes.failed))} lacks too many points; mend it, or add a column named id"
        )
    known = read_attributes(attributes, codes.ids if codes.named else len(codes.ids), target=target, bias=bias)
    used = known.complete & np.isfinite(codes.values).all(axis=1)
    count = min(codes.values.shape[1], modes or MOST_CODES)
    choose = codes.ranked and not modes
    _check_enough(known, used, min(count, known.bias_values.shape[1] + 1) if choose else count)
    with sized_threads(count):
        return _solve(codes, known, used, _Finder(codes.values[:, :count], known, choose), seed)


@dataclass(frozen=True, eq=False)
class _Finder:
    values: Array
    known: Attributes
    choose: bool  # how many of the codes to use

    def among(self, people: Array) -> Directions:
        codes, rest = self.values[people], (self.known.target.values[people, 0], self.known.bias_values[people])
        return directions(codes[:, : best_count(codes, *rest) if self.choose else None], *rest)

    def held_out(self, used: Array, splits: Array) -> Array:
        """(2, R, N) the projections with and without regard to biases, in standard deviations, under (R, N) folds."""
        scores = np.full((2, *splits.shape), np.nan)
        for repeat, fold in _folds(splits):
            tested = splits[repeat] == fold
            found = self.among(seen := used & ~tested)
            projections = (self.values[:, : len(found.mean)] - found.mean) @ np.c_[found.reader, found.plain_reader]
            spreads = projections[seen].std(axis=0)
            scores[:, repeat, tested] = (projections[tested] / np.where(spreads > 0, spreads, 1)).T
        return scores


def _check_enough(known: Attributes, used: Array, count: int) -> None:
    if used.sum() < (needed := max(FEWEST, 2 * count)):
        raise InputError(f"only {used.sum()} people have every value, and {count} codes need {needed}")
    target, biases = known.target.values[used, 0], known.bias_values[used]
    if not np.ptp(target):
        raise InputError(f"{known.target.name} is the same for everyone who has every value")
    if correlation(target, biases) > 0.9999:
        raise InputError(f"{known.target.name} follows wholly from the biases, so nothing is left of it; drop one")
    if count <= (rank := np.linalg.matrix_rank(biases - biases.mean(axis=0)) if biases.size else 0):
        raise InputError(f"{count} codes cannot be freed of {rank} biases; give more features or modes")


def _solve(codes: Codes, known: Attributes, used: Array, finder: _Finder, seed: int) -> Disentangled:
    splits, random = (
        np.full((REPEATS if codes.held_out is None else 1, len(used)), -1),
        np.random.default_rng(abs(seed)),
    )
    if codes.held_out is None:
        names, people = np.unique(np.array(codes.ids)[used], return_inverse=True)  # rows with one id stay together
        if len(names) < FOLDS:
            raise InputError(f"the ids name only {len(names)} people, and {FOLDS} are needed to hold some out")
        splits[:, used] = [random.permutation(len(names))[people] % FOLDS for _ in splits]
    elif (used & codes.held_out).sum() < FOLDS:
        raise InputError("too few of the model's held-out meshes have every attribute; train it on more")
    else:  # the encoder has seen the others' attributes
        splits[:, used & codes.held_out] = 0
    free, plain = finder.held_out(used, splits)
    scores = {"P": free, "regression, biases ignored": plain}
    if codes.baseline is not None:
        scores["P, on PCA"] = _Finder(codes.baseline, known, choose=False).held_out(used, splits)[0]
    results = [{"direction": name, **_correlations(score, known, splits)} for name, score in scores.items()]
    return Disentangled(codes, known, used, splits[0], finder.among(used), free.mean(axis=0), results)


def _correlations(scores: Array, known: Attributes, splits: Array) -> dict[str, Any]:
    """A bias's is the mean over the folds. Pooled, the folds' misses would cancel, and it would always be near 0."""
    tested = splits[0] >= 0
    target, folds = known.target.values[tested], [(r, splits[r] == fold) for r, fold in _folds(splits)]
    signs = np.sign(scores[:, tested] @ (target - target.mean())[:, 0])
    return {
        "target_r": round(fmean(signs * [correlation(score[tested], target) for score in scores]), 4),
        "bias_r": {
            bias.name: round(fmean(correlation(scores[r, fold], bias.values[fold]) for r, fold in folds), 4)
            for bias in known.biases
        },
    }


def _folds(splits: Array) -> Iterator[tuple[int, int]]:
    return product(range(len(splits)), range(splits.max() + 1))
