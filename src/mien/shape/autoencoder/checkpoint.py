"""A training run's state between two epochs, and its file."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.files import write_files
from mien.stored import check_version, stored_arrays

VERSION = 1


class State(NamedTuple):
    parameters: Array  # (P,)
    moments: Array  # (2, P) Adam's
    best: Array  # (P,) the parameters of the epoch with the lowest score
    history: Array  # (1 + epochs done, 3) the errors in mm on training and validation meshes, and the score


def save_state(path: Path, state: State, recipe: str) -> None:
    np.savez(buffer := io.BytesIO(), version=VERSION, recipe=recipe, **state._asdict())
    write_files({path: buffer.getvalue()})


def load_state(path: Path, recipe: str, *, insist: bool) -> State | None:
    """`recipe` stands for the inputs and options. A state from other ones gives None, or with `insist` an error."""
    with stored_arrays(path, otherwise="is no checkpoint; delete or move it to start again") as stored:
        check_version(stored["version"], VERSION)
        if stored["recipe"] != recipe:
            if insist:
                raise InputError("is from other inputs or options; use the same ones, or leave out --resume")
            return None
        state = State(*(stored[name] for name in State._fields))
        if not state.moments.shape == (2, *state.best.shape) == (2, *state.parameters.shape):
            raise ValueError
        if state.history.shape[1:] != (3,) or not len(state.history):
            raise ValueError
    return state
