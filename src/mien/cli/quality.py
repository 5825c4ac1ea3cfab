"""The `quality` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import aligned, end_with, progress_bar, show

Angle = Annotated[float | None, Option(metavar="DEGREES", help="The largest angle with which a photo passes.")]
PairsFile = Annotated[Path, Option(metavar="FILE.csv", help="Columns a,b,similarity; add mated if some pairs are not.")]
StartingError = Annotated[float, Option(metavar="SHARE", help="The share of mated pairs that count as errors.")]
Limit = Annotated[float, Option(metavar="SHARE", help="The share of discarded pairs at which the pAUC ends.")]
InputRange = Annotated[
    str, Option(metavar="RANGE", help="The pixel values for the network: auto, 0..255, 0..1, -1..1 or imagenet.")
]
Bgr = Annotated[bool, Option("--bgr", help="The network takes the blue channel first.")]
NonMated = Annotated[int, Option(metavar="N", help="Write at most this many non-mated pairs.")]
_RECOGNISER = "An ONNX file, a Hugging Face model to download, or contrast for a built-in baseline."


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
    min_neutrality: Annotated[
        float | None, Option(metavar="SCORE", help="The lowest that passes, from 0 to 100.")
    ] = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Score face photos for pose and neutrality, with advice."""
    from mien import quality

    with progress_bar("Files") as progress:
        rows = quality.score(
            photos, output=output, format=format, pose_model=pose_model, max_yaw=max_yaw, max_pitch=max_pitch,
            max_roll=max_roll, min_neutrality=min_neutrality, report=report, resume=resume,
            keep_rows=as_json or not output, jobs=o.jobs_under(jobs, photos), scheduler=scheduler, progress=progress,
        )  # fmt: skip
    lines = [] if output else aligned(rows, [name for name in rows.columns if name != "error"])
    show({"results": rows}, as_json, *lines, rows.summary(), written=[output, report])
    end_with(rows.failures)


def edc(
    pairs: PairsFile,
    quality: Annotated[Path, Option(metavar="FILE.csv", help="The sample's name, then scores; or OFIQ's CSV.")],
    output: Annotated[Path | None, o.output("FILE", "The plot (.png, .svg, .pdf) or the table (.csv).")] = None,
    starting_error: StartingError = 0.05,
    limit: Limit = 0.2,
    columns: Annotated[str | None, Option(metavar="NAME,...", help="The scores to use. [default: all]")] = None,
    lower_better: Annotated[str | None, Option(metavar="NAME,...", help="Scores where lower is better.")] = None,
    pose_model: Annotated[str | None, Option(metavar="NAME|FILE", help="Also evaluate this pose model.")] = None,
    curves: Annotated[Path | None, Option(metavar="FILE.csv", help="Also write every step of the curves.")] = None,
    plot: o.Plot = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Evaluate quality scores by error-versus-discard curves."""
    import mien

    found = mien.quality.edc(
        pairs, quality, output=output, starting_error=starting_error, limit=limit, columns=o.names_of(columns),
        lower_better=o.names_of(lower_better), pose_model=pose_model, curves=curves, plot=plot, report=report,
    )  # fmt: skip
    if output and output.suffix.lower() != ".csv":  # -o named the plot, so the table is still to be shown
        output, plot = None, output
    lines = [] if output else aligned(found.rows, list(found.rows[0]))
    show(found.describe(), as_json, *lines, found.summary(), written=[output, curves, plot, report])


def fit(
    pairs: PairsFile,
    quality: Annotated[Path, Option(metavar="FILE.csv", help="The sample's name, then its yaw and pitch.")],
    output: Annotated[Path, o.output("FILE.json", "The model, for --pose-model.")],
    alpha: Annotated[float, Option(metavar="A", help="The lasso's penalty; larger gives fewer terms.")] = 1e-6,
    starting_error: StartingError = 0.1,
    limit: Limit = 0.2,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the pose-impact map: .png, .svg or .pdf.")] = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Fit a pose model to your recogniser, and map its errors."""
    import mien

    found = mien.quality.fit(
        pairs, quality, output=output, alpha=alpha, starting_error=starting_error, limit=limit, plot=plot, report=report
    )
    lines = [found.summary()]
    if found.held_out:
        rows = found.held_out.rows
        lines += ["On people left out of the fit:", *aligned(rows, list(rows[0]))]
    show(found.describe(), as_json, *lines, written=[output, plot, report])


def synth(
    output: o.OutputFolder,
    identities: Annotated[int, Option("--identities", "-n", metavar="N", help="People; the paper has 1,000.")] = 100,
    grid: Annotated[str, Option(metavar="N|NxM", help="Steps of yaw and of pitch; 0 for no poses.")] = "12",
    max_yaw: Annotated[float, Option(metavar="DEGREES", help="The largest yaw, to either side.")] = 55,
    max_pitch: Annotated[float, Option(metavar="DEGREES", help="The largest pitch, up and down.")] = 44,
    expressions: Annotated[int, Option(metavar="N", help="Add five frontal expressions, each at N strengths.")] = 0,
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
    """Render people over a grid of yaw and pitch. Use them to test a recogniser."""
    from mien import quality

    with progress_bar("People") as progress:
        made = quality.synth(
            output, identities=identities, grid=grid, max_yaw=max_yaw, max_pitch=max_pitch, expressions=expressions,
            pixels=pixels, vary_light=vary_light, model=model, recogniser=recogniser, input_range=input_range, bgr=bgr,
            images=images, non_mated=non_mated, seed=seed, jobs=jobs, scheduler=scheduler, resume=resume,
            landmarks=landmarks, report=report, progress=progress,
        )  # fmt: skip
    show(made.describe(), as_json, made.summary(), written=[*made.files, report])
    end_with(made.failures)


def pairs(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="A folder for each person, or a labels.csv with columns file,identity.")
    ],
    output: o.Csv = None,
    recogniser: Annotated[str, Option(metavar="FILE|NAME", help=_RECOGNISER)] = "opencv/face_recognition_sface",
    input_range: InputRange = "auto",
    bgr: Bgr = False,
    already_aligned: Annotated[
        bool, Option("--aligned", help="The photos are already cropped for the recogniser.")
    ] = False,
    every_pair: Annotated[
        bool, Option("--every-pair", help="Compare all of a person's photos with each other.")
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

    with progress_bar("Batches of photos") as progress:
        found = quality.pairs(
            folder, recogniser, output=output, input_range=input_range, bgr=bgr, align=not already_aligned,
            every_pair=every_pair, non_mated=non_mated, report=report, resume=resume, seed=seed, jobs=jobs,
            scheduler=scheduler, progress=progress,
        )  # fmt: skip
    lines = [] if output else aligned(found.rows, list(found.rows[0]))
    result = found.describe() | ({} if output else {"results": found.rows})
    show(result, as_json, *lines, found.summary(), written=[output, report])
    end_with(found.failures)
