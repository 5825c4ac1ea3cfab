"""From meshes to a trained autoencoder, with its errors beside those of principal components."""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, needs_extra, warn
from mien.io.files import PathLike
from mien.shape.autoencoder.checkpoint import load_state, save_state
from mien.shape.autoencoder.hierarchy import hierarchy
from mien.shape.autoencoder.model import ShapeModel
from mien.shape.autoencoder.start import Split, frame_of, guide_of, mixing_of, split_of
from mien.shape.data.attributes import Attributes, read_attributes
from mien.shape.data.meshes import Meshes, read_meshes
from mien.shape.face_space.modes import Modes, principal_modes

if TYPE_CHECKING:
    from mien.shape.autoencoder.trainer import Trainer

Progress = Callable[[str, int, int], None]

MODES = 256  # that the linear path may draw on; a subtle attribute lies in the faint ones
PAPER_EPOCHS, MOST_EPOCHS = 300, 150
WORK = 200_000_000  # vertices that a default run passes through the network
SAVE_SECONDS = 10.0


@dataclass(frozen=True, eq=False)
class Training:
    model: ShapeModel
    meshes: Meshes
    errors: Array  # (H,) each held-out mesh's mean distance from its reconstruction, in mm
    pca_errors: Array  # (H,) the same for as many principal components of all the other meshes
    history: Array  # (1 + epochs, 2) the error in mm on the training and the validation meshes
    best_epoch: int  # the one that the model is from; 0 is the start
    correlations: dict[str, Any]  # held-out `target_r` and `bias_r` along the learnt direction, with attributes

    def describe(self) -> dict[str, Any]:
        (people, latent), model = self.model.latents.shape, self.model
        return {
            "meshes": people,
            "vertices": len(model.mean),
            "latent": latent,
            "network": "spiral+linear" if len(model.frame.readers) else "spiral",
            "epochs": len(self.history) - 1,
            "best_epoch": self.best_epoch,
            "held_out": len(self.errors),
            "error_mm": float(self.errors.mean()),
            "pca_error_mm": float(self.pca_errors.mean()),
            "supervised": model.supervised,
            **self.correlations,
            "failures": {str(file): cause for file, cause in self.meshes.failed.items()},
        }

    def summary(self) -> list[str]:
        facts = self.describe()
        lines = [
            f"{facts['meshes']:,} meshes of {facts['vertices']:,} vertices, as {facts['latent']} latents each.",
            f"Error on {facts['held_out']:,} held out: {facts['error_mm']:.3f} mm; "
            f"with principal components {facts['pca_error_mm']:.3f} mm.",
        ]
        if not self.best_epoch and len(self.model.frame.readers):
            lines.append("No epoch did better than the start, so the model is the linear path alone.")
        if self.correlations:
            found = {"the target": facts["target_r"], **facts["bias_r"]}
            cells = (f"{name} {'unknown' if r is None else format(r, '.2f')}" for name, r in found.items())
            lines.append(f"Held-out correlations of the learnt direction: {', '.join(cells)}.")
        return lines


def train(
    inputs: PathLike | Iterable[PathLike] | Meshes, *, latent: int = 16, epochs: int | None = None, batch: int = 32,
    plain: bool = False, hold_out: float | None = None, attributes: PathLike | None = None, target: str | None = None,
    bias: str | Sequence[str] = (), seed: int = 0, device: str = "cpu", checkpoint: PathLike | None = None,
    resume: bool = False, progress: Progress | None = None, **reading: Any,
) -> Training:  # fmt: skip
    """An autoencoder for meshes of one topology, which `read_meshes` reads with the options in `reading`.

    A linear path starts as principal components, and the spiral network learns the remainder; `plain`
    is the spiral network alone. Training saves to `checkpoint` between epochs, and goes on from there
    if that file is from the same meshes and options. If it is not, `resume` makes that an error.
    `progress` gets what is counted, "meshes" or "steps", and the numbers done and in all.
    """
    hold_out = (0.2 if attributes else 0.1) if hold_out is None else hold_out
    _check(latent, epochs, batch, hold_out, attributes, target, bias)
    with needs_extra("learn"):
        from mien.shape.autoencoder.trainer import Trainer, device_of, within_means
    where, seed = device_of(device), abs(seed) % 2**63
    reading["progress"] = progress and partial(progress, "meshes")
    meshes = inputs if isinstance(inputs, Meshes) else read_meshes(inputs, **reading)
    known = read_attributes(attributes, meshes.ids, target=target, bias=bias) if attributes and target else None
    points, values = meshes.points, _values(known, len(meshes.ids))
    split = split_of(np.isfinite(values[:, 0]), hold_out, seed)
    modes = principal_modes(seen := points[split.seen], max(MODES, latent))
    if len(modes.spreads) < latent:
        warn(f"the meshes vary in only {len(modes.spreads)} ways, so the model has that many latents, not {latent}")
        latent = len(modes.spreads)
    guide = guide_of(values, modes.encode(points), modes.spreads, split.training) if known else None
    frame, levels = frame_of(seen, modes, latent, plain=plain), hierarchy(modes.mean, meshes.triangles)
    mixing = mixing_of(modes, latent, guide)[: len(frame.readers)]
    epochs = (PAPER_EPOCHS if plain else _usual_epochs(split, modes)) if epochs is None else epochs
    recipe = _fingerprint((latent, epochs, batch, plain, hold_out, seed), points, meshes.triangles, values)
    with within_means():
        run = Trainer(points, split, levels, frame, mixing, guide, epochs=epochs, batch=batch, seed=seed, device=where)
        _run(run, None if checkpoint is None else Path(checkpoint), recipe, resume, progress)
        return _outcome(run, meshes, split, modes, known)


def _check(
    latent: int, epochs: int | None, batch: int, hold_out: float, attributes: PathLike | None, target: str | None,
    bias: str | Sequence[str],
) -> None:  # fmt: skip
    if latent < 1 or batch < 1 or (epochs or 0) < 0:
        raise InputError("--latent and --batch must be 1 or more, and --epochs 0 or more")
    if not 0 < hold_out <= 0.5:
        raise InputError(f"--hold-out must be a share above 0 and up to 0.5, not {hold_out}")
    if bool(attributes) != bool(target) or (bias and not target):
        raise InputError("--attributes and --target go together, and --bias needs both")
    if attributes and target:
        read_attributes(attributes, None, target=target, bias=bias)  # before the meshes, which take long


def _values(known: Attributes | None, count: int) -> Array:
    if known is None:
        return np.full((count, 1), np.nan)
    return np.where(known.complete[:, None], np.c_[known.target.values, known.bias_values], np.nan)


def _usual_epochs(split: Split, modes: Modes) -> int:
    return min(MOST_EPOCHS, math.ceil(WORK / (len(split.training) * len(modes.mean))))


def _fingerprint(options: object, *arrays: Array) -> str:
    digest = hashlib.sha256(repr(options).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _run(trainer: "Trainer", checkpoint: Path | None, recipe: str, resume: bool, progress: Progress | None) -> None:
    if checkpoint and checkpoint.exists() and (state := load_state(checkpoint, recipe, insist=resume)):
        trainer.restore(state)
        logging.getLogger("mien").info(f"going on from epoch {trainer.done:,}")
    due = -math.inf  # at once, so that a folder that cannot be written shows before the work
    while trainer.done < trainer.epochs:
        if checkpoint and time.monotonic() >= due:
            save_state(checkpoint, trainer.state(), recipe)
            due = time.monotonic() + SAVE_SECONDS
        trainer.epoch(partial(progress, "steps") if progress else None)


def _outcome(trainer: "Trainer", meshes: Meshes, split: Split, modes: Modes, known: Attributes | None) -> Training:
    network = trainer.finish()
    latents, held = network.latents_of(meshes.points), np.isin(np.arange(len(meshes.ids)), split.held_out)
    pca = modes.first(latents.shape[1])
    points, codes = meshes.points[held], pca.encode(meshes.points)
    model = ShapeModel(meshes.ids, latents, codes, held, known is not None, meshes.triangles, *network.stored())
    errors, pca_errors = (
        np.linalg.norm(shapes - points, axis=2).mean(axis=1)
        for shapes in (network.shapes_of(latents[held]), pca.decode(codes[held]))
    )
    correlations = {}
    if known and trainer.correlation:
        correlations = _correlations(trainer.correlation.projections(latents), known, held)
    return Training(
        model, meshes, errors, pca_errors, np.array(trainer.history)[:, :2], trainer.best_epoch, correlations
    )


def _correlations(projections: Array, known: Attributes, held_out: Array) -> dict[str, Any]:
    rows = held_out & known.complete

    def strongest(values: Array) -> float | None:
        """Among an attribute's columns; None if the held-out people all have one value."""
        varied = [column for column in values[rows].T if len(set(column)) > 1]
        return max((float(np.corrcoef(projections[rows], column)[0, 1]) for column in varied), key=abs, default=None)

    biases = {bias.name: strongest(bias.values) for bias in known.biases}
    return {"target_r": strongest(known.target.values), "bias_r": biases}
