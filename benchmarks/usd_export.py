"""USD against its source: `python benchmarks/usd_export.py [FOLDER]`. The files are kept if a folder is given.

Each character is written as a .usdz with two levels. Every variant is validated, and its points, as UsdSkel morphs and
skins them, are compared with ours: at rest, with random morph weights, with every joint bent, and in each clip. The
second level has every other triangle of the source, since the writer does not care how a level was made.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import DATA, table
from pxr import Usd, UsdSkel, Vt

import mien
from mien.asset.formats.usd.names import as_text
from mien.asset.formats.usd.write import encode_usd_levels
from mien.asset.pose import local_matrices
from mien.asset.rig import bends, bent, node_name
from mien.errors import collected_warnings
from mien.io.outputs.writing import write_files

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from usd_stages import complaints, distance, playing, prims

CHARACTERS = ("crimsom.vrm", "robot.glb", "rocketbox.fbx", "rogue.glb", "valid.glb", "vroid.glb")


def thinned(asset):
    parts = []
    for part in asset.parts:
        vertices, triangles = np.unique(part.triangles[::2], return_inverse=True)
        parts.append(part.remade(vertices, triangles.reshape(-1, 3).astype(np.int32)))
    return replace(asset, parts=tuple(parts))


def bent_distance(stage, level):
    """Turn the joints of both by name, in the stage's session layer, and compare."""
    turns = bends(level)
    names = [as_text(node_name(level, node)) for node in range(len(level.document["nodes"]))]
    skeleton = UsdSkel.Skeleton(prims(stage, "Skeleton")[0])
    joints, rests = list(skeleton.GetJointNamesAttr().Get()), np.array(skeleton.GetRestTransformsAttr().Get())
    turns = {node: turn for node, turn in turns.items() if names.count(names[node]) == 1}
    posed = bent(level, turns)
    for node in turns:
        before, after = local_matrices([own.document["nodes"][node] for own in (level, posed)])
        joint = joints.index(names[node])
        rests[joint] = np.linalg.solve(before, after).T @ rests[joint]
    with Usd.EditContext(stage, stage.GetSessionLayer()):
        skeleton.GetRestTransformsAttr().Set(Vt.Matrix4dArray.FromNumpy(rests))
        for animation in prims(stage, "SkelAnimation"):
            UsdSkel.Animation(animation).CreateJointsAttr([])
    result = distance(stage, posed)
    stage.GetSessionLayer().Clear()
    return result


def clip_distances(stage, level, rng):
    variants = stage.GetDefaultPrim().GetVariantSets()
    for number, animation in enumerate(prims(stage, "SkelAnimation")[: len(level.document.get("animations", []))]):
        if variants.HasVariantSet("clip"):
            variants.SetSelection("clip", animation.GetName())
        seconds = rng.random() * animation.GetCustomDataByKey("endTimeCode") / stage.GetTimeCodesPerSecond()
        yield distance(stage, playing(level, number, seconds), seconds)


def main(folder):
    row = table("Character", "MB", "Joints", "Clips", "Complaints", "At rest, mm", "Morphed", "Bent", "In clips")
    for file in (*(DATA / "characters" / name for name in CHARACTERS), DATA / "heads" / "avatar.glb"):
        path, rng = Path(folder, f"{file.stem}.usdz"), np.random.default_rng(0)
        with collected_warnings():
            levels = [source := mien.load(file), thinned(source)]
            write_files(encode_usd_levels(levels, path, screen_heights=[None, 200]))
        stage, said, errors = Usd.Stage.Open(str(path)), [], []
        morphs = {name: rng.random() for part in source.parts for name in source.target_names(part)}
        for number, level in enumerate(levels):
            stage.GetDefaultPrim().GetVariantSets().SetSelection("LOD", f"LOD{number}")
            said += complaints(stage)
            still = distance(stage, level), distance(stage, level, morphs=morphs), bent_distance(stage, level)
            errors.append((*still, max(clip_distances(stage, level, rng), default=0)))
        joints = len(prims(stage, "Skeleton")[0].GetAttribute("joints").Get())
        counts = joints, len(source.document.get("animations", [])), len(said)
        row(file.name, f"{path.stat().st_size / 1e6:.1f}", *counts, *(f"{1e3 * e:.4f}" for e in np.max(errors, axis=0)))
        sys.stderr.writelines(f"{line}\n" for line in said)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1] if sys.argv[1:] else temporary)
