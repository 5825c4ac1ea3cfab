"""The tree of commands, each named by its module and function."""

import os
from collections.abc import Collection, Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option, Typer
from typer.core import TyperArgument, TyperCommand
from typer.main import get_command

ABOUT = "Find the face on any 3D head, and spend triangles, texels and splats where viewers look."
COMMANDS = (
    "optimizer.demo", "optimizer.optimize", "optimizer.lod", "optimizer.texture", "optimizer.pack", "optimizer.splat",
    "optimizer.compare", "face.landmarks", "face.saliency",
)  # fmt: skip
GROUPS = {
    "study": (
        "Run a perceptual study, from stimuli to a saliency map.",
        ("distort", "serve", "export", "scale", "anova", "map", "simulate"),
    ),
    "quality": (
        "Score face photos, and evaluate such scores.",
        ("score", "edc", "synth", "pairs", "fit"),
    ),
    "expression": (
        "Read and pose facial expressions.",
        ("read", "train", "pose", "resting"),
    ),
    "curate": (
        "Generate heads, and learn which an art director accepts.",
        ("generate", "serve", "export", "train", "apply"),
    ),
    "shape": (
        "Register scans, and analyse how faces differ in shape.",
        ("register", "space", "disentangle", "train", "lift"),
    ),
}  # fmt: skip
WITHOUT_ASSETS = {
    "optimizer.demo", "study.export", "study.scale", "study.anova", "study.map", "study.simulate",
    "quality.score", "quality.edc", "quality.pairs", "quality.fit", "expression.train",
    "curate.serve", "curate.export",
}  # fmt: skip


def application(words: Collection[str] = GROUPS) -> Typer:
    """The command line. Only groups named in `words` get their commands, since building all of them is slow."""
    app = _group(ABOUT, COMMANDS)
    app.callback()(_root)
    for name, (about, commands) in GROUPS.items():
        app.add_typer(_group(about, [f"{name}.{command}" for command in commands if name in words]), name=name)
    return app


def _group(about: str, commands: Sequence[str]) -> Typer:
    group = Typer(
        help=about, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
    )  # fmt: skip
    for command in commands:
        module, name = command.split(".")
        kind = _Command if command in WITHOUT_ASSETS else _AssetCommand
        group.command(cls=kind)(getattr(import_module(f"mien.cli.{module}"), name))
    return group


class _Command(TyperCommand):
    """Help names each argument as the docs do. Typer would add braces and Python's types."""

    def _arguments(self) -> list[TyperArgument]:
        return [parameter for parameter in self.params if isinstance(parameter, TyperArgument)]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(str(argument.metavar) for argument in self._arguments()), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = [(argument.metavar, argument.help) for argument in self._arguments()]
        options = [one.get_help_record(ctx) for one in self.get_params(ctx) if not isinstance(one, TyperArgument)]
        for heading, records in (("Arguments", arguments), ("Options", options)):
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)


class _AssetCommand(_Command):
    """Adds `--root`. It goes into the environment, where every reader finds it, in any thread or child process."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        holder = Typer(add_completion=False)  # Typer makes options only from a function's signature
        holder.command()(_linked_files)
        self.params += get_command(holder).params

    def invoke(self, ctx: Any) -> Any:
        if not (root := ctx.params.pop("root")):
            return super().invoke(ctx)
        from mien.asset.formats.root import VARIABLE, widened

        before, os.environ[VARIABLE] = os.environ.get(VARIABLE, ""), str(Path(root).absolute())
        try:
            with widened(root):  # which refuses a wrong folder before any work
                return super().invoke(ctx)
        finally:
            os.environ[VARIABLE] = before


def _linked_files(
    root: Annotated[
        Path | None, Option(metavar="DIR", help="Also read the files that an asset links to under this folder.")
    ] = None,
) -> None:
    """Holds the option that every command which reads an asset has."""


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"mien {version('mien')}")
        raise Exit


def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Holds the options that come before any command."""
