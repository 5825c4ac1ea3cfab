"""A rigged character at 50%, 25% and 10%, beside gltfpack. Usage: rigs.py [ASSET [EYE_MATERIAL]]"""

import sys
from dataclasses import replace

import numpy as np
from common import DATA, table
from peers import gltfpack

import mien
from mien.asset import flatten
from mien.face.landmarks.points import head_camera
from mien.optimizer.importance.motion import target_names
from mien.optimizer.metrics.head_metric import HeadMetric
from mien.render import Camera, Scene, orbit
from mien.render.flip import flip

BLINK = ("eyeBlinkLeft", "eyeBlinkRight")
EXPRESSIONS = (
    BLINK, ("jawOpen",), ("mouthSmileLeft", "mouthSmileRight"), ("mouthPucker",), ("mouthFunnel",),
    ("browInnerUp", "eyeWideLeft", "eyeWideRight"),
    ("browDownLeft", "browDownRight", "noseSneerLeft", "noseSneerRight"),
    ("mouthFrownLeft", "mouthFrownRight"), ("cheekPuff",), ("mouthLeft", "eyeSquintLeft"),
)  # fmt: skip
NECK = -2.2  # eye distances below the eyes


def posed(asset, shapes):
    return flatten(asset, dict.fromkeys(shapes, 1.0))


def eyeball_pixels(asset, shapes, face, material):
    surface = posed(asset, shapes).moved(face.from_world)
    names = [asset.document["materials"][asset.parts[part].material]["name"] for part, _ in asset.instances()]
    seen = Scene(surface).fragments(head_camera(pixels=1024))
    return np.isin(surface.pieces[seen.triangle[seen.covered]], np.flatnonzero(np.array(names) == material)).sum()


def bent(asset, seed):
    """Every joint below the neck turned by a random 25° or so."""
    nodes = []
    for node in asset.document["nodes"]:
        name = node.get("name", "")
        if any(limb in name for limb in ("Arm", "Leg", "Hand", "Foot")) and name != "Armature":
            (*a, s), turn = node.get("rotation", (0, 0, 0, 1)), np.random.default_rng([seed, *name.encode()])
            b = turn.normal(0, 0.125, 3)
            node = {**node, "rotation": [*(s * b + a + np.cross(a, b)), s - np.dot(a, b)]}
        nodes.append(node)
    return replace(asset, document={**asset.document, "nodes": nodes})


def body_error(source, candidate, face):
    """Mean FLIP over the source's pixels below the neck, in whole-figure views from six sides."""
    ours, theirs = (Scene(flatten(asset).moved(face.from_world)) for asset in (source, candidate))
    points, errors = ours.surface.positions, []
    for yaw in range(0, 360, 60):
        camera = Camera((points.min(axis=0) + points.max(axis=0)) / 2, orbit(yaw), 1.05 * np.ptp(points, axis=0).max())
        seen = ours.fragments(camera)
        below = seen.covered & (seen.blend(points[:, 1], ours.surface.triangles) < NECK)
        errors.append(flip(ours.render(camera).colour, theirs.render(camera).colour)[below].mean())
    return np.mean(errors)


def main(path=DATA / "heads" / "avatar.glb", eye_material="Wolf3D_Eye", ratios=(0.5, 0.25, 0.1)):
    source = mien.load(path)
    saliency = mien.saliency(source, kind="simplification")
    face = saliency.face
    judges = [HeadMetric(posed(source, shapes), face, saliency.values) for shapes in EXPRESSIONS]
    row = table(
        "Tool",
        "Budget",
        "Triangles",
        "Rig whole",
        "Eyeball in a blink",
        "`face`, ten expressions",
        "Body",
        "Body, limbs bent",
    )

    def measure(tool, budget, asset):
        closed, opened = (eyeball_pixels(asset, shapes, face, eye_material) for shapes in (BLINK, ()))
        error = np.mean(
            [judge(posed(asset, shapes), back=False).face for judge, shapes in zip(judges, EXPRESSIONS, strict=True)]
        )
        whole = set(target_names(asset)) == set(target_names(source)) and len(asset.parts) == len(source.parts)
        bodies = body_error(source, asset, face), body_error(bent(source, 1), bent(asset, 1), face)
        row(
            tool,
            budget,
            asset.triangle_count,
            "yes" if whole else "no",
            f"{closed / opened:.1%}" if opened else "no eyes",
            f"{error:.4f}",
            *(f"{e:.4f}" for e in bodies),
        )

    measure("source", "", source)
    for ratio in ratios:
        count = int(ratio * source.triangle_count)
        measure("mien", count, mien.lod(source, triangles=count, landmarks=face))
        for budget in (count, count // 2):
            measure("gltfpack -sv", budget, gltfpack(source, budget, "-sv", "-kn", exact=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
