"""The options of the commands that reduce triangles and textures."""

import re
from collections.abc import Callable
from typing import Annotated

from typer import Option

from mien.cli.options import Number, needing, numbers_of
from mien.errors import BudgetError

Triangles = Annotated[str | None, Option(metavar="N,N,...", help="The most triangles. Separate levels with commas.")]
Ratio = Annotated[str | None, Option(metavar="R,R,...", help="The share of triangles to keep, such as 0.25 or 25%.")]
MaxError = Annotated[
    str | None, Option(metavar="E,E,...", help="A bound on the face, hands and body errors, such as 0.04.")
]
Method = Annotated[
    str,
    Option(
        metavar="collapse|remesh",
        callback=needing("remesh", "igl", "mmgpy", prefix="remesh"),
        help="remesh is the FaceMap paper's method, and needs the remesh extra.",
    ),
]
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
Compress = Annotated[str | None, Option(metavar="none|meshopt", help="How glTF is stored. [default: as the source]")]
Merge = Annotated[bool, Option("--merge", help="Make each level one mesh, with an atlas for each alpha mode.")]
Engine = Annotated[
    str | None,
    Option("--for", "--engine", metavar="unity|unreal|godot|web|usd", help="Write one character with all its levels."),
]
Share = Annotated[bool, Option("--share", help="Write textures once, and animations in the finest level only.")]


def triangles_of(text: str | None) -> list[int] | None:
    return _levels(text, "--triangles", lambda word: int(word[:-1]) * 1000 if word[-1] in "kK" else int(word))


def ratios_of(text: str | None) -> list[float] | None:
    return _levels(text, "--ratio", lambda word: float(word[:-1]) / 100 if word[-1] == "%" else float(word))


def errors_of(text: str | None) -> list[float] | None:
    return _levels(text, "--max-error", float)


def _levels(text: str | None, flag: str, parse: Callable[[str], Number]) -> list[Number] | None:
    if text is None:
        return None
    if re.search(r",0\d\d|^\d{1,2},\d00$" if flag == "--triangles" else r"^0,\d", text):
        raise BudgetError(f"{flag} {text} is ambiguous, as commas separate levels; write numbers as in 2000 or 0.25")
    return numbers_of(text, flag, parse, "4000,2000" if flag == "--triangles" else "0.5,0.25")
