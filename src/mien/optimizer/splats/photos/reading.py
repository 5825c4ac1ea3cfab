"""Finds a folder's calibration and reads its photos."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

from mien.arrays import Array
from mien.asset.formats.root import HOW_TO_WIDEN, Root
from mien.errors import InputError, about, warn
from mien.io.files import MAX_BYTES, PathLike
from mien.optimizer.splats.photos.calibration import Calibration
from mien.optimizer.splats.photos.colmap import find_model, image_folders, read_colmap
from mien.optimizer.splats.photos.transforms import NAMES, read_transforms
from mien.optimizer.splats.photos.undistort import undistort
from mien.render.pinhole import Pinhole
from mien.runtime.jit import threads

_AT_ONCE = 8  # the most full-size photos in memory at once


@dataclass(frozen=True, eq=False)
class Photos:
    """Undistorted photos in the order of their names, with cameras in the calibration's world coordinates."""

    cameras: list[Pinhole]
    images: list[Array]  # (H, W, 4) uint8 sRGB with straight alpha
    names: list[str]  # as the calibration gives them
    sources: tuple[Path, ...]  # all the files that were read

    def __len__(self) -> int:
        return len(self.images)


def read_photos(folder: PathLike, *, longest: int) -> Photos:
    """The photos of a COLMAP project or a `transforms.json`, undistorted, with no side over `longest` pixels.

    `folder` may also be the JSON file itself. Missing photos give a `MienWarning`; having none raises `InputError`.
    """
    if longest < 1:
        raise InputError(f"photos cannot be scaled to {longest} pixels; give 1 or more")
    with about(folder):
        calibration, root = _calibration(Path(folder))
        photos = sorted(calibration.photos, key=lambda photo: photo.name)
        missing = calibration.missing
        outside = [str(path)[-200:] for path in root.refused.values()]
        if not photos and outside:
            raise InputError(f"its photos lie outside its folder, such as {outside[0]!r}; {HOW_TO_WIDEN}")
        if not photos and missing:
            raise InputError(f"none of its photos is there, such as {missing[0][:80]!r}; put them where it names them")
        if not photos:
            raise InputError("its calibration lists no photos; calibrate again")
        sizes = (photo.lens.size for photo in photos)
        if sum(4 * w * h * min(1, longest / max(w, h)) ** 2 for w, h in sizes) > MAX_BYTES:
            raise InputError(f"its {len(photos):,} photos would be over the limit of 4 GiB; use fewer, or smaller ones")
    if outside:
        warn(f"{folder}: files outside its folder are not read, such as {outside[0]!r}; {HOW_TO_WIDEN}")
    if missing:
        total = len(photos) + len(missing)
        warn(f"{folder}: {len(missing)} of {total} photos lack a file, such as {missing[0][:80]!r}; they are left out")
    with ThreadPoolExecutor(min(threads(), _AT_ONCE)) as pool:
        cameras, images = zip(*pool.map(undistort, photos, repeat(longest)), strict=True)
    files = dict.fromkeys(file for photo in photos for file in (photo.photo, photo.mask) if file)
    return Photos(list(cameras), list(images), [photo.name for photo in photos], (*calibration.sources, *files))


def _calibration(path: Path) -> tuple[Calibration, Root]:
    if path.suffix.lower() == ".json" and not path.is_dir():
        return read_transforms(path, root := Root(path.parent)), root
    if not path.is_dir():
        raise InputError("is not a folder; name the folder of a COLMAP project, or a transforms.json")
    if file := next((path / name for name in NAMES if (path / name).is_file()), None):
        root = Root(path)
        return read_transforms(root.check(file), root), root
    if file := find_model(path):
        root = Root(path, beside=image_folders(path))
        return read_colmap(root.check(file), root), root
    raise InputError("has no transforms.json and no COLMAP model (sparse/0/cameras.bin or .txt); calibrate the photos")
