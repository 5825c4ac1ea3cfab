"""The `shape` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien import shape
from mien.cli import options as o
from mien.cli.output import aligned, end_with, failures_in, progress_bar, progress_bars, show
from mien.errors import InputError, collected_warnings
from mien.io.files import files_under

_PHOTOS_PER_SCAN = 50  # A scan takes about as long as this many photos.
Output = Annotated[Path | None, o.output("DIR|FILE.csv", "A folder for everything, or just the table.")]


def register(
    assets: Annotated[list[Path], Argument(metavar="ASSET...", help="Scans, or folders of them.")],
    output: o.OutputFolder,
    region: Annotated[str, Option(metavar="face|head", help="head adds the ears, skull and neck.")] = "face",
    format: Annotated[str, Option(metavar="ply|obj|glb", help="The format of the meshes that are written.")] = "ply",
    units: o.Units = None,
    landmarks: Annotated[
        Path | None, Option(metavar="FILE.json|DIR", help="Landmarks of one scan, or a folder of NAME.json files.")
    ] = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Give scans one topology. Each vertex is then the same point of every face."""
    from mien.asset.formats.dispatch import READERS
    from mien.shape.registration.pipeline import TABLE
    from mien.shape.registration.report import summary_of

    with collected_warnings():  # `register` gives them.
        jobs = o.jobs_for(jobs, _PHOTOS_PER_SCAN * len(files_under(assets, READERS)))
    with progress_bar("Scans") as progress:
        rows = shape.register(
            assets, output, region=region, format=format, units=units, landmarks=landmarks,
            jobs=jobs, scheduler=scheduler, resume=resume, report=report, progress=progress,
        )  # fmt: skip
    show({"results": rows}, as_json, summary_of(rows), written=[output / TABLE, report])
    end_with(failures_in(rows))


def space(
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Meshes of one topology, photos, or one table of landmarks.")
    ],
    output: Output = None,
    modes: Annotated[
        int | None, Option(metavar="N", help="The number of modes to keep. [default: 95% of the variance]")
    ] = None,
    caricature: Annotated[
        float | None, Option(metavar="K", help="Also write each face K times as far from the mean, such as 1.5.")
    ] = None,
    align: o.Align = "similarity",
    units: o.Units = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Find the mean face, its modes, and distinctiveness."""
    with progress_bar("Faces") as progress:
        found = shape.space(
            inputs, output=output, modes=modes, caricature=caricature, align=align or "similarity", units=units,
            jobs=o.jobs_under(jobs, inputs), scheduler=scheduler, report=report, progress=progress,
        )  # fmt: skip
    table = [] if output else aligned(found.rows, found.columns[:-1][:6])
    facts = {"faces": len(found.ids), "explained": found.explained.tolist(), "results": found.rows}
    written = [f"{path}; open {path / 'report.html'}" if path.is_dir() else path for path in found.written]
    show(facts, as_json, *table, found.summary(), written=written)
    end_with(found.cohort.failed)


def disentangle(
    source: Annotated[
        Path, Argument(metavar="SOURCE", help="A model from `shape train`, a folder of meshes or photos, or a table.")
    ],
    attributes: Annotated[Path, o.ATTRIBUTES],
    target: Annotated[str, o.TARGET],
    bias: o.Bias = None,
    person: o.Person = None,
    output: Output = None,
    features: Annotated[
        str | None, Option(metavar="NAME,...", help="A table's columns to use. [default: all numbers]")
    ] = None,
    exclude: Annotated[str | None, Option(metavar="NAME,...", help="A table's columns to leave out.")] = None,
    modes: Annotated[
        int | None, Option(metavar="N", help="The number of modes to use. [default: by cross-validation]")
    ] = None,
    align: o.Align = None,
    units: o.Units = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Find what changes with one attribute, free of others. Meshes keep their size by default."""
    with progress_bar("Faces") as progress:
        found = shape.disentangle(
            source, attributes=attributes, target=target, bias=",".join(bias or ()), person=person, output=output,
            features=features or (), exclude=exclude or (), modes=modes, align=align, units=units, seed=seed,
            jobs=o.jobs_under(jobs, [source]), scheduler=scheduler, report=report, progress=progress,
        )  # fmt: skip
    rows = found.correlation_rows
    show(found.facts(), as_json, *aligned(rows, list(rows[0])), found.summary(), written=found.written)
    end_with(found.codes.failed)


def train(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Meshes of one topology, or folders of them.")],
    output: Annotated[Path, o.output("MODEL", "The model's file.")],
    latent: Annotated[int, Option(metavar="N", help="The number of values that encode a mesh.")] = 16,
    epochs: Annotated[
        int | None,
        Option(metavar="N", help="Passes over the meshes. [default: up to 150, by their size; 300 with --plain]"),
    ] = None,
    batch: Annotated[int, Option(metavar="N", help="The most meshes in a step.")] = 32,
    plain: Annotated[bool, Option("--plain", help="The paper's network, without the linear path.")] = False,
    hold_out: Annotated[
        float | None, Option(metavar="SHARE", help="The share kept for testing. [default: 0.1; 0.2 with --target]")
    ] = None,
    attributes: Annotated[Path | None, o.ATTRIBUTES] = None,
    target: Annotated[str | None, o.TARGET] = None,
    bias: o.Bias = None,
    person: o.Person = None,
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
    with progress_bars() as progress:
        found = shape.train(
            inputs, output=output, latent=latent, epochs=epochs, batch=batch, plain=plain, hold_out=hold_out,
            attributes=attributes, target=target, bias=",".join(bias or ()), person=person, align=align or "rigid",
            units=units, device=device, seed=seed, jobs=o.jobs_under(jobs, inputs), scheduler=scheduler, resume=resume,
            report=report, progress=progress,
        )  # fmt: skip
    show(found, as_json, *found.summary(), written=[output, report])
    end_with(found.meshes.failed)


def lift(
    landmarks: Annotated[
        list[Path] | None, Argument(metavar="[LANDMARKS...]", help="Tables, TPS or JSON files, photos, or folders.")
    ] = None,
    output: Annotated[Path | None, o.output("FILE", "A .csv; for one face also .json, or a mesh such as .glb.")] = None,
    model: Annotated[Path | None, Option(metavar="FILE.npz", help="A model from --train.")] = None,
    train: Annotated[
        Path | None, Option(metavar="TABLE", help="Learn a model from these 3D landmarks, and write it to -o FILE.npz.")
    ] = None,
    folds: Annotated[int, Option(metavar="K", help="The number of cross-validation folds for --train.")] = 5,
    person: o.Person = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Recover 3D shape from the 2D landmarks of one picture."""
    if train and (landmarks or model or not output):
        raise InputError("--train takes a table and -o MODEL.npz; lift with --model in a second command")
    if train:
        learned = shape.train_lift(train, output=output, folds=folds, person=person, seed=seed, report=report)
        return show(learned.training, as_json, learned.summary(), written=[output, report])
    if not landmarks or not (output or report or as_json):
        raise InputError("name the landmarks and an output, as in: mien shape lift points.csv -o lifted.csv")
    with progress_bar("Files") as progress:
        lifted = shape.lift(
            landmarks, output=output, model=model, jobs=o.jobs_under(jobs, landmarks), scheduler=scheduler,
            resume=resume, report=report, progress=progress,
        )  # fmt: skip
    rows = lifted.rows()
    shapes = [row | {"landmarks": lifted.landmarks(at)} for at, row in enumerate(rows) if as_json]
    show({"results": shapes}, as_json, lifted.summary(), written=lifted.written)
    end_with({row["id"] if lifted.ids else f"shape {row['id']}": row["error"] for row in rows if row["error"]})
