"""The command that trains a mesh autoencoder."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import end_with, progress_bar
from mien.cli.results import Results
from mien.errors import OutputError
from mien.files import check_free


def train(
    inputs: Annotated[list[Path], Argument(metavar="DIR", help="Meshes of one topology, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    latent: Annotated[int, Option(metavar="N", help="The numbers that stand for each mesh.")] = 16,
    epochs: Annotated[
        int | None, Option(metavar="N", help="[default: a few minutes' worth on a processor; 300 with --plain]")
    ] = None,
    batch: Annotated[int, Option(metavar="N", help="The most meshes in a step.")] = 32,
    plain: Annotated[bool, Option("--plain", help="The paper's network, without the linear path.")] = False,
    hold_out: Annotated[
        float | None, Option(metavar="SHARE", help="Meshes kept for testing. [default: 0.1; 0.2 with --attributes]")
    ] = None,
    attributes: Annotated[Path | None, Option(metavar="FILE.csv", help="An id, and what is known of each.")] = None,
    target: Annotated[str | None, Option(metavar="COLUMN", help="The attribute that the latents must hold.")] = None,
    bias: Annotated[list[str] | None, Option(metavar="A,B", help="The attributes to keep out of it.")] = None,
    align: Annotated[str, Option(help="rigid keeps size, similarity removes it, and none trusts the files.")] = "rigid",
    units: o.Units = None,
    device: Annotated[str, Option(metavar="cpu|cuda", help="Where to train.")] = "cpu",
    resume: Annotated[
        bool, Option("--resume", help="Fail, and do not start again, if the checkpoint is another run's.")
    ] = False,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Train a SpiralNet++ autoencoder, and compare it with principal components."""
    from mien.asset.formats import READERS
    from mien.face.photos import photo_files
    from mien.shape.autoencoder import training
    from mien.shape.autoencoder.report import training_report

    files = photo_files(inputs, endings=tuple(READERS))
    results = Results(None, report=report, inputs=[*files, attributes])
    check_free(output, results.inputs)
    if report and report.resolve() == output.resolve():
        raise OutputError(f"{output}: is named as both the model and the report; choose two names")
    checkpoint = output.with_name(f"{output.name}.checkpoint.npz")
    with ExitStack() as stack:
        progress = partial(_show, stack, {})
        found = training.train(
            files, latent=latent, epochs=epochs, batch=batch, plain=plain, hold_out=hold_out, attributes=attributes,
            target=target, bias=",".join(bias or ()), seed=seed, device=device, checkpoint=checkpoint, resume=resume,
            align=align, units=units, jobs=o.jobs_for(jobs, len(files)), scheduler=scheduler, progress=progress,
        )  # fmt: skip
    results.files[output] = found.model.to_bytes()
    results.report(lambda: training_report(found))
    results.finish({"file": str(output), **found.describe()}, as_json, *found.summary())
    checkpoint.unlink(missing_ok=True)
    end_with(found.meshes.failed)


def _show(stack: ExitStack, bars: dict[str, Callable[[int, int], None]], what: str, done: int, total: int) -> None:
    """Each stage's bar ends the one before."""
    if what not in bars:
        stack.close()
        bars[what] = stack.enter_context(progress_bar(what.capitalize()))
    bars[what](done, total)
