"""The files of a folder of generated heads, and the rules for generating into one again."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from mien.errors import OutputError, about
from mien.io.files import read_bytes
from mien.io.outputs.folder import OutputFolder

HEADS, RESTING, SHEET, PORTRAITS, MESHES = "heads.csv", "resting.csv", "sheet.jpg", "portraits", "meshes"
RATINGS = "ratings.sqlite"


def check_inputs(folder: OutputFolder, inputs: Iterable[Path]) -> None:
    """Refuse inputs that are, or hold, the table or the meshes of an earlier run here."""
    root, names = folder.path.resolve(), [name for name in folder.ours if name.startswith((HEADS, MESHES))]
    for path in inputs:
        whole = path.resolve()
        if any((root / name).is_relative_to(whole) for name in names):
            raise OutputError(f"{path}: is an input and would be replaced; choose another output folder")


def rated_portraits(folder: OutputFolder, table: bytes, recipe: str, wanted: Mapping[str, str]) -> set[str]:
    """The portraits that must stay exactly as they are, since the folder has ratings.

    Ratings name a head by its id and its picture, so a rated folder may only gain heads. Raises `OutputError` if the
    new `table` of sliders, or the `wanted` recipes by file name, would change any.
    """
    if not (folder.path / RATINGS).exists():
        return set()
    portraits = {name for name in folder.ours if name.startswith(f"{PORTRAITS}/")}
    with about(folder.path):
        if not (folder.has(HEADS, recipe) and table.startswith(read_bytes(folder.path / HEADS))):
            raise OutputError(
                "holds ratings of other heads; choose another folder, or add heads with the same settings and a "
                "larger -n"
            )
        if any(name in wanted and not folder.has(name, wanted[name]) for name in portraits):
            raise OutputError("holds ratings of portraits of another size; keep --pixels, or choose another folder")
    return portraits


def remove_other_heads(folder: OutputFolder, heads: Mapping[str, str]) -> None:
    """Remove the generated portraits and meshes of any but these heads, whose recipes are given by id."""
    folder.remove(
        name
        for name, record in folder.ours.items()
        if name.startswith((f"{PORTRAITS}/", f"{MESHES}/"))
        and record.recipe.partition(":")[0] != heads.get(Path(name).stem)
    )
