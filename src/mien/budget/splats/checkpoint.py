"""A training run's state on disk: an NPZ file of `State`'s fields, `version` and `recipe`."""

import io
from dataclasses import asdict
from pathlib import Path

import numpy as np

from mien.budget.splats.training import State
from mien.errors import InputError
from mien.files import write_files
from mien.stored import check_version, stored_arrays

VERSION = 1


def save_state(path: Path, state: State, recipe: str) -> None:
    np.savez(buffer := io.BytesIO(), version=VERSION, recipe=recipe, **asdict(state))
    write_files({path: buffer.getvalue()})


def load_state(path: Path, recipe: str, *, insist: bool) -> State | None:
    """`recipe` stands for the inputs and options. A state from other ones gives None, or with `insist` an error."""
    with stored_arrays(path, otherwise="is no checkpoint; delete or move it to start again") as stored:
        check_version(stored["version"], VERSION)
        if stored["recipe"] != recipe:
            if insist:
                raise InputError("is from other inputs or options; use the same ones, or leave out --resume")
            return None
        state = State(int(stored["step"]), stored["parameters"], stored["moments"], stored["widths"])
        if state.moments.shape != (2, *state.parameters.shape) or state.widths.shape != state.parameters.shape[:1]:
            raise ValueError
    return state
