"""The `expression` commands."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import end_with, failures_in, progress_bar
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


def pose(
    expressions: Annotated[
        list[str],
        Option(
            "--as", metavar="NAME|UNITS", help="A category, 'not face', units as in 1,2,12:0.6, or all. Repeatable."
        ),
    ],
    output: Annotated[Path, o.output("FILE", "A .glb, .gltf, .obj or .ply, or a sheet as .png or .jpg.")],
    asset: Annotated[
        Path | None, Argument(metavar="[ASSET]", help="A rig with ARKit's shapes. [default: the bundled head]")
    ] = None,
    intensity: Annotated[float, Option(metavar="SHARE", help="From 0 to 1; scales every unit.")] = 1,
    bake: Annotated[bool, Option("--bake", help="Move the vertices, and drop the morph targets.")] = False,
    animate: Annotated[bool, Option("--animate", help="Write a glTF animation, with a clip for each.")] = False,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Put an expression on a head, as a mesh, clips or a sheet."""
    from mien.expression.posing.poser import Poser

    poser = Poser(asset, expressions, intensity)
    results = Results(report=report, inputs=[*poser.rig.sources, landmarks])
    results.files |= poser.files(output, bake=bake, animate=animate, landmarks=landmarks)
    if report:
        from mien.io.images import encode_image
        from mien.web.reports.document import Section, document

        sheet = Section("", figures=[encode_image(poser.sheet(landmarks))])
        results.report(lambda: document("Posed expressions", "Names describe appearance, not feelings.", [sheet]))
    posed = [
        {"name": one.name, "units": one.units, "shapes": one.shapes, "lacking": poser.lacking[one.name]}
        for one in poser.expressions
    ]
    results.finish({"expressions": posed, "files": list(map(str, results.files))}, as_json)


def resting(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Neutral photos, 3D heads, or folders of them.")],
    output: o.Csv = None,
    population: Annotated[
        list[Path] | None,
        Option(metavar="INPUT", help="Score against these faces, or a CSV from this command. Repeatable."),
    ] = None,
    landmarks: o.Landmarks = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Say whether a neutral face looks angry or sad, and why."""
    from mien.expression.resting_face.survey import COLUMNS, survey

    check_resume(resume, output)
    sources = [*inputs, *(population or ())]
    results, jobs = Results(output, report=report, inputs=[*sources, landmarks]), o.jobs_under(jobs, sources)
    with progress_bar("Faces") as progress:
        found = survey(
            inputs, population=population, landmarks=landmarks, jobs=jobs, scheduler=scheduler, beside=output,
            resume=resume, progress=progress,
        )  # fmt: skip
    reasons = []
    if output:
        results.table(COLUMNS, found.rows)
    else:
        reasons = [found.sentence(row) for row in found.rows if not row["error"]]
    if report:
        from mien.expression.resting_face.report import page

        results.report(lambda: page(found))
    results.finish({"results": found.rows}, as_json, *reasons, found.summary())
    end_with(failures_in(found.rows))
