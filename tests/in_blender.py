"""Installs the extension under bpy, and uses it on characters. scripts/check-blender runs this; pytest does not.

Usage: in_blender.py ZIP PICTURE_FOLDER CHARACTER...
"""

import shutil
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import bpy
import numpy as np
from mathutils import Vector
from mathutils.bvhtree import BVHTree

PACKAGE = "bl_ext.user_default.mien"
SHARED = ("armatures", "materials", "images", "actions")


def counts(kinds=(*SHARED, "objects", "meshes", "collections", "shape_keys")):
    return {kind: len(getattr(bpy.data, kind)) for kind in kinds}


def open_character(path):
    """Import it, move it off the origin, bend it and turn a shape key on. Returns its meshes."""
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.collections])
    bpy.data.orphans_purge(do_recursive=True)
    with tempfile.TemporaryDirectory() as folder:
        if path.suffix == ".fbx":
            bpy.ops.import_scene.fbx(filepath=str(path), use_anim=False)
        else:
            bpy.ops.import_scene.gltf(filepath=shutil.copy(path, f"{folder}/character.glb"), disable_bone_shape=True)
    for item in bpy.data.objects:
        item.animation_data_clear()
        item.select_set(item.type == "ARMATURE")
        if not item.parent:
            item.location += Vector((0.3, 0.2, 0.1))
            item.scale *= 1.25
        for bone in item.pose.bones if item.pose else ():
            if any(word in bone.name.lower() for word in ("neck", "forearm", "lowerarm")):
                bone.rotation_mode, bone.rotation_euler = "XYZ", (0.2, 0.3, 0.2)
    meshes = [item for item in bpy.data.objects if item.type == "MESH"]
    for item in meshes:
        item.vertex_groups.new(name="not a bone").add(range(len(item.data.vertices)), 0.25, "REPLACE")
        item.data.color_attributes.new("mask", "BYTE_COLOR", "CORNER").data.foreach_set(
            "color", np.tile([1.0, 0, 1, 1], len(item.data.loops))
        )
        for key in item.data.shape_keys.key_blocks if item.data.shape_keys else ():
            key.value = any(word in key.name.lower() for word in ("jawopen", "mouthopen", "mth_a", "v_aa"))
    print("CHECK shape keys that are on:", {name for item in meshes for name, value in keys_of(item) if value})
    bpy.context.view_layer.update()
    return meshes


def posed(item):
    """The vertices in the world, and the faces, as they are drawn."""
    mesh = item.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    return np.array([item.matrix_world @ one.co for one in mesh.vertices]), [one.vertices[:] for one in mesh.polygons]


def check_level(meshes, number, budget):
    (layer,) = (one for one in bpy.context.view_layer.layer_collection.children if one.name.endswith(f"_LOD{number}"))
    layer.exclude = False
    bpy.context.view_layer.update()
    size, gaps = np.ptp(np.vstack([posed(item)[0] for item in meshes]), axis=0).max(), []
    for source in meshes:
        level = bpy.data.objects[f"{source.name}_LOD{number}"]
        assert (level.parent, level.matrix_world) == (source.parent, source.matrix_world)
        assert [one.object for one in level.modifiers] == [one.object for one in source.modifiers]
        assert level.data.materials[:] == source.data.materials[:]
        assert len({one.material_index for one in level.data.polygons}) == len(
            {one.material_index for one in source.data.polygons}
        )
        assert level.vertex_groups.keys() == source.vertex_groups.keys()
        assert level.data.uv_layers.keys() == source.data.uv_layers.keys()
        assert abs(level.vertex_groups["not a bone"].weight(0) - 0.25) < 1e-4
        assert np.allclose(level.data.color_attributes["mask"].data[0].color, (1, 0, 1, 1), atol=0.01)
        assert keys_of(level) == keys_of(source)
        assert not level.data.validate()
        assert len(level.data.polygons) < 20 or agreement(source, level) > 0.6, level.name
        points, faces = posed(source)
        tree = BVHTree.FromPolygons(points.tolist(), faces)
        gaps += [tree.find_nearest(point)[3] / size for point in posed(level)[0]]
    triangles = sum(len(item.data.polygons) for item in layer.collection.objects)
    print(f"CHECK LOD{number}: {triangles} triangles; posed, 99% within {np.quantile(gaps, 0.99):.2%} of its size")
    assert 0.98 * budget <= triangles <= budget
    assert np.quantile(gaps, 0.99) < 0.02
    layer.exclude = True


def agreement(source, level):
    """The share of the level's faces that have the UVs of a source face near them."""

    def centres(mesh):
        uv = np.array([one.vector for one in mesh.uv_layers[0].uv])
        return np.array([[*one.center, *uv[one.loop_indices].mean(axis=0)] for one in mesh.polygons])

    if not source.data.uv_layers:
        return 1
    theirs, ours = centres(source.data), centres(level.data)
    sizes = np.repeat([np.ptp(theirs[:, :3], axis=0).max(), np.ptp(theirs[:, 3:], axis=0).max() + 1e-6], (3, 2))
    share = np.mean([np.abs((theirs - row) / sizes).max(axis=1).min() < 0.1 for row in ours])
    print(f"{level.name}: {share:.0%} of the faces agree")
    return share


def keys_of(item):
    return [(key.name, key.value) for key in item.data.shape_keys.key_blocks] if item.data.shape_keys else []


def share_below(number, height):
    items = [item for item in bpy.data.objects if item.get("mien_level") == number]
    return np.mean([(item.matrix_world @ one.center).z < height for item in items for one in item.data.polygons])


def check_character(path, pictures):
    names = [item.name for item in open_character(path)]
    settings, before = bpy.context.scene.mien, counts()
    settings.kind, settings.triangles = "triangles", "3500, 2000"
    bpy.ops.ed.undo_push()
    assert bpy.ops.mien.make_levels("EXEC_DEFAULT", True) == {"FINISHED"}
    assert counts(SHARED).items() <= before.items()
    bpy.ops.ed.undo()
    assert counts() == before
    bpy.ops.ed.redo()
    meshes = [bpy.data.objects[name] for name in names]
    check_level(meshes, 1, 3500)
    check_level(meshes, 2, 2000)
    check_painting(meshes)
    render(meshes, pictures / f"blender-{path.stem}.png")


def check_painting(meshes):
    """The map is highest on the head. Once the lower half is painted, it gets more triangles."""
    assert bpy.ops.mien.show_saliency() == {"FINISHED"}
    heights = {item: np.array([(item.matrix_world @ one.co).z for one in item.data.vertices]) for item in meshes}
    every, weights = np.concatenate([*heights.values()]), []
    for item in meshes:
        weights += [*import_module(f"{PACKAGE}.character").group_weights(item, ["mien saliency"])["mien saliency"]]
    assert max(weights) > 0.4
    assert every[np.array(weights) > 0.2].min() > every.min() + 0.7 * np.ptp(every)
    bpy.context.scene.mien.triangles, middle = "2000", every.min() + 0.4 * np.ptp(every)
    assert bpy.ops.mien.make_levels() == {"FINISHED"}
    for item, own in heights.items():
        item.vertex_groups["mien saliency"].add(np.flatnonzero(own < middle).tolist(), 1, "REPLACE")
    bpy.context.view_layer.objects.active = meshes[0]
    bpy.ops.object.mode_set(mode="WEIGHT_PAINT")
    assert bpy.ops.mien.make_levels() == {"FINISHED"}
    assert bpy.context.mode == "PAINT_WEIGHT"
    bpy.ops.object.mode_set(mode="OBJECT")
    check_level(meshes, 4, 2000)
    plain, unpainted, painted = (share_below(number, middle) for number in (2, 3, 4))
    print(f"CHECK the lower part's share: {plain:.1%} by default, {unpainted:.1%} unpainted, {painted:.1%} painted")
    assert painted > 1.5 * unpainted


def render(meshes, path):
    scene, points = bpy.context.scene, np.vstack([posed(item)[0] for item in meshes])
    row = max(item.location.x for item in bpy.data.objects if item.instance_collection)
    camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
    camera.location = (points.min(axis=0) + points.max(axis=0)) / 2 + (row / 2, -10, 0)
    camera.rotation_euler.x, camera.data.type, camera.data.ortho_scale = np.pi / 2, "ORTHO", 1.25 * row
    sun = bpy.data.objects.new("sun", bpy.data.lights.new("sun", "SUN"))
    sun.rotation_euler, sun.data.energy = (1.2, 0, 0.4), 4
    for item in (camera, sun):
        scene.collection.objects.link(item)
    scene.camera, scene.render.engine, scene.render.filepath = camera, "CYCLES", str(path)
    scene.cycles.samples, scene.cycles.use_denoising = 4, False
    scene.render.resolution_x, scene.render.resolution_y = 1800, int(1600 * np.ptp(points[:, 2]) / row)
    bpy.ops.render.render(write_still=True)


def error_of(operator):
    before = counts()
    try:
        operator()
    except RuntimeError as error:
        assert counts() == before
        print(f"CHECK {str(error).strip()}")
        return str(error).strip()
    raise AssertionError("there was no error")


def check_errors():
    bpy.context.scene.mien.triangles = "many"
    assert error_of(bpy.ops.mien.make_levels).startswith("Error: --triangles")
    preferences = bpy.context.preferences.addons[PACKAGE].preferences
    preferences.program = "no-such-mien"
    assert "is not a program" in error_of(bpy.ops.mien.make_levels)
    preferences.program = ""


class WithoutWindow:
    """bpy has no event loop, so this context lets the check deliver a modal operator's events itself."""

    window_manager = Mock()

    def __getattr__(self, name):
        return getattr(bpy.context, name)


def check_modal():
    operators, context = import_module(f"{PACKAGE}.operators"), WithoutWindow()
    methods = {name: vars(operators.ShowSaliency)[name] for name in ("prepare", "apply", "doing")}
    timer, escape = SimpleNamespace(type="TIMER", value="NOTHING"), SimpleNamespace(type="ESC", value="PRESS")
    for ending in ("escape", "button", "result"):
        operator, before = type("Modal", (operators._OverMien,), {**methods, "report": Mock()})(), counts()
        assert operator.invoke(context, timer) == {"RUNNING_MODAL"}
        run = operators.Running.run
        assert operator.modal(context, timer) == {"PASS_THROUGH"}
        assert operators.Running.status.startswith("Finding the face")
        assert not bpy.ops.mien.make_levels.poll()
        if ending == "button":
            bpy.ops.mien.cancel()
        while (state := operator.modal(context, escape if ending == "escape" else timer)) == {"PASS_THROUGH"}:
            time.sleep(0.25)
        assert state == {"FINISHED" if ending == "result" else "CANCELLED"}
        assert not (run.busy or run.folder.exists() or operators.Running.run)
        assert counts() == before


def main(archive, pictures, *characters):
    bpy.ops.extensions.package_install_files(filepath=str(archive), repo="user_default", enable_on_install=True)
    for path in characters:
        print(f"CHECK {path.name}")
        check_character(path, pictures)
        if path.stem == "made-up":
            check_errors()
            check_modal()
    bpy.ops.preferences.addon_disable(module=PACKAGE)
    print("CHECK passed")


if __name__ == "__main__":
    main(*(Path(word).absolute() for word in sys.argv[1:]))
