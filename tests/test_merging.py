"""Merging a level: one mesh that looks and moves as its parts did."""

from dataclasses import replace

import numpy as np
import pytest
from outside import saved
from scipy.spatial import KDTree

from mien.asset import Asset, Part, flatten, rig
from mien.asset.keyframes import tracks_of
from mien.asset.material import texture_image
from mien.asset.model import Accessor
from mien.errors import MienWarning
from mien.io.images import decode_image, encode_image, image_size
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.merging import merged
from mien.optimizer.merging.layers import look_of
from mien.optimizer.merging.layout import Piece, laid_out
from mien.optimizer.settings import Settings
from mien.render import Camera, Scene

SQUARE = np.float32([(0, 0), (1, 0), (1, 1), (0, 1)])
X, Y = np.meshgrid(*[np.linspace(0, 2 * np.pi, 64, endpoint=False)] * 2)
WAVES = encode_image(np.dstack([np.sin(X), np.cos(Y), np.sin(X + Y), np.cos(X)]) * 0.4 + 0.5)


def quad(mesh, *, material=None, targets=(), **attributes):
    """A unit square, which lies beside those of the other meshes."""
    given = {
        "POSITION": np.c_[SQUARE + np.array([mesh, 0]), np.zeros(4)],
        "NORMAL": [(0, 0, 1)] * 4,
        "TEXCOORD_0": SQUARE,
    }
    given = {k: np.array(v, np.uint8 if "JOINTS" in k else np.float32) for k, v in (given | attributes).items()}
    offsets = tuple({"POSITION": np.float32([offset] * 4)} for offset in targets)
    return Part(np.int32([(0, 1, 2), (0, 2, 3)]), given, mesh, material, offsets)


def asset_of(parts, *, names=(), images=(), accessors=None, **document):
    meshes = [{"primitives": [], "extras": {"targetNames": list(names)}} for _ in parts]
    document = {"asset": {"version": "2.0"}, "nodes": [{"mesh": k} for k in range(len(parts))], **document}
    document |= {
        "meshes": meshes,
        "images": [{} for _ in images],
        "textures": [{"source": k} for k in range(len(images))],
    }
    return Asset(tuple(parts), document, tuple(images), accessors or {})


def merge(asset, height=100):
    return merged(asset, Importance(asset, Settings(saliency="uniform"), "simplification"), height)


def picture(asset):
    wide = (
        len({part.mesh for part in asset.parts})
        if len(asset.document["meshes"]) > 1
        else len(asset.document["nodes"]) - 1
    )
    camera = Camera(np.array([wide / 2, 0.5, 0]), np.eye(3), wide, (48 * wide, 48))
    return Scene(flatten(asset)).render(camera).colour


def gap(one, other, turns, morphs=None):
    """The farthest that a posed vertex of either lies from all those of the other."""
    a, b = (flatten(rig.bent(own, turns), morphs).positions for own in (one, other))
    return max(KDTree(a).query(b)[0].max(), KDTree(b).query(a)[0].max())


def coloured(factor=(1, 1, 1, 1), texture=None, **more):
    base = {"baseColorFactor": list(factor), "metallicFactor": 0} | ({"baseColorTexture": texture} if texture else {})
    return {"pbrMetallicRoughness": base, **more}


def texel(asset, info, x):
    """A map's value in the middle of the square that begins at `x`."""
    (part,), pixels = asset.parts, decode_image(texture_image(asset, info))
    own = part.triangles[np.floor(part.positions[part.triangles, 0].mean(axis=1)) == x]
    column, line = (part.attributes["TEXCOORD_0"][own].mean(axis=(0, 1)) * pixels.shape[1::-1]).astype(int)
    return pixels[line, column, :3] / 255


@pytest.mark.parametrize("xatlas", [True, False])
def test_each_alpha_mode_is_one_draw_call_that_looks_the_same(tmp_path, monkeypatch, recwarn, xatlas):
    if not xatlas:
        monkeypatch.setattr("mien.geometry.atlas.find_spec", lambda _: None)
    tiled = {
        "index": 0,
        "extensions": {"KHR_texture_transform": {"scale": [2, 2], "rotation": 0.5, "offset": [0.3, 0]}},
    }
    materials = [
        coloured((1, 0.3, 0.6, 1), tiled),
        coloured((0.1, 0.8, 0.2, 1)),
        coloured(texture={"index": 0}, alphaMode="MASK", alphaCutoff=0.3),
        coloured(texture={"index": 0, "texCoord": 1}, alphaMode="MASK", alphaCutoff=0.7),
        coloured((1, 1, 0, 0.5), {"index": 0}, alphaMode="BLEND"),
    ]
    parts = [
        quad(k, material=k, TEXCOORD_1=SQUARE[::-1] - 3, COLOR_0=np.eye(4)[:, :3] * (k == 1) + (k != 1))
        for k in range(5)
    ]
    source = asset_of(parts, materials=materials, images=[WAVES])
    one = saved(merge(source, 300), tmp_path / "merged.glb")
    assert [own["alphaMode"] for own in one.document["materials"]] == ["OPAQUE", "MASK", "BLEND"]
    assert len(one.instances()) == len(one.images) == 3
    assert "skins" not in one.document
    assert np.abs(picture(one) - picture(source)).reshape(48, 5, -1).mean(axis=(0, 2)).max() < 0.01


def test_maps_stay_only_where_they_show():
    flat, tilted = (encode_image(np.full((8, 8, 3), own, np.uint8)) for own in ((128, 128, 255), (204, 128, 230)))
    plain = coloured(normalTexture={"index": 0})
    shiny = {
        "normalTexture": {"index": 1},
        "emissiveFactor": [0, 0.5, 0],
        "pbrMetallicRoughness": {"roughnessFactor": 0.2},
    }
    parts = [quad(0, material=0), quad(1, material=1)]
    dull = merge(asset_of(parts, materials=[plain, plain], images=[flat, tilted]))
    assert len(dull.images) == 1
    assert dull.document["materials"][0]["pbrMetallicRoughness"]["metallicFactor"] == 0
    source = asset_of(parts, materials=[plain, shiny], images=[flat, tilted])
    (material,) = (one := merge(source)).document["materials"]
    finish = material["pbrMetallicRoughness"]["metallicRoughnessTexture"]
    assert np.allclose([texel(one, finish, x)[1:] for x in (0, 1)], [(1, 0), (0.2, 1)], atol=0.01)
    assert np.allclose(texel(one, material["emissiveTexture"], 1) * material["emissiveFactor"], (0, 0.5, 0))
    assert np.abs(picture(one) - picture(source)).mean() < 0.004


def test_texels_follow_the_screen_height_and_the_saliency():
    large = encode_image(np.zeros((512, 512, 3), np.uint8))
    parts = [quad(0, material=0), quad(1, material=0), quad(2, material=0, TEXCOORD_0=SQUARE[:, [0, 0]])]
    source = asset_of(parts, materials=[coloured(texture={"index": 0})], images=[large])
    small, middle, whole = (np.prod(image_size(merge(source, height).images[0])) for height in (20, 80, None))
    assert 4 * small < middle < 512**2 <= whole
    looks = [look_of(source, part, flatten(source).materials[0]) for part in parts[:2]]
    pieces = [Piece(look, look.part.positions, np.full(4, own)) for look, own in zip(looks, (1, 16), strict=True)]
    dull, salient = (np.ptp(uv, axis=0).prod() for uv in laid_out(pieces, 0.02).uv)
    assert salient / dull == pytest.approx(4, rel=0.1)


def figure():
    """Two skins with their own bind matrices, posed away from them; a mirrored prop in a hand; a floor."""
    weights = [(1, 0, 0, 0), (0.5, 0.5, 0, 0), (0, 0, 1, 0), (0.3, 0.7, 0, 0)]
    skinned = {"JOINTS_0": [(0, 1, 2, 0)] * 4, "WEIGHTS_0": weights}
    nodes = [
        {"mesh": 0, "skin": 0},
        {"mesh": 1, "skin": 1},
        {"mesh": 2, "scale": [-1, 1, 1], "name": "prop"},
        {"mesh": 3, "name": "floor", "translation": [0, -1, 0]},
        {"name": "hips", "children": [5]},
        {"name": "hand", "translation": [1, 0, 0], "rotation": [0, 0, 0.28, 0.96], "children": [2, 6]},
        {"name": "nail", "translation": [0, 0.99, 0]},
    ]
    binds = np.tile(np.eye(4, dtype=np.float32), (3, 1, 1))
    binds[1:, 3, :2] = (-1, 0), (-1, -0.99)
    other = np.diag(np.float32([0.5, 0.5, 0.5, 1])) @ binds
    accessors = {k: Accessor(own.reshape(-1, 16), {"type": "MAT4"}) for k, own in enumerate((binds, other))}
    skins = [{"joints": [4, 5, 6], "inverseBindMatrices": k} for k in (0, 1)]
    parts = [quad(0, **skinned, targets=[(0, 0, 0.5)]), quad(1, **skinned | {"JOINTS_0": [(0, 1, 1, 0)] * 4})]
    parts += [quad(2, targets=[(0.3, 0, 0)]), quad(3)]
    return asset_of(parts, names=["swell"], nodes=nodes, skins=skins, accessors=accessors)


def test_skinned_rigid_and_static_parts_join_one_skin(tmp_path):
    source, turns = figure(), {4: np.array([0.3, 0.5, 0]), 5: np.array([0, 0.4, 0.9]), 6: np.array([0, 0, 1.0])}
    one = saved(merge(source, None), tmp_path / "merged.glb")
    assert [own.get("name") for own in one.document["nodes"][:-1]] == [
        own.get("name") for own in source.document["nodes"]
    ]
    assert len(one.instances()) == len(one.document["skins"]) == 1
    assert one.target_names(one.parts[0]) == ["swell"]
    assert gap(source, one, turns, {"swell": 1}) < 1e-5
    corners = (surface := flatten(one)).positions[surface.triangles]
    assert (np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 2] > 0).all()


def test_a_joint_that_moves_under_a_pixel_hands_its_weights_up():
    source = figure()
    near, far = merge(source, 2000), merge(source, 100)
    assert set(near.document["skins"][0]["joints"]) - set(far.document["skins"][0]["joints"]) == {6}
    assert gap(source, far, {5: np.array([0, 0.4, 0.9])}) < 1e-5


def test_a_part_that_is_scaled_to_nothing_stays_hidden_and_can_come_back():
    def scaled(asset, scale):
        nodes = [{**node, "scale": [scale] * 3} if k == 1 else node for k, node in enumerate(asset.document["nodes"])]
        return replace(asset, document={**asset.document, "nodes": nodes})

    source = scaled(asset_of([quad(0), quad(1)]), 0)
    one = merge(source)
    assert max(gap(scaled(source, scale), scaled(one, scale), {}) for scale in (0, 2)) < 1e-5


def faces(**document):
    parts = [quad(k, material=k, targets=[(0, 0, 0.001), (0, 0, 0.5), (0, 0.3, 0)]) for k in (0, 1)]
    materials = [coloured(texture={"index": 1}, name=name) for name in "ab"]
    icon = encode_image(np.zeros((4, 4, 3), np.uint8))
    return asset_of(parts, names=["twitch", "smile", "jaw"], materials=materials, images=[icon, WAVES], **document)


def test_clips_follow_the_new_targets_and_keep_their_length(tmp_path):
    keys = [[0, 1], [0, 0, 0, 1, 1, 0.5], [0, 0, 0, 1, 1, 0], [0, 3]]
    accessors = {k: Accessor(np.float32(own)[:, None], {"type": "SCALAR"}) for k, own in enumerate(keys)}
    talk = {
        "samplers": [{"input": 0, "output": 1}, {"input": 0, "output": 2}],
        "channels": [{"sampler": k, "target": {"node": k, "path": "weights"}} for k in (0, 1)],
    }
    pointer = {"KHR_animation_pointer": {"pointer": "/materials/1/alphaCutoff"}}
    fade = {
        "samplers": [{"input": 3, "output": 0}],
        "channels": [{"sampler": 0, "target": {"path": "pointer", "extensions": pointer}}],
    }
    with pytest.warns(MienWarning, match="pointers to materials"):
        one = saved(merge(faces(animations=[talk, fade], accessors=accessors)), tmp_path / "merged.glb")
    assert one.target_names(one.parts[0]) == ["smile", "jaw", "jaw.1"]  # the clip moves the two jaws differently
    talk, fade = (tracks_of(one, clip) for clip in one.document["animations"])
    assert np.allclose(talk[2, "weights"].at(np.array([0.5])), [0.5, 0.25, 0])
    assert fade[2, "scale"].times[-1] == 3


def test_a_dropped_target_stays_at_its_default_weight():
    source = faces(nodes=[{"mesh": k, "weights": [1, 0.5, 0]} for k in (0, 1)])
    one = merge(source)
    assert one.document["meshes"][0]["weights"] == [0.5, 0]
    assert max(gap(source, one, {}, morphs) for morphs in ({}, {"smile": 0, "jaw": 1})) < 1e-5


def test_vrm_0_names_only_what_is_left():
    binds = [{"mesh": mesh, "index": index, "weight": 100} for mesh in (0, 1) for index in (0, 2)]
    toon = {"shader": "VRM/MToon", "textureProperties": {"_MainTex": 1, "_SphereAdd": 1}}
    vrm = {
        "meta": {"texture": 0},
        "blendShapeMaster": {"blendShapeGroups": [{"binds": binds, "materialValues": [{"materialName": "b"}]}]},
        "firstPerson": {"meshAnnotations": [{"mesh": k, "firstPersonFlag": "Both"} for k in (0, 1)]},
        "materialProperties": [toon, toon],
    }
    source = faces(extensions={"VRM": vrm})
    vrm = (one := merge(source)).document["extensions"]["VRM"]
    assert vrm["blendShapeMaster"]["blendShapeGroups"] == [
        {"binds": [{"mesh": 0, "index": 1, "weight": 100}], "materialValues": []}
    ]
    assert vrm["firstPerson"]["meshAnnotations"] == [{"mesh": 0, "firstPersonFlag": "Both"}]
    assert [own["textureProperties"] for own in vrm["materialProperties"]] == [{"_MainTex": 0, "_ShadeTexture": 0}]
    assert texture_image(one, {"index": vrm["meta"]["texture"]}) == source.images[0]
    assert source.document["extensions"]["VRM"]["meta"] == {"texture": 0}


def test_vrm_1_names_only_what_is_left(tmp_path):
    happy = {"morphTargetBinds": [{"node": 1, "index": 1, "weight": 1}], "materialColorBinds": [{"material": 1}]}
    blink = {"morphTargetBinds": [{"node": 0, "index": 0, "weight": 1}]}
    vrm = {
        "meta": {"thumbnailImage": 0},
        "expressions": {"preset": {"happy": happy, "blink": blink}},
        "firstPerson": {"meshAnnotations": [{"node": 1, "type": "thirdPersonOnly"}]},
    }
    source = faces(extensions={"VRMC_vrm": vrm})
    for material in source.document["materials"]:
        material["extensions"] = {"VRMC_materials_mtoon": {"specVersion": "1.0", "matcapTexture": {"index": 1}}}
    vrm = (one := saved(merge(source), tmp_path / "merged.vrm")).document["extensions"]["VRMC_vrm"]
    assert one.target_names(one.parts[0]) == ["smile", "jaw", "smile.1"]  # only the second smile is in an expression
    assert vrm["expressions"]["preset"] == {
        "happy": {"morphTargetBinds": [{"node": 2, "index": 2, "weight": 1}]},
        "blink": {},
    }
    assert vrm["firstPerson"]["meshAnnotations"] == [{"node": 2, "type": "auto"}]
    assert one.images[vrm["meta"]["thumbnailImage"]] == source.images[0]
    toon = one.document["materials"][0]["extensions"]["VRMC_materials_mtoon"]
    assert toon == {"specVersion": "1.0", "shadeMultiplyTexture": {"index": 0}}


def test_what_cannot_be_merged_is_named():
    with pytest.warns(MienWarning, match="meshes outside its default scene"):
        assert merge(asset_of([quad(0), quad(1)], scenes=[{"nodes": [0]}, {"nodes": [1]}])).triangle_count == 2
