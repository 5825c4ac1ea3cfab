"""The command that scores face photos."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import end_with
from mien.cli.results import Results, check_resume
from mien.cli.streaming import Stream
from mien.errors import InputError

Angle = Annotated[float | None, Option(metavar="DEGREES", help="The most that a photo may have, to pass.")]


def score(
    photos: Annotated[list[Path], Argument(metavar="IMAGE...", help="Photos, or folders of them.")],
    output: o.Csv = None,
    format: Annotated[str, Option(metavar="mien|ofiq", help="ofiq writes the three angles in OFIQ's layout.")] = "mien",
    pose_model: Annotated[
        str, Option(metavar="NAME|FILE", help="arcface, magface, curricularface, cognitec, or from `quality fit`.")
    ] = "arcface",
    max_yaw: Angle = None,
    max_pitch: Angle = None,
    max_roll: Angle = None,
    min_neutrality: Annotated[float | None, Option(metavar="SCORE", help="The least, from 0 to 100.")] = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Score face photos for pose and neutrality, with advice."""
    from mien.face.photo_fit.photos import photo_files
    from mien.io.journal import Journal
    from mien.quality.pose_neutrality import ofiq, pose
    from mien.quality.pose_neutrality.advice import Limits
    from mien.quality.pose_neutrality.contact_sheet import ContactSheet
    from mien.quality.pose_neutrality.scoring import Scorer

    if format.lower() not in ("mien", "ofiq") or (format.lower() == "ofiq" and not output):
        raise InputError("--format is mien, or with -o it may be ofiq")
    check_resume(resume, output)
    limits = Limits(max_yaw=max_yaw, max_pitch=max_pitch, max_roll=max_roll, min_neutrality=min_neutrality)
    scorer, files, sheet = Scorer(pose.pose_model(pose_model), limits), photo_files(photos), ContactSheet()
    results, stream = Results(output, report=report, inputs=photos), Stream(output, scorer.columns, as_json=as_json)
    if format.lower() == "ofiq":
        stream.header, stream.line = ofiq.HEADER, ofiq.ofiq_line
    work = partial(scorer.rows, jobs=o.jobs_for(jobs, len(files)), scheduler=scheduler)
    for row in stream.through(Journal(output, scorer, resume=resume).rows(files, work), len(files)):
        sheet.add(row)
    if not output:
        results.show([name for name in scorer.columns if name != "error"], stream.kept)
    results.report(sheet.page)
    results.finish({"results": stream.kept}, as_json, sheet.summary(), written=[output])
    end_with(stream.failures)
