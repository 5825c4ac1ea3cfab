"""What VRM and other glTF extensions refer to stays right through every command."""

import copy
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from outside import ROOT, saved
from PIL import Image
from test_small_levels import ONE_PIECE, sheet
from test_textures import EVEN, LAYOUTS, blotches, built, bumps, gap, patch, uv_of

import mien
from mien.asset.formats.gltf.pointers import POINTER, pointer_of, pointing_at
from mien.asset.formats.ktx2 import KTX2_SIGNATURE, ktx2_as_png
from mien.asset.formats.linked import image_type
from mien.asset.material import texture_image
from mien.asset.model import Accessor
from mien.asset.tangents import perpendicular
from mien.errors import MienWarning
from mien.expression.posing.rig import baked
from mien.io.images import decode_image, encode_image, image_size
from mien.optimizer.lod import normal_baking
from mien.optimizer.lod.normal_baking import bake_normals
from mien.optimizer.lod.repair import repaired
from mien.optimizer.packing import textures as packed_textures
from mien.optimizer.settings import Settings
from mien.optimizer.textures.compression import TextureOptimizer
from mien.optimizer.textures.uses import uses_of

FLAT = encode_image(np.full((8, 8, 3), (0.5, 0.5, 1)))
COLOURED = {"name": "sheet", "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}


@pytest.fixture(autouse=True)
def small_maps(monkeypatch):
    monkeypatch.setattr(normal_baking, "SIZE", 128)


def having(asset, images=None, **entries):
    """The asset with other entries in its document, and with a texture for each of some other images."""
    if images is not None:
        entries = {"textures": [{"source": k} for k in range(len(images))], "images": [{} for _ in images]} | entries
    entries.setdefault("extensionsUsed", list(entries.get("extensions", {})))
    parts = tuple(replace(part, material=0) for part in asset.parts)
    document = copy.deepcopy(asset.document | entries)
    return replace(asset, parts=parts, document=document, images=tuple(images or asset.images))


def vrm0(textures, values=(), **entry):
    material = {"name": "sheet", "shader": "VRM/MToon", "textureProperties": textures, **entry}
    groups = [{"name": "Joy", "materialValues": [{"materialName": "sheet", "propertyName": name} for name in values]}]
    return {"VRM": {"materialProperties": [material], "blendShapeMaster": {"blendShapeGroups": groups}}}


def vrm1(**entries):
    return {"VRMC_vrm": {"specVersion": "1.0", **entries}}


def left_half():
    """Its UVs cover the red half of an image whose other half is blue."""
    pixels = 0.3 * blotches(0, 64, 1) + np.where(np.arange(64)[:, None] < 32, (0.7, 0, 0), (0, 0, 0.7))
    return built([patch(lambda s, t: (0.45 * s, t), 3)], encode_image(pixels))


@pytest.mark.parametrize(
    "extensions",
    [
        vrm0({"_MainTex": 0}, ["_MainTex_ST"]),
        vrm0({"_MainTex": 0}, ["_MainTex_ST_S"]),
        vrm0({"_MainTex": 0}, floatProperties={"_UvAnimScrollX": 0.1}),
        vrm0({"_MainTex": 0}, vectorProperties={"_MainTex": [0.5, 0, 1, 1]}),
        vrm0({"_MainTex": 0, "_SphereAdd": 0}),
        {"VRM": {"meta": {"texture": 0}}},
        vrm1(expressions={"custom": {"blush": {"textureTransformBinds": [{"material": 0, "offset": [0.5, 0]}]}}}),
        vrm1(meta={"thumbnailImage": 0}),
    ],
)
def test_texels_that_only_vrm_shows_are_kept(extensions):
    made = mien.texture(having(left_half(), extensions=extensions), bytes=2000, **EVEN)
    pixels = decode_image(made.images[0])
    assert np.abs(pixels[:, -pixels.shape[1] // 4 :, :3].mean(axis=(0, 1)) - (38, 38, 217)).max() < 12


def test_an_ordinary_vrm_material_frees_no_texels():
    extensions = vrm0({"_MainTex": 0, "_ShadeTexture": 0}, ["_Color"], vectorProperties={"_MainTex": [0, 0, 1, 1]})
    uses, free = uses_of(having(left_half(), extensions=extensions))
    assert len(uses) == 1 and not free


def test_alpha_that_only_vrm_0_reads_is_kept():
    image = encode_image(np.dstack([blotches(0, 64, 1), np.full((64, 64), 0.4)]))
    asset = having(left_half(), [image], extensions=vrm0({"_MainTex": 0}, floatProperties={"_BlendMode": 2}))
    assert decode_image(mien.texture(asset, bytes=2000, **EVEN).images[0])[..., 3].mean() == pytest.approx(102, abs=8)


def test_a_map_that_only_vrm_0_names_has_its_role():
    asset = left_half()
    uses, _ = uses_of(having(asset, [*asset.images, FLAT], extensions=vrm0({"_MainTex": 0, "_BumpMap": 1})))
    assert [(use.image, use.role) for use in uses] == [(0, "colour"), (1, "normal")]


@pytest.mark.parametrize(
    "junk", [None, 3, [None], {"meta": [], "materialProperties": [3], "expressions": {"preset": 1}}]
)
def test_malformed_vrm_entries_count_as_absent(junk):
    assert not uses_of(having(left_half(), extensions={"VRM": junk, "VRMC_vrm": junk}))[1]


def test_a_missing_image_leaves_vrm_0s_materials(tmp_path):
    asset = left_half()
    asset = having(asset, [*asset.images, FLAT], extensions=vrm0({"_MainTex": 0, "_BumpMap": 1}))
    mien.save(asset, tmp_path / "a.gltf")
    (tmp_path / "a_1.png").unlink()
    with pytest.warns(MienWarning):
        (entry,) = mien.load(tmp_path / "a.gltf").document["extensions"]["VRM"]["materialProperties"]
    assert entry["textureProperties"] == {"_MainTex": 0}


@pytest.mark.parametrize("extensions", [vrm1(meta={"thumbnailImage": 1}), {"VRM": {"meta": {"texture": 1}}}])
def test_a_thumbnail_stays_a_square_png_or_jpeg(extensions):
    asset = having(left_half(), [encode_image(blotches(k, 64, 1)) for k in (0, 1)], extensions=extensions)
    made = mien.texture(asset, bytes=3000, webp=True, **EVEN)
    assert list(map(image_type, made.images)) == ["webp", "jpeg"]
    assert made.document["textures"][1] == {"source": 1} and len(set(image_size(made.images[1]))) == 1


@pytest.mark.parametrize("ktx2", [False, True])
def test_packing_keeps_a_thumbnail_that_a_material_shows_too(ktx2, monkeypatch):
    monkeypatch.setattr(packed_textures, "encode_ktx2", lambda *_, **__: KTX2_SIGNATURE + bytes(68))
    asset = having(left_half(), extensions=vrm1(meta={"thumbnailImage": 0}))
    importance = TextureOptimizer(asset, Settings(**EVEN))
    made = packed_textures.PackedTextures(importance, ktx2=ktx2).on(asset, 1000)
    assert image_type(made.images[0]) == "jpeg" and made.document["textures"] == [{"source": 0}]


def without_tangents(asset):
    parts = (replace(p, attributes={k: v for k, v in p.attributes.items() if k != "TANGENT"}) for p in asset.parts)
    return replace(asset, parts=tuple(parts))


@pytest.mark.parametrize("case", ["morphed tangents", "stray tangents", "overlapping", "one tilt"])
def test_a_resized_vrm_is_right_without_its_stored_tangents(case):
    parts = LAYOUTS["overlapping" if case == "overlapping" else "plain"]()
    normals = parts[0].attributes["NORMAL"]
    if "tangents" in case:
        tangents = np.c_[perpendicular(np.tile([0.0, 1, 0], (len(normals), 1)), normals), np.ones(len(normals))]
        parts = [replace(parts[0], attributes={**parts[0].attributes, "TANGENT": tangents})]
    if case == "morphed tangents":
        parts = [replace(parts[0], targets=({"TANGENT": 0 * normals},))]
    image = encode_image(np.full((8, 8, 3), (0.85, 0.5, 0.85))) if case == "one tilt" else bumps(1)
    asset = having(built(parts, encode_image(blotches(0)), image), extensions=vrm1())
    made = mien.texture(asset, size=96, **EVEN)
    assert gap(without_tangents(asset), without_tangents(made), "normalTexture") < 3


def test_the_lower_levels_of_a_material_follow_a_new_layout():
    asset = built(LAYOUTS["plain"](), encode_image(blotches(0)))
    lower = {"pbrMetallicRoughness": {"baseColorTexture": {"index": 1}}}
    materials = [COLOURED | {"extensions": {"MSFT_lod": {"ids": [1]}}}, lower]
    asset = having(asset, [*asset.images, encode_image(blotches(1))], materials=materials)
    made = mien.texture(asset, size=96, **EVEN)
    assert not np.array_equal(uv_of(asset), uv_of(made))
    assert gap(*(replace(own, parts=(replace(own.parts[0], material=1),)) for own in (asset, made))) < 3


def test_a_doubled_surface_keeps_its_back_for_a_lower_material():
    asset = having(sheet(4), materials=[{"extensions": {"MSFT_lod": {"ids": [1]}}}, {}])
    (part,) = asset.parts
    asset = replace(asset, parts=(replace(part, triangles=np.r_[part.triangles, part.triangles[:, ::-1]]),))
    assert repaired(asset, ()).triangle_count == asset.triangle_count


def test_a_material_for_an_atlas_gets_an_entry_in_vrm_0():
    asset = having(sheet(4), materials=[{"name": "sheet"}], extensions=vrm0({}, shader="VRM_USE_GLTFSHADER"))
    points = asset.parts[0].positions
    asset = replace(asset, parts=(replace(asset.parts[0], attributes={"POSITION": points, "COLOR_0": points}),))
    document = mien.texture(asset, size=16, **EVEN).document
    entries = document["extensions"]["VRM"]["materialProperties"]
    assert [own["name"] for own in entries] == [own["name"] for own in document["materials"]] == ["sheet", "sheet 2"]


def sheets(images, **entries):
    """A wavy source and its flat level."""
    return [having(own, images, **entries) for own in (sheet(100, waves=3), sheet(20))]


def with_twin(asset):
    """The asset with a second mesh of the same material."""
    nodes = {"nodes": [{"mesh": 0}, {"mesh": 1}], "scenes": [{"nodes": [0, 1]}], "meshes": asset.document["meshes"] * 2}
    return replace(asset, parts=(*asset.parts, replace(asset.parts[0], mesh=1)), document=asset.document | nodes)


def test_a_copied_vrm_0_material_gets_its_own_entry_and_expressions():
    material = COLOURED | {"normalTexture": {"index": 1}}
    extensions = vrm0({"_MainTex": 0, "_BumpMap": 1}, ["_Color"], floatProperties={"_BumpScale": 0.5})
    pair = sheets([FLAT, FLAT], materials=[material], extensions=extensions)
    made = bake_normals(*map(with_twin, pair), np.array([True, False]))
    vrm, materials = made.document["extensions"]["VRM"], made.document["materials"]
    old, new = vrm["materialProperties"]
    assert [part.material for part in made.parts] == [1, 0] and made.images[1] == FLAT
    assert old == extensions["VRM"]["materialProperties"][0]
    assert new["textureProperties"] == {"_MainTex": 0, "_BumpMap": materials[1]["normalTexture"]["index"]}
    assert new["floatProperties"] == {"_BumpScale": 1} and new["keywordMap"] == {"_NORMALMAP": True}
    values = vrm["blendShapeMaster"]["blendShapeGroups"][0]["materialValues"]
    assert [own["materialName"] for own in values] == [own["name"] for own in materials] == ["sheet", new["name"]]


def test_a_copied_material_follows_vrm_1s_expressions_and_animation_pointers():
    expressions = {"preset": {"happy": {"materialColorBinds": [{"material": 0, "type": "color"}]}}}
    clip = {"samplers": [], "channels": [pointing_at({"sampler": 0}, ["materials", "0", "emissiveFactor"])]}
    pair = sheets([FLAT], materials=[COLOURED], extensions=vrm1(expressions=expressions), animations=[clip])
    document = bake_normals(*map(with_twin, pair), np.array([True, False])).document
    binds = document["extensions"]["VRMC_vrm"]["expressions"]["preset"]["happy"]["materialColorBinds"]
    assert [bind["material"] for bind in binds] == [0, 1]
    assert [pointer_of(channel)[1] for channel in document["animations"][0]["channels"]] == ["0", "1"]


def test_a_material_that_repair_added_is_baked():
    source = sheet(100, waves=3)
    assert bake_normals(source, having(sheet(20), materials=[{"doubleSided": True}]), ONE_PIECE).images


def test_baking_keeps_an_image_that_vrm_0_also_uses():
    extensions = vrm0({"_BumpMap": 0, "_ShadeTexture": 0})
    made = bake_normals(*sheets([FLAT], materials=[{"normalTexture": {"index": 0}}], extensions=extensions), ONE_PIECE)
    (entry,) = made.document["extensions"]["VRM"]["materialProperties"]
    assert made.images[0] == FLAT and entry["textureProperties"] == {"_BumpMap": 1, "_ShadeTexture": 0}


@pytest.mark.parametrize("reason", ["further UV set", "moves its textures", "cannot be decoded"])
@pytest.mark.filterwarnings("ignore:a KTX2|opengl-basisu")
def test_a_material_that_would_show_a_baked_map_wrongly_stays(reason):
    image = KTX2_SIGNATURE + bytes(100) if reason == "cannot be decoded" else FLAT
    extensions = vrm0({"_BumpMap": 0}, ["_MainTex_ST"] if reason == "moves its textures" else [])
    pair = sheets([image], materials=[{"normalTexture": {"index": 0}}], extensions=extensions)
    for asset in pair if reason == "further UV set" else ():
        asset.parts[0].attributes["TEXCOORD_0"] = np.abs(uv_of(asset) - np.float32([0.5, 0]))
    with pytest.warns(MienWarning, match=reason):
        made = bake_normals(*pair, ONE_PIECE)
    assert made.images == (image,) and made.parts == pair[1].parts
    assert all(made.document[key] == pair[1].document[key] for key in ("materials", "extensions"))


def test_a_ktx2_normal_map_is_baked_in_and_its_extension_goes(tmp_path):
    pytest.importorskip("opengl_basisu")
    names = ["KHR_texture_basisu"]
    pair = sheets(
        [(ROOT / "tests" / "red-over-blue.ktx2").read_bytes()], textures=[{"extensions": {names[0]: {"source": 0}}}],
        materials=[{"normalTexture": {"index": 0, "scale": 0.2}}], extensionsUsed=names, extensionsRequired=names,
    )  # fmt: skip
    made = saved(bake_normals(*pair, ONE_PIECE), tmp_path / "a.glb")
    assert made.document["textures"] == [{"source": 0}] and not made.document["extensionsRequired"]
    decoded = [replace(own, images=(ktx2_as_png(own.images[0]),)) for own in pair]
    assert made.images == bake_normals(*decoded, ONE_PIECE).images
    assert decode_image(made.images[0])[..., 1].mean() < 115  # the sheet's own waves average 127.5


@pytest.mark.parametrize(("kind", "name"), [("DDS", "MSFT_texture_dds"), ("AVIF", "EXT_texture_avif")])
@pytest.mark.parametrize("fallback", [False, True])
@pytest.mark.filterwarnings("ignore:.*no mesh uses")
def test_a_converted_image_needs_no_extension(kind, name, fallback, tmp_path):
    mien.save(having(left_half(), [FLAT] * (1 + fallback)), path := tmp_path / "a.gltf")
    Image.new("RGB", (16, 16), (200, 40, 40)).save(file := io.BytesIO(), kind)
    (tmp_path / "a_0.png").write_bytes(file.getvalue())
    textures = [{"extensions": {name: {"source": 0}}} | ({"source": 1} if fallback else {})]
    entries = {"textures": textures, "extensionsUsed": [name], "extensionsRequired": [name] * (not fallback)}
    path.write_text(json.dumps(json.loads(path.read_text()) | entries))
    made = saved(mien.load(path), tmp_path / "b.glb")
    assert made.document["textures"] == [{"source": 0}]
    assert made.document["extensionsUsed"] == made.document["extensionsRequired"] == []
    assert np.abs(decode_image(texture_image(made, {"index": 0}))[0, 0] - (200, 40, 40, 255)).max() < 4


@pytest.mark.parametrize("pointer", ["nodes/0/weights", "nodes/0/weights/0", "meshes/0/weights"])
@pytest.mark.parametrize("kept", [[], ["materials/0/pbrMetallicRoughness/roughnessFactor"]])
def test_a_baked_pose_leaves_no_pointer_to_morph_weights(pointer, kept):
    channels = [pointing_at({"sampler": 0}, own.split("/")) for own in (pointer, *kept)]
    clip = {"samplers": [{"input": 0, "output": 0}], "channels": channels}
    asset = having(left_half(), animations=[clip], extensionsUsed=[POINTER])
    keys = Accessor(np.float32([[0], [1]]), {"type": "SCALAR", "min": [0], "max": [1]})
    part = replace(asset.parts[0], targets=({"POSITION": asset.parts[0].positions},))
    document = baked(replace(asset, parts=(part,), accessors={0: keys}), {}).document
    assert ["/".join(pointer_of(own)) for clip in document["animations"] for own in clip["channels"]] == kept
    assert document["extensionsUsed"] == [POINTER] * len(kept)
