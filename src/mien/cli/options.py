"""The options that commands share, and the values that they take."""

import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from mien.errors import BudgetError, check_extra, collected_warnings

Number = TypeVar("Number")

FILES_PER_PROCESS = 150  # a process takes as long to start as about a hundred photos do to read
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "ki": 2**10, "mi": 2**20}


def output(metavar: str, help: str) -> Any:
    return Option("--output", "-o", metavar=metavar, help=help)


def needing(extra: str, *modules: str, prefix: str = "") -> Callable[[str | None], str | None]:
    """A callback for an option whose values that start with `prefix` need an extra's `modules`. It runs first."""

    def check(value: str | None) -> str | None:
        if value and value.lower().startswith(prefix):
            check_extra(extra, *modules)
        return value

    return check


# Results
OutputFolder = Annotated[Path, output("DIR", "The folder to write into.")]
Csv = Annotated[Path | None, output("FILE.csv", "Write the table, and do not print it.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Also draw it, as .png, .svg or .pdf.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a self-contained page.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Seed = Annotated[int, Option(metavar="N", help="Runs with the same seed give the same result.")]

# Long work
Jobs = Annotated[int | None, Option(metavar="N", help="Processes. [default: by the cores and the work]")]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        callback=needing("cluster", "distributed"),
        help="Run on this Dask cluster. Needs the cluster extra.",
    ),
]
Resume = Annotated[bool, Option("--resume", help="Keep what an earlier run finished, where nothing has changed.")]
ResumeTraining = Annotated[bool, Option("--resume", help="Go on from the checkpoint, as training does in any case.")]

# Faces
AssetFile = Annotated[Path, Argument(metavar="ASSET", help="A GLB, glTF, VRM, FBX, OBJ, PLY or STL file.")]
Landmarks = Annotated[
    Path | None, Option(metavar="FILE.json", help="Use these landmarks, and do not search for the face.")
]
HeadModel = Annotated[Path | None, Option(metavar="PATH", help="A head model in place of the bundled one.")]
Pixels = Annotated[int, Option(metavar="PX", help="The side of each picture.")]
Saliency = Annotated[str, Option(metavar="NAME|FILE", help="facemap, uniform, spectral, curvature, or a painted map.")]
Strength = Annotated[float, Option(metavar="S", help="0 spends evenly; above 1 gives the face more.")]
Table = Annotated[Path | None, Option(metavar="FILE.csv", help="JODs by landmark, in place of FaceMap's.")]
Kind = Annotated[
    str, Option("--kind", metavar="KIND", help="smoothing, noise, simplification, compression, blur or overall.")
]

# Shapes
Units = Annotated[str | None, Option(metavar="mm|cm|dm|m|in", help="The files' unit. [default: judged by the eyes]")]
Align = Annotated[
    str | None,
    Option(metavar="similarity|rigid|none", help="similarity removes size, rigid keeps it, and none trusts the files."),
]
ATTRIBUTES = Option(metavar="FILE.csv", help="An id, and what is known of each person.")
TARGET = Option(metavar="COLUMN", help="The attribute to study; COLUMN=VALUE picks a category.")
Person = Annotated[
    str | None,
    Option(
        metavar="COLUMN|PATTERN",
        help="Who is who, so that people are held out whole: a column, a pattern on the ids such as '(.+)_', or none. "
        "[default: a column such as person or subject; else the ids]",
    ),
]
Bias = Annotated[list[str] | None, Option(metavar="NAME,...", help="The attributes to keep out of it.")]

# Servers
Host = Annotated[str, Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 lets other machines in.")]
Port = Annotated[int, Option(metavar="N", help="0 picks a free one.")]
AllowHost = Annotated[
    list[str] | None, Option(metavar="NAME", help="A name by which people reach this machine. Repeatable.")
]


def jobs_for(given: int | None, photos: int) -> int:
    """`photos` is the work, as the number of photos that take as long."""
    from mien.runtime.jit import threads

    return max(1, min(threads(), photos // FILES_PER_PROCESS)) if given is None else given


def jobs_under(given: int | None, inputs: Iterable[Path]) -> int:
    """For the files that `inputs` name or hold."""
    from mien.io.files import walk
    from mien.runtime.jit import threads

    files = chain.from_iterable(walk(path) if path.is_dir() else [path] for path in inputs)
    with collected_warnings():  # The command gives them when it reads the files.
        return jobs_for(given, len(list(islice(files, threads() * FILES_PER_PROCESS))))


def names_of(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def bytes_of(text: str | None) -> int | None:
    """A count such as 22000, 22,000, 22k, 1.5MB or 64KiB."""
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,3}(?:,\d{3}){1,4}|\d{1,15}(?:\.\d{1,9})?) ?([km]i?)?b?", text.strip().lower())
    if not found:
        raise BudgetError(f"{text!r} is not a number of bytes; write it as in 22000, 22k or 1.5M")
    return int(Decimal(found[1].replace(",", "")) * _BYTES[found[2] or ""])


def numbers_of(text: str, flag: str, parse: Callable[[str], Number], example: str) -> list[Number]:
    try:
        return [parse(word) for word in re.split(r"[,;\s]+", text.strip(", ;"))]
    except (ValueError, IndexError):
        raise BudgetError(f"{flag} {text!r} is not a list of numbers; write them as in {example}") from None
