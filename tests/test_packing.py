"""Compressed glTF, levels that share, and `pack`."""

import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from characters import PAYLOAD
from meshes import asset_of, grid
from outside import assert_valid, node, saved
from scipy.spatial.transform import Rotation

import mien
from mien.asset import flatten
from mien.asset.formats.gltf.container import split_container
from mien.asset.formats.gltf.quantise import exponential, skin_weights
from mien.asset.formats.gltf.write import file_of
from mien.asset.formats.linked import image_type
from mien.asset.model import Accessor, Precision
from mien.errors import BudgetError, InputError
from mien.geometry.measure import vertex_normals
from mien.io.images import decode_image, encode_image
from mien.optimizer.textures.images import with_images
from mien.render.texture import pack_materials


def document_of(asset):
    return split_container(file_of(asset))[0]


@pytest.mark.parametrize("seed", range(5))
def test_rounding_stays_within_its_step(seed):
    random = np.random.default_rng(seed)
    values, step = (
        random.normal(size=(200, 3)) * 10.0 ** (seed - 2),
        2.0 ** random.integers(-14, -8, (200, 1)) * 2**seed,
    )
    assert (np.abs(exponential(values, step).values - values) <= step / 2).all()
    sets = skin_weights(np.hsplit(weights := random.dirichlet(np.full(8, 0.3), 200), 2))
    whole = np.hstack([own.values for own in sets]).astype(int)
    assert (whole.sum(axis=1) == 255).all() and np.abs(whole / 255 - weights).max() < 0.02


def test_small_offsets_vary_in_one_byte():
    stored = exponential(np.random.default_rng(0).normal(size=(200, 3)) * 1e-3, 2**-12)
    assert [len(np.unique(column)) > 1 for column in stored.rows.reshape(-1, 4).T] == [False, False, True, False]


def test_a_skin_far_from_the_origin_stays_in_place(character, tmp_path):
    (skin,), shift = character.document["skins"], np.float32([300, 0, 0])
    binds = character.accessors[skin["inverseBindMatrices"]]
    turn = np.eye(4, dtype=np.float32)
    turn[:3, :3] = Rotation.from_rotvec([0.3, 0.5, 0.1]).as_matrix()
    turn[:3, 3] = -turn[:3, :3] @ shift
    values = (turn.T @ binds.values.reshape(-1, 4, 4)).reshape(-1, 16)
    parts = tuple(replace(p, attributes={**p.attributes, "POSITION": p.positions + shift}) for p in character.parts)
    accessors = {**character.accessors, skin["inverseBindMatrices"]: replace(binds, values=values)}
    far = replace(character, parts=parts, accessors=accessors, storage="meshopt")
    assert np.abs(flatten(saved(far, tmp_path / "a.glb")).positions - flatten(far).positions).max() < 1e-3


@pytest.mark.parametrize("storage", ["plain", "meshopt"])
def test_sparse_targets_share_their_indices(storage, tmp_path):
    sheet, random = asset_of(*grid(60)), np.random.default_rng(0)
    offsets = np.zeros((6, *sheet.parts[0].positions.shape), np.float32)
    for number, own in enumerate(offsets):
        own[100 + 30 * number : 1000 : 3] = random.uniform(0.01, 0.02, (300 - 10 * number, 3))
    part = replace(sheet.parts[0], targets=tuple({"POSITION": own} for own in offsets))
    asset = replace(sheet, parts=(part,), storage=storage, precision=Precision(sparse=True))
    read = saved(asset, tmp_path / "a.glb").parts[0].targets
    assert np.abs([own["POSITION"] for own in read] - offsets).max() < 1e-4
    document = document_of(asset)
    (view,) = {own["sparse"]["indices"]["bufferView"] for own in document["accessors"] if "sparse" in own}
    assert document["bufferViews"][view]["byteLength"] == 2 * 300


def test_a_packed_mask_keeps_its_holes_and_an_opaque_webp_may_become_a_jpeg():
    (positions, triangles), (y, x) = grid(4), np.indices((256, 256)) / 256
    alpha = np.clip(0.8 + 8 * (0.3 - np.hypot(x - 0.5, y - 0.5)), 0, 1)
    noise = cv2.GaussianBlur(np.random.default_rng(0).random((256, 256, 3)), (0, 0), 2) * 3 - 1
    extras = {"TEXCOORD_0": positions[:, :2], "NORMAL": vertex_normals(positions, triangles)}
    material = {"image": encode_image(np.dstack([noise, alpha])), "alphaMode": "MASK", "alphaCutoff": 0.8}
    masked = asset_of(positions, triangles, material, **extras)
    pixels = decode_image(mien.texture(masked, bytes=20_000, webp=True, saliency="uniform").images[0])
    assert len(np.unique(pixels[..., 3])) == 4
    assert np.mean(pixels[..., 3] >= 0.8 * 255) == pytest.approx(np.pi * 0.3**2, abs=0.01)
    webp = with_images(masked, {0: encode_image(noise, "WEBP")})
    assert webp.document["extensionsRequired"] == ["EXT_texture_webp"]
    jpeg = with_images(webp, {0: encode_image(noise, "JPEG")})
    assert jpeg.document["textures"] == masked.document["textures"] and not jpeg.document["extensionsRequired"]


@pytest.mark.parametrize("storage", ["quantized", "meshopt"])
def test_a_rounded_file_is_smaller_reads_alike_and_gives_a_like_output(character, storage, tmp_path):
    again = saved(replace(character, storage=storage), tmp_path / "a.glb")
    assert again.storage == storage and again.views[3] == PAYLOAD
    assert (tmp_path / "a.glb").stat().st_size < (0.4 if storage == "meshopt" else 0.95) * len(file_of(character))
    ours, theirs = (flatten(own, {"jawOpen": 1}) for own in (character, again))
    assert np.abs(ours.positions - theirs.positions).max() < 4e-4
    assert np.abs(ours.normals - theirs.normals).max() < 0.04 and np.abs(ours.uv - theirs.uv).max() < 2e-4
    like, plain = (mien.lod(again, triangles=3000, saliency="uniform", compress=way) for way in (None, "none"))
    assert "KHR_mesh_quantization" in document_of(like)["extensionsRequired"]
    assert "extensionsRequired" not in document_of(plain)
    with pytest.raises(InputError, match="choose none or meshopt"):
        again.compressed("zip")


def test_three_js_decodes_what_we_compress(character, tmp_path):
    mien.save(character.compressed("meshopt"), tmp_path / "a.glb")
    read, surface = (
        json.loads(node("tests/three.mjs", tmp_path / "a.glb", "jawOpen")),
        flatten(character, {"jawOpen": 1}),
    )
    assert np.abs(np.reshape(read["positions"], (-1, 3)) - surface.positions).max() < 4e-4
    (track,) = read["clips"]["turn"]
    assert track["name"] == "neck.quaternion" and track["values"] == pytest.approx(
        [0, 0, 0, 1, 0, 0.6, 0, 0.8], abs=1e-3
    )


def test_gltfpack_reads_what_we_compress(character, tmp_path):
    mien.save(character.compressed("meshopt"), tmp_path / "a.glb")
    node("node_modules/gltfpack/cli.js", "-i", tmp_path / "a.glb", "-o", tmp_path / "b.glb")
    assert mien.load(tmp_path / "b.glb").triangle_count == character.triangle_count


def test_still_channels_go_only_if_no_clip_moves_them(character, tmp_path):
    keys = {8: Accessor(np.float32([[0, 0, 0, 1]] * 2), {"type": "VEC4"})}
    channels = [{"sampler": 0, "target": {"node": joint, "path": "rotation"}} for joint in (6, 7)]
    idle = {"name": "idle", "samplers": [{"input": 1, "output": 8}], "channels": channels}
    document = {**character.document, "animations": [*character.document["animations"], idle]}
    again = saved(
        replace(character, document=document, accessors=character.accessors | keys, storage="meshopt"),
        tmp_path / "a.glb",
    )
    (channel,), (sampler,) = (again.document["animations"][1][key] for key in ("channels", "samplers"))
    assert channel["target"]["node"] == 7 and again.accessors[sampler["input"]].values.tolist() == [[1]]


def test_empty_targets_and_arrays_cost_nothing(tmp_path):
    sheet = asset_of(*grid(10))
    part = replace(sheet.parts[0], targets=({"POSITION": np.zeros_like(sheet.parts[0].positions)},) * 50)
    nodes = [{**own, "children": []} for own in sheet.document["nodes"]]
    untidy = replace(sheet, parts=(part,), document={**sheet.document, "nodes": nodes})
    assert len(saved(untidy, tmp_path / "a.glb").parts[0].targets) == 50
    assert len(file_of(untidy)) < len(file_of(sheet)) + 50 * 20
    assert {own["componentType"] for own in document_of(sheet)["accessors"]} == {5126, 5121}


def test_filler_accessors_are_not_read_back(character, tmp_path):
    again = saved(
        replace(character, accessors={**character.accessors, 5000: character.accessors[1]}), tmp_path / "a.glb"
    )
    assert set(again.accessors) == {*character.accessors, 5000}


def test_a_lod_is_in_cache_order(small):
    indices = mien.lod(small, triangles=3000, saliency="uniform").parts[0].triangles.ravel().tolist()
    assert list(dict.fromkeys(indices)) == list(range(max(indices) + 1))
    cache, misses = [], 0
    for index in indices:
        if index not in cache[-16:]:
            cache.append(index)
            misses += 1
    assert misses / (len(indices) / 3) < 0.9


def test_levels_share_their_textures_and_clips(cli, character, tmp_path):
    mien.save(character, tmp_path / "c.glb")
    words = "--triangles", "4000,2000", "--saliency", "uniform", "--share", "--json"
    rows = json.loads(cli("lod", tmp_path / "c.glb", "-o", tmp_path / "out" / "c.glb", *words).out)["lods"]
    first, second = (mien.load(row["file"]) for row in rows)
    assert first.images == second.images == character.images and len(list((tmp_path / "out").iterdir())) == 3
    assert [len(own.document.get("animations", [])) for own in (first, second)] == [1, 0]
    assert rows[1]["bytes"] == Path(rows[1]["file"]).stat().st_size < rows[0]["bytes"]
    assert_valid(rows[1]["file"])


def test_alpha_that_nothing_reads_costs_nothing():
    (positions, triangles), random = grid(4), np.random.default_rng(0)
    pixels = decode_image(encode_image(random.random((16, 16, 4)).repeat(16, axis=0).repeat(16, axis=1)))
    sheets = [
        asset_of(
            positions,
            triangles,
            {"image": encode_image(own), **mode},
            TEXCOORD_0=positions[:, :2],
            NORMAL=vertex_normals(positions, triangles),
        )
        for own, mode in ((pixels, {}), (pixels[..., :3], {}), (pixels, {"alphaMode": "BLEND"}))
    ]
    unread, without, read = (mien.texture(sheet, bytes=1000, saliency="uniform").images[0] for sheet in sheets)
    assert image_type(unread) == "jpeg" and decode_image(unread).shape == decode_image(without).shape
    assert decode_image(read)[..., 3].min() < 200


def test_many_large_textures_are_drawn_smaller(small, monkeypatch):
    monkeypatch.setattr("mien.render.texture.MOST_TEXELS", 100**2)
    image = encode_image(np.full((256, 512, 3), 0.25), "JPEG")
    assert pack_materials(flatten(replace(small, images=(image,))).materials).mip_maps(0)[0].shape == (64, 128, 4)


def test_pack_fills_its_budget_and_keeps_the_rig(cli, character, face, tmp_path):
    mien.save(character, tmp_path / "c.glb")
    row = json.loads(cli("pack", tmp_path / "c.glb", "--bytes", "110k", "-o", tmp_path / "p.glb", "--json").out)
    assert 0.97 * 110_000 <= row["bytes"] == (tmp_path / "p.glb").stat().st_size <= 110_000
    assert_valid(tmp_path / "p.glb")
    packed = mien.load(tmp_path / "p.glb")
    assert packed.views[3] == PAYLOAD and len(packed.images[0]) < len(character.images[0])
    for key in ("meshes", "materials", "extensions", "extras"):
        assert packed.document[key] == character.document[key]
    assert mien.compare(character, packed, landmarks=face).results[0]["face"] < 0.06


def test_a_budget_that_is_too_small_names_one_that_is_not(small, face):
    with pytest.raises(BudgetError, match="cannot go down to 900 bytes") as refusal:
        mien.pack(small, bytes=900, landmarks=face)
    least = int(re.search(r"needs ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    with pytest.warns(mien.MienWarning, match="lost its shape"):
        assert len(file_of(mien.pack(small, bytes=least, landmarks=face))) <= least
    with pytest.raises(BudgetError, match="one budget"):
        mien.pack(small)


def test_pack_within_an_error(small, face, tmp_path):
    packed = saved(mien.pack(small, max_error=0.06, landmarks=face), tmp_path / "p.glb")
    (result,) = mien.compare(small, packed, landmarks=face).results
    assert 0.045 < max(result["face"], result["body"]) <= 0.06


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in encoder is a shell script")
def test_ktx2_goes_through_an_encoder_on_the_path(small, face, tmp_path, monkeypatch):
    copy, ready = shutil.which("cp"), Path(__file__).with_name("red-over-blue.ktx2")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        with pytest.raises(mien.MienError, match="needs `ktx` or `basisu`"):
            mien.pack(small, bytes=40_000, ktx2=True)
        (tmp_path / "basisu").write_text(f'#!/bin/sh\nfor last; do :; done\n{copy} "{ready}" "$last"\n')
        (tmp_path / "basisu").chmod(0o755)
        packed = mien.pack(small, bytes=200_000, ktx2=True, landmarks=face)
    assert packed.images == (ready.read_bytes(),)
    assert packed.document["textures"][0]["extensions"] == {"KHR_texture_basisu": {"source": 0}}
    assert "KHR_texture_basisu" in document_of(packed)["extensionsRequired"]


def test_a_large_rig_stores_its_offsets_as_integers(character, tmp_path):
    document = {key: value for key, value in character.document.items() if not key.startswith("extensions")}
    rig = replace(character, document=document, storage="meshopt")
    targets = [own for mesh in document_of(rig)["meshes"] for p in mesh["primitives"] for own in p.get("targets", [])]
    accessors = document_of(rig)["accessors"]
    assert {accessors[own["POSITION"]]["componentType"] for own in targets} >= {5120, 5122}
    ours, theirs = (flatten(own, {"jawOpen": 1}) for own in (rig, saved(rig, tmp_path / "a.glb")))
    assert np.abs(ours.positions - theirs.positions).max() < 4e-4
    read = json.loads(node("tests/three.mjs", tmp_path / "a.glb", "jawOpen"))
    assert np.abs(np.reshape(read["positions"], (-1, 3)) - ours.positions).max() < 4e-4
