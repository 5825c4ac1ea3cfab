"""The commands that find a face space, and what changes with an attribute."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import end_with, progress_bar
from mien.cli.results import Results
from mien.errors import InputError
from mien.files import write_files

Output = Annotated[
    Path | None, Option("--output", "-o", metavar="DIR|FILE.csv", help="A folder for everything, or just the table.")
]
_ALIGN = "similarity removes size, rigid keeps it, and none trusts the files."


def space(
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Meshes of one topology, photos, or one table of landmarks.")
    ],
    output: Output = None,
    modes: Annotated[int | None, Option(metavar="N", help="[default: those that hold 95% of the variance]")] = None,
    caricature: Annotated[
        float | None, Option(metavar="K", help="Also write each face K times as far from the mean, such as 1.5.")
    ] = None,
    align: Annotated[str, Option(help=_ALIGN)] = "similarity",
    units: o.Units = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """The mean face, its modes, and how distinctive each face is."""
    from mien.shape import face_space, space_files

    folder, results = _results(output, report, inputs)
    if caricature is not None and not (folder and abs(caricature) <= 10):
        raise InputError("--caricature needs a folder as -o, and a strength from -10 to 10")
    with progress_bar("Faces") as progress:
        found = face_space.space(
            inputs, modes=modes, align=align, units=units, jobs=_jobs(jobs, inputs), scheduler=scheduler,
            progress=progress,
        )  # fmt: skip
    results.inputs += found.cohort.sources
    if folder:
        for files in space_files.space_files(found, folder, caricature=caricature):
            write_files(files, inputs=results.inputs)
    else:
        results.table(found.columns if output else found.columns[:-1][:6], found.rows)
    results.report(lambda: space_files.space_report(found))
    facts = {"faces": len(found.ids), "explained": found.explained.tolist(), "results": found.rows}
    results.finish(facts, as_json, found.summary(), f"Wrote {folder}" if folder else "")
    end_with(found.cohort.failed)


def disentangle(
    source: Annotated[
        Path, Argument(metavar="SOURCE", help="A model from `shape train`, a folder of meshes or photos, or a table.")
    ],
    attributes: Annotated[Path, Option(metavar="FILE.csv", help="An id, and what is known of each person.")],
    target: Annotated[str, Option(metavar="COLUMN", help="The attribute to study; COLUMN=VALUE picks a category.")],
    bias: Annotated[list[str] | None, Option(metavar="A,B", help="The attributes to keep out of it.")] = None,
    output: Output = None,
    features: Annotated[str, Option(metavar="A,B", help="A table's columns to use. [default: all numbers]")] = "",
    exclude: Annotated[str, Option(metavar="A,B", help="A table's columns to leave out.")] = "",
    modes: Annotated[int | None, Option(metavar="N", help="[default: as many as help]")] = None,
    align: Annotated[str | None, Option(help=f"{_ALIGN} [default: rigid for meshes]")] = None,
    units: o.Units = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """What changes with one attribute, free of others."""
    from mien.cli.output import table
    from mien.shape import disentangled_files as files
    from mien.shape import disentangling

    folder, results = _results(output, report, [source, attributes])
    with progress_bar("Faces") as progress:
        found = disentangling.disentangle(
            source, attributes=attributes, target=target, bias=",".join(bias or ()), features=features,
            exclude=exclude, modes=modes, align=align, units=units, seed=seed, jobs=_jobs(jobs, [source]),
            scheduler=scheduler, progress=progress,
        )  # fmt: skip
    results.inputs += found.codes.sources
    if output:
        results.files |= files.disentangled_files(found, folder) if folder else {output: files.score_table(found)}
    results.report(lambda: files.disentangled_report(found))
    rows = files.correlation_rows(found)
    results.finish(found.facts(), as_json, *table(rows, list(rows[0])), found.summary())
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


def _jobs(given: int | None, inputs: Iterable[Path]) -> int:
    return o.jobs_for(given, sum(sum(1 for _ in path.rglob("*")) or 1 for path in inputs))
