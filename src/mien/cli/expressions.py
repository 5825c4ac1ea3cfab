"""The commands that read expressions, and that train on labelled photos."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from mien.cli import options as o
from mien.cli.output import note, progress_bar
from mien.cli.results import Csv, Results


def read(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Photos, videos, 3D heads, or folders of them.")],
    output: Csv = None,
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
    """Read action units and categories. Labels describe appearance, not feelings."""
    from mien.expression.reading import Reader, input_files
    from mien.files import streamed
    from mien.journal import Journal
    from mien.tables import csv_line

    results, files = Results(output, report=report, inputs=[*inputs, baseline, model, landmarks]), input_files(inputs)
    reader, kept, failed, count = Reader.of(baseline, model, landmarks), list[dict[str, Any]](), 0, 0
    if report:
        from mien.expression.read_report import Report

        page = Report(reader.columns)
    journal, places = Journal(output, reader, resume=resume), {str(file): k for k, file in enumerate(files)}
    columns = reader.columns
    with streamed(output) as write, progress_bar("Files") as progress:
        write(csv_line(columns))
        for row in reader.rows(files, jobs=o.jobs_for(jobs, len(files)), scheduler=scheduler, journal=journal):
            write(csv_line(row[name] for name in columns))
            kept += [row] * (as_json or not output)
            if report:
                page.add(row)
            failed, count = failed + (row["frame"] is None), count + (not row["error"])
            if row["frame"] is None and failed <= 20:
                note(f"error: {row['file']}: {row['error']}")
            if not row["frame"]:
                progress(places[row["file"]] + 1, len(files))
    if not output:
        shown = [
            row | {"units": " ".join(k[2:] for k, v in row.items() if k[:2] == "AU" and (v or 0) >= 0.5)}
            for row in kept
        ]
        results.table(("file", "frame", "category", "chance", "units"), shown)
    results.report(lambda: page.page())
    results.finish({"results": kept}, as_json, f"Read {count:,} faces.", f"Wrote {output}" if output else "")
    if failed or not count:
        raise Exit(1)


def train(
    labels: Annotated[Path, Argument(metavar="LABELS", help="A CSV of file, identity, and category or AU columns.")],
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE.npz", help="For `read --model`.")] = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Train on your own labelled photos, and evaluate on people left out."""
    from mien.expression import training

    results = Results(None, report=report, inputs=[labels])
    found = training.train(labels, output, jobs=o.jobs_for(jobs, 0), scheduler=scheduler)
    right = "" if found["accuracy"] is None else f" {found['accuracy']:.0%} of the categories are right."
    summary = f"{found['photos']:,} photos of {found['people']:,} people, left out in turn.{right}"
    results.table(training.COLUMNS, found["results"], title="A trained classifier", summary=summary)
    results.finish(found, as_json, summary, f"Wrote {output}" if output else "")
