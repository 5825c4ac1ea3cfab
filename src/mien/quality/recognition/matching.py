"""A recogniser's similarities for any labelled photos."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mien.errors import MienError
from mien.face.photo_fit.photos import face_in, read_photo
from mien.io.files import PathLike
from mien.quality.recognition.labelled import Labelled, labelled_photos
from mien.quality.recognition.pairing import NON_MATED, Embedded, Matches, check_counts, packed, pair_up
from mien.quality.recognition.recognisers import DEFAULT, Recogniser, embed, fingerprint, load_recogniser
from mien.quality.recognition.stages import Arrays, Stages
from mien.runtime.batch import Progress

STAGE = 64  # photos
_ACROSS, _DOWN = [234, 454], [10, 152]  # landmarks at the face's sides, top and chin


def pairs(
    source: PathLike, recogniser: PathLike | Recogniser = DEFAULT, *, input_range: str = "auto", bgr: bool = False,
    align: bool = True, every_pair: bool = False, non_mated: int = NON_MATED, seed: int = 0, jobs: int | None = 1,
    scheduler: str | None = None, checkpoint: PathLike | None = None, resume: bool = False,
    progress: Progress | None = None,
) -> Matches:  # fmt: skip
    """Embed the photos of a labelled folder, and compare each person's most frontal one with the others.

    A function gets each face as 112×112 uint8 RGB, aligned as for ArcFace; without `align`, it gets
    the whole photo. Vectors wait in the folder `checkpoint` for `resume`, until all is done.
    """
    check_counts(non_mated, seed)
    photos = labelled_photos(source)
    recogniser = load_recogniser(recogniser, input_range=input_range, bgr=bgr)
    groups = [photos[at : at + STAGE] for at in range(0, len(photos), STAGE)]
    stages = Stages(Path(checkpoint) if checkpoint else None, resume, jobs, scheduler, progress)
    plan = f"{fingerprint(recogniser)} {align}"
    outcomes = stages.run(partial(_embed_all, recogniser, align), groups, lambda group: plan + _state(group))
    found = pair_up(groups, outcomes, non_mated=non_mated, seed=seed, every_pair=every_pair)
    if not any(outcome.error for outcome in outcomes):
        stages.clear()
    return found


def _state(photos: Sequence[Labelled]) -> str:
    """Changes when any of the files does."""
    facts = (photo.path.stat() if photo.path.exists() else None for photo in photos)
    return repr([(p.name, f and (f.st_size, f.st_mtime_ns)) for p, f in zip(photos, facts, strict=True)])


def _embed_all(recogniser: Recogniser, align: bool, photos: Sequence[Labelled]) -> Arrays:
    return packed([_embed_one(recogniser, align, photo.path) for photo in photos])


def _embed_one(recogniser: Recogniser, align: bool, path: Path) -> Embedded:
    try:
        if not align:
            return embed(recogniser, read_photo(path), None), math.nan
        face = face_in(path)
        normal = np.cross(*(np.subtract(*face.points[ends]) for ends in (_ACROSS, _DOWN)))
        turn = math.degrees(math.atan2(math.hypot(*normal[:2]), abs(normal[2])))  # rough, but enough to rank by
        return embed(recogniser, face.image, face.points), turn
    except MienError as error:
        error.file = None  # its row names it
        return str(error)
