"""Chooses the pairs of embedded samples to compare, and computes their cosine similarities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.quality.evaluation.comparisons import COLUMNS
from mien.quality.recognition.labelled import Labelled
from mien.quality.recognition.stages import Arrays
from mien.runtime.batch import Outcome

NON_MATED = 40_000

Embedded = tuple[Array, float] | str  # a unit vector and the degrees from frontal, or an error message


@dataclass(frozen=True, eq=False)
class Matches:
    """What `pairs` returns: a row for each compared pair, and the samples that failed."""

    rows: list[dict[str, Any]]  # a, b, similarity, mated
    failures: dict[str, str]  # the cause for each sample that could not be embedded

    def describe(self) -> dict[str, Any]:
        mated = sum(row["mated"] for row in self.rows)
        return {"mated": mated, "non_mated": len(self.rows) - mated, "failures": self.failures}

    def summary(self) -> str:
        failed = f" {len(self.failures):,} samples failed, and are in no pair." * bool(self.failures)
        return "{mated:,} mated and {non_mated:,} non-mated pairs.".format(**self.describe()) + failed


def packed(samples: Sequence[Embedded]) -> Arrays:
    """The samples as arrays, which is how a stage is saved."""
    good = [sample for sample in samples if not isinstance(sample, str)]
    if len({len(vector) for vector, _ in good}) > 1:
        raise InputError("the recogniser's vectors differ in length")
    return {
        "vectors": np.array([vector for vector, _ in good], np.float32),
        "turns": np.array([turn for _, turn in good], float),
        "errors": np.array([sample if isinstance(sample, str) else "" for sample in samples], str),
    }


def check_counts(non_mated: int, seed: int) -> None:
    if min(non_mated, seed) < 0:
        raise InputError("the seed and the number of non-mated pairs must be 0 or more")


def pair_up(
    groups: Sequence[Sequence[Labelled]], outcomes: Sequence[Outcome[Arrays]], *, non_mated: int, seed: int,
    every_pair: bool = False,
) -> Matches:  # fmt: skip
    """Compare each person's reference with their other samples, and with other people's."""
    samples, vectors, failures = _gathered(groups, outcomes)
    people: dict[str, list[int]] = {}
    for at in sorted(range(len(samples)), key=lambda at: _reference_rank(samples[at])):
        people.setdefault(samples[at].identity, []).append(at)
    members = sorted([own[0], *sorted(own[1:])] for own in people.values())
    mated = [
        pair for own in members for pair in (combinations(own, 2) if every_pair else ((own[0], b) for b in own[1:]))
    ]
    if not mated:
        cause = "".join(f" ({name}: {why})" for name, why in list(failures.items())[:1])
        raise InputError(f"no person has two usable photos{cause}")
    others = _non_mated_pairs(members, non_mated, np.random.default_rng(seed))
    rows = []
    for is_mated, chosen in ((1, mated), (0, others)):
        for a, b in chosen:
            similarity = round(float(vectors[a] @ vectors[b]), 6)
            rows.append(dict(zip(COLUMNS, (samples[a].name, samples[b].name, similarity, is_mated), strict=True)))
    return Matches(rows, failures)


def _gathered(
    groups: Sequence[Sequence[Labelled]], outcomes: Sequence[Outcome[Arrays]]
) -> tuple[list[Labelled], list[Array], dict[str, str]]:
    """The samples that were embedded, their vectors, and the cause for each of the others."""
    samples, vectors, failures = [], list[Array](), dict[str, str]()
    for group, outcome in zip(groups, outcomes, strict=True):
        errors = outcome.value["errors"].tolist() if outcome.value else [outcome.error] * len(group)
        failures |= {sample.name: why for sample, why in zip(group, errors, strict=True) if why}
        if outcome.value:
            good = zip((s for s in group if s.name not in failures), outcome.value["turns"].tolist(), strict=True)
            samples += [replace(sample, turn=turn) if math.isnan(sample.turn) else sample for sample, turn in good]
            vectors += list(outcome.value["vectors"])
    if len(set(map(len, vectors))) > 1:
        raise InputError("the recogniser's vectors differ in length; run again without resuming")
    return samples, vectors, failures


def _reference_rank(sample: Labelled) -> tuple[bool, bool, float]:
    """A sort key that puts the best reference first: marked as such, then neutral, then nearest to frontal."""
    return not sample.reference, not sample.neutral, math.inf if math.isnan(sample.turn) else sample.turn


def _non_mated_pairs(members: list[list[int]], most: int, random: np.random.Generator) -> list[tuple[int, int]]:
    """Distinct random pairs. Up to half join two references, and the rest a reference and another sample."""

    def drawn(total: int, count: int) -> list[int]:
        return np.sort(random.choice(total, min(total, count), replace=False)).tolist()

    references, others = [own[0] for own in members], len(members) - 1
    pairs = []
    for number in drawn(others * (others + 1) // 2, (most + 1) // 2):
        second = (1 + math.isqrt(1 + 8 * number)) // 2  # pairs are numbered row by row of a triangle
        pairs.append((references[number - second * (second - 1) // 2], references[second]))
    probes = [(person, at) for person, own in enumerate(members) for at in own[1:]]
    for number in drawn(len(probes) * others, most - len(pairs)):
        (person, probe), stranger = probes[number // others], number % others
        pairs.append((references[stranger + (stranger >= person)], probe))
    return pairs
