"""Saves and loads the state of training, as an NPZ file of `State`'s fields, `version` and `recipe`."""

from dataclasses import asdict
from pathlib import Path

from mien.io.outputs.checkpoint import save_checkpoint, stored_checkpoint
from mien.io.stored import require
from mien.optimizer.splats.training import State

VERSION = 1


def save_state(path: Path, state: State, recipe: str) -> None:
    save_checkpoint(path, VERSION, recipe, asdict(state))


def load_state(path: Path, recipe: str) -> State:
    with stored_checkpoint(path, VERSION, recipe) as stored:
        state = State(int(stored["step"]), stored["parameters"], stored["moments"], stored["widths"])
        require(state.moments.shape == (2, *state.parameters.shape), state.widths.shape == state.parameters.shape[:1])
    return state
