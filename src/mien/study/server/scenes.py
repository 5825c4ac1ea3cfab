"""What a study can show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from mien.web.server.store import Json
from mien.web.server.trial_session import Medium

Source = Callable[[], Medium]


@dataclass(frozen=True, eq=False)
class Condition:
    labels: Mapping[str, str | int]  # its cells in an exported row
    sides: Mapping[str, Source]  # by side of the face, which is drawn at random; one, under any name, if it has none
    digest: str  # changes when what is shown does
    is_reference: bool = False
    is_obvious: bool = False  # good for training

    @property
    def name(self) -> str:
        """As in the tables of `scale`, such as 2_noise_m0."""
        return "_".join(map(str, reversed(list(self.labels.values()))))


@dataclass(frozen=True, eq=False)
class Scene:
    """Conditions that are compared with each other."""

    name: str
    kind: str  # picture, video or model
    conditions: Sequence[Condition]
    reference: Source | None = None  # stands between the two
    stage: Json = field(default_factory=dict)  # how models are framed and lit
