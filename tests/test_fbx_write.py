import json
import re
from dataclasses import replace

import numpy as np
import pytest
from fbx_poses import gap, vertices
from outside import node
from scipy.spatial.transform import Rotation

import mien
from mien.asset.formats.fbx.curves import linear_keys
from mien.asset.formats.fbx.euler import euler_angles, from_euler
from mien.asset.formats.fbx.phong import painted
from mien.asset.formats.fbx.write import encode_fbx_levels
from mien.asset.keyframes import Track
from mien.asset.material import Material, material_of
from mien.asset.model import Accessor
from mien.asset.pose import default_weights
from mien.asset.rig import node_name
from mien.asset.screen_size import switch_distance
from mien.errors import collected_warnings
from mien.io.images import decode_image, encode_image, image_format

pytestmark = pytest.mark.filterwarnings("ignore:.*the FBX is written without")
GLASS = {"name": "glass", "alphaMode": "BLEND", "pbrMetallicRoughness": {"baseColorFactor": [0.2, 0.4, 0.6, 0.25]}}


def thinned(asset, step):
    parts = []
    for part in asset.parts:
        used, triangles = np.unique(part.triangles[::step], return_inverse=True)
        parts.append(part.remade(used, triangles.reshape(-1, 3).astype(np.int32)))
    return replace(asset, parts=tuple(parts))


@pytest.fixture(scope="module")
def actor(character):
    """A sparse character that rests outside its bind pose, wears a mirrored prop, and has every kind of key."""
    asset = thinned(character, 20)
    parts = [replace(part, targets=part.targets[:2]) for part in asset.parts]
    plain = {"POSITION": parts[-1].positions}
    parts.append(replace(parts[-1], attributes=plain | {"COLOR_0": plain["POSITION"] * 0 + 0.25}, mesh=5, material=5))
    nodes = [dict(own) for own in asset.document["nodes"]]
    nodes[6]["rotation"], nodes[7]["children"] = [0, 0, 0.28, 0.96], [8]
    nodes[5]["scale"] = [0.5] * 3
    nodes[0]["translation"] = [1, 2, 3]  # glTF ignores this under a skin
    nodes.append({"name": "prop", "mesh": 5, "matrix": np.diag([-0.5, 0.2, 0.5, 1]).ravel().tolist()})
    meshes = [{**own, "weights": []} for own in asset.document["meshes"]] + [{"name": "prop", "primitives": []}]
    meshes[0] |= {"weights": [0, 0.5], "extras": {"targetNames": ["smile", "frown"]}}
    keys = {
        (7, "rotation", "LINEAR"): Rotation.from_rotvec([[0, 0, 0], [0.3, 2.5, 0]]).as_quat(),
        (5, "translation", "STEP"): [[0, 0.1, 0], [0, 0.3, 0]],
        (6, "translation", "CUBICSPLINE"): [[0, 0, 0], [0, 0.4, 0], [1, 0, 0], [0, 0, 1], [0, 0.5, 0], [0, 0, 0]],
        (0, "weights", "LINEAR"): [[0], [1], [1], [0]],
    }
    accessors, clip = dict(asset.accessors), {"name": "act", "samplers": [], "channels": []}
    for number, ((target, path, mode), values) in enumerate(keys.items()):
        accessors[10 + number] = Accessor(np.float32(values), {})
        clip["samplers"].append({"input": 1, "output": 10 + number, "interpolation": mode})
        clip["channels"].append({"sampler": number, "target": {"node": target, "path": path}})
    document = {**asset.document, "nodes": nodes, "meshes": meshes, "animations": [clip]}
    document["materials"] = [*document["materials"], GLASS]
    webp = encode_image(np.full((4, 4, 3), (200, 100, 50), np.uint8), "WEBP", lossless=True)
    return replace(asset, parts=tuple(parts), document=document, accessors=accessors, images=(webp,))


@pytest.fixture(scope="module")
def file(actor, tmp_path_factory):
    with collected_warnings():
        mien.save(actor, path := tmp_path_factory.mktemp("fbx") / "actor.fbx")
    return path


@pytest.fixture(scope="module")
def back(file):
    return mien.load(file)


def family(asset):
    parents = asset.parents()
    return {node_name(asset, child): node_name(asset, parent) for child, parent in parents.items()}


def shown_by(asset, name):
    return next((asset.parts[part], at) for part, at in asset.instances() if node_name(asset, at) == name)


@pytest.mark.parametrize("pose", [{}, {"shape": "smile"}, {"clip": "act", "time": 0.7}, {"clip": "act", "time": 1}])
def test_ufbx_poses_it_as_the_source(actor, back, pose):
    assert gap(vertices(actor, **pose), vertices(back, **pose)) < 0.01


def test_three_poses_it_as_the_source(actor, file):
    found = json.loads(node("tests/three_fbx.mjs", file, json.dumps([{"clip": "act", "time": 0.7}])))
    assert found["clips"] == ["act"] and {"smile", "frown"} <= set(found["shapes"])
    assert gap(vertices(actor, clip="act", time=0.7), found["positions"][0]) < 0.01


def test_shapes_uv_sets_colours_and_materials_are_kept(actor, back):
    (source, _), (face, at), (prop, _) = (
        *(shown_by(own, node_name(actor, 0)) for own in (actor, back)),
        shown_by(back, "prop"),
    )
    assert back.target_names(face) == ["smile", "frown"] and default_weights(back, face, at) == [0, 0.5]
    for name in ("TEXCOORD_0", "TEXCOORD_1"):
        assert gap(source.attributes[name], face.attributes[name]) < 1e-3
    image = material_of(back, face.material).image
    assert image_format(image) == "PNG" and tuple(decode_image(image)[0, 0]) == (200, 100, 50, 255)
    assert material_of(back, prop.material).colour == pytest.approx((0.2, 0.4, 0.6, 0.25))
    assert np.allclose(prop.attributes["COLOR_0"][:, :3], 0.25)


def test_fbx_in_and_out_keeps_names_hierarchy_and_bind_pose(back, tmp_path):
    mien.save(back, tmp_path / "again.fbx")
    again = mien.load(tmp_path / "again.fbx")
    assert family(again) == family(back) and len(again.document["nodes"]) == len(back.document["nodes"])
    for skins in zip(back.document["skins"], again.document["skins"], strict=True):
        binds = [
            own.accessors[skin["inverseBindMatrices"]].values for own, skin in zip((back, again), skins, strict=True)
        ]
        assert np.allclose(*binds, atol=1e-4)


@pytest.mark.parametrize("lod_group", [False, True])
def test_levels_share_skeleton_takes_and_images(actor, tmp_path, lod_group):
    levels, path = [actor, thinned(actor, 2)], tmp_path / "levels.fbx"
    data = encode_fbx_levels(levels, path, screen_heights=[None, 540], lod_group=lod_group)[path]
    path.write_bytes(data)
    found = json.loads(node("tests/three_fbx.mjs", path, json.dumps([{"clip": "act", "time": 0.7}])))
    assert data.count(b"\x89PNG") == 1 and data.count(b"\0\1Material") == len(actor.document["materials"])
    assert {"body_LOD0", "body_LOD1", "prop_LOD1"} <= set(found["meshes"]) and found["clips"] == ["act"]
    assert len(found["positions"][0]) == 3 * sum(level.triangle_count for level in levels)
    assert gap(vertices(actor, clip="act", time=0.7), found["positions"][0]) < 0.01
    distances = re.findall(rb"Thresholds\|Level0S.{4}DistanceS\0{4}S\0{4}D(.{8})", data, re.S)
    expected = 100 * np.ptp(vertices(actor), axis=0).max() * np.sqrt(3)
    assert np.frombuffer(b"".join(distances)) == pytest.approx([expected] * 6 * lod_group)


@pytest.mark.parametrize(("mode", "alphas"), [("OPAQUE", [255, 255]), ("MASK", [0, 255]), ("BLEND", [100, 200])])
def test_a_texture_is_tinted_and_follows_its_alpha_mode(mode, alphas):
    image = encode_image(np.uint8([[[255, 255, 255, 100], [255, 255, 255, 200]]]))
    material = Material((0.5, 1, 0, 1), image, cutoff=0 if mode == "OPAQUE" else 0.5, blended=mode == "BLEND")
    colours, mask = painted(material)
    assert decode_image(colours)[0].tolist() == [[188, 255, 0, alpha] for alpha in alphas]
    assert mask is None if mode == "OPAQUE" else decode_image(mask)[0].T.tolist() == [alphas] * 4


def test_one_warning_says_what_is_lost(actor, tmp_path):
    with collected_warnings() as said:
        mien.save(actor, tmp_path / "actor.fbx")
    assert len(said) == 1 and "VRMC_vrm" in said[0]


def test_the_footer_is_aligned_and_matches_the_creation_time(file):
    data = file.read_bytes()
    assert b"1970-01-01 10:00:00:000" in data and len(data) % 16 == 12
    assert data[:-140].rstrip(b"\0").endswith(bytes.fromhex("fabcab09d0c8d466b176fb831cf7267e"))
    assert int.from_bytes(data[-140:-136], "little") == 7400


@pytest.mark.parametrize("axis", np.eye(3))
def test_euler_angles_run_on_through_two_turns(axis):
    turns = Rotation.from_rotvec(np.arange(0, 721, 10)[:, None] * axis, degrees=True)
    angles = euler_angles(turns)
    assert (from_euler(angles).inv() * turns).magnitude().max() < 1e-9
    assert np.abs(np.diff(angles, axis=0)).max() < 10.001


def test_straight_lines_between_euler_keys_follow_the_shortest_arc():
    track = Track("rotation", np.arange(8) / 4, Rotation.random(8, 1).as_quat(), "LINEAR")
    (times, angles), at = linear_keys(track, 30, lambda own: own), np.linspace(0, 1.75, 999)
    lines = np.transpose([np.interp(at, times, own) for own in angles.T])
    assert (from_euler(lines).inv() * Rotation.from_quat(track.at(at))).magnitude().max() < 1e-3


def test_a_full_screen_is_seen_from_the_height_of_an_equilateral_triangle():
    assert switch_distance(2, 1080) == pytest.approx(np.sqrt(3))
