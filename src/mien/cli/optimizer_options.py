"""The options of the commands that spend triangles and texels."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from mien.cli.options import Number, needing, numbers_of
from mien.errors import BudgetError

Triangles = Annotated[str | None, Option(metavar="N,N,...", help="The most triangles; several make a chain.")]
Ratio = Annotated[str | None, Option(metavar="R,R,...", help="The share of triangles to keep, such as 0.25 or 25%.")]
MaxError = Annotated[str | None, Option(metavar="E,E,...", help="A bound on face, hands and body, such as 0.04.")]
Method = Annotated[
    str,
    Option(
        metavar="collapse|remesh",
        callback=needing("remesh", "igl", "mmgpy", prefix="remesh"),
        help="remesh is the FaceMap paper's, and needs the remesh extra.",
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
Share = Annotated[bool, Option("--share", help="Write the levels' textures once, and their animations in the first.")]

_SETTINGS = (
    "saliency", "strength", "table", "landmarks", "method", "face_share", "symmetric", "bake_normals", "compress",
    "share", "seed",
)  # fmt: skip


def settings_of(given: dict[str, Any]) -> dict[str, Any]:
    """The library's keywords among a command's arguments."""
    lists = {name: given[name] or () for name in ("lock", "lock_border") if name in given}
    return {name: given[name] for name in _SETTINGS if name in given} | lists


def budgets_of(triangles: str | None, ratio: str | None = None, max_error: str | None = None) -> dict[str, Any]:
    return {
        "triangles": _levels(
            triangles, "--triangles", lambda word: int(word[:-1]) * 1000 if word[-1] in "kK" else int(word)
        ),
        "ratio": _levels(ratio, "--ratio", lambda word: float(word[:-1]) / 100 if word[-1] == "%" else float(word)),
        "max_error": _levels(max_error, "--max-error", float),
    }


def _levels(text: str | None, flag: str, parse: Callable[[str], Number]) -> list[Number] | None:
    if text is None:
        return None
    if re.search(r",0\d\d|^\d{1,2},\d00$" if flag == "--triangles" else r"^0,\d", text):
        raise BudgetError(f"{flag} {text} is ambiguous, as commas part the levels; write numbers as in 2000 or 0.25")
    return numbers_of(text, flag, parse, "4000,2000" if flag == "--triangles" else "0.5,0.25")
