"""A training run's state between two epochs, and its file."""

from pathlib import Path
from typing import NamedTuple

from mien.arrays import Array
from mien.io.outputs.checkpoint import save_checkpoint, stored_checkpoint
from mien.io.stored import require

VERSION = 1


class State(NamedTuple):
    parameters: Array  # (P,)
    moments: Array  # (2, P) Adam's first and second moments
    best: Array  # (P,) the parameters of the epoch with the lowest score
    history: Array  # (1 + epochs done, 3) the errors in mm on training and validation meshes, and the score


def save_state(path: Path, state: State, recipe: str) -> None:
    save_checkpoint(path, VERSION, recipe, state._asdict())


def load_state(path: Path, recipe: str) -> State:
    with stored_checkpoint(path, VERSION, recipe) as stored:
        state = State(*(stored[name] for name in State._fields))
        require(state.moments.shape == (2, *state.best.shape) == (2, *state.parameters.shape))
        require(state.history.shape[1:] == (3,) and len(state.history))
    return state
