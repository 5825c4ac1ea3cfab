"""The `quality` commands."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import aligned, end_with, progress_bar
from mien.cli.results import PLOTS, Results, check_resume
from mien.cli.streaming import Stream
from mien.errors import InputError
from mien.io.files import output_format
from mien.io.tables import encode_csv

Angle = Annotated[float | None, Option(metavar="DEGREES", help="The most that a photo may have, to pass.")]
PairsFile = Annotated[Path, Option(metavar="FILE.csv", help="Columns a,b,similarity, and mated if some are not.")]
StartingError = Annotated[float, Option(metavar="SHARE", help="The share of mated pairs that count as errors.")]
Limit = Annotated[float, Option(metavar="SHARE", help="The pAUC runs to this share of pairs discarded.")]
InputRange = Annotated[
    str, Option(metavar="RANGE", help="What the network takes: auto, 0..255, 0..1, -1..1 or imagenet.")
]
Bgr = Annotated[bool, Option("--bgr", help="The network takes blue first.")]
NonMated = Annotated[int, Option(metavar="N", help="The most non-mated pairs to write.")]
_RECOGNISER = "An ONNX file, a Hugging Face name to download, or contrast, a baseline that needs neither."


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


def edc(
    pairs: PairsFile,
    quality: Annotated[Path, Option(metavar="FILE.csv", help="The sample's name, then scores; or OFIQ's CSV.")],
    output: Annotated[Path | None, o.output("FILE", "The plot (.png, .svg, .pdf) or the table (.csv).")] = None,
    starting_error: StartingError = 0.05,
    limit: Limit = 0.2,
    columns: Annotated[str | None, Option(metavar="NAME,...", help="The scores to judge. [default: all]")] = None,
    lower_better: Annotated[str | None, Option(metavar="NAME,...", help="Scores of which less is better.")] = None,
    pose_model: Annotated[str | None, Option(metavar="NAME|FILE", help="Also judge this model of the angles.")] = None,
    curves: Annotated[Path | None, Option(metavar="FILE.csv", help="Also write every step of the curves.")] = None,
    plot: o.Plot = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Judge quality scores by error-versus-discard curves."""
    from mien.quality.evaluation import discard

    drawn = output is not None and output_format(output, (*PLOTS, ".csv")) in PLOTS
    if drawn and plot:
        raise InputError("both -o and --plot name a plot; keep one")
    output, plot = (None, output) if drawn else (output, plot)
    results = Results(output, plot=plot, report=report, inputs=[pairs, quality])
    results.reserve(curves, (".csv",))
    found = discard.edc(
        pairs, quality, starting_error=starting_error, limit=limit, columns=o.names_of(columns),
        lower_better=o.names_of(lower_better), pose_model=pose_model,
    )  # fmt: skip
    results.table(discard.COLUMNS, found.rows)
    if curves:
        results.files[curves] = encode_csv(discard.STEP_COLUMNS, found.steps())
    if plot or report:
        from mien.quality.evaluation.figures import discard_figure, discard_report

        results.plot(figure := discard_figure(found))
        results.report(lambda: discard_report(found, figure))
    results.finish(found.describe(), as_json, found.summary())


def fit(
    pairs: PairsFile,
    quality: Annotated[Path, Option(metavar="FILE.csv", help="The sample's name, then its yaw and pitch.")],
    output: Annotated[Path, o.output("FILE.json", "The model, for --pose-model.")],
    alpha: Annotated[float, Option(metavar="A", help="The lasso's penalty; more gives fewer terms.")] = 1e-6,
    starting_error: StartingError = 0.1,
    limit: Limit = 0.2,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the pose-impact map: .png, .svg or .pdf.")] = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Fit a pose model to your recogniser. Its map shows what each pose costs."""
    from mien.quality.evaluation import discard
    from mien.quality.evaluation import pose_fitting as refit

    results = Results(output, plot=plot, report=report, inputs=[pairs, quality], endings=(".json",))
    found = refit.fit(pairs, quality, alpha=alpha, starting_error=starting_error, limit=limit)
    results.files[output] = found.model.encode()
    if plot or report:
        from mien.quality.evaluation.figures import impact_figure, refit_report

        results.plot(figure := impact_figure(found))
        results.report(lambda: refit_report(found, figure))
    lines = [found.summary()]
    if found.held_out:
        lines += ["On people left out of the fit:", *aligned(found.held_out.rows, discard.COLUMNS)]
    results.finish(found.describe(), as_json, *lines)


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
