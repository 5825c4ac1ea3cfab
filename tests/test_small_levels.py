"""What levels weigh: baked normals, shared textures, and the encoders of KTX2."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from figures import dressed_figure
from meshes import asset_of, grid
from outside import assert_valid, saved

import mien
from mien.asset import flatten
from mien.asset.formats.gltf.write import file_of
from mien.asset.formats.linked import image_type, texture_sides
from mien.asset.material import texture_image
from mien.errors import MienWarning
from mien.io.images import decode_image, encode_image
from mien.optimizer.importance.weights import BODY_SCALES
from mien.optimizer.lod.normal_baking import add_texture, bake_normals
from mien.optimizer.packing.ktx2 import encode_ktx2
from mien.optimizer.settings import Settings
from mien.optimizer.splats.pipeline import CONTRAST, Recipe, SplatOptimizer
from mien.optimizer.textures.images import with_images

EVEN = {"saliency": "uniform"}
ONE_PIECE = np.ones(1, bool)


def normal_maps(asset):
    return [texture_image(asset, own["normalTexture"]) for own in asset.document["materials"] if "normalTexture" in own]


def sheet(cells, waves=0):
    """A unit square with UVs, whose normals sway so many times from side to side."""
    positions, triangles = grid(cells)
    positions = (positions - positions.min(axis=0)) / np.ptp(positions, axis=0).max()
    sway = 0.4 * np.sin(2 * np.pi * waves * positions[:, :2])
    normals = np.c_[sway, np.sqrt(1 - (sway**2).sum(axis=1))]
    asset = asset_of(positions, triangles, TEXCOORD_0=positions[:, :2])
    (part,) = asset.parts
    return replace(asset, parts=(replace(part, attributes={**part.attributes, "NORMAL": normals.astype(np.float32)}),))


def with_material(asset, material):
    parts = tuple(replace(part, material=0) for part in asset.parts)
    return replace(asset, parts=parts, document={**asset.document, "materials": [material]})


def test_baked_levels_are_smaller_than_their_source_and_fall_in_size(small_file, face):
    levels = mien.lod_chain(small_file, triangles=[4000, 2000, 1000], landmarks=face, bake_normals=True)
    sizes = [small_file.stat().st_size, *(len(file_of(level.asset)) for level in levels)]
    assert sizes == sorted(sizes, reverse=True)
    assert all(normal_maps(level.asset) for level in levels)


def test_maps_shrink_until_the_level_is_no_larger_than_the_sources_file(tmp_path):
    source, level = sheet(200, waves=20), sheet(20)
    ample = len(file_of(bake_normals(source, level, ONE_PIECE)))
    (file := tmp_path / "source.glb").write_bytes(bytes(ample - 5000))
    baked = bake_normals(replace(source, sources=(file,)), level, ONE_PIECE)
    assert normal_maps(baked) and len(file_of(baked)) <= ample - 5000

    file.write_bytes(bytes(len(file_of(level)) + 100))
    with pytest.warns(MienWarning, match="no normals are baked"):
        assert not bake_normals(replace(source, sources=(file,)), level, ONE_PIECE).images


def test_a_map_is_as_large_as_its_detail_needs():
    (smooth,), (rough,) = (normal_maps(bake_normals(sheet(200, waves), sheet(20), ONE_PIECE)) for waves in (1, 20))
    assert 2 * texture_sides(smooth)[0] <= texture_sides(rough)[0]


@pytest.mark.parametrize(("waves", "material"), [(0, {}), (5, {"extensions": {"KHR_materials_unlit": {}}})])
def test_a_map_that_would_not_show_is_left_out(waves, material):
    source, level = (with_material(own, material) for own in (sheet(100, waves), sheet(20)))
    with pytest.warns(MienWarning, match="no normals are baked"):
        assert file_of(bake_normals(source, level, ONE_PIECE)) == file_of(level)


def test_a_baked_map_takes_the_place_of_a_webp(tmp_path):
    def mapped(asset):
        document, images, flat = dict(asset.document), [], np.full((8, 8, 3), (0.5, 0.5, 1))
        index = add_texture(document, images, encode_image(flat), "flat")
        asset = with_material(replace(asset, document=document, images=(*images,)), {"normalTexture": {"index": index}})
        return with_images(asset, {0: encode_image(flat, "WEBP")})

    baked = saved(bake_normals(mapped(sheet(100, waves=3)), mapped(sheet(20)), ONE_PIECE), tmp_path / "a.glb")
    assert list(map(image_type, baked.images)) == ["jpeg"]
    assert decode_image(normal_maps(baked)[0])[..., 0].std() > 20


@pytest.mark.parametrize(("option", "limit"), [("texture_bytes", 12_000), ("texture_size", 64)])
def test_baked_maps_obey_the_texture_budget(small_file, face, tmp_path, option, limit):
    result = mien.optimize(small_file, tmp_path, triangles=[1500], landmarks=face, bake_normals=True, **{option: limit})
    (row,) = result["lods"]
    assert row[option] <= limit and normal_maps(mien.load(tmp_path / row["file"]))
    assert_valid(tmp_path / row["file"])


def test_lod_and_optimize_count_shared_textures_in_the_finest_level(cli, small_file, tmp_path):
    words = "--triangles", "1000,2000", "--saliency", "uniform", "--share", "--json"
    rows = json.loads(cli("lod", small_file, "-o", tmp_path / "lod" / "head.glb", *words).out)["lods"]
    result = mien.optimize(small_file, tmp_path / "optimize", triangles=[1000, 2000], share=True, **EVEN)
    coarse, fine = (Path(row["file"]).stat().st_size for row in rows)
    wanted = [coarse, fine + sum(map(len, mien.load(small_file).images))]
    assert [row["bytes"] for row in rows] == [row["bytes"] for row in result["lods"]] == wanted
    assert result["bytes"] == small_file.stat().st_size


def test_a_painted_map_still_thins_the_splats_of_a_body(small, face, tmp_path):
    figure = dressed_figure(small)
    heights = flatten(figure).positions[:, 1]
    np.save(tmp_path / "even.npy", np.ones(len(heights), np.float32))
    splatter = SplatOptimizer(figure, Settings(saliency=tmp_path / "even.npy", landmarks=face), Recipe(count=1000))
    density, seen = splatter.density(), splatter.importance.seen_at_rest
    body, head = (
        np.median(density[own] / seen[own] ** CONTRAST) for own in (seen > 0.1) & [heights < -0.6, heights > 0]
    )
    assert body / head == pytest.approx(BODY_SCALES.splats**CONTRAST, rel=0.05)


def stand_in(folder, monkeypatch, name, usage=""):
    """An encoder that notes its arguments in the file that is returned, and always gives the same texture."""
    copy, ready = shutil.which("cp"), Path(__file__).with_name("red-over-blue.ktx2")
    lines = "#!/bin/sh", f'[ "$2" = --help ] && echo "{usage}" && exit', f'echo "$@" > "{folder}/words"'
    (folder / name).write_text("\n".join([*lines, "for last; do :; done", f'{copy} "{ready}" "$last"', ""]))
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return folder / "words"


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in encoder is a shell script")
@pytest.mark.parametrize("option", ["--assign-oetf", "--assign-tf"])
def test_ktx_is_told_the_colour_space_in_the_words_that_it_knows(tmp_path, monkeypatch, option):
    words, pixels = stand_in(tmp_path, monkeypatch, "ktx", f"  {option} <tf>"), np.full((4, 4, 4), 255, np.uint8)
    encode_ktx2(pixels, colour=True)
    assert f"--format R8G8B8_SRGB {option} srgb --assign-primaries bt709" in words.read_text()
    encode_ktx2(pixels // 2, colour=False)
    assert f"--format R8G8B8A8_UNORM {option} linear --assign-primaries none" in words.read_text()


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in encoder is a shell script")
def test_only_colour_has_primaries_in_ktx2(tmp_path, monkeypatch):
    stand_in(tmp_path, monkeypatch, "basisu")
    etc1s, bt709, unspecified = 163, 1, 0
    for colour, primaries in ((True, bt709), (False, unspecified)):
        file = encode_ktx2(np.full((4, 4, 4), 255, np.uint8), colour=colour)
        descriptor = file[int.from_bytes(file[48:52], "little") :]
        assert tuple(descriptor[12:14]) == (etc1s, primaries)
