"""The command that brings scans into correspondence."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import end_with, failures_in, progress_bar
from mien.cli.results import Results

_PHOTOS_PER_SCAN = 50  # in time taken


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
