"""Landmark errors in millimetres, and whether faces are found where they are and nowhere else."""

import json
import time
from dataclasses import replace

import numpy as np
import trimesh
from common import DATA, SCANS, ict_heads, table
from scipy.spatial.transform import Rotation

import mien
from mien.asset.formats.build import mesh_asset
from mien.errors import NoFaceError
from mien.geometry.measure import transform

IBUG = {
    "outer_eye_right": 36, "inner_eye_right": 39, "inner_eye_left": 42, "outer_eye_left": 45,
    "mouth_corner_right": 48, "mouth_corner_left": 54, "nose_tip": 30,
}  # fmt: skip


def tossed(asset, random):
    """The asset under a random rotation, a scale from 0.001 to 1,000, and a shift; and that matrix."""
    matrix, scale = np.eye(4), 10 ** random.uniform(-3, 3)
    matrix[:3] = np.c_[Rotation.random(rng=random).as_matrix(), random.normal(size=3)] * scale
    nodes, (scene,) = asset.document["nodes"], asset.document["scenes"]
    root = {"matrix": matrix.T.ravel().tolist(), "children": scene["nodes"]}
    return replace(
        asset, document={**asset.document, "nodes": [*nodes, root], "scenes": [{"nodes": [len(nodes)]}]}
    ), matrix


def misses(asset, truth, matrix=None):
    found, back = mien.landmarks(asset).landmarks, np.eye(4) if matrix is None else np.linalg.inv(matrix)
    return [np.linalg.norm(transform(back, found[name]) - point) for name, point in truth.items()]


def faceless(random):
    """Lumpy balls, and heaps of boxes, cylinders, balls and rings."""
    ball = trimesh.creation.icosphere(4)
    makers = (
        trimesh.creation.box,
        lambda: trimesh.creation.cylinder(0.4, 1),
        trimesh.creation.icosphere,
        lambda: trimesh.creation.torus(0.6, 0.2),
    )
    for _ in range(15):
        waves = random.normal(0, random.uniform(2, 6), (3, 12))
        bumps = np.sin(np.c_[np.abs(ball.vertices[:, 0]), ball.vertices[:, 1:]] @ waves + random.uniform(0, 6, 12)).sum(
            axis=1
        )
        yield mesh_asset(ball.vertices * (1 + 0.035 * bumps[:, None]) * (0.8, 1.1, 1), ball.faces)
        heap = [
            makers[k]().apply_scale(random.uniform(0.2, 1, 3)).apply_translation(random.normal(0, 0.5, 3))
            for k in random.integers(4, size=6)
        ]
        heap = trimesh.util.concatenate([*heap, *(part.copy().apply_scale((-1, 1, 1)) for part in heap)])
        yield mesh_asset(heap.vertices, heap.faces)


def is_found(asset):
    start = time.perf_counter()
    try:
        return bool(mien.landmarks(asset)), time.perf_counter() - start
    except NoFaceError:
        return False, time.perf_counter() - start


def main():
    random, head = np.random.default_rng(2027), mien.load(SCANS[0])
    truth = json.loads(SCANS[0].with_suffix(".landmarks.json").read_text())["landmarks"]
    errors = {
        "head1, 32 points": [misses(head, truth)],
        "the same, 20 random rotations and scales": [
            misses(a, truth, m) for a, m in (tossed(head, random) for _ in range(20))
        ],
        "40 ICT heads, 7 points": [misses(a, {n: p[i] for n, i in IBUG.items()}) for a, p in ict_heads(40, seed=2027)],
    }
    row = table("Input", "Mean, mm", "Worst head's mean", "Worst point")
    for name, values in errors.items():
        row(name, *(f"{e:.1f}" for e in (np.mean(values), np.mean(values, axis=1).max(), np.max(values))))
    sets = {}
    for path in sorted(path for path in (DATA / "heads").iterdir() if path.suffix in (".obj", ".glb", ".fbx")):
        asset = mien.load(path)
        sets[f"{path.name}, as it is and 10 times tossed"] = [asset, *(tossed(asset, random)[0] for _ in range(10))]
    sets["shapes without a face"] = list(faceless(random))
    row = table("Input", "Faces found", "Slowest")
    for name, assets in sets.items():
        found, seconds = zip(*map(is_found, assets), strict=True)
        row(name, f"{sum(found)} of {len(found)}", f"{max(seconds):.1f} s")


if __name__ == "__main__":
    main()
