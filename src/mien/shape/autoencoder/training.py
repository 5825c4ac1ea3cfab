"""Trains a mesh autoencoder, and compares its error with that of principal components."""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mien.arrays import Array
from mien.asset.formats.dispatch import READERS
from mien.errors import InputError, needs_extra, warn
from mien.io.files import PathLike, files_under
from mien.io.outputs.checkpoint import checkpoint_file
from mien.shape.autoencoder.checkpoint import load_state, save_state
from mien.shape.autoencoder.hierarchy import hierarchy
from mien.shape.autoencoder.model import ShapeModel
from mien.shape.autoencoder.result import Training
from mien.shape.autoencoder.start import Split, frame_of, guide_of, mixing_of, split_of
from mien.shape.data.attributes import Attributes, read_attributes
from mien.shape.data.meshes import Meshes, read_meshes
from mien.shape.data.people import People, people_of
from mien.shape.face_space.modes import Modes, principal_modes
from mien.web.reports.outputs import ANY, Outputs

if TYPE_CHECKING:
    from mien.shape.autoencoder.trainer import Trainer

Progress = Callable[[str, int, int], None]

# The principal modes that the linear path may use. More cost time and memory, but a subtle attribute may show only in
# the weak ones.
MODES = 256
PAPER_EPOCHS, MOST_EPOCHS = 300, 150
# The vertices that a run with the default epochs passes through the network. This trades accuracy for time, which
# benchmarks/autoencoder.py measures.
WORK = 200_000_000
SAVE_SECONDS = 10.0


def train(
    inputs: PathLike | Iterable[PathLike] | Meshes, *, output: PathLike | None = None, latent: int = 16,
    epochs: int | None = None, batch: int = 32, plain: bool = False, hold_out: float | None = None,
    attributes: PathLike | None = None, target: str | None = None, bias: str | Sequence[str] = (),
    person: str | None = None, align: str = "rigid", units: str | None = None, device: str = "cpu", seed: int = 0,
    jobs: int = 1, scheduler: str | None = None, checkpoint: PathLike | None = None, resume: bool = False,
    report: PathLike | None = None, progress: Progress | None = None,
) -> Training:  # fmt: skip
    """Train a SpiralNet++ autoencoder on meshes of one topology. This needs the `learn` extra.

    A linear path starts as the principal components, and the spiral network learns what they leave over.

    Parameters
    ----------
    inputs
        Ten or more meshes, or folders of them.
    output
        The model's file, with any ending. By default nothing is written.
    latent
        The number of values that encode a mesh. The default is 16.
    epochs
        The number of passes over the meshes. By default it is up to 150, depending on their size, or 300 with `plain`.
    batch
        The most meshes in one step. The default is 32.
    plain
        Train the paper's network alone, without the linear path. The default is False.
    hold_out
        The share of the people that is kept for testing, up to 0.5. The default is 0.1, or 0.2 with a `target`.
    attributes, target, bias
        A table and its columns, as for `disentangle`. With a target, the latents also learn to predict it.
    person
        Who is who, so that people are held out whole: a column of `attributes`, a regular expression whose
        group is the person's part of each id, or "none". By default a column such as person or subject, or else the id.
    align
        "rigid" (the default) keeps each head's size, "similarity" removes it, and "none" keeps the files' alignment.
    units
        The unit of the files: "mm", "cm", "dm", "m" or "in". By default it is inferred from the eye distance of meshes.
    device
        "cpu" (the default) or "cuda".
    seed
        Decides the split, the first weights and the order of the batches. The default is 0.
    jobs, scheduler
        The number of processes (default 1), or the address of a Dask cluster to use instead.
    checkpoint
        The file to which the training state is saved. Training goes on from it if it has the same meshes and options,
        and refuses it otherwise.
        By default it lies beside `output`, and is deleted when the model has been written.
    resume
        Changes nothing, since training always goes on from its checkpoint. It needs `output` or `checkpoint`.
    report
        An HTML page to write. By default there is none.
    progress
        Called with what is counted ("meshes" or "steps"), the number done and the total.

    Returns
    -------
    Training
        The facts that `--json` prints, with the `model` and its held-out `errors`.

    Raises
    ------
    InputError
        If an option is out of range, or there are too few usable meshes.
    OutputError
        If a file cannot be written, or would replace an input.
    """
    hold_out = (0.2 if target else 0.1) if hold_out is None else hold_out
    _check(latent, epochs, batch, hold_out, attributes, target, bias, person)
    files = inputs.files if isinstance(inputs, Meshes) else files_under(inputs, READERS)
    outputs = Outputs(output, endings=ANY, report=report, inputs=[*files, attributes], resume=resume and not checkpoint)
    with needs_extra("learn"):
        from mien.shape.autoencoder.trainer import device_of
    device_of(device)  # Fail before the meshes are read.
    if isinstance(inputs, Meshes):
        meshes = inputs
    else:
        reading = partial(progress, "meshes") if progress else None
        meshes = read_meshes(files, align=align, units=units, jobs=jobs, scheduler=scheduler, progress=reading)
    known = read_attributes(attributes, meshes.ids, target=target, bias=bias) if attributes and target else None
    people = people_of(meshes.ids, person, attributes=attributes)
    with checkpoint_file(checkpoint, outputs.output) as state_file:
        training = _fit(
            meshes, known, people, latent=latent, epochs=epochs, batch=batch, plain=plain, hold_out=hold_out,
            device=device, seed=abs(seed) % 2**63, checkpoint=state_file, progress=progress,
        )  # fmt: skip
        if outputs.output:
            outputs.files[outputs.output] = training.model.to_bytes()
            training["file"] = str(outputs.output)
        if report:
            from mien.shape.autoencoder.report import training_report

            outputs.report(lambda: training_report(training))
        outputs.write()
    return training


def _fit(
    meshes: Meshes, known: Attributes | None, people: People, *, latent: int, epochs: int | None, batch: int,
    plain: bool, hold_out: float, device: str, seed: int, checkpoint: Path | None, progress: Progress | None,
) -> Training:  # fmt: skip
    from mien.shape.autoencoder.trainer import Trainer, device_of, resource_limits

    points, values = meshes.points, _values(known, len(meshes.ids))
    split = split_of(np.isfinite(values[:, 0]), hold_out, seed, people)
    seen = points[split.seen]
    modes = principal_modes(seen, max(MODES, latent))
    if len(modes.spreads) < latent:
        warn(f"the meshes vary in only {len(modes.spreads)} ways, so the model has that many latents, not {latent}")
        latent = len(modes.spreads)
    guide = guide_of(values, modes.encode(points), modes.spreads, split.training) if known else None
    frame = frame_of(seen, modes, latent, plain=plain)
    levels = hierarchy(modes.mean, meshes.triangles)
    mixing = mixing_of(modes, latent, guide)[: len(frame.readers)]
    epochs = (PAPER_EPOCHS if plain else _usual_epochs(split, modes)) if epochs is None else epochs
    groups = [people.numbers] if people.repeated else []
    recipe = _fingerprint((latent, epochs, batch, plain, hold_out, seed), points, meshes.triangles, values, *groups)
    where = device_of(device)
    with resource_limits():
        run = Trainer(points, split, levels, frame, mixing, guide, epochs=epochs, batch=batch, seed=seed, device=where)
        _run(run, checkpoint, recipe, progress)
        return _outcome(run, meshes, split, modes, known, people)


def _check(
    latent: int, epochs: int | None, batch: int, hold_out: float, attributes: PathLike | None, target: str | None,
    bias: str | Sequence[str], person: str | None,
) -> None:  # fmt: skip
    if latent < 1 or batch < 1 or (epochs or 0) < 0:
        raise InputError("--latent and --batch must be 1 or more, and --epochs 0 or more")
    if not 0 < hold_out <= 0.5:
        raise InputError(f"--hold-out must be a share above 0 and up to 0.5, not {hold_out}")
    if (target and not attributes) or (attributes and not (target or person)) or (bias and not target):
        raise InputError("--attributes and --target go together, and --bias needs both; only --person needs no target")
    if attributes and target:
        # Check the table now, because reading meshes is slow.
        read_attributes(attributes, None, target=target, bias=bias)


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


def _run(trainer: "Trainer", checkpoint: Path | None, recipe: str, progress: Progress | None) -> None:
    if checkpoint and checkpoint.exists():
        trainer.restore(load_state(checkpoint, recipe))
        logging.getLogger("mien").info(f"going on from epoch {trainer.done:,}")
    due = -math.inf
    while trainer.done < trainer.epochs:
        if checkpoint and trainer.done and time.monotonic() >= due:
            save_state(checkpoint, trainer.state(), recipe)
            due = time.monotonic() + SAVE_SECONDS
        trainer.epoch(partial(progress, "steps") if progress else None)


def _outcome(
    trainer: "Trainer", meshes: Meshes, split: Split, modes: Modes, known: Attributes | None, people: People
) -> Training:
    network = trainer.finish()
    latents, held = network.latents_of(meshes.points), np.isin(np.arange(len(meshes.ids)), split.held_out)
    pca = modes.first(latents.shape[1])
    points, codes = meshes.points[held], pca.encode(meshes.points)
    model = ShapeModel(
        meshes.ids,
        latents,
        codes,
        held,
        known is not None,
        meshes.triangles,
        *network.stored(),
        people=people.numbers if people.repeated else None,
    )
    errors, pca_errors = (
        np.linalg.norm(shapes - points, axis=2).mean(axis=1)
        for shapes in (network.shapes_of(latents[held]), pca.decode(codes[held]))
    )
    correlations = {}
    if known and trainer.correlation:
        correlations = _correlations(trainer.correlation.projections(latents), known, held)
    return Training(
        model, meshes, errors, pca_errors, np.array(trainer.history)[:, :2], trainer.best_epoch, correlations, people
    )


def _correlations(projections: Array, known: Attributes, held_out: Array) -> dict[str, Any]:
    rows = held_out & known.complete

    def strongest(values: Array) -> float | None:
        """The strongest correlation among an attribute's columns, or None if none of them varies."""
        varied = [column for column in values[rows].T if len(set(column)) > 1]
        return max((float(np.corrcoef(projections[rows], column)[0, 1]) for column in varied), key=abs, default=None)

    biases = {bias.name: strongest(bias.values) for bias in known.biases}
    return {"target_r": strongest(known.target.values), "bias_r": biases}
