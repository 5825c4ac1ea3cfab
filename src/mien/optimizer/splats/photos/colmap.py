"""COLMAP's sparse models, in text or binary. Only the cameras and the images' poses are read."""

import struct
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.asset.formats.root import Root
from mien.errors import InputError, about
from mien.io.files import read_bytes, read_text
from mien.optimizer.splats.photos.calibration import REDUCTIONS, CalibratedPhoto, Calibration, find_photo
from mien.optimizer.splats.photos.lens import LARGEST, Lens, parameter_names

MODEL_NUMBERS = (
    "SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "OPENCV_FISHEYE", "FULL_OPENCV", "FOV",
    "SIMPLE_RADIAL_FISHEYE", "RADIAL_FISHEYE", "THIN_PRISM_FISHEYE", "RAD_TAN_THIN_PRISM_FISHEYE", "SIMPLE_DIVISION",
    "DIVISION", "SIMPLE_FISHEYE", "FISHEYE", "EUCM", "EQUIRECTANGULAR",
)  # fmt: skip
PLACES = (".", "sparse", "sparse/0", "0", "colmap/sparse/0")
_POINT_BYTES = 24


class _Image(NamedTuple):
    name: str
    camera: int
    view: Array


def find_model(folder: Path) -> Path | None:
    """The cameras' file of the model in `folder`. As in COLMAP, binary comes before text."""
    files = (folder / place / f"cameras{ending}" for place in PLACES for ending in (".bin", ".txt"))
    return next((file for file in files if file.is_file()), None)


def image_folders(folder: Path) -> list[Path]:
    """Where a project keeps its photos, if `folder` is a part of one such as `sparse/0`."""
    folders = _projects(folder.resolve())
    projects = [above for inner, above in pairwise(folders) if not inner.name.isdecimal()]  # an upload may be "17"
    return [project / name for project in projects for name in ("images", *(f"images_{k}" for k in REDUCTIONS))]


def read_colmap(cameras_file: Path, root: Root) -> Calibration:
    images_file, binary = root.check(cameras_file.with_stem("images")), cameras_file.suffix == ".bin"
    with about(cameras_file):
        lenses = dict((_binary_cameras if binary else _text_cameras)(cameras_file))
    with about(images_file):
        images = list((_binary_images if binary else _text_images)(images_file))
        if lost := [image for image in images if image.camera not in lenses]:
            raise InputError(f"{lost[0].name[:80]!r} uses camera {lost[0].camera}, which {cameras_file.name} lacks")
    folders = _projects(cameras_file.parent)
    found = [(image, find_photo(folders, f"images/{image.name}", root)) for image in images]  # or beside `images`
    photos = [CalibratedPhoto(image.name, image.view, lenses[image.camera], photo) for image, photo in found if photo]
    return Calibration(photos, [image.name for image, photo in found if not photo], (cameras_file, images_file))


def _projects(folder: Path) -> list[Path]:
    """List the folders to search for photos: the model's, and those above it up to the project's."""
    folders = [folder.absolute()]
    while folders[-1].name.isdecimal() or folders[-1].name.startswith(("sparse", "colmap")):
        folders.append(folders[-1].parent)
    return folders


def _lens(model: str, width: int, height: int, values: Sequence[float]) -> Lens:
    return Lens.of(model, (width, height), dict(zip(parameter_names(model), values, strict=True)))


def _image(name: str, camera: int, pose: Sequence[float]) -> _Image:
    """`pose` is a quaternion, w first, and a shift, from the world to the camera."""
    if not (np.abs(pose) < LARGEST).all() or abs(np.linalg.norm(pose[:4]) - 1) > 0.01:
        raise InputError(f"the pose of {name[:80]!r} is not a unit quaternion and a finite shift; export it again")
    return _Image(name, camera, np.c_[Rotation.from_quat(pose[:4], scalar_first=True).as_matrix(), pose[4:]])


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    lines = enumerate(map(str.strip, read_text(path).splitlines()), 1)
    return ((number, line) for number, line in lines if line and not line.startswith("#"))


def _bad_line(number: int, line: str, layout: str) -> InputError:
    return InputError(f"line {number} ({line[:40]!r}) is not {layout}; export the model again as UTF-8 text")


def _text_cameras(path: Path) -> Iterator[tuple[int, Lens]]:
    for number, line in _lines(path):
        try:
            camera, model, width, height, *values = line.split()
            yield int(camera), _lens(model.upper(), int(width), int(height), list(map(float, values)))
        except ValueError:
            raise _bad_line(number, line, "CAMERA_ID MODEL WIDTH HEIGHT and that model's parameters") from None


def _text_images(path: Path) -> Iterator[_Image]:
    """Each pose has a line of points after it, which in a model made by a script is blank or left out."""
    after_pose = False
    for number, line in _lines(path):
        if after_pose and line.split()[-1].lstrip("-").isdecimal() and len(line.split()) % 3 == 0:
            after_pose = False
            continue
        try:
            _, qw, qx, qy, qz, x, y, z, camera, name = line.split(maxsplit=9)
            yield _image(name, int(camera), list(map(float, (qw, qx, qy, qz, x, y, z))))
        except ValueError:
            raise _bad_line(number, line, "IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME") from None
        after_pose = True


class _Cursor:
    def __init__(self, path: Path) -> None:
        self._data, self._offset = read_bytes(path), 0

    def skip(self, size: int) -> int:
        """Advance by `size` bytes, and return the offset from before."""
        if not 0 <= size <= len(self._data) - self._offset:
            raise InputError("holds less data than it declares; it is cut short or not a COLMAP model")
        self._offset += size
        return self._offset - size

    def take(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from("<" + layout, self._data, self.skip(struct.calcsize("<" + layout)))

    def text(self) -> str:
        start = self.skip(self._data.find(b"\0", self._offset) + 1 - self._offset)
        return self._data[start : self._offset - 1].decode(errors="surrogateescape")


def _binary_cameras(path: Path) -> Iterator[tuple[int, Lens]]:
    cursor = _Cursor(path)
    for _ in range(cursor.take("Q")[0]):
        camera, number, width, height = cursor.take("IIQQ")
        model = MODEL_NUMBERS[number] if number < len(MODEL_NUMBERS) else f"number {number}"
        yield camera, _lens(model, width, height, cursor.take(f"{len(parameter_names(model))}d"))


def _binary_images(path: Path) -> Iterator[_Image]:
    cursor = _Cursor(path)
    for _ in range(cursor.take("Q")[0]):
        _, *pose, camera = cursor.take("I7dI")
        yield _image(cursor.text(), camera, pose)
        cursor.skip(_POINT_BYTES * cursor.take("Q")[0])
