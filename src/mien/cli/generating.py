"""The command that generates heads."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mien.cli import options as o
from mien.cli.output import end_with, progress_bar
from mien.cli.results import Results


def generate(
    output: o.OutputFolder,
    count: Annotated[int, Option("--count", "-n", metavar="N", help="How many heads.")] = 200,
    model: o.HeadModel = None,
    examples: Annotated[
        Path | None, Option(metavar="FILE.csv|DIR", help="Make heads like these: sliders, or a folder of meshes.")
    ] = None,
    spread: Annotated[float, Option(metavar="S", help="Below 1 is nearer the average head, and above 1 bolder.")] = 1,
    portraits: Annotated[bool, Option("--portraits/--no-portraits", help="A picture of each head.")] = True,
    pixels: o.Pixels = 256,
    meshes: Annotated[str | None, Option(metavar="glb|obj|ply", help="Also write each head as a mesh.")] = None,
    landmarks: o.Landmarks = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make natural, varied heads: sliders, portraits and meshes."""
    from mien import curate

    results = Results(report=report, inputs=[model, examples, landmarks])
    with progress_bar("Heads") as progress:
        made = curate.generate(
            output, count=count, model=model, examples=examples, spread=spread, portraits=portraits, pixels=pixels,
            meshes=meshes, landmarks=landmarks, seed=seed, scheduler=scheduler, resume=resume, progress=progress,
            jobs=o.jobs_for(jobs, count if meshes else count // 4),
        )  # fmt: skip
    results.report(made.report)
    results.finish(made.describe(), as_json, made.summary(), written=made.files)
    end_with(made.failures)
