"""The commands that make a recogniser's pairs, from renders or from photos."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import end_with, progress_bar
from mien.cli.results import Results, check_resume

InputRange = Annotated[
    str, Option(metavar="RANGE", help="What the network takes: auto, 0..255, 0..1, -1..1 or imagenet.")
]
Bgr = Annotated[bool, Option("--bgr", help="The network takes blue first.")]
NonMated = Annotated[int, Option(metavar="N", help="The most non-mated pairs to write.")]

_RECOGNISER = "An ONNX file, a Hugging Face name to download, or contrast, a baseline that needs neither."


def synth(
    output: o.OutputFolder,
    identities: Annotated[int, Option("--identities", "-n", metavar="N", help="People; the paper has 1,000.")] = 100,
    grid: Annotated[str, Option(metavar="N|NxM", help="Steps of yaw and of pitch; 0 for no poses.")] = "12",
    max_yaw: Annotated[float, Option(metavar="DEGREES", help="The grid's reach to either side.")] = 55,
    max_pitch: Annotated[float, Option(metavar="DEGREES", help="The grid's reach up and down.")] = 44,
    expressions: Annotated[int, Option(metavar="N", help="Also five frontal expressions, at so many strengths.")] = 0,
    pixels: o.Pixels = 192,
    vary_light: Annotated[bool, Option("--vary-light", help="A new light, backdrop and lens for each image.")] = False,
    model: o.HeadModel = None,
    landmarks: o.Landmarks = None,
    recogniser: Annotated[str | None, Option(metavar="FILE|NAME", help=f"Also write pairs.csv. {_RECOGNISER}")] = None,
    input_range: InputRange = "auto",
    bgr: Bgr = False,
    images: Annotated[bool, Option("--images", help="Store the images even with --recogniser.")] = False,
    non_mated: NonMated = 40_000,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Render people over a grid of yaw and pitch. A recogniser then shows what pose costs it."""
    from mien import quality

    results = Results(report=report)
    with progress_bar("People") as progress:
        made = quality.synth(
            output, identities=identities, grid=grid, max_yaw=max_yaw, max_pitch=max_pitch, expressions=expressions,
            pixels=pixels, vary_light=vary_light, model=model, recogniser=recogniser, input_range=input_range, bgr=bgr,
            images=images, non_mated=non_mated, seed=seed, jobs=jobs, scheduler=scheduler, resume=resume,
            landmarks=landmarks, progress=progress,
        )  # fmt: skip
    if report:
        from mien.quality.evaluation.figures import synth_report

        results.report(lambda: synth_report(made))
    results.finish(made.describe(), as_json, made.summary(), written=made.files)
    end_with(made.failures)


def pairs(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="A folder for each person, or a labels.csv with columns file,identity.")
    ],
    output: o.Csv = None,
    recogniser: Annotated[str, Option(metavar="FILE|NAME", help=_RECOGNISER)] = "opencv/face_recognition_sface",
    input_range: InputRange = "auto",
    bgr: Bgr = False,
    aligned: Annotated[bool, Option("--aligned", help="The photos are already cut for the recogniser.")] = False,
    every_pair: Annotated[
        bool, Option("--every-pair", help="All of a person's pairs, not just the reference's.")
    ] = False,
    non_mated: NonMated = 40_000,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Compare labelled photos with a recogniser, for edc and fit."""
    from mien import quality
    from mien.quality.evaluation.comparisons import COLUMNS
    from mien.quality.recognition.labelled import LABELS

    results = Results(output, report=report, inputs=[folder / LABELS if folder.is_dir() else folder])
    check_resume(resume, output)
    with progress_bar("Batches of photos") as progress:
        found = quality.pairs(
            folder, recogniser, input_range=input_range, bgr=bgr, align=not aligned, every_pair=every_pair,
            non_mated=non_mated, seed=seed, jobs=jobs, scheduler=scheduler, resume=resume, progress=progress,
            checkpoint=output and output.with_name(f".{output.name}.stages"),
        )  # fmt: skip
    results.table(COLUMNS, found.rows)
    results.report_table("Pairs", COLUMNS, found.rows, found.summary())
    results.finish(found.describe() | ({} if output else {"results": found.rows}), as_json, found.summary())
    end_with(found.failures)
