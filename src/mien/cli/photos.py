"""The command that scores face photos."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from mien.cli import options as o
from mien.cli.output import note, progress_bar
from mien.cli.results import Csv, Results
from mien.errors import InputError

Angle = Annotated[float | None, Option(metavar="DEGREES", help="A limit that photos must keep to pass.")]


def score(
    photos: Annotated[list[Path], Argument(metavar="IMAGE...", help="Photos, or folders of them.")],
    output: Csv = None,
    format: Annotated[str, Option(metavar="mien|ofiq", help="ofiq writes the three angles in OFIQ's layout.")] = "mien",
    pose_model: Annotated[
        str, Option(metavar="NAME|FILE", help="arcface, magface, curricularface, cognitec, or from `quality fit`.")
    ] = "arcface",
    max_yaw: Angle = None,
    max_pitch: Angle = None,
    max_roll: Angle = None,
    min_neutrality: Annotated[float | None, Option(metavar="SCORE", help="The same, from 0 to 100.")] = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Score face photos for pose and neutrality, with advice."""
    from mien.face.photos import photo_files
    from mien.files import streamed
    from mien.journal import Journal
    from mien.quality import ofiq, pose
    from mien.quality.advice import Limits
    from mien.quality.scoring import Scorer
    from mien.quality.sheet import Sheet
    from mien.tables import csv_line

    if format.lower() not in ("mien", "ofiq") or (format.lower() == "ofiq" and not output):
        raise InputError("--format is mien, or with -o it may be ofiq")
    limits = Limits(max_yaw=max_yaw, max_pitch=max_pitch, max_roll=max_roll, min_neutrality=min_neutrality)
    scorer, files, sheet = Scorer(pose.pose_model(pose_model), limits), photo_files(photos), Sheet()
    results, kept, theirs = (
        Results(output, report=report, inputs=photos),
        list[dict[str, Any]](),
        format.lower() == "ofiq",
    )
    jobs = o.jobs_for(jobs, len(files))
    journal = Journal(output, scorer, resume=resume)
    with streamed(output) as write, progress_bar("Photos") as progress:
        write(ofiq.HEADER if theirs else csv_line(scorer.columns))
        for row in journal.rows(files, lambda left: scorer.rows(left, jobs=jobs, scheduler=scheduler)):
            write(ofiq.ofiq_line(row) if theirs else csv_line([row[name] for name in scorer.columns]))
            sheet.add(row)
            kept += [{name: row[name] for name in scorer.columns}] * (as_json or not output)
            if row["error"] and sheet.counts["failed"] <= 20:
                note(f"error: {row['file']}: {row['error']}")
            progress(sheet.counts["photos"], len(files))
    if not output:
        results.table([name for name in scorer.columns if name != "error"], kept)
    results.report(sheet.page)
    results.finish({"results": kept}, as_json, sheet.summary(), f"Wrote {output}" if output else "")
    if sheet.counts["failed"]:
        raise Exit(1)
