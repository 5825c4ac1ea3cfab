"""The `shape` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import end_with, failures_in, progress_bar, progress_bars
from mien.cli.results import ANY, Results, check_resume
from mien.errors import InputError
from mien.io.files import write_files

_PHOTOS_PER_SCAN = 50  # in time taken
Output = Annotated[Path | None, o.output("DIR|FILE.csv", "A folder for everything, or just the table.")]


def register(
    assets: Annotated[list[Path], Argument(metavar="ASSET...", help="Scans, or folders of them.")],
    output: o.OutputFolder,
    region: Annotated[str, Option(metavar="face|head", help="head adds the ears, skull and neck.")] = "face",
    format: Annotated[str, Option(metavar="ply|obj|glb", help="Of the meshes that are written.")] = "ply",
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
    from mien.shape.registration import pipeline as registering
    from mien.shape.registration.report import summary_of
    from mien.shape.registration.tasks import scan_files

    jobs = o.jobs_for(jobs, _PHOTOS_PER_SCAN * len(scan_files(assets, output)))
    with progress_bar("Scans") as progress:
        rows = registering.register(
            assets, output, region=region, format=format, units=units, landmarks=landmarks,
            jobs=jobs, scheduler=scheduler, resume=resume, report=report, progress=progress,
        )  # fmt: skip
    Results().finish({"results": rows}, as_json, summary_of(rows), written=[output / registering.TABLE, report])
    end_with(failures_in(rows))


def space(
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Meshes of one topology, photos, or one table of landmarks.")
    ],
    output: Output = None,
    modes: Annotated[int | None, Option(metavar="N", help="To keep. [default: 95% of the variance]")] = None,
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
    """Find the mean face, its modes, and how distinctive each is."""
    from mien.shape.face_space import files as space_files
    from mien.shape.face_space import space as face_space

    folder, results = _results(output, report, inputs)
    if caricature is not None and not (folder and abs(caricature) <= 10):
        raise InputError("--caricature needs a folder as -o, and a strength from -10 to 10")
    with progress_bar("Faces") as progress:
        found = face_space.space(
            inputs, modes=modes, align=align or "similarity", units=units, jobs=o.jobs_under(jobs, inputs),
            scheduler=scheduler, progress=progress,
        )  # fmt: skip
    results.protect(found.cohort.sources)
    if folder:
        for files in space_files.space_files(found, folder, caricature=caricature):
            write_files(files, inputs=results.inputs)
    else:
        results.table(found.columns if output else found.columns[:-1][:6], found.rows)
    results.report(lambda: space_files.space_report(found))
    facts = {"faces": len(found.ids), "explained": found.explained.tolist(), "results": found.rows}
    results.finish(facts, as_json, found.summary(), written=[folder and f"{folder}; open {folder / 'report.html'}"])
    end_with(found.cohort.failed)


def disentangle(
    source: Annotated[
        Path, Argument(metavar="SOURCE", help="A model from `shape train`, a folder of meshes or photos, or a table.")
    ],
    attributes: Annotated[Path, o.ATTRIBUTES],
    target: Annotated[str, o.TARGET],
    bias: o.Bias = None,
    output: Output = None,
    features: Annotated[
        str | None, Option(metavar="NAME,...", help="A table's columns to use. [default: all numbers]")
    ] = None,
    exclude: Annotated[str | None, Option(metavar="NAME,...", help="A table's columns to leave out.")] = None,
    modes: Annotated[int | None, Option(metavar="N", help="To use. [default: as many as help]")] = None,
    align: o.Align = None,
    units: o.Units = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Find what changes with one attribute, free of others. Meshes keep their size by default."""
    from mien.shape.disentangling import files
    from mien.shape.disentangling import pipeline as disentangling

    folder, results = _results(output, report, [source, attributes])
    with progress_bar("Faces") as progress:
        found = disentangling.disentangle(
            source, attributes=attributes, target=target, bias=",".join(bias or ()), features=features or (),
            exclude=exclude or (), modes=modes, align=align, units=units, seed=seed, jobs=o.jobs_under(jobs, [source]),
            scheduler=scheduler, progress=progress,
        )  # fmt: skip
    results.protect(found.codes.sources)
    if output:
        results.files |= files.disentangled_files(found, folder) if folder else {output: files.score_table(found)}
    results.report(lambda: files.disentangled_report(found))
    rows = files.correlation_rows(found)
    results.show(list(rows[0]), rows)
    results.finish(found.facts(), as_json, found.summary())
    end_with(found.codes.failed)


def _results(output: Path | None, report: Path | None, inputs: list[Path]) -> tuple[Path | None, Results]:
    """The folder, if `output` names one."""
    folder = output if output and (output.is_dir() or not output.suffix[1:].isalpha()) else None
    if folder and folder.is_file():
        raise InputError(f"{folder}: is a file; name a folder, or end the name in .csv")
    # A later run would take what is written there for more faces.
    if folder and any(folder.resolve().is_relative_to(given.resolve()) for given in inputs):
        raise InputError(f"{folder}: lies among the inputs; choose a folder outside them")
    return folder, Results(None if folder else output, report=report, inputs=inputs)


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


def lift(
    landmarks: Annotated[
        list[Path] | None, Argument(metavar="[LANDMARKS...]", help="Tables, TPS or JSON files, photos, or folders.")
    ] = None,
    output: Annotated[Path | None, o.output("FILE", "A .csv; for one face also .json, .glb, .obj or .ply.")] = None,
    model: Annotated[Path | None, Option(metavar="FILE.npz", help="A model from --train.")] = None,
    train: Annotated[
        Path | None, Option(metavar="TABLE", help="Learn a model from these 3D landmarks, and write it to -o FILE.npz.")
    ] = None,
    folds: Annotated[int, Option(metavar="K", help="The folds in which --train measures its error.")] = 5,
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
    if train and output:
        return _train(train, output, report, as_json, folds=folds, seed=seed)
    if not landmarks or not (output or report or as_json):
        raise InputError("name the landmarks and an output, as in: mien shape lift points.csv -o lifted.csv")

    from mien.shape.lifting import pipeline as lifting
    from mien.shape.lifting.result import ENDINGS

    results = Results(output, report=report, inputs=[*landmarks, model], endings=ENDINGS)
    check_resume(resume, output)
    with progress_bar("Files") as progress:
        lifted = lifting.lift(
            landmarks, model=model, jobs=o.jobs_under(jobs, landmarks), scheduler=scheduler, beside=output,
            resume=resume, progress=progress,
        )  # fmt: skip
    results.protect(lifted.sources)
    rows = lifted.rows()
    failed = [row for row in rows if row["error"]]
    depth = "z runs as in the model's table" if model else "z grows towards the camera"
    summary = f"Lifted {len(rows) - len(failed):,} of {len(rows):,} shapes of {len(lifted.names)} points; {depth}."
    results.files |= lifted.files(output) if output else {}
    if report:
        from mien.shape.lifting.report import lift_page

        results.report(lambda: lift_page(lifted, summary))
    shapes = [row | {"landmarks": lifted.landmarks(at)} for at, row in enumerate(rows) if as_json]
    results.finish({"results": shapes}, as_json, summary)
    end_with({row["id"] if lifted.ids else f"shape {row['id']}": row["error"] for row in failed})


def _train(table: Path, output: Path, report: Path | None, as_json: bool, *, folds: int, seed: int) -> None:
    from mien.shape.lifting.pipeline import train_lift

    results = Results(output, report=report, inputs=[table], endings=(".npz",))
    model = train_lift(table, folds=folds, seed=seed)
    summary = (
        "Learned {points} points from {shapes:,} shapes. Held-out depth RMSE in {folds} folds: {depth_rmse:.4f} of a "
        "shape's size, and {depth_rmse_turned:.4f} when turned by up to 45°."
    ).format_map(model.training)
    results.files[output] = model.encode()
    if report:
        from mien.shape.lifting.report import training_page

        results.report(lambda: training_page(model, summary))
    results.finish(model.training, as_json, summary)
