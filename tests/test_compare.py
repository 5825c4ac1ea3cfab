"""Splats and changed textures as candidates."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from splat_sets import assert_alike, scattered

import mien
from mien.errors import InputError
from mien.io.images import encode_image


@pytest.fixture(scope="module")
def splats(surface):
    return scattered(surface, 3000, degree=0, size=0.03)


def test_splat_files_are_found_on_the_reference_whichever_axes_they_have(small, face, splats, tmp_path):
    paths = [tmp_path / name for name in ("usual.ply", "kept.ply", "as a ply.spz")]
    mien.save(splats, paths[0])
    mien.save(splats, paths[1], keep_axes=True)
    mien.save(splats.moved(np.diag([-1.0, -1, 1, 1])), paths[2], keep_axes=True)
    direct, *read = mien.compare(small, splats, *paths, landmarks=face).entries
    for entry, path in zip(read, paths, strict=True):
        assert_alike(entry.asset, splats, place=1e-4, shape=0.09, colour=0.014)
        assert entry.errors.face == pytest.approx(direct.errors.face, rel=0.01)
        assert entry.asset.sources == (path,)


def test_splats_in_other_units_are_refused(small, face, splats):
    with pytest.raises(InputError, match="candidate 1: does not lie"):
        mien.compare(small, splats.moved(np.diag([100.0, 100, 100, 1])), landmarks=face)


def test_a_table_of_meshes_splats_and_textures(cli, small, small_file, splats, tmp_path):
    grey = encode_image(np.full((16, 32, 3), 0.5))
    mien.save(replace(small, images=(grey,)), tmp_path / "grey.glb")
    mien.save(splats, tmp_path / "splats.glb")
    candidates = tmp_path / "splats.glb", small_file, tmp_path / "grey.glb"
    run = cli("compare", small_file, *candidates, "--json", "-o", tmp_path / "t.csv", "--report", tmp_path / "r.html")
    dots, same, plain = json.loads(run.out)["results"]
    assert dots.keys() == {"file", "splats", "bytes", "face", "front", "back", "body"}
    assert (same["face"], same["texture_bytes"], same["texture_size"]) == (0, len(small.images[0]), 512)
    assert (plain["texture_bytes"], plain["texture_size"]) == (len(grey), 32)
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    count = str(small.triangle_count)
    assert [(row["splats"], row["triangles"]) for row in rows] == [("3000", ""), ("", count), ("", count)]
    assert "<th>Texture bytes</th>" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert cli("compare", candidates[0], small_file).errors[0].count("holds Gaussian splats") == 1
