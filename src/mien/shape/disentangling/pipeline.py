"""What changes in a face with one attribute, free of others (Liu et al., MICCAI 2021)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, warn
from mien.io.files import PathLike
from mien.runtime.batch import Progress
from mien.runtime.blas import sized_threads
from mien.shape.data.attributes import Attributes, names_in, read_attributes
from mien.shape.data.cohort import read_cohort
from mien.shape.data.output_folder import output_folder
from mien.shape.data.people import People, people_of
from mien.shape.disentangling.codes import MOST_CODES, Codes, read_codes
from mien.shape.disentangling.directions import Directions, best_count, correlation, directions
from mien.shape.disentangling.files import disentangled_files, disentangled_report, score_table
from mien.shape.disentangling.result import Disentangled
from mien.web.reports.outputs import Outputs

FOLDS, REPEATS = 5, 4
FEWEST = 20  # people


def disentangle(
    source: PathLike, *, attributes: PathLike, target: str, bias: str | Sequence[str] = (),
    person: str | None = None, output: PathLike | None = None, features: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (), modes: int | None = None, align: str | None = None, units: str | None = None,
    seed: int = 0, jobs: int = 1, scheduler: str | None = None, report: PathLike | None = None,
    progress: Progress | None = None,
) -> Disentangled:  # fmt: skip
    """Find how faces change with one attribute, while other attributes are kept out of that change.

    Parameters
    ----------
    source
        A model from `train`, a folder of meshes or photos, or a table of landmarks or other features.
    attributes
        A table with an id and the attributes of each person.
    target
        The column to study. "column=value" sets one category against all the others.
    bias
        The columns to keep out of the result, as a list or separated by commas. By default there are none.
    person
        Who is who, so that people are held out whole: a column of either table, a regular expression whose
        group is the person's part of each id, or "none". By default a column such as person or subject, or else the id.
    output
        A folder for all the results, or a .csv file for only the scores. By default nothing is written.
    features, exclude
        The columns of a table of features to use, and those to leave out. By default all numeric columns are used.
    modes
        The number of principal modes of shapes to use, up to 200. By default cross-validation chooses it.
    align
        "similarity", "rigid" or "none". By default meshes keep their size, and landmarks and photos do not.
    units
        The unit of the files: "mm", "cm", "dm", "m" or "in". By default it is inferred from the eye distance of meshes.
    seed
        Decides the folds of the cross-validation. The default is 0.
    jobs, scheduler
        The number of processes (default 1), or the address of a Dask cluster to use instead.
    report
        An HTML page to write. By default there is none.
    progress
        Called with the number of files read and the total.

    Returns
    -------
    Disentangled
        The held-out correlations `target_r` and `bias_r`, each person's score, and the `changes` of shape.

    Raises
    ------
    InputError
        If an option does not suit the source, too few people have every value, or the biases determine the target.
    OutputError
        If a file cannot be written, or would replace an input.
    """
    inputs = [Path(source), Path(attributes)]
    folder = output_folder(output, inputs)
    outputs = Outputs(None if folder else output, report=report, inputs=inputs)
    if modes is not None and not 1 <= modes <= MOST_CODES:
        raise InputError(f"modes is {modes}; it must be from 1 to {MOST_CODES}")
    read_attributes(attributes, None, target=target, bias=bias)  # Check the table before reading shapes.
    studied = [part for name in (target, *names_in(bias)) for part in (name, name.partition("=")[0])]
    studied += [person] if person else []
    reader = partial(read_cohort, align=align, units=units, jobs=jobs, scheduler=scheduler, progress=progress)
    codes = read_codes(Path(source), reader, features=names_in(features), exclude=names_in(exclude), studied=studied)
    found = _analyse(codes, source, attributes, target=target, bias=bias, person=person, modes=modes, seed=seed)
    outputs.protect(codes.sources)
    if folder:
        found.written.extend(outputs.write_folder(folder, [disentangled_files(found, folder)]))
    elif outputs.output:
        outputs.files[outputs.output] = score_table(found)
    outputs.report(lambda: disentangled_report(found))
    found.written.extend(outputs.write())
    return found


def _analyse(
    codes: Codes, source: PathLike, attributes: PathLike, *, target: str, bias: str | Sequence[str], modes: int | None,
    person: str | None, seed: int,
) -> Disentangled:  # fmt: skip
    if modes and not codes.ranked:
        raise InputError(f"--modes is for shapes, and {source} gives its own {codes.kind}")
    if not codes.named and codes.failed:
        raise InputError(
            f"{source}: row {next(iter(codes.failed))} lacks too many points; mend it, or add a column named id"
        )
    ids = codes.ids if codes.named else len(codes.ids)
    known = read_attributes(attributes, ids, target=target, bias=bias)
    people = people_of(ids, person, source=source if codes.baseline is None else None, attributes=attributes)
    if codes.people is not None and not (person or people.repeated):
        people = People.of(codes.people.tolist(), "the rule that the model was trained with")
    used = known.complete & np.isfinite(codes.values).all(axis=1)
    count = min(codes.values.shape[1], modes or MOST_CODES)
    choose = codes.ranked and not modes
    _check_enough(known, used, min(count, known.bias_values.shape[1] + 1) if choose else count)
    with sized_threads(count):
        return _solve(codes, known, people, used, _Finder(codes.values[:, :count], known, choose), seed)


@dataclass(frozen=True, eq=False)
class _Finder:
    values: Array
    known: Attributes
    choose: bool  # whether cross-validation chooses the number of codes

    def among(self, people: Array) -> Directions:
        codes, rest = self.values[people], (self.known.target.values[people, 0], self.known.bias_values[people])
        return directions(codes[:, : best_count(codes, *rest) if self.choose else None], *rest)

    def held_out(self, used: Array, splits: Array) -> Array:
        """(2, R, N) held-out projections in standard deviations, on P and on the direction that ignores the biases.

        `splits` is (R, N), and gives each person's fold in each repeat.
        """
        scores = np.full((2, *splits.shape), np.nan)
        for repeat, fold in _folds(splits):
            tested = splits[repeat] == fold
            seen = used & ~tested
            found = self.among(seen)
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


def _solve(codes: Codes, known: Attributes, people: People, used: Array, finder: _Finder, seed: int) -> Disentangled:
    splits = np.full((REPEATS if codes.held_out is None else 1, len(used)), -1)
    random = np.random.default_rng(abs(seed))
    if codes.held_out is None:
        # The people are numbered by their ids, so that the folds do not depend on the order of the rows.
        by_id = np.flatnonzero(used)[np.array(codes.ids)[used].argsort(kind="stable")]
        tested = people.among(by_id)
        tested.check_enough(FOLDS)
        splits[:, by_id] = [random.permutation(tested.count)[tested.numbers] % FOLDS for _ in splits]
    else:  # The encoder was trained on the attributes of all the other people.
        splits[:, _strangers(codes.held_out, people, used)] = 0
    free, plain = finder.held_out(used, splits)
    scores = {"P": free, "regression, biases ignored": plain}
    if codes.baseline is not None:
        scores["P, on PCA"] = _Finder(codes.baseline, known, choose=False).held_out(used, splits)[0]
    results = [{"direction": name, **_correlations(score, known, splits)} for name, score in scores.items()]
    return Disentangled(codes, known, people, used, splits[0], finder.among(used), free.mean(axis=0), results)


def _strangers(held_out: Array, people: People, used: Array) -> Array:
    """(N,) the usable meshes of the people whom a model has never seen."""
    strangers = used & ~np.isin(people.numbers, people.numbers[~held_out])
    if people.among(strangers).count < FOLDS:
        raise InputError(
            "too few of the model's held-out people have every attribute and no mesh among those that it learnt from; "
            "train it on more, and with the same --person"
        )
    if known := (used & held_out & ~strangers).sum():
        warn(f"{known:,} held-out meshes show people whom the model was trained on, and are not tested")
    return strangers


def _correlations(scores: Array, known: Attributes, splits: Array) -> dict[str, Any]:
    """The held-out correlations with the target and with each bias.

    That with a bias is the mean over the folds. If the folds were pooled, their errors would cancel, and it would
    always be near 0.
    """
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
