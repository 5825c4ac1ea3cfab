"""The command that generates heads."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mien.cli import options as o
from mien.cli.output import end_with, progress_bar
from mien.cli.results import Results


def generate(
    output: o.OutputFolder,
    count: Annotated[int, Option("--count", "-n", metavar="N", help="Heads.")] = 200,
    model: Annotated[Path | None, Option(metavar="PATH", help="A head model in place of the bundled one.")] = None,
    examples: Annotated[
        Path | None, Option(metavar="FILE.csv|DIR", help="Make heads like these: sliders, or a folder of meshes.")
    ] = None,
    spread: Annotated[float, Option(help="Below 1 is nearer the average head, and above 1 bolder.")] = 1,
    portraits: Annotated[bool, Option("--portraits/--no-portraits", help="A picture of each head.")] = True,
    pixels: Annotated[int, Option(metavar="PX", help="The side of each portrait.")] = 256,
    meshes: Annotated[str | None, Option(metavar="FORMAT", help="Also write each head as glb, obj or ply.")] = None,
    landmarks: o.Landmarks = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: Annotated[bool, Option("--resume", help="Keep the portraits and meshes that are finished.")] = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make natural, varied heads: their sliders, their portraits, and meshes on request."""
    from mien import curate

    results = Results(None, report=report, inputs=[model, examples, landmarks])
    with progress_bar("Heads") as progress:
        made = curate.generate(
            output, count=count, model=model, examples=examples, spread=spread, portraits=portraits, pixels=pixels,
            meshes=meshes, landmarks=landmarks, seed=seed, scheduler=scheduler, resume=resume, progress=progress,
            jobs=o.jobs_for(jobs, count if meshes else count // 4),
        )  # fmt: skip
    results.report(made.report)
    results.finish(made.describe(), as_json, made.summary(), *(f"Wrote {file}" for file in made.files))
    end_with(made.failures)
