"""The command line. It parses, calls and prints; heavy imports wait inside the commands."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from mien.cli import (
    autoencoding,
    curation,
    evaluation,
    expressions,
    faces,
    generating,
    lifting,
    lods,
    photos,
    posing,
    rating,
    registering,
    serving,
    shapes,
    splats,
    stimuli,
    studies,
    textures,
)
from mien.cli.output import note, show_progress_notes
from mien.errors import MienError, collected_warnings


def _group(*commands: Callable[..., None], help: str | None = None) -> typer.Typer:
    group = typer.Typer(
        help=help, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    for command in commands:
        group.command()(command)
    return group


app = _group(
    lods.demo, lods.optimize, lods.lod, textures.texture, splats.splat, lods.compare, faces.landmarks, faces.saliency
)
_STUDY = stimuli.distort, serving.serve, serving.export, studies.scale, studies.anova, studies.map, studies.simulate
app.add_typer(_group(*_STUDY, help="Run a perceptual study, from stimuli to a saliency map."), name="study")
_QUALITY = photos.score, evaluation.edc, evaluation.synth, evaluation.pairs, evaluation.fit
app.add_typer(_group(*_QUALITY, help="Score face photos, and evaluate such scores."), name="quality")
_EXPRESSION = expressions.read, expressions.train, posing.pose, posing.resting
app.add_typer(_group(*_EXPRESSION, help="Read and pose facial expressions."), name="expression")
_CURATE = generating.generate, rating.serve, rating.export, curation.train, curation.apply
app.add_typer(_group(*_CURATE, help="Generate heads, and learn which an art director accepts."), name="curate")
_SHAPE = shapes.space, registering.register, lifting.lift, autoencoding.train, shapes.disentangle
app.add_typer(_group(*_SHAPE, help="Analyse face shape."), name="shape")


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"mien {version('mien')}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find the face on any 3D head, and spend triangles, texels and splats where viewers look."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A failure prints one line and exits 1; warnings wait until the work is done."""
    show_progress_notes()
    try:
        with collected_warnings() as said:
            try:
                app(arguments, prog_name="mien")
            except SystemExit as stop:  # how Typer ends every run
                status = stop.code
    except (MienError, MemoryError) as error:
        note(f"error: {error if isinstance(error, MienError) else 'out of memory; use a smaller input'}")
        sys.exit(1)
    for message in said:
        note(f"warning: {message}")
    sys.exit(status)
