"""The commands that find a face space, and what changes with an attribute."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import end_with, progress_bar
from mien.cli.results import Results
from mien.errors import InputError
from mien.io.files import write_files

Output = Annotated[Path | None, o.output("DIR|FILE.csv", "A folder for everything, or just the table.")]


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
