"""Runs a face recogniser on labelled photos, and gives the similarities of mated and non-mated pairs."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mien.errors import MienError
from mien.face.photo_fit.photos import face_in, read_photo
from mien.io.files import PathLike
from mien.io.outputs.journal import Journal, file_stamp
from mien.quality.evaluation.comparisons import COLUMNS
from mien.quality.recognition.labelled import LABELS, Labelled, labelled_photos
from mien.quality.recognition.pairing import NON_MATED, Embedded, Matches, check_counts, packed, pair_up
from mien.quality.recognition.recognisers import DEFAULT, Recogniser, embed, fingerprint, load_recogniser
from mien.quality.recognition.stages import Arrays, Stages
from mien.runtime.batch import Progress
from mien.web.reports.outputs import Outputs

STAGE = 64  # photos that are embedded, and saved for `resume`, together
_ACROSS, _DOWN = [234, 454], [10, 152]  # landmarks at the face's sides, top and chin


def pairs(
    source: PathLike, recogniser: PathLike | Recogniser = DEFAULT, *, output: PathLike | None = None,
    input_range: str = "auto", bgr: bool = False, align: bool = True, every_pair: bool = False,
    non_mated: int = NON_MATED, report: PathLike | None = None, resume: bool = False, seed: int = 0,
    jobs: int | None = 1, scheduler: str | None = None, progress: Progress | None = None,
) -> Matches:  # fmt: skip
    """Compare each person's reference photo with their other photos, and with those of other people.

    The reference is the photo that the labels mark as such, or else the most frontal neutral one.

    Parameters
    ----------
    source : path
        A folder with a folder for each person or with a `labels.csv`, or such a table of `file` and `identity`.
    recogniser : path, str or callable, default "opencv/face_recognition_sface"
        An ONNX file, the name of a model to download from Hugging Face, "contrast", or a function that returns
        a vector. A function gets each face as (112, 112, 3) uint8 RGB, aligned as for ArcFace.
    output : path, optional
        A CSV file for the pairs. Until the run ends, finished work is kept in a hidden file beside it.
    input_range : {"auto", "0..255", "0..1", "-1..1", "imagenet"}, default "auto"
        The pixel values that an ONNX network takes.
    bgr : bool, default False
        Whether an ONNX network takes the blue channel first.
    align : bool, default True
        If false, the recogniser gets each whole photo.
    every_pair : bool, default False
        Compare all of a person's photos with each other, and not only with the reference.
    non_mated : int, default 40000
        The largest number of non-mated pairs. They are drawn at random.
    report : path, optional
        An HTML page with the table.
    resume : bool, default False
        Reuse the vectors from an interrupted run with the same `output` and recogniser.
    seed : int, default 0
        Chooses the non-mated pairs.
    jobs : int or None, default 1
        The number of processes. None chooses it from the cores and the amount of work.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    progress : callable, optional
        Is called with the number of batches of photos that are done, and their total.

    Returns
    -------
    Matches
        Its `rows` can be given to `edc` and `fit`. Photos that could not be used are in its `failures`.

    Raises
    ------
    InputError
        If an option is invalid, the labels or the recogniser cannot be read, or no person has two usable photos.
    OutputError
        If a file to write has the wrong ending, is an input, or cannot be written.
    """
    labels = Path(source, LABELS) if Path(source).is_dir() else source
    outputs = Outputs(output, report=report, inputs=[labels], resume=resume)
    check_counts(non_mated, seed)
    photos = labelled_photos(source)
    recogniser = load_recogniser(recogniser, input_range=input_range, bgr=bgr)
    groups = [photos[at : at + STAGE] for at in range(0, len(photos), STAGE)]
    with Journal(outputs.output, (output and fingerprint(recogniser), align), resume=resume) as journal:
        outcomes = Stages(journal, jobs, scheduler, progress).run(
            partial(_embed_all, recogniser, align), groups, _stamp
        )
        found = pair_up(groups, outcomes, non_mated=non_mated, seed=seed, every_pair=every_pair)
        outputs.table(COLUMNS, found.rows)
        outputs.report_table("Pairs", COLUMNS, found.rows, found.summary())
        outputs.write()
    return found


def _stamp(photos: Sequence[Labelled]) -> str:
    """A text that changes whenever one of the files changes."""
    return repr([(photo.name, file_stamp(photo.path.absolute())) for photo in photos])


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
        error.file = None  # the list of failures already names the file
        return str(error)
