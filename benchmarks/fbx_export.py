"""Writes characters as FBX, and compares what ufbx, three.js and Blender read with the source.

Each reader must find the source's shapes, joints and clips, and have its vertices within 0.1 mm at rest, with the
largest morph target on, and at a frame in the middle of the longest clip. A character without clips is given one that
bends every joint. Babylon must see a LOD group as levels. The exit status is 1 if anything differs.

Usage: fbx_export.py --blender PYTHON [ASSET...], where PYTHON has the `bpy` package.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import DATA, table
from scipy.spatial.transform import Rotation

import mien
from mien.asset.formats.fbx.write import encode_fbx, encode_fbx_levels
from mien.asset.model import Accessor
from mien.asset.rig import bends, node_name

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
from fbx_poses import gap, vertices  # noqa: E402

NAMES = ("valid.glb", "vroid.glb", "rogue.glb", "robot.glb", "crimsom.vrm", "rocketbox.fbx")
CHARACTERS = (DATA / "heads" / "avatar.glb", *(DATA / "characters" / name for name in NAMES))
LIMIT = 0.1  # mm


def with_clip(asset):
    """The asset with a clip of one second from its rest pose to a bent one, unless it has a clip that long."""
    if any(clip_times(asset, clip)[-1] >= 1 for clip in asset.document.get("animations", [])):
        return asset
    turns, first = bends(asset), max(asset.accessors, default=-1) + 1
    accessors = {**asset.accessors, first: Accessor(np.float32([[0], [1]]), {"type": "SCALAR"})}
    clip = {"name": "bend", "samplers": [], "channels": []}
    for number, (node, turn) in enumerate(turns.items()):
        rest = Rotation.from_quat(asset.document["nodes"][node].get("rotation", (0, 0, 0, 1)))
        keys = np.float32([rest.as_quat(), (rest * Rotation.from_rotvec(turn)).as_quat()])
        accessors[first + 1 + number] = Accessor(keys, {"type": "VEC4"})
        clip["samplers"].append({"input": first, "output": first + 1 + number})
        clip["channels"].append({"sampler": number, "target": {"node": node, "path": "rotation"}})
    clips = [*asset.document.get("animations", []), clip]
    return replace(asset, accessors=accessors, document={**asset.document, "animations": clips})


def clip_times(asset, clip):
    return np.unique(np.concatenate([asset.accessors[own["input"]].values for own in clip["samplers"]]))


def poses_of(asset):
    sizes = {
        name: np.abs(target.get("POSITION", 0)).sum()
        for part in asset.parts
        for name, target in zip(asset.target_names(part), part.targets, strict=True)
    }
    clip = max(asset.document["animations"], key=lambda own: clip_times(asset, own)[-1])
    time = round(float(clip_times(asset, clip)[-1]) * 3) / 6  # a frame both at 24 and at 30 a second
    return [{}, {"shape": max(sizes, key=sizes.get, default=None)}, {"clip": clip["name"], "time": time}]


def contents(asset, poses):
    document = asset.document
    return {
        "shapes": [name for part in asset.parts for name in asset.target_names(part)],
        "joints": [node_name(asset, joint) for skin in document.get("skins", []) for joint in skin["joints"]],
        "clips": [clip["name"] for clip in document.get("animations", [])],
        "positions": [vertices(asset, **pose) for pose in poses],
    }


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def readings(file, poses, blender):
    yield "ufbx", contents(mien.load(file), poses)
    yield "three.js", json.loads(run("node", ROOT / "tests" / "three_fbx.mjs", file, json.dumps(poses)))
    run(blender, ROOT / "benchmarks" / "fbx_blender.py", file, json.dumps(poses), output := file.with_suffix(".json"))
    yield "Blender", json.loads(output.read_text())


def compared(path, file, blender):
    """A row for each reader, which ends in whether it agrees."""
    asset = with_clip(mien.load(path))
    file.write_bytes(encode_fbx(asset, file)[file])
    poses = poses_of(asset)
    source = contents(asset, poses)
    for reader, found in readings(file, poses, blender):
        counts = [(len({*source[key]} & {*found[key]}), len({*source[key]})) for key in ("shapes", "joints", "clips")]
        gaps = [gap(*pair) for pair in zip(source["positions"], found["positions"], strict=True)]
        agrees = all(kept == total for kept, total in counts) and max(gaps) <= LIMIT
        yield [path.name, reader, *(f"{a} of {b}" for a, b in counts), *(f"{own:.4f}" for own in gaps), agrees]


def babylon_sees_levels(path, file):
    """The coarser levels here only leave out triangles, which is quick and does as well."""
    asset = mien.load(path)
    levels = [
        replace(asset, parts=tuple(replace(p, triangles=p.triangles[::k]) for p in asset.parts)) for k in (1, 2, 4)
    ]
    file.write_bytes(encode_fbx_levels(levels, file, screen_heights=[None, 540, 135], lod_group=True)[file])
    meshes = json.loads(run("node", ROOT / "benchmarks" / "fbx_babylon.mjs", file))
    found = [sum(own["triangles"] for own in level) for level in zip(*meshes, strict=True)]
    print(
        f"{path.name}: Babylon has levels of {found} triangles, from",
        [round(own["distance"]) for own in meshes[0]],
        "cm",
    )
    return found == [level.triangle_count for level in levels]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blender", required=True, metavar="PYTHON")
    parser.add_argument("assets", nargs="*", type=Path, default=CHARACTERS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "character.fbx"
        row = table("Asset", "Reader", "Shapes", "Joints", "Clips", "Rest, mm", "Morph, mm", "Clip, mm", "Agrees")
        agreements = []
        for path in arguments.assets:
            for cells in compared(path, file, arguments.blender):
                row(*cells)
                agreements.append(cells[-1])
        switches = [babylon_sees_levels(path, file) for path in arguments.assets]
    sys.exit(not all(agreements + switches))


if __name__ == "__main__":
    main()
