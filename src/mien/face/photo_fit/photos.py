"""Reads photos, and finds the faces in them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, NoFaceError, about
from mien.face.photo_fit.networks import Crop, Detection, Marks, detect, mark
from mien.io.files import PathLike, files_under, read_bytes
from mien.io.images import decode_photo, image_size

ENDINGS = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".avif",
    ".heic",
    ".heif",
    ".hif",
    ".bmp",
    ".tif",
    ".tiff",
    ".gif",
    ".ppm",
    ".pgm",
)
DRAFT = 1000  # pixels; a larger JPEG is first decoded at a fraction of its size, down to this
PRESENCE = 8  # the landmarker's log-odds above which a crop counts as a face
SMALLEST = 36  # pixels; in a smaller crop of a face, the landmarks are unreliable
_TILE = 400  # pixels; the detector finds the smallest faces in a tile of about this side
MOST_FACES = 100
_LIKELY, _SURE = 0.7, 0.8  # scores of the detector


@dataclass(frozen=True, eq=False)
class Found:
    """The largest face of a picture."""

    image: Array  # (H, W, 3) uint8
    crop: Crop
    marks: Marks
    count: int  # how many faces were found
    scale: float = 1  # the photo's pixels for each of `image`

    @property
    def points(self) -> Array:
        return self.marks.points


def photo_files(given: PathLike | Iterable[PathLike]) -> list[Path]:
    return files_under(given, ENDINGS)


def read_photo(path: PathLike) -> Array:
    """(H, W, 3) uint8, upright."""
    with about(path):
        return decode_photo(read_bytes(path))


def face_in(photo: PathLike | Array, *, thorough: bool = True) -> Found:
    """As `find_face`, for a file too. A large photo is decoded in full only if its face needs that."""
    if isinstance(photo, np.ndarray):
        if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3 or not photo.size:
            raise InputError("an image must be an (H, W, 3) array of uint8 RGB")
        return find_face(photo, thorough=thorough)
    with about(photo):
        data = read_bytes(photo)
        draft = decode_photo(data, at_least=DRAFT)
        if (scale := max(image_size(data)) / max(draft.shape)) == 1:
            return find_face(draft, thorough=thorough)
        try:
            if (found := find_face(draft, thorough=False)).crop.side >= 192:
                return replace(found, scale=scale)
        except NoFaceError:
            pass
        return find_face(decode_photo(data), thorough=thorough)


def find_face(image: Array, *, thorough: bool = True) -> Found:
    """Find the largest face. If the whole picture shows none, a `thorough` search tries tiles and rotations too."""
    uncertain: list[Marks] = []
    likely_detected = False
    for search, detections in enumerate(_searches(image, thorough)):
        faces: list[Marks] = []
        for detection in sorted(detections, key=lambda detection: -detection.crop.side)[:MOST_FACES]:
            if not any(_holds(face.crop(), detection.crop) for face in faces):
                marks = _upright(image, detection)
                likely_detected = likely_detected or detection.score >= _LIKELY
                if marks.presence >= PRESENCE:
                    faces.append(marks)
                elif marks.presence > 0 and detection.score >= _LIKELY:  # as in steep poses
                    uncertain.append(marks)
        if not faces and uncertain and search > 0:  # both detectors have tried, so settle for the best of these
            faces = [max(uncertain, key=lambda marks: marks.presence)]
        if faces:
            crop = max((face.crop() for face in faces), key=lambda crop: crop.side)
            if crop.side < SMALLEST:
                raise NoFaceError(f"the face is only about {crop.side / 1.5:.0f} pixels high; use a larger photo")
            return Found(image, crop, mark(image, crop), len(faces))
    raise NoFaceError(
        "the face is turned too far, or too hidden, to be followed" if likely_detected else "no face found"
    )


def follow(image: Array, last: Found | None) -> Found:
    """Track the face of `last` into the next video frame. If it is lost, find the largest face."""
    if last and (marks := mark(image, crop := last.marks.crop())).presence >= PRESENCE:
        if not _holds(replace(crop, side=crop.side / 10), moved := marks.crop()):
            crop, marks = moved, mark(image, moved)
        return Found(image, crop, marks, last.count)
    return find_face(image, thorough=False)


def _holds(crop: Crop, other: Crop) -> bool:
    return bool(np.hypot(crop.x - other.x, crop.y - other.y) < crop.side / 3)


def _upright(image: Array, detection: Detection) -> Marks:
    """Find the landmarks the right way up.

    Both networks also accept a face that is sideways or upside down, with lower scores. So unless the scores are high,
    try the other quarter turns too.
    """
    crop, marks = detection.crop, mark(image, detection.crop)
    if detection.score >= _SURE and marks.presence >= 2 * PRESENCE and abs(marks.crop().angle - crop.angle) < 0.25:
        return marks
    marks = max(marks, mark(image, marks.crop()), key=lambda marks: marks.presence)
    turns = (mark(image, replace(crop, angle=crop.angle + quarters * np.pi / 2)) for quarters in (1, 2, 3))
    turned = max(turns, key=lambda marks: marks.presence)
    for _ in range(2 * (turned.presence > marks.presence - 12)):
        turned = mark(image, turned.crop())
    is_other = np.cos(turned.crop().angle - marks.crop().angle) < 0.8
    return turned if is_other and turned.presence > max(marks.presence + 2, 1.5 * PRESENCE) else marks


def _searches(image: Array, thorough: bool) -> Iterator[list[Detection]]:
    yield detect(image, reach="far")
    yield detect(image, reach="near")
    if not thorough:
        return
    (height, width), side = image.shape[:2], max(image.shape)
    while (side := side // 3) > _TILE / 2:
        corners = [range(0, max(length - side // 4, 1), side * 3 // 4) for length in (width, height)]
        yield [
            Detection(replace(found.crop, x=found.crop.x + x, y=found.crop.y + y), found.score)
            for x in corners[0]
            for y in corners[1]
            for found in detect(image[y : y + side, x : x + side], reach="far", threshold=0.6)
        ]
    for quarters in (1, 2, 3):
        yield detect(image, reach="far", angle=quarters * np.pi / 2)
    yield detect(image, reach="far", threshold=0.25) + detect(image, reach="near", threshold=0.25)
