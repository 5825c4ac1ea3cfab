"""The resting score: against London's landmarks, between photos and meshes, under pose, and by group.

`fit` prints the constants of `mien/face/measures/resting.py`.
Photos are scored by a map that was fitted without their person.
`refusals` needs the held-out networks of `photos.py`.
"""

import csv
import sys
import tempfile
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import photos
from common import DATA, table
from ict import ict, ict_portrait
from scipy.stats import sem

import mien
from mien.asset import flatten
from mien.asset.formats.build import mesh_asset
from mien.expression import resting
from mien.expression.posing.names import expressions_of
from mien.face.measures.resting import LONDON, Population, Sites, photo_proportions, photo_terms, proportions
from mien.face.photo_fit.photos import read_photo
from mien.face.synthesis.portraits import Setting, Studio, random_setting, sitter
from mien.io.images import encode_image
from mien.render import Scene

MARKED = Sites([73, 74, 79, 80, 83, 84, 85, 86], [96, 101], [129], [18, 22], [23, 27], [110], [113])  # London's 189
HEADS, FOLDS = 40, 4
WEIGHTS = {"London": 2, "Pointing'04": 2, "ICT": 1, "bundled": 1}


def rows_of(name):
    return list(csv.DictReader((DATA / name).read_text().splitlines()))


@cache
def marked():
    """The proportions of London's 102 people, by the set's own landmarks."""
    rows = rows_of("london/landmarks_neutral.csv")
    return {row.pop("face_id"): proportions(np.array(list(row.values()), float).reshape(-1, 2), MARKED) for row in rows}


def sightings():
    """Set, person, view, photo and true proportions. Pointing'04 has no truth, and shows only what pose does."""
    for row in rows_of("london/labels.csv"):
        if row["expression"] == "neutral":
            view = "front" if row["view"] == "front" else "turned"
            photo, truth = read_photo(DATA / "london" / row["file"]), marked()[row["identity"]]
            yield "London", row["identity"], view, photo, truth
            for scale in (0.88, 1.12) * (view == "front"):  # a wider range keeps the regression from shrinking scores
                yield "London", row["identity"], "stretched", cv2.resize(photo, None, fx=1, fy=scale), truth * scale
    for row in rows_of("pointing04/labels.csv"):
        if float(row["pan_deg"]) == 0 and abs(tilt := int(float(row["tilt_deg"]))) <= 30:
            yield "Pointing'04", row["identity"], f"{tilt}", DATA / "pointing04" / row["file"], np.zeros(2)
    studio, (model, _), random = Studio(), ict(), np.random.default_rng(0)
    for seed in range(HEADS):
        code, who = np.random.default_rng([seed, 3]).standard_normal(100, np.float32), sitter(seed)
        scan = mesh_asset(model["vertices"] + np.tensordot(code, model["identity"], 1), model["faces"])
        theirs, ours = mien.landmarks(scan).dense, studio.model.dense["colour"].on(studio.model.shape(who.identity))
        for view, reach in (("front", 0), ("turned", 1)):
            yaw, pitch = reach * random.uniform((-40, -20), (40, 20))
            photo = studio.photograph(studio.scene(who), setting := random_setting(random, yaw=yaw, pitch=pitch))
            yield "bundled", f"{seed}", view, photo, proportions(ours)
            yield "ICT", f"{seed}", view, ict_portrait(seed, yaw=setting.yaw, pitch=pitch), proportions(theirs)


@cache
def samples():
    rows = []
    for name, person, view, photo, truth in sightings():
        try:
            rows.append((name, person, view, photo_terms(mien.fit_photo(photo)), truth))
        except mien.MienError:
            continue
    return tuple(map(np.array, zip(*rows, strict=True)))


def solved(chosen):
    """The map, and how far above London's flat landmarks it puts the same heads in space.

    Frontal renders of meshes set the zero. London, turned renders and each person of Pointing'04 have an offset.
    """
    sets, people, views, terms, truth = (column[chosen] for column in samples())
    pointing, turned = sets == "Pointing'04", (sets != "London") & (views == "turned")
    offsets = np.c_[sets == "London", turned, pointing[:, None] & (people[:, None] == np.unique(people[pointing]))]
    weights = np.array([WEIGHTS[name] for name in sets])[:, None]
    answer = np.linalg.lstsq(np.c_[terms, offsets] * weights, truth * weights, rcond=None)[0]
    return answer[: terms.shape[1]], -answer[terms.shape[1]]


@cache
def flat():
    return Population.of(np.array(list(marked().values())))


def fit():
    matrix, offset = solved(slice(None))
    mean, deviation = (tuple(np.round(pair, 4).tolist()) for pair in (flat().mean + offset, flat().deviation))
    print(f"LONDON = Population({mean}, {deviation}, {flat().correlation:.3f}, {flat().size})")
    print(f"PHOTO_MAP = np.array({matrix.T.round(4).tolist()}).T")


@cache
def held_out():
    _, people, _, terms, _ = samples()
    folds, scores = np.unique(people, return_inverse=True)[1] % FOLDS, np.zeros(len(people))
    for fold in range(FOLDS):
        scores[folds == fold] = LONDON.score(terms[folds == fold] @ solved(folds != fold)[0])
    return scores


def agreement():
    (sets, _, views, _, truth), scores = samples(), held_out()
    row = table("Photos", "View", "Count", "Correlation", "Slope", "Mean difference", "RMS difference")
    for name in ("London", "ICT", "bundled"):
        for view in ("front", "turned"):
            own = (sets == name) & (views == view)
            seen, true = scores[own], (flat() if name == "London" else LONDON).score(truth[own])
            figures = np.corrcoef(seen, true)[0, 1], np.polyfit(true, seen, 1)[0]
            misses = f"{np.mean(seen - true):+.2f}", f"{np.sqrt(np.mean((seen - true) ** 2)):.2f}"
            row(name, view, own.sum(), *(f"{figure:.2f}" for figure in figures), *misses)
    tilts = ("-30", "-15", "0", "15", "30")
    means = [scores[(sets == "Pointing'04") & (views == tilt)].mean() for tilt in tilts]
    table("Pointing'04, told to tilt by", *(f"{tilt}°" for tilt in tilts))("Mean score", *(f"{m:+.2f}" for m in means))


def stretch():
    model, studio, scales = mien.head_model(), Studio(), (0.9, 0.95, 1, 1.05, 1.1)
    row, scene = table("Bundled head", *(f"× {scale}" for scale in scales)), studio.scene(sitter(0))
    texture = scene.surface.materials[0].image
    for name, axis in (("Height", 1), ("Width", 0)):
        shapes = [model.vertices * np.where(np.arange(3) == axis, scale, 1) for scale in scales]
        assets = [model.asset(shape, texture=texture) for shape in shapes]
        renders = (studio.photograph(Scene(flatten(asset)), Setting()) for asset in assets)
        for route, measures in {
            "vertices": [proportions(model.dense["colour"].on(shape)) for shape in shapes],
            "as a mesh": [proportions(mien.landmarks(asset).dense) for asset in assets],
            "as a photo": [photo_proportions(mien.fit_photo(photo)) for photo in renders],
        }.items():
            row(f"{name}, {route}", *(f"{score:+.2f}" for score in LONDON.score(np.array(measures))))


def groups():
    (sets, people, views, _, _), faces = samples(), rows_of("london/faces.csv")
    front = (sets == "London") & (views == "front")
    sources = (
        {person: flat().score(own) for person, own in marked().items()},
        dict(zip(people[front], held_out()[front], strict=True)),
    )
    row = table("Group", "People", "By the set's landmarks", "Photos", "By the photos")
    for column in ("face_gender", "face_eth"):
        for name in sorted({face[column] for face in faces}):
            cells = []
            for source in sources:
                scores = [
                    source[face["face_id"]] for face in faces if face[column] == name and face["face_id"] in source
                ]
                few = len(scores) < 3
                cells += [len(scores), "" if few else f"{np.mean(scores):+.2f} ± {sem(scores):.2f}"]
            row(name.replace("_", " "), *cells)


def doubts(photo):
    (row,) = resting(photo)
    return bool(row["error"]), "at rest" in (row["note"] or "")


def refusals():
    row = table("Photos", "Count", "Refused", "Noted as perhaps not at rest")
    labels, found = photos.held_out("london", doubts)
    for kind in ("neutral", "smiling"):
        own = found[labels["expression"] == kind]
        row(f"London, {kind}", len(own), *own.sum(axis=0))
    studio, (neutral, *others) = Studio(), expressions_of("all")
    for name, expressions in (("neutral", [neutral] * len(others)), ("categories and not face", others)):
        with tempfile.TemporaryDirectory() as folder:
            for seed, expression in enumerate(expressions):
                photo = studio.photograph(studio.scene(sitter(seed), expression.shapes), Setting())
                Path(folder, f"{seed}.png").write_bytes(encode_image(photo))
            row(f"Bundled renders, {name}", len(others), *np.sum(list(map(doubts, Path(folder).iterdir())), axis=0))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("agreement", "stretch", "groups", "refusals"):
        globals()[part]()
