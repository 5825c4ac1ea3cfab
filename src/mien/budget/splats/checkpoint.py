"""A training run's state on disk: an NPZ file of `State`'s fields, `version` and `recipe`."""

import io
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

from mien.budget.splats.training import State
from mien.errors import InputError, about
from mien.files import read_bytes, write_files

VERSION = 1


def save_state(path: Path, state: State, recipe: str) -> None:
    np.savez(buffer := io.BytesIO(), version=VERSION, recipe=recipe, **asdict(state))
    write_files({path: buffer.getvalue()})


def load_state(path: Path, recipe: str, *, insist: bool) -> State | None:
    """`recipe` stands for the inputs and options. A state from other ones gives None, or with `insist` an error."""
    with about(path):
        try:
            with np.load(io.BytesIO(read_bytes(path)), allow_pickle=False) as stored:
                if stored["version"] > VERSION:
                    raise InputError("is from a later version of mien; upgrade, or delete it to start again")
                if stored["recipe"] != recipe:
                    if insist:
                        raise InputError("is from other inputs or options; use the same ones, or leave out --resume")
                    return None
                state = State(int(stored["step"]), stored["parameters"], stored["moments"], stored["widths"])
            if state.moments.shape != (2, *state.parameters.shape) or state.widths.shape != state.parameters.shape[:1]:
                raise ValueError
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError("is damaged, or is no checkpoint; delete or move it to start again") from error
    return state
