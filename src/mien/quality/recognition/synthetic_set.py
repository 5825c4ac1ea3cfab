"""Renders a data set like Syn-YawPitch: many people, each in the same poses.

The paper generates its faces with EG3D. Here they come from a 3D morphable model.
"""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mien.errors import InputError, MienError, OutputError, about
from mien.face.model.bundled import head_model
from mien.face.model.importers import load_head_model
from mien.face.synthesis.portraits import Setting, Studio, random_setting, sitter
from mien.io.files import PathLike, read_bytes
from mien.io.images import encode_image
from mien.io.outputs.folder import LEDGER, OutputFolder, file_digest, output_folder
from mien.io.outputs.journal import Journal
from mien.io.tables import encode_csv
from mien.names import NAMES
from mien.quality.evaluation import comparisons
from mien.quality.recognition.labelled import LABELS, Labelled
from mien.quality.recognition.pairing import NON_MATED, Embedded, Matches, check_counts, packed, pair_up
from mien.quality.recognition.pose_grid import REFERENCE, GridPicture, plan_shots
from mien.quality.recognition.recognisers import Recogniser, embed, fingerprint, load_recogniser
from mien.quality.recognition.stages import Arrays, Stages
from mien.runtime.batch import Progress
from mien.web.reports.outputs import Outputs

MANIFEST, PAIRS, VERSION = "synth.json", "pairs.csv", 1
COLUMNS = ("file", "identity", "yaw", "pitch", "expression", "strength", "reference")
MOST_IMAGES = 5_000_000
_TEMPLATE = [NAMES.index(n) for n in ("eye_right", "eye_left", "nose_tip", "mouth_corner_right", "mouth_corner_left")]


@dataclass(frozen=True, eq=False)
class SyntheticSet:
    """What `synth` returns: the labels of the rendered pictures, and their pairs."""

    labels: list[dict[str, Any]]  # a row of `COLUMNS` for each picture
    matches: Matches | None  # None without a recogniser
    failures: dict[str, str]  # the cause for each identity or file that failed
    files: list[Path]  # the CSV files that were written

    def describe(self) -> dict[str, Any]:
        identities = len({row["identity"] for row in self.labels})
        counts = {"identities": identities, "images": len(self.labels), "files": list(map(str, self.files))}
        return counts | (self.matches.describe() if self.matches else {}) | {"failures": self.failures}

    def summary(self) -> str:
        rendered = "{images:,} images of {identities:,} people.".format(**self.describe())
        return f"{rendered} {self.matches.summary()}" if self.matches else rendered


class _Model(NamedTuple):
    file: Path | None  # None for the bundled head
    landmarks: Path | None


@dataclass(frozen=True)
class _Plan:
    folder: Path
    shots: tuple[GridPicture, ...]
    pixels: int
    vary_light: bool
    seed: int
    model: _Model
    images: bool
    recogniser: Recogniser | None

    def samples(self, person: int) -> list[Labelled]:
        identity = f"id{person:05}"  # not a number, so that a spreadsheet keeps it
        names = [f"images/{identity}/{identity}_{shot.name}.jpg" for shot in self.shots]
        return [
            Labelled(
                name,
                identity,
                self.folder / name,
                shot == REFERENCE,
                not shot.strength,
                math.hypot(shot.yaw, shot.pitch),
            )
            for name, shot in zip(names, self.shots, strict=True)
        ]

    def recipe(self) -> str:
        """A digest of everything that decides what the pictures show."""
        model = _studio(self.model).model
        # Stored manifests were hashed with the class name "Shot", so the text must keep it.
        settings = repr((self.shots, self.pixels, self.vary_light, self.seed)).replace(GridPicture.__name__, "Shot")
        digest = hashlib.sha256(settings.encode())
        for values in (model.vertices, model.prior.mean, model.prior.factor):
            digest.update(values.tobytes())
        return digest.hexdigest()


def synth(
    output: PathLike, *, identities: int = 100, grid: int | str = 12, max_yaw: float = 55, max_pitch: float = 44,
    expressions: int = 0, pixels: int = 192, vary_light: bool = False, model: PathLike | None = None,
    landmarks: PathLike | None = None, recogniser: PathLike | Recogniser | None = None, input_range: str = "auto",
    bgr: bool = False, images: bool = False, non_mated: int = NON_MATED, seed: int = 0, jobs: int | None = 1,
    scheduler: str | None = None, resume: bool = False, report: PathLike | None = None,
    progress: Progress | None = None,
) -> SyntheticSet:  # fmt: skip
    """Render synthetic people: for each a frontal reference, a grid of poses, and optionally expressions.

    Parameters
    ----------
    output : path
        The folder for `labels.csv`, `images/` and, with a recogniser, `pairs.csv`.
    identities : int, default 100
        The number of people.
    grid : int or str, default 12
        The number of steps of yaw and of pitch, as in 12 or "12x8". 0 gives no poses.
    max_yaw, max_pitch : float, default 55 and 44
        How far the grid reaches in each direction, in degrees.
    expressions : int, default 0
        Also render five expressions from the front, each at this many strengths.
    pixels : int, default 192
        The side of each picture, from 64 to 2048.
    vary_light : bool, default False
        Choose a new light, background and lens for each picture.
    model : path, optional
        A head model to use in place of the bundled one.
    landmarks : path, optional
        A JSON file that says where the face is on `model`.
    recogniser : path, str or callable, optional
        As in `pairs`. The pictures are then compared, and are not stored unless `images` is true.
    input_range : {"auto", "0..255", "0..1", "-1..1", "imagenet"}, default "auto"
        The pixel values that an ONNX network takes.
    bgr : bool, default False
        Whether an ONNX network takes the blue channel first.
    images : bool, default False
        Store the pictures even with a recogniser.
    non_mated : int, default 40000
        The largest number of non-mated pairs. They are drawn at random.
    seed : int, default 0
        Chooses the people, the lights and the non-mated pairs.
    jobs : int or None, default 1
        The number of processes. None chooses it from the cores and the amount of work.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    resume : bool, default False
        Reuse the people that an earlier run with the same `output` and options finished.
    report : path, optional
        An HTML page with the references, and the first person's pictures.
    progress : callable, optional
        Is called with the number of people that are done, and their total.

    Returns
    -------
    SyntheticSet
        Its `matches.rows` and `labels` can be given to `edc` and `fit`.

    Raises
    ------
    InputError
        If an option is invalid, or the model or the recogniser cannot be read.
    OutputError
        If `output` holds another set or the user's own labels or images, or a file cannot be written.
    MienError
        If every person fails.
    """
    outputs = Outputs(report=report)
    check_counts(non_mated, seed)
    shots = plan_shots(grid, max_yaw, max_pitch, expressions)
    folder = Path(output)
    if landmarks and not model:
        raise InputError("landmarks say where the face is on a model's file; give --model too")
    head = _Model(*(Path(path).absolute() if path else None for path in (model, landmarks)))
    _check(identities, shots, pixels, head)
    if recogniser is not None:
        recogniser = load_recogniser(recogniser, input_range=input_range, bgr=bgr)
    plan = _Plan(folder.absolute(), shots, pixels, vary_light, seed, head, images or recogniser is None, recogniser)
    recipe = plan.recipe()
    with (
        _own_folder(folder, recipe) as owned,
        Journal(folder / LABELS, (recipe, fingerprint(recogniser)), resume=resume) as journal,
    ):
        journal.keep = recogniser is not None  # for a run with more people; these vectors are of no real face
        result = _fill(owned, plan, recipe, identities, Stages(journal, jobs, scheduler, progress), resume, non_mated)
    if report:
        from mien.quality.evaluation.figures import synth_report

        outputs.report(lambda: synth_report(result))
        outputs.write()
    return result


def _fill(
    folder: OutputFolder, plan: _Plan, recipe: str, identities: int, stages: Stages, resume: bool, non_mated: int
) -> SyntheticSet:
    groups = [plan.samples(person) for person in range(identities)]
    folder.check([LABELS, PAIRS, *(sample.name for group in groups for sample in group if plan.images)])

    def is_stored(person: int) -> bool:
        return not plan.images or all(sample.name in folder.ours for sample in groups[person])

    def store(made: tuple[Arrays, dict[str, bytes]]) -> Arrays:
        folder.write(made[1], recipe)
        return made[0]

    due = [k for k in range(identities) if plan.recogniser is not None or not (resume and is_stored(k))]
    outcomes = stages.run(partial(_render_person, plan), due, str, is_stored, store)
    failures = {groups[k][0].identity: own.error for k, own in zip(due, outcomes, strict=True) if own.error}
    if len(failures) == identities:
        raise MienError(outcomes[0].error)
    labels = [row for own in groups if own[0].identity not in failures for row in _labels(own, plan.shots)]
    files, matches = {LABELS: encode_csv(COLUMNS, labels)}, None
    if plan.recogniser is not None:
        matches = pair_up(groups, outcomes, non_mated=non_mated, seed=plan.seed)
        files[PAIRS] = encode_csv(comparisons.COLUMNS, matches.rows)
        failures = matches.failures
    folder.write(files, recipe)
    return SyntheticSet(labels, matches, failures, [folder.path / name for name in files])


def _check(identities: int, shots: tuple[GridPicture, ...], pixels: int, model: _Model) -> None:
    if not 1 <= identities <= MOST_IMAGES // len(shots):
        raise InputError(f"{identities:,} identities; with these poses, ask for 1 to {MOST_IMAGES // len(shots):,}")
    if not 64 <= pixels <= 2048:
        raise InputError(f"{pixels} pixels; ask for 64 to 2048")
    head = _studio(model).model
    with about(model.file):
        if lacking := next((s for s in shots if s.strength and not s.weights(head.expression.names)), None):
            raise InputError(f"has none of ARKit's shapes for a {lacking.expression}; drop --expressions")


@contextmanager
def _own_folder(path: Path, recipe: str) -> Iterator[OutputFolder]:
    """Own the folder, and write its manifest. One that holds another set, or the user's own data, is refused."""
    manifest = json.dumps({"version": VERSION, "recipe": recipe}).encode()
    taken = [name for name in (LABELS, PAIRS, "images") if (path / name).exists()]
    with about(path):
        if taken and not (path / MANIFEST).is_file():
            raise OutputError(f"already holds {taken[0]}, which would be replaced; choose another folder")
        if taken and read_bytes(path / MANIFEST) != manifest:
            raise OutputError("holds a set made with other settings; give the same ones, or another folder")
    # Before 0.3.0 there was no ledger, and the manifest stood for the whole set.
    is_old = (path / MANIFEST).is_file() and not (path / LEDGER).exists()
    old = [path / MANIFEST, path / LABELS, path / PAIRS, *path.glob("images/id*/*.jpg")] if is_old else []
    earlier = {file.relative_to(path).as_posix(): file_digest(file) for file in old if file.is_file()}
    with output_folder(path, earlier=earlier) as folder:
        folder.write({MANIFEST: manifest}, recipe)
        yield folder


def _labels(samples: list[Labelled], shots: tuple[GridPicture, ...]) -> list[dict[str, Any]]:
    return [
        dict(
            zip(COLUMNS, (s.name, s.identity, t.yaw, t.pitch, t.expression, t.strength, int(s.reference)), strict=True)
        )
        for s, t in zip(samples, shots, strict=True)
    ]


@lru_cache(maxsize=1)
def _studio(model: _Model) -> Studio:
    return Studio(load_head_model(model.file, landmarks=model.landmarks) if model.file else head_model())


def _render_person(plan: _Plan, person: int) -> tuple[Arrays, dict[str, bytes]]:
    """Render one person's pictures. Returns their vectors, and their files by name.

    They are aligned by the model's own landmarks, so no pose is lost because a face detector misses it.
    """
    studio = _studio(plan.model)
    model = studio.model
    random = np.random.default_rng([plan.seed, person])
    who = sitter(int(random.integers(1 << 62)), model)
    files: dict[str, bytes] = {}
    embedded: list[Embedded] = []
    shown = None  # the expression weights of the current scene
    for shot, sample in zip(plan.shots, plan.samples(person), strict=True):
        if (weights := shot.weights(model.expression.names)) != shown:
            scene, shown = studio.scene(who, weights), weights
            vertices = model.shape(who.identity, weights)
            points = model.dense["colour"].on(vertices), model.landmarks.on(vertices)[_TEMPLATE]
        setting = replace(random_setting(random) if plan.vary_light else Setting(), yaw=shot.yaw, pitch=shot.pitch)
        image = studio.photograph(scene, setting, plan.pixels)
        if plan.images:
            files[sample.name] = encode_image(image, "JPEG", quality=95)
        if plan.recogniser is not None:
            try:
                dense, five = (studio.camera(setting, plan.pixels).project(some)[:, :2] for some in points)
                embedded.append((embed(plan.recogniser, image, dense, five), sample.turn))
            except MienError as error:
                embedded.append(str(error))
    return packed(embedded), files
