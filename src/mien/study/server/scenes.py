"""The scenes of a study and their conditions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from mien.web.server.site import Medium
from mien.web.server.store import Json

Source = Callable[[], Medium]


@dataclass(frozen=True, eq=False)
class Condition:
    labels: Mapping[str, str | int]  # its cells in an exported row
    # One source for each side of the face, of which a trial picks one at random. A condition without sides has a single
    # entry, under any name.
    sides: Mapping[str, Source]
    digest: str  # a hash of what is shown
    is_reference: bool = False
    is_obvious: bool = False  # easy to tell from the reference, so suited to practice trials

    @property
    def name(self) -> str:
        """The condition's name in the tables of `scale`, such as 2_noise_m0."""
        return "_".join(map(str, reversed(list(self.labels.values()))))


@dataclass(frozen=True, eq=False)
class Scene:
    """Conditions that are compared with each other."""

    name: str
    kind: str  # picture, video or model
    conditions: Sequence[Condition]
    reference: Source | None = None  # shown between the two conditions
    stage: Json = field(default_factory=dict)  # how models are framed and lit
