"""Generates a folder of natural, varied heads for people to rate and a model to judge."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.curate.generation import portraits as pictures
from mien.curate.generation.batch import GeneratedHead, HeadRequest, booth_of, fingerprint_of, make_files, model_of
from mien.curate.generation.examples import fit_prior
from mien.curate.generation.folder import HEADS, MESHES, PORTRAITS, RESTING, SHEET, Folder, digest
from mien.curate.generation.sampling import draw_sliders
from mien.errors import InputError, MienError
from mien.face.measures.resting import LONDON, Population, look_of, proportions
from mien.face.model.linear import HeadModel
from mien.io.files import PathLike
from mien.io.tables import csv_line, encode_csv
from mien.runtime.batch import Progress

MOST_HEADS, MOST_SPREAD, FORMATS = 99_999, 3, ("glb", "obj", "ply")


@dataclass(frozen=True, eq=False)
class Generated:
    ids: list[str]
    names: tuple[str, ...]  # of the sliders
    sliders: Array  # (N, K)
    resting: list[dict[str, Any]]  # `id`, `score` and `looks`
    examples: int  # that the prior was fitted to
    kept: int  # heads whose files an earlier run had finished
    failures: dict[str, str]  # why a head has no portrait or mesh, by id
    files: list[Path]
    first: dict[str, Array]  # the sheet's portraits

    def describe(self) -> dict[str, Any]:
        looks = Counter(row["looks"] for row in self.resting)
        return {
            "heads": len(self.ids), "sliders": len(self.names), "examples": self.examples, "kept": self.kept,
            "looks": {name: looks[name] for name in ("angry", "sad", "neither")},
            "files": list(map(str, self.files)), "failures": self.failures,
        }  # fmt: skip

    def summary(self) -> str:
        source = f"a prior fitted to {_many(self.examples, 'example')}" if self.examples else "the model's prior"
        return (
            f"{_many(len(self.ids), 'head')} of {_many(len(self.names), 'slider')}, from {source}. "
            + "At rest: {angry:,} angry, {sad:,} sad, {neither:,} neither.".format(**self.describe()["looks"])
            + f" Kept the files of {self.kept:,}." * bool(self.kept)
        )

    def report(self) -> bytes:
        """A self-contained page."""
        from mien.web.reports.document import Section, document

        gallery = [
            (pictures.jpeg(tile), f"{row['id']}: {row['looks']} ({row['score']:+.1f})")
            for tile, row in zip(self.first.values(), self.resting, strict=False)
        ]
        sliders = [
            {"slider": name, "mean": own.mean(), "deviation": own.std(), "least": own.min(), "most": own.max()}
            for name, own in zip(self.names, self.sliders.T, strict=True)
        ]
        text = "Under each is its look at rest: below −1 it looks angry, and above +1 sad."
        sections = [Section("The first heads", text, gallery=gallery), Section("Sliders", rows=sliders)]
        return document("Generated heads", self.summary(), sections)


def generate(
    output: PathLike, *, count: int = 200, model: HeadModel | PathLike | None = None, examples: PathLike | None = None,
    spread: float = 1, portraits: bool = True, pixels: int = 256, meshes: str | None = None,
    landmarks: PathLike | None = None, seed: int = 0, jobs: int = 1, scheduler: str | None = None,
    resume: bool = False, progress: Progress | None = None,
) -> Generated:  # fmt: skip
    """Write `heads.csv`, `resting.csv`, `sheet.jpg`, `portraits/`, and `meshes/` if a format is named.

    `examples` is a CSV of sliders or a folder of meshes; `landmarks` says where the face is on `model`. A larger
    `count` begins with the same heads. An earlier run's files are replaced, but never the user's, nor rated heads.
    """
    meshes = None if meshes is None else meshes.lower().lstrip(".")
    _check(count, spread, pixels, meshes, seed, jobs)
    source = model if model is None or isinstance(model, HeadModel) else Path(model).absolute()
    if landmarks and not isinstance(source, Path):
        raise InputError("landmarks say where the face is on a model's file; give --model too")
    folder, marks = Folder(Path(output)), Path(landmarks).absolute() if landmarks else None
    folder.check_names((HEADS, RESTING, SHEET))
    folder.check_inputs(Path(path) for path in (examples, source) if path and not isinstance(path, HeadModel))
    model = model_of(source, marks)
    order = HeadRequest(model, marks, fingerprint_of(model), pixels if portraits else None, meshes)
    prior, fitted = (model.prior, 0) if examples is None else fit_prior(model, Path(examples))
    sliders = draw_sliders(model, prior, count, spread=spread, seed=seed)
    heads = [
        GeneratedHead(f"h{n:05}", row, digest(order.fingerprint.encode(), row.tobytes()))
        for n, row in enumerate(sliders, 1)
    ]
    resting, first = _begin(folder, order, heads)
    due = [head for head in heads if not all(resume and folder.has(*file) for file in order.recipes(head).items())]
    if jobs > 1 or scheduler:  # a path travels more lightly than a model
        order = replace(order, model=source)
    failures = make_files(order, due, folder, jobs=jobs, scheduler=scheduler, progress=progress)
    folder.settle()
    if len(failures) == count:
        raise MienError(failures[heads[0].id])
    files = [folder.path / name for name in (HEADS, RESTING, SHEET, *[PORTRAITS] * portraits, *[MESHES] * bool(meshes))]
    ids, kept = [head.id for head in heads], count - len(due) if portraits or meshes else 0
    return Generated(ids, model.identity.names, sliders, resting, fitted, kept, failures, files, first)


def _check(count: int, spread: float, pixels: int, meshes: str | None, seed: int, jobs: int) -> None:
    for allowed, message in (
        (1 <= count <= MOST_HEADS, f"{count:,} heads; ask for 1 to {MOST_HEADS:,}"),
        (0 < spread <= MOST_SPREAD, f"spread is {spread}; it must be above 0 and at most {MOST_SPREAD}"),
        (64 <= pixels <= 2048, f"{pixels} pixels; ask for 64 to 2048"),
        (meshes in (None, *FORMATS), f"cannot write meshes as {meshes!r}; use one of {', '.join(FORMATS)}"),
        (seed >= 0, f"seed is {seed}; it must be 0 or more"),
        (jobs >= 1, f"jobs is {jobs}; it must be 1 or more"),
    ):
        if not allowed:
            raise InputError(message)


def _begin(
    folder: Folder, order: HeadRequest, heads: list[GeneratedHead]
) -> tuple[list[dict[str, Any]], dict[str, Array]]:
    """Claim the folder and write the tables and the sheet. Old pictures go first, so none outlives its sliders."""
    booth = booth_of(order)
    rows = (csv_line((head.id, *head.sliders.tolist())) for head in heads)
    table = b"".join([csv_line(("id", *booth.model.identity.names)), *rows])
    folder.check_rated(table, order.fingerprint)
    folder.check_names(name for head in heads for name in order.recipes(head))
    resting = _resting(booth.model, heads)
    first = {
        head.id: booth.portrait(booth.model.shape(head.sliders), pictures.TILE) for head in heads[: pictures.SHEET]
    }
    sheet = pictures.jpeg(pictures.contact_sheet(first))
    folder.clear({head.id: head.recipe for head in heads})
    files = {HEADS: table, RESTING: encode_csv(("id", "score", "looks"), resting), SHEET: sheet}
    folder.write({name: (data, order.fingerprint) for name, data in files.items()})
    return resting, first


def _resting(model: HeadModel, heads: list[GeneratedHead]) -> list[dict[str, Any]]:
    """Scores against the batch itself, or against real faces if it is too small or too uniform."""
    dense, sliders = model.dense["colour"], np.array([head.sliders for head in heads])
    neutral, offsets = dense.on(model.vertices), dense.on(model.identity.offsets)
    blocks = np.array_split(sliders, len(heads) // 1000 + 1)
    measures = np.vstack([proportions(neutral + np.tensordot(block, offsets, 1)) for block in blocks])
    try:
        population = Population.of(measures)
    except InputError:
        population = LONDON
    return [
        {"id": head.id, "score": score, "looks": look_of(score)}
        for head, score in zip(heads, population.score(measures).round(2).tolist(), strict=True)
    ]


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
