"""`optimize --for`: one character with all its levels, in the form that an engine imports."""

import json
from dataclasses import replace

import numpy as np
import pytest
from outside import assert_valid, node, saved

import mien
from mien.asset.model import Accessor
from mien.asset.screen_size import switch_distance
from mien.optimizer.engines.targets import engine_files, switching

pytestmark = pytest.mark.filterwarnings("ignore::mien.MienWarning")


@pytest.fixture(scope="module")
def talking(character):
    """The character, whose clip also opens its jaw."""
    names = character.target_names(character.parts[0])
    weights = np.float32([np.zeros(len(names)), np.array(names) == "jawOpen"]).reshape(-1, 1)
    (clip,) = character.document["animations"]
    clip = clip | {
        "samplers": [*clip["samplers"], {"input": 1, "output": 8}],
        "channels": [*clip["channels"], {"sampler": 1, "target": {"node": 0, "path": "weights"}}],
    }
    accessors = {**character.accessors, 8: Accessor(weights, {"type": "SCALAR"})}
    return replace(character, document={**character.document, "animations": [clip]}, accessors=accessors)


@pytest.fixture(scope="module")
def levels(talking):
    return mien.lod_chain(talking, triangles=[3000, 1000], saliency="uniform")


def written(engine, source, levels, path):
    for file, data in engine_files(engine, source, levels, path).items():
        file.write_bytes(data)
    return path


def test_a_distance_gives_the_screen_height_back():
    distance = switch_distance(1.8, 300)
    assert 1.8 / (2 * distance * np.tan(np.radians(30))) * 1080 == pytest.approx(300)


def test_godot_gets_one_plain_scene_with_ranges_that_meet(talking, levels, tmp_path):
    assert_valid(written("godot", talking, levels, tmp_path / "a.glb"))
    asset = mien.load(tmp_path / "a.glb")
    document, counts = asset.document, [0, 0, 0]
    assert asset.storage == "plain" and asset.images == talking.images
    assert [len(document[key]) for key in ("skins", "materials", "animations")] == [1, 5, 1]
    ranges = set()
    for part, number in asset.instances():
        extras = document["nodes"][number]["extras"]
        counts[extras["lod"]] += len(asset.parts[part].triangles)
        ranges.add((extras["lod"], extras["visibility_range_begin"], extras["visibility_range_end"]))
    near, far = (row["distance"] for row in switching(talking, levels))
    assert counts == [talking.triangle_count, *(level.asset.triangle_count for level in levels)]
    assert 0 < near < far and ranges == {(0, 0, near), (1, near, far), (2, far, 0)}


def test_three_js_switches_levels_that_share_a_skeleton_and_a_clip(talking, levels, tmp_path):
    path = written("web", talking.compressed("meshopt"), levels, tmp_path / "my hero.glb")
    near, far = (row["distance"] for row in switching(talking, levels))
    views = json.loads(node("tests/web_loader.mjs", path.with_suffix(".js"), 0.9 * near, 1.1 * near, 1.1 * far))
    assert mien.load(path).storage == "meshopt" and [view["level"] for view in views] == [0, 1, 2]
    assert [view["triangles"] for view in views] == [talking.triangle_count, *(k.asset.triangle_count for k in levels)]
    for view in views:
        assert view["bones"] == views[0]["bones"] and view["jaw"] == pytest.approx(1, abs=0.01)
        assert view["right"] == pytest.approx(views[0]["right"], abs=0.02)


@pytest.mark.parametrize(("engine", "name"), [("Unity", "fbx"), ("unreal", "fbx"), ("usd", "usdz"), ("web", "glb")])
def test_the_command_writes_one_character(cli, small, engine, name, tmp_path):
    saved(mien.lod(small, triangles=2000, saliency="uniform"), tmp_path / "hero.glb")
    options = "--triangles", "300,900,5000", "--saliency", "uniform", "--texture-bytes", "9k", "--json"
    result = json.loads(cli("optimize", tmp_path / "hero.glb", "--for", engine, "-o", tmp_path / "out", *options).out)
    assert [(row["level"], round(row["triangles"], -1)) for row in result["lods"]] == [(1, 900), (2, 300)]
    assert result["lods"][0]["distance"] < result["lods"][1]["distance"] and result["files"][0] == f"hero-lods.{name}"
    assert {path.name for path in (tmp_path / "out").glob("hero*")} == set(result["files"])
    assert (b"LodGroup" in (tmp_path / "out" / result["files"][0]).read_bytes()) == (engine == "unreal")


def test_what_an_engine_cannot_take_is_refused_at_once(tmp_path):
    for options, message in (
        ({"engine": "source"}, "choose from"),
        ({"engine": "godot", "compress": "meshopt"}, "does not read"),
    ):
        with pytest.raises(mien.MienError, match=message):
            mien.optimize("none.glb", tmp_path, **options)
