"""Saves and loads the state of training, as an NPZ file of `State`'s fields, `version` and `recipe`."""

from dataclasses import asdict
from pathlib import Path

from mien.io.stored import require, save_checkpoint, stored_checkpoint
from mien.optimizer.splats.training import State

VERSION = 1


def save_state(path: Path, state: State, recipe: str) -> None:
    save_checkpoint(path, VERSION, recipe, asdict(state))


def load_state(path: Path, recipe: str, *, insist: bool) -> State | None:
    with stored_checkpoint(path, VERSION, recipe, insist=insist) as stored:
        if stored is None:
            return None
        state = State(int(stored["step"]), stored["parameters"], stored["moments"], stored["widths"])
        require(state.moments.shape == (2, *state.parameters.shape), state.widths.shape == state.parameters.shape[:1])
    return state
