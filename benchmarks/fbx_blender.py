"""Run by fbx_export.py in a Python that has `bpy`: writes what Blender reads from an FBX, as three_fbx.mjs prints it.

Usage: fbx_blender.py FBX POSES OUTPUT
"""

import json
import sys
from pathlib import Path

import bpy
import numpy as np


def posed(meshes, shape=None, clip=None, time=0):
    """The vertices of the faces, in metres with +Y up."""
    scene = bpy.context.scene
    for mesh in meshes:
        for key in mesh.data.shape_keys.key_blocks if mesh.data.shape_keys else ():
            key.value = key.name == shape
    for action in bpy.data.actions:  # the importer names each `owner|take`, with the layer after that if it differs
        owner, _, take = action.name.partition("|")
        if take == clip:
            data = (bpy.data.objects.get(owner) or bpy.data.shape_keys[owner]).animation_data_create()
            data.action, data.action_slot = action, action.slots[0]
    frame, share = divmod(time * scene.render.fps, 1)
    scene.frame_set(int(frame), subframe=share)
    found = []
    for mesh in (own.evaluated_get(bpy.context.evaluated_depsgraph_get()) for own in meshes):
        points = np.array([(*vertex.co, 1) for vertex in mesh.data.vertices]) @ np.array(mesh.matrix_world).T
        found += (points[sorted({loop.vertex_index for loop in mesh.data.loops})][:, [0, 2, 1]] * (1, 1, -1)).tolist()
    return found


def load(file, animated):
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.fbx(filepath=file, use_anim=animated, anim_offset=0)
    for owner in (*bpy.data.objects, *bpy.data.shape_keys):
        owner.animation_data_clear()
    return [own for own in bpy.data.objects if own.type == "MESH"]


def main(file, poses, output):
    positions = []
    for pose in json.loads(poses):
        positions.append(posed(meshes := load(file, animated="clip" in pose), **pose))
    found = {
        "meshes": [mesh.name for mesh in meshes],
        "shapes": [key.name for keys in bpy.data.shape_keys for key in keys.key_blocks[1:]],
        "joints": [bone.name for armature in bpy.data.armatures for bone in armature.bones],
        "clips": [action.name.partition("|")[2] for action in bpy.data.actions],
        "positions": positions,
    }
    Path(output).write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
