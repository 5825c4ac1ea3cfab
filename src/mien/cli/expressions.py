"""The commands that read expressions, and that train on labelled photos."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import end_with
from mien.cli.results import Results, check_resume
from mien.cli.streaming import Stream


def read(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Photos, videos, 3D heads, or folders of them.")],
    output: o.Csv = None,
    baseline: Annotated[Path | None, Option(metavar="FILE", help="The same person's neutral photo or head.")] = None,
    model: Annotated[Path | None, Option(metavar="FILE.npz", help="From `expression train`.")] = None,
    landmarks: o.Landmarks = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Read action units and categories. They describe appearance, not feelings."""
    from mien.expression.reading.reader import Reader, input_files
    from mien.io.journal import Journal

    check_resume(resume, output)
    results, files = Results(output, report=report, inputs=[*inputs, baseline, model, landmarks]), input_files(inputs)
    reader, faces = Reader.of(baseline, model, landmarks), 0
    if report:
        from mien.expression.reading.report import Report

        page = Report(reader.columns)
    stream, journal = Stream(output, reader.columns, as_json=as_json), Journal(output, reader, resume=resume)
    rows = reader.rows(files, jobs=o.jobs_for(jobs, len(files)), scheduler=scheduler, journal=journal)
    for row in stream.through(rows, len(files)):
        faces += not row["error"]
        if report:
            page.add(row)
    if not output:
        results.show(("file", "frame", "category", "chance", "units"), list(map(_with_units, stream.kept)))
    results.report(lambda: page.page())
    results.finish({"results": stream.kept}, as_json, f"Faces read: {faces:,}.", written=[output])
    end_with(stream.failures if faces else dict.fromkeys(map(str, files), "no frame shows a face") | stream.failures)


def _with_units(row: dict[str, Any]) -> dict[str, Any]:
    present = (name.removeprefix("AU") for name, value in row.items() if name.startswith("AU") and (value or 0) >= 0.5)
    return row | {"units": " ".join(present)}


def train(
    labels: Annotated[Path, Argument(metavar="LABELS", help="A CSV of file, identity, and category or AU columns.")],
    output: Annotated[Path | None, o.output("FILE.npz", "The model, for `read --model`.")] = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Train a reader on your own labelled photos. It is tested on people left out."""
    from mien.expression.reading import training

    results = Results(report=report, inputs=[labels])
    jobs = o.jobs_under(jobs, [labels if labels.is_dir() else labels.parent])
    found = training.train(labels, output, jobs=jobs, scheduler=scheduler)
    right = "" if found["accuracy"] is None else f" {found['accuracy']:.0%} of the categories are right."
    summary = f"{found['photos']:,} photos of {found['people']:,} people, left out in turn.{right}"
    results.show(training.COLUMNS, found["results"])
    results.report_table("A trained classifier", training.COLUMNS, found["results"], summary)
    results.finish(found, as_json, summary, written=[output])
