"""The cameras of a calibration, and the search for their photos' files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mien.arrays import Array
from mien.asset.formats.linked import find_linked
from mien.asset.formats.root import Root
from mien.optimizer.splats.photos.lens import Lens

REDUCTIONS = (2, 4, 8)  # images_2 and the like hold the photos at a half, a quarter and an eighth
_ENDINGS = (".png", ".jpg", ".jpeg", ".heic")


@dataclass(frozen=True, eq=False)
class CalibratedPhoto:
    name: str
    view: Array  # as `Pinhole.view`
    lens: Lens
    photo: Path
    mask: Path | None = None


@dataclass(frozen=True, eq=False)
class Calibration:
    photos: list[CalibratedPhoto]
    missing: list[str]  # files that it names and that are not there, or may not be read
    sources: tuple[Path, ...]


def find_photo(folders: Sequence[Path], name: str, root: Root, *, reduced: bool = True) -> Path | None:
    """The file `name` in the first of `folders` that has it, or else in a `reduced` copy of its own top folder.

    A name without an ending is a PNG, a JPEG or a HEIC. Only files that `root` allows count.
    """
    name = name.replace("\\", "/").removeprefix("./")
    top, slash, rest = name.partition("/")
    places = [name, *(f"{top}_{factor}/{rest}" for factor in REDUCTIONS if slash and reduced)]
    endings = ("",) if name.lower().endswith(_ENDINGS) else (*_ENDINGS, "")
    found = (find_linked(folder, place + ending, root) for folder in folders for place in places for ending in endings)
    return next(filter(None, found), None)
