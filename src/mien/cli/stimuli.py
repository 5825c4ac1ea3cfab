"""The command that makes a study's stimuli."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mien.cli import options as o
from mien.cli.output import progress_bar
from mien.cli.results import Results


def distort(
    asset: o.AssetFile,
    output: o.OutputFolder,
    points: Annotated[
        str | None, Option(metavar="NAME,...", help="Only these landmarks, such as nose_tip, eye_left, eye or r10.")
    ] = None,
    random: Annotated[
        int | None, Option(metavar="N", help="So many random points on the face, in place of the landmarks.")
    ] = None,
    distortions: Annotated[
        str | None,
        Option(metavar="KIND,...", help="Only these of smoothing, noise, simplification, compression and blur."),
    ] = None,
    levels: Annotated[str | None, Option(metavar="1,2", help="Only these levels; 2 is the stronger.")] = None,
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Also write each stimulus as a whole GLB into this folder.")
    ] = None,
    whole: Annotated[bool, Option("--whole", help="As --export, into the output's folder `whole`.")] = False,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Make the stimuli: five distortions around 32 landmarks."""
    given = {name: value for name, value in locals().items() if name != "as_json"}
    from mien.study import stimuli

    with progress_bar("Points") as progress:
        result = stimuli.distort(**given, progress=progress)
    summary = f"Made {result['stimuli']:,} stimuli in {result['bytes'] / 1e6:.1f} MB."
    Results().finish(result, as_json, summary, written=[f"{output}; open {result['sheet']}", result["export"], report])
