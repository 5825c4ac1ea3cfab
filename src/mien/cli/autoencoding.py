"""The command that trains a mesh autoencoder."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import end_with, progress_bars
from mien.cli.results import ANY, Results


def train(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Meshes of one topology, or folders of them.")],
    output: Annotated[Path, o.output("MODEL", "The model's file.")],
    latent: Annotated[int, Option(metavar="N", help="The numbers that stand for each mesh.")] = 16,
    epochs: Annotated[
        int | None, Option(metavar="N", help="Of training. [default: a few minutes' worth; 300 with --plain]")
    ] = None,
    batch: Annotated[int, Option(metavar="N", help="The most meshes in a step.")] = 32,
    plain: Annotated[bool, Option("--plain", help="The paper's network, without the linear path.")] = False,
    hold_out: Annotated[
        float | None, Option(metavar="SHARE", help="Meshes kept for testing. [default: 0.1; 0.2 with --attributes]")
    ] = None,
    attributes: Annotated[Path | None, o.ATTRIBUTES] = None,
    target: Annotated[str | None, o.TARGET] = None,
    bias: o.Bias = None,
    align: o.Align = "rigid",
    units: o.Units = None,
    device: Annotated[str, Option(metavar="cpu|cuda", help="Where to train.")] = "cpu",
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.ResumeTraining = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Train a SpiralNet++ autoencoder. Needs the learn extra."""
    from mien.asset.formats.dispatch import READERS
    from mien.io.files import files_under
    from mien.shape.autoencoder import training
    from mien.shape.autoencoder.report import training_report

    files = files_under(inputs, READERS)
    results = Results(output, endings=ANY, report=report, inputs=[*files, attributes])
    checkpoint = output.with_name(f"{output.name}.checkpoint.npz")
    with progress_bars() as progress:
        found = training.train(
            files, latent=latent, epochs=epochs, batch=batch, plain=plain, hold_out=hold_out, attributes=attributes,
            target=target, bias=",".join(bias or ()), seed=seed, device=device, checkpoint=checkpoint, resume=resume,
            align=align or "rigid", units=units, jobs=o.jobs_for(jobs, len(files)), scheduler=scheduler,
            progress=progress,
        )  # fmt: skip
    results.files[output] = found.model.to_bytes()
    results.report(lambda: training_report(found))
    results.finish({"file": str(output), **found.describe()}, as_json, *found.summary())
    checkpoint.unlink(missing_ok=True)
    end_with(found.meshes.failed)
