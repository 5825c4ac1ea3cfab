"""What `disentangle` returns: the directions, their held-out correlations, and the changes of shape along them."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.shape.data.attributes import Attribute, Attributes
from mien.shape.data.people import People, sentence_of
from mien.shape.disentangling.codes import Codes
from mien.shape.disentangling.directions import Directions, directions
from mien.shape.display.changes import Change

_SHUFFLES = 12
_STEPS = 5  # The shapes to decode along a direction of a trained model, whose decoder is not linear.


@dataclass(frozen=True, eq=False)
class Disentangled:
    """What changes with the target attribute, and how well that holds on held-out people."""

    codes: Codes
    attributes: Attributes
    people: People
    used: Array  # (N,) which people have every value
    folds: Array  # (N,) the fold in which each person was held out, or -1
    vectors: Directions  # fitted to all the people who are used
    scores: Array  # (N,) each person's projection on a P that was fitted without them, or NaN
    results: list[dict[str, Any]]  # held-out correlations: P's first, and then those to compare it with
    written: list[Path] = field(default_factory=list)  # the paths that the call wrote

    @property
    def count(self) -> int:
        """The number of codes that are used."""
        return len(self.vectors.mean)

    @property
    def correlation_rows(self) -> list[dict[str, Any]]:
        """`results` as a table, with a column for the target and one for each bias."""
        return [
            {"direction": row["direction"], f"target: {self.attributes.target.name}": row["target_r"]}
            | {f"bias: {name}": r for name, r in row["bias_r"].items()}
            for row in self.results
        ]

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
        found = {"T": self._change(f"T: {target.name}", "Everything that varies with it.", target, 0, vectors.target)}
        if biases:
            free = f"Free of {others}, as predicted from the shape."
            found = {"P": self._change(f"P: {target.name} alone", free, target, 0, vectors.free), **found}
            same = f"Between people of the same {others}, by regression."
            found["R"] = self._change(f"R: {target.name}, adjusted", same, target, 0, vectors.adjusted)
        columns = [(bias, column) for bias in biases for column in range(bias.values.shape[1])]
        for (bias, column), vector in zip(columns, vectors.biases, strict=True):
            name = bias.name if bias.values.shape[1] == 1 else f"{bias.name}={bias.labels[column]}"
            found[f"S_{name}"] = self._change(
                f"S: {name}", "Everything that varies with this bias.", bias, column, vector
            )
        return found

    def _change(self, title: str, caption: str, attribute: Attribute, column: int, vector: Array) -> Change:
        """The change from one category to the other, or from the 5th to the 95th percentile."""
        values = attribute.values[self.used, column]
        low, high = np.quantile(values, (0.05, 0.95))
        low, high = (values.min(), values.max()) if attribute.labels or low == high else (low, high)
        steps = np.linspace(low, high, 2 if self.codes.baseline is None else _STEPS) - values.mean()
        labels = attribute.labels if len(attribute.labels) < 3 else ("others", attribute.labels[column])
        ends = (labels[0], labels[1]) if labels else (float(low), float(high))
        return Change(title, caption, self._shapes(np.outer(steps, vector)), ends)

    @cached_property
    def noise(self) -> float:
        """The size of the change with shuffled attributes, relative to that along P. Near 1, the map is noise."""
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
            "shapes": int(self.used.sum()),
            **self.people.among(self.used).facts(),
            "held_out": self.people.among(np.isfinite(self.scores)).count,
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
            + f"{sentence_of(facts)} "
            + f"Correlations are those of {facts['held_out']:,} held-out people; "
            + f"chance alone gives a bias about {0.8 / np.sqrt(self.people.among(self.folds == 0).count):.2f}. "
            + f"Shuffled attributes give a change {self.noise:.0%} as large."
        )
