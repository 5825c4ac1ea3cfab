"""The options that commands share."""

import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from mien.errors import BudgetError

Number = TypeVar("Number")

AssetFile = Annotated[Path, Argument(metavar="ASSET", help="A GLB, glTF, VRM, FBX, OBJ, PLY or STL file.")]
OutputFolder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write into.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Seed = Annotated[int, Option(help="Runs with the same seed give the same bytes.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a self-contained page.")]
Landmarks = Annotated[
    Path | None, Option(metavar="FILE.json", help="Use these landmarks, and do not search for the face.")
]
Table = Annotated[Path | None, Option(metavar="FILE.csv", help="JODs by landmark, in place of FaceMap's.")]
Kind = Annotated[str, Option(help="smoothing, noise, simplification, compression, blur or overall.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Processes. [default: all cores, for many files]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Units = Annotated[str | None, Option(metavar="mm|cm|dm|m|in", help="The files' unit. [default: judged by the eyes]")]
Resume = Annotated[bool, Option("--resume", help="Keep the rows of an earlier run whose files are unchanged.")]

Triangles = Annotated[str | None, Option(metavar="N,N,...", help="The most triangles; several make a chain.")]
Ratio = Annotated[str | None, Option(metavar="R,R,...", help="The share of triangles to keep, such as 0.25 or 25%.")]
MaxError = Annotated[
    str | None, Option(metavar="E,E,...", help="The face error of `compare` to stay under, such as 0.04.")
]
Saliency = Annotated[str, Option(metavar="NAME|FILE", help="facemap, uniform, spectral, curvature, or a painted map.")]
Strength = Annotated[float, Option(help="0 spends evenly; above 1 gives the face more.")]
Method = Annotated[str, Option(help="collapse, or the FaceMap paper's remesh.")]
FaceShare = Annotated[float | None, Option(metavar="SHARE", help="The share of the triangles that the face gets.")]
Lock = Annotated[
    list[str] | None, Option(metavar="NAME", help="Leave this node, mesh or material as it is. Repeatable.")
]
LockBorder = Annotated[
    list[str] | None, Option(metavar="NAME", help="Leave this part's open edges as they are; '*' for all.")
]
Symmetric = Annotated[bool, Option("--symmetric", help="Keep a symmetric mesh symmetric.")]
BakeNormals = Annotated[bool, Option("--bake-normals", help="Bake the source's detail into a normal map.")]

TextureSize = Annotated[int | None, Option(metavar="PX", help="The longest side of any image; lays the UVs out anew.")]
Webp = Annotated[bool, Option("--webp", help="Write images as WebP, which needs EXT_texture_webp.")]

_SETTINGS = ("saliency", "strength", "table", "landmarks", "method", "face_share", "symmetric", "bake_normals", "seed")
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "ki": 2**10, "mi": 2**20}


def jobs_for(given: int | None, files: int) -> int:
    """A process takes as long to start as about a hundred photos do to read."""
    from mien.jit import threads

    return max(1, min(threads(), files // 150)) if given is None else given


def settings_of(given: dict[str, Any]) -> dict[str, Any]:
    """The library's keywords among a command's arguments."""
    lists = {name: given[name] or () for name in ("lock", "lock_border") if name in given}
    return {name: given[name] for name in _SETTINGS if name in given} | lists


def bytes_of(text: str | None) -> int | None:
    """A count such as 22000, 22,000, 22k, 1.5MB or 64KiB."""
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,3}(?:,\d{3}){1,4}|\d{1,15}(?:\.\d{1,9})?) ?([km]i?)?b?", text.strip().lower())
    if not found:
        raise BudgetError(f"{text!r} is not a number of bytes; write it as in 22000, 22k or 1.5M")
    return int(Decimal(found[1].replace(",", "")) * _UNITS[found[2] or ""])


def budgets_of(triangles: str | None, ratio: str | None = None, max_error: str | None = None) -> dict[str, Any]:
    return {
        "triangles": _numbers(
            triangles, "--triangles", lambda word: int(word[:-1]) * 1000 if word[-1] in "kK" else int(word)
        ),
        "ratio": _numbers(ratio, "--ratio", lambda word: float(word[:-1]) / 100 if word[-1] == "%" else float(word)),
        "max_error": _numbers(max_error, "--max-error", float),
    }


def _numbers(text: str | None, flag: str, parse: Callable[[str], Number]) -> list[Number] | None:
    if text is None:
        return None
    if re.search(r",0\d\d|^\d{1,2},\d00$" if flag == "--triangles" else r"^0,\d", text):
        raise BudgetError(f"{flag} {text} is ambiguous, as commas part the levels; write numbers as in 2000 or 0.25")
    try:
        return [parse(word) for word in re.split(r"[,;\s]+", text.strip(", ;"))]
    except (ValueError, IndexError):
        raise BudgetError(f"{flag} {text!r} is not a list of numbers; write them as in 4000,2000 or 0.5,0.25") from None
