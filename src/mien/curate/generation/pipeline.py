"""Generates a folder of natural, varied heads for people to rate and a model to classify."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.curate.generation import portraits as pictures
from mien.curate.generation.batch import GeneratedHead, HeadRequest, fingerprint_of, make_files, model_of, renderer_of
from mien.curate.generation.examples import fit_prior
from mien.curate.generation.folder import (
    HEADS,
    MESHES,
    PORTRAITS,
    RESTING,
    SHEET,
    check_inputs,
    rated_portraits,
    remove_other_heads,
)
from mien.curate.generation.sampling import draw_sliders
from mien.errors import InputError, MienError
from mien.face.measures.resting import LONDON, Population, look_of, proportions
from mien.face.model.linear import HeadModel
from mien.io.files import PathLike
from mien.io.outputs.folder import OutputFolder, digest, output_folder
from mien.io.tables import csv_line, encode_csv
from mien.runtime.batch import Progress
from mien.web.reports.outputs import Outputs

MOST_HEADS, MOST_SPREAD, FORMATS = 99_999, 3, ("glb", "obj", "ply")


@dataclass(frozen=True, eq=False)
class Generated:
    """The heads that `generate` made, and the files that hold them."""

    ids: list[str]
    names: tuple[str, ...]  # of the sliders
    sliders: Array  # (N, K)
    resting: list[dict[str, Any]]  # `id`, `score` and `looks`
    examples: int  # the number of examples that the prior was fitted to
    kept: int  # heads whose files an earlier run had finished
    failures: dict[str, str]  # why a head has no portrait or mesh, by id
    files: list[Path]
    first: dict[str, Array]  # the portraits on the contact sheet, by id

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
    resume: bool = False, report: PathLike | None = None, progress: Progress | None = None,
) -> Generated:  # fmt: skip
    """Generate natural, varied heads, and write their sliders, portraits and meshes.

    The files of an earlier run are replaced. The user's own files and heads that have been rated never are.

    Parameters
    ----------
    output
        The folder that gets `heads.csv`, `resting.csv`, `sheet.jpg`, `portraits/` and `meshes/`.
    count
        The number of heads, up to 99,999. The default is 200. A larger count begins with the same heads.
    model
        A head model or its path. The default is the bundled one.
    examples
        A table of sliders or a folder of meshes that the heads should resemble. By default the model's prior is used.
    spread
        The factor on each head's distance from the average, above 0 and up to 3. The default is 1.
    portraits, pixels
        Whether to write a portrait of each head (default True), and its side in pixels (64 to 2048, default 256).
    meshes
        "glb", "obj" or "ply", to write each head as a mesh too. By default none is written.
    landmarks
        A file that says where the face is on the file of `model`. By default the face is detected.
    seed
        Decides the heads. The default is 0.
    jobs, scheduler
        The number of processes (default 1), or the address of a Dask cluster to use instead.
    resume
        Keep the portraits and meshes that an earlier run finished. The default is False.
    report
        An HTML page to write. By default there is none.
    progress
        Called with the number of heads done and the total.

    Returns
    -------
    Generated
        The heads' `ids` and `sliders`, and any `failures`.

    Raises
    ------
    InputError
        If an option is out of range, or the model or the examples cannot be read.
    OutputError
        If a file cannot be written, or would replace an input.
    """
    outputs = Outputs(report=report, inputs=[None if isinstance(model, HeadModel) else model, examples, landmarks])
    meshes = None if meshes is None else meshes.lower().lstrip(".")
    _check(count, spread, pixels, meshes, seed, jobs)
    source = model if model is None or isinstance(model, HeadModel) else Path(model).absolute()
    if landmarks and not isinstance(source, Path):
        raise InputError("landmarks say where the face is on a model's file; give --model too")
    marks = Path(landmarks).absolute() if landmarks else None
    with output_folder(output) as folder:
        folder.check((HEADS, RESTING, SHEET))
        check_inputs(folder, (Path(path) for path in (examples, source) if path and not isinstance(path, HeadModel)))
        model = model_of(source, marks)
        request = HeadRequest(model, marks, fingerprint_of(model), pixels if portraits else None, meshes)
        prior, fitted = (model.prior, 0) if examples is None else fit_prior(model, Path(examples))
        sliders = draw_sliders(model, prior, count, spread=spread, seed=seed)
        heads = [
            GeneratedHead(f"h{n:05}", row, digest(request.fingerprint.encode(), row.tobytes()))
            for n, row in enumerate(sliders, 1)
        ]
        resting, first, rated = _begin(folder, request, heads)
        due = [
            head for head in heads if not all(resume and folder.has(*file) for file in request.recipes(head).items())
        ]
        if jobs > 1 or scheduler:  # A path is cheaper to send to the workers than a model.
            request = replace(request, model=source)
        failures = make_files(request, due, folder, kept=rated, jobs=jobs, scheduler=scheduler, progress=progress)
    if len(failures) == count:
        raise MienError(failures[heads[0].id])
    files = [folder.path / name for name in (HEADS, RESTING, SHEET, *[PORTRAITS] * portraits, *[MESHES] * bool(meshes))]
    ids = [head.id for head in heads]
    kept = count - len(due) if portraits or meshes else 0
    made = Generated(ids, model.identity.names, sliders, resting, fitted, kept, failures, files, first)
    outputs.report(made.report)
    outputs.write()
    return made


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
    folder: OutputFolder, request: HeadRequest, heads: list[GeneratedHead]
) -> tuple[list[dict[str, Any]], dict[str, Array], set[str]]:
    """Check the folder, and write the tables and the contact sheet. The set has the portraits that were rated.

    Old pictures are removed first, so that none remains beside the sliders of another head.
    """
    renderer = renderer_of(request)
    rows = (csv_line((head.id, *head.sliders.tolist())) for head in heads)
    table = b"".join([csv_line(("id", *renderer.model.identity.names)), *rows])
    wanted = {name: recipe for head in heads for name, recipe in request.recipes(head).items()}
    rated = rated_portraits(folder, table, request.fingerprint, wanted)
    folder.check(wanted)
    resting = _resting(renderer.model, heads)
    first = {
        head.id: renderer.portrait(renderer.model.shape(head.sliders), pictures.TILE)
        for head in heads[: pictures.SHEET]
    }
    sheet = pictures.jpeg(pictures.contact_sheet(first))
    remove_other_heads(folder, {head.id: head.recipe for head in heads})
    files = {HEADS: table, RESTING: encode_csv(("id", "score", "looks"), resting), SHEET: sheet}
    folder.write(files, request.fingerprint)
    return resting, first, rated


def _resting(model: HeadModel, heads: list[GeneratedHead]) -> list[dict[str, Any]]:
    """Each head's resting expression, relative to the batch, or to real faces if the batch is too small or uniform."""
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
