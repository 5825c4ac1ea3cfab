"""Depth from 2D landmarks: errors as RMSE of centred depth over (σx + σy) / 2, and speeds on one thread."""

import time
from collections import defaultdict
from itertools import combinations

import numpy as np
from common import DATA, table
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

import mien
from mien.asset.formats.build import mesh_asset
from mien.face.photo_fit.angles import rotation_of
from mien.face.photo_fit.photos import face_in
from mien.face.synthesis.portraits import random_expression
from mien.geometry.closest import TriangleTree
from mien.io.tables.reading import read_table
from mien.names import NAMES
from mien.shape import lift, train_lift
from mien.shape.data.landmark_tables import LandmarkTable, read_landmark_table
from mien.shape.data.procrustes import centroid_sizes, onto
from mien.shape.lifting.fitting import sizes_of

FAULTS = {
    "exact": (0, 0), "1% noise": (0.01, 0), "2% noise": (0.02, 0), "10% missing": (0, 0.1), "30% missing": (0, 0.3),
    "2% noise, 30% missing": (0.02, 0.3),
}  # fmt: skip


def spoiled(shapes, noise, missing):
    random = np.random.default_rng(1)
    flat = shapes[..., :2] + noise * sizes_of(shapes)[:, None, None] * random.standard_normal((*shapes.shape[:2], 2))
    flat[random.random(shapes.shape[:2]) < missing] = np.nan
    return flat


def rmse(depth, shapes):
    """A shape that was refused counts as flat."""
    return np.sqrt((((np.nan_to_num(depth) - shapes[..., 2]).std(axis=1) / sizes_of(shapes)) ** 2).mean())


def normalised(points):
    return (points - np.nanmean(points, axis=1, keepdims=True)) / sizes_of(points)[:, None, None]


def kernel_ridge(shapes):
    """It takes the mean in place of a missing point."""
    known = normalised(shapes)
    ridge = KernelRidge(alpha=0.001, kernel="rbf", gamma=0.005)
    ridge.fit(known[..., :2].reshape(len(known), -1), known[..., 2])

    def depth(flat):
        filled = np.where(np.isnan(flat), known[..., :2].mean(axis=0), normalised(flat))
        return ridge.predict(filled.reshape(len(flat), -1)) * sizes_of(flat)[:, None]

    return depth


def ours(shapes=None, names=None):
    model = None if shapes is None else train_lift(shapes)
    return lambda flat: lift(LandmarkTable(None, names, flat) if names else flat, model=model).points[..., 2]


def measure(row, label, shapes, parts):
    """`parts` pairs each predictor with the shapes that it is tested on."""
    errors, speeds = [], []
    for noise, missing in FAULTS.values():
        flat, depth, start = spoiled(shapes, noise, missing), np.empty(shapes.shape[:2]), time.process_time()
        for predictor, tested in parts:
            depth[tested] = predictor(flat[tested])
        speeds.append(len(shapes) / (time.process_time() - start))
        errors.append(f"{rmse(depth, shapes):.3f}")
    row(label, *errors, f"{min(speeds):,.0f} to {max(speeds):,.0f}")


def aflw():
    path = DATA / "shapes" / "aflw2000-landmarks.csv"
    shapes = read_landmark_table(path).points[np.abs(read_table(path).numbers("yaw_deg")) <= 99]
    folds = list(KFold(5, shuffle=True, random_state=0).split(shapes))
    row = table(f"AFLW2000, {len(shapes):,} shapes", *FAULTS, "shapes/s")
    for label, learner in (("trained, five-fold", ours), ("RBF kernel ridge, five-fold", kernel_ridge)):
        measure(row, label, shapes, [(learner(shapes[known]), tested) for known, tested in folds])
    measure(row, "bundled, 68 points", shapes, [(ours(), slice(None))])
    inner = (lift(shapes).points - shapes)[:, 17:, 2].std(axis=1) / sizes_of(shapes)
    row("the same, scored without the outline", f"{np.sqrt((inner**2).mean()):.3f}", *[""] * len(FAULTS))


def ict_sets(count=1000):
    """New identities with expressions, within 60° of yaw and 25° of pitch and roll, from 0.5 to 3 m, with y down."""
    ict, random = dict(np.load(DATA / "ict" / "ict.npz")), np.random.default_rng(8)
    face, tree = mien.landmarks(mesh_asset(ict["vertices"], ict["faces"])), TriangleTree(ict["vertices"], ict["faces"])
    moves = [name.replace("_L", "Left").replace("_R", "Right") for name in ict["expression_names"].tolist()]
    weights = np.array([[1, *random.standard_normal(100), *random_expression(random, moves)] for _ in range(count)])
    basis = np.concatenate([ict["vertices"][None], ict["identity"], ict["expression"]])
    turns = np.array([rotation_of(*angles) for angles in random.uniform(-1, 1, (count, 3)) * (60, 25, 25)])
    distances = 50 * 6 ** random.random((count, 1, 1))
    for names, points in ((NAMES, face.points), (None, ict["vertices"][ict["landmarks68"]]), (None, face.dense)):
        at = tree.closest(points)
        shapes = np.tensordot(weights, np.einsum("nk,mnkc->mnc", at.weights, basis[:, at.corners]), 1)
        shapes = (shapes - shapes.mean(axis=1, keepdims=True)) @ turns.mT
        shapes[..., :2] *= (1, -1) / (1 - shapes[..., 2:] / distances)
        yield names, shapes


def ict():
    row = table("ICT heads, 1,000 shapes", *FAULTS, "shapes/s")
    for names, shapes in ict_sets():
        (predictor := ours(names=names))(shapes[:1, :, :2])
        measure(row, f"bundled, {shapes.shape[1]} points", shapes, [(predictor, slice(None))])


def london():
    """Photos have no true depth, but one person's shape should be the same from the front and from three quarters."""
    labels, people = read_table(DATA / "london" / "labels.csv"), defaultdict(list)
    for file, person, expression in zip(*map(labels.column, ("file", "identity", "expression")), strict=True):
        if expression == "neutral":
            people[person].append(face_in(DATA / "london" / file).points)
    row = table("London photos", "RMS distance between two views of a person, over the RMS radius")
    ways = {
        "lifted": lambda seen: lift(seen).points,
        "MediaPipe's own depth": np.array,
        "flat": lambda seen: seen * (1, 1, 0),
    }
    for label, way in ways.items():
        pairs = [pair for seen in people.values() for pair in combinations(way(np.array(seen)), 2)]
        apart = [centroid_sizes(onto(a[None], b, scale=True) - b) / centroid_sizes(b[None]) for a, b in pairs]
        row(f"{label}, {len(pairs)} pairs", f"{np.mean(apart):.3f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        aflw()
        ict()
        london()
