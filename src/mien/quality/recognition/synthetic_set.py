"""Syn-YawPitch's data set, with a mesh model where the paper has EG3D: many people, each in the same poses."""

import hashlib
import json
import math
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mien.errors import InputError, MienError, OutputError, about
from mien.face.model.bundled import head_model
from mien.face.model.importers import load_head_model
from mien.face.synthesis.portraits import Setting, Studio, random_setting, sitter
from mien.io.files import PathLike, read_bytes, write_files
from mien.io.images import encode_image
from mien.io.tables import encode_csv
from mien.names import NAMES
from mien.quality.evaluation import comparisons
from mien.quality.recognition.labelled import LABELS, Labelled
from mien.quality.recognition.pairing import NON_MATED, Embedded, Matches, check_counts, packed, pair_up
from mien.quality.recognition.pose_grid import REFERENCE, GridPicture, plan_shots
from mien.quality.recognition.recognisers import Recogniser, embed, fingerprint, load_recogniser
from mien.quality.recognition.stages import Arrays, Stages
from mien.runtime.batch import Progress

MANIFEST, PAIRS, VERSION = "synth.json", "pairs.csv", 1
COLUMNS = ("file", "identity", "yaw", "pitch", "expression", "strength", "reference")
MOST_IMAGES = 5_000_000
_TEMPLATE = [NAMES.index(n) for n in ("eye_right", "eye_left", "nose_tip", "mouth_corner_right", "mouth_corner_left")]


@dataclass(frozen=True, eq=False)
class Synthetic:
    labels: list[dict[str, Any]]  # `COLUMNS`, for each picture
    matches: Matches | None  # with a recogniser
    failures: dict[str, str]  # why, by identity or file
    files: list[Path]  # the tables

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
        """All that decides what the pictures show."""
        model = _studio(self.model).model
        digest = hashlib.sha256(repr((self.shots, self.pixels, self.vary_light, self.seed)).encode())
        for values in (model.vertices, model.prior.mean, model.prior.factor):
            digest.update(values.tobytes())
        return digest.hexdigest()


def synth(
    output: PathLike, *, identities: int = 100, grid: int | str = 12, max_yaw: float = 55, max_pitch: float = 44,
    expressions: int = 0, pixels: int = 192, vary_light: bool = False, model: PathLike | None = None,
    landmarks: PathLike | None = None, recogniser: PathLike | Recogniser | None = None, input_range: str = "auto",
    bgr: bool = False, images: bool = False, non_mated: int = NON_MATED, seed: int = 0, jobs: int | None = 1,
    scheduler: str | None = None, resume: bool = False, progress: Progress | None = None,
) -> Synthetic:  # fmt: skip
    """Render each person's frontal reference, grid of poses and expressions, and write `labels.csv`.

    With a `recogniser`, also write `pairs.csv`, and store no images unless `images` is true.
    """
    check_counts(non_mated, seed)
    shots, folder = plan_shots(grid, max_yaw, max_pitch, expressions), Path(output)
    if landmarks and not model:
        raise InputError("landmarks say where the face is on a model's file; give --model too")
    head = _Model(*(Path(path).absolute() if path else None for path in (model, landmarks)))
    _check(identities, shots, pixels, head)
    if recogniser is not None:
        recogniser = load_recogniser(recogniser, input_range=input_range, bgr=bgr)
    plan = _Plan(folder.absolute(), shots, pixels, vary_light, seed, head, images or recogniser is None, recogniser)
    _claim(folder, recipe := plan.recipe())
    groups = [plan.samples(person) for person in range(identities)]
    outcomes = Stages(folder / ".stages", resume, jobs, scheduler, progress).run(
        partial(_sit, plan), range(identities), lambda _: f"{recipe} {fingerprint(recogniser)}",
        lambda person: not plan.images or all(sample.path.is_file() for sample in groups[person]),
    )  # fmt: skip
    failures = {own[0].identity: outcome.error for own, outcome in zip(groups, outcomes, strict=True) if outcome.error}
    if len(failures) == identities:
        raise MienError(outcomes[0].error)
    labels = [row for own in groups if own[0].identity not in failures for row in _labels(own, shots)]
    files, matches = {folder / LABELS: encode_csv(COLUMNS, labels)}, None
    if recogniser is not None:
        matches = pair_up(groups, outcomes, non_mated=non_mated, seed=seed)
        files[folder / PAIRS], failures = encode_csv(comparisons.COLUMNS, matches.rows), matches.failures
    write_files(files)
    return Synthetic(labels, matches, failures, list(files))


def _check(identities: int, shots: tuple[GridPicture, ...], pixels: int, model: _Model) -> None:
    if not 1 <= identities <= MOST_IMAGES // len(shots):
        raise InputError(f"{identities:,} identities; with these poses, ask for 1 to {MOST_IMAGES // len(shots):,}")
    if not 64 <= pixels <= 2048:
        raise InputError(f"{pixels} pixels; ask for 64 to 2048")
    head = _studio(model).model
    with about(model.file):
        if lacking := next((s for s in shots if s.strength and not s.weights(head.expression.names)), None):
            raise InputError(f"has none of ARKit's shapes for a {lacking.expression}; drop --expressions")


def _claim(folder: Path, recipe: str) -> None:
    """Two sets in one folder would mix, and a user's own labels or photos must not be replaced."""
    manifest = json.dumps({"version": VERSION, "recipe": recipe}).encode()
    taken = [name for name in (LABELS, PAIRS, "images") if (folder / name).exists()]
    with about(folder):
        if taken and not (folder / MANIFEST).is_file():
            raise OutputError(f"already holds {taken[0]}, which would be replaced; choose another folder")
        if taken and read_bytes(folder / MANIFEST) != manifest:
            raise OutputError("holds a set made with other settings; give the same ones, or another folder")
    write_files({folder / MANIFEST: manifest})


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


def _sit(plan: _Plan, person: int) -> Arrays:
    """One person's pictures. A recogniser gets them aligned by the model's own landmarks, so no pose is lost."""
    studio, random = _studio(plan.model), np.random.default_rng([plan.seed, person])
    model, who = studio.model, sitter(int(random.integers(1 << 62)), studio.model)
    files, embedded, shown = {}, list[Embedded](), None
    for shot, sample in zip(plan.shots, plan.samples(person), strict=True):
        if (weights := shot.weights(model.expression.names)) != shown:
            scene, shown = studio.scene(who, weights), weights
            vertices = model.shape(who.identity, weights)
            points = model.dense["colour"].on(vertices), model.landmarks.on(vertices)[_TEMPLATE]
        setting = replace(random_setting(random) if plan.vary_light else Setting(), yaw=shot.yaw, pitch=shot.pitch)
        image = studio.photograph(scene, setting, plan.pixels)
        if plan.images:
            files[sample.path] = encode_image(image, "JPEG", quality=95)
        if plan.recogniser is not None:
            try:
                dense, five = (studio.camera(setting, plan.pixels).project(some)[:, :2] for some in points)
                embedded.append((embed(plan.recogniser, image, dense, five), sample.turn))
            except MienError as error:
                embedded.append(str(error))
    write_files(files)
    return packed(embedded)
