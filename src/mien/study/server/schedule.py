"""Chooses the conditions that an observer is shown next.

A trial's content has four fields. `scene` names its scene. `shown` lists its conditions, A first, each with its labels
and its `side` of the face. `swapped` says whether B is on the left of the screen. `turn` is 1 or -1, and says at which
end of their rotation the models start.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.study.analysis.sampling import next_batch
from mien.study.server.answers import a_was_chosen
from mien.study.server.scenes import Scene
from mien.web.server.store import Json, Trial

TRIALS = 250  # for each observer, as in FaceMap's study

Pick = tuple[Scene, Sequence[int]]


class Ratings:
    """Every condition once, in a random order."""

    choices = range(1, 11)

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.scenes = scenes
        self.usual_length = sum(len(scene.conditions) for scene in scenes)

    def batch(self, answered: Sequence[Trial], random: np.random.Generator) -> list[Json]:
        return _contents([(scene, [at]) for scene in self.scenes for at in range(len(scene.conditions))], random)

    def practice(self, random: np.random.Generator) -> list[Json]:
        return self.batch((), random)


class Pairs:
    """Each batch holds a spanning tree of each scene's conditions. The pairs of all scenes are shuffled together."""

    choices = range(2)

    def __init__(self, scenes: Sequence[Scene], excluded: Mapping[str, Array], *, active: bool) -> None:
        self.scenes, self._excluded, self._active = scenes, excluded, active
        self._numbers = {scene.name: {c.name: at for at, c in enumerate(scene.conditions)} for scene in scenes}
        if alone := [scene for scene in scenes if len(scene.conditions) < 2]:
            raise InputError(f"scene {alone[0].name!r} has one condition, and a pair needs two; add another")
        self.batch((), np.random.default_rng(0))  # raises now if the exclusions disconnect a scene
        self.usual_length = min(TRIALS, sum(int(np.triu(~mask, 1).sum()) for mask in excluded.values()))

    def batch(self, answered: Sequence[Trial], random: np.random.Generator) -> list[Json]:
        wins = {name: np.zeros(mask.shape) for name, mask in self._excluded.items()}
        for trial in answered:
            a, b = (self._numbers[trial.content["scene"]][cells["condition"]] for cells in trial.content["shown"])
            wins[trial.content["scene"]][(a, b) if a_was_chosen(trial) else (b, a)] += 1
        picks: list[Pick] = [
            (scene, pair)
            for scene in self.scenes
            for pair in next_batch(
                wins[scene.name], excluded=self._excluded[scene.name], random=random, active=self._active
            )
        ]
        return _contents(picks, random)

    def practice(self, random: np.random.Generator) -> list[Json]:
        """Pair obvious conditions with the reference. If none is known to be obvious, give an ordinary batch."""
        picks: list[Pick] = []
        for scene in self.scenes:
            marks = np.array([(condition.is_obvious, condition.is_reference) for condition in scene.conditions])
            picks += [(scene, pair) for pair in np.argwhere(np.outer(*marks.T) & ~self._excluded[scene.name]).tolist()]
        return _contents(picks, random) or self.batch((), random)


def _contents(picks: Sequence[Pick], random: np.random.Generator) -> list[Json]:
    contents = []
    for scene, numbers in (picks[at] for at in random.permutation(len(picks))):
        shown = [
            {"condition": condition.name, **condition.labels, "side": str(random.choice(list(condition.sides)))}
            for condition in (scene.conditions[at] for at in numbers)
        ]
        swapped, turn = len(shown) == 2 and bool(random.integers(2)), int(random.choice((-1, 1)))
        contents.append({"scene": scene.name, "shown": shown, "swapped": swapped, "turn": turn})
    return contents
