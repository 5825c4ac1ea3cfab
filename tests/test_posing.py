import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from outside import assert_valid, saved, shared
from PIL import Image

import mien
from mien.asset import flatten
from mien.errors import InputError, MienWarning
from mien.expression import pose
from mien.expression.action_units import UNITS, shapes_of
from mien.expression.categories import CATEGORIES
from mien.expression.posing.contact_sheet import SIDE
from mien.expression.posing.names import code_of, expressions_of
from mien.expression.posing.poser import Poser
from mien.geometry.measure import vertex_normals

units = st.dictionaries(st.sampled_from(list(UNITS)), st.integers(1, 100).map(lambda n: n / 100), min_size=1)
quick = settings(max_examples=15, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def rig(small):
    return mien.head_model().asset(texture=small.images[0], rigged=True)


@pytest.fixture(scope="module")
def rig_file(rig, tmp_path_factory):
    mien.save(rig, path := tmp_path_factory.mktemp("rig") / "rig.glb")
    return path


def renamed(rig, rename, **mesh):
    names = [rename(name) for name in rig.target_names(rig.parts[0])]
    meshes = [{**own, "extras": {"targetNames": names}, **mesh} for own in rig.document["meshes"]]
    return replace(rig, document={**rig.document, "meshes": meshes})


def assert_shows(asset, rig, shapes):
    np.testing.assert_allclose(flatten(asset).positions, flatten(rig, shapes).positions, atol=1e-6)


def test_names_in_any_spelling():
    for name, (prototype, _) in CATEGORIES.items():
        for text in (name, name.upper().replace(" ", "_"), f" {name.title().replace(' ', '-')}"):
            assert [(e.name, e.units) for e in expressions_of(text)] == [(name, dict.fromkeys(prototype, 1))]
    assert len(expressions_of(["happy", "ALL", "Not-Face"])) == 25
    assert expressions_of("AU12 + au25")[0].units == {12: 1, 25: 1}
    assert expressions_of("1, AU 02,12:0.6", 0.5)[0].units == {1: 0.5, 2: 0.5, 12: 0.3}


@given(units)
@quick
def test_codes_read_back(wanted):
    assert expressions_of(code_of(wanted))[0].units == wanted


@given(st.text("au0129:.,+- hapy²٣", max_size=12))
@settings(derandomize=True, deadline=None)
def test_any_text_is_an_expression_or_an_input_error(text):
    try:
        found = expressions_of(text)
    except InputError:
        return
    assert all(0 < weight <= 1 for one in found for weight in one.shapes.values())


@given(units)
@quick
def test_weights_and_baking_give_the_models_shape(rig, wanted):
    assert_shows(pose(rig, wanted), rig, shapes_of(wanted))
    assert_shows(still := pose(rig, wanted, bake=True), rig, shapes_of(wanted))
    assert not still.is_rigged


def test_baking_turns_the_normals(rig):
    skin = flatten(pose(rig, "surprised", bake=True))
    moved = np.linalg.norm(skin.positions - flatten(rig).positions, axis=1) > 0.005
    true = vertex_normals(skin.positions, skin.triangles)[moved]
    fresh, stale = (np.median(np.linalg.norm(s.normals[moved] - true, axis=1)) for s in (skin, flatten(rig)))
    assert fresh < stale / 10


def test_a_new_pose_replaces_the_old_and_keeps_identity_sliders(rig):
    sliders = renamed(rig, lambda name: "NoseWidth" if name == "cheekPuff" else name, weights=[0.5] * 52)
    assert_shows(pose(pose(sliders, "surprised"), "neutral"), rig, {"cheekPuff": 0.5})


def test_other_spellings_halves_and_copies(rig):
    swaps = {"browInnerUp": "browInnerUp_L", "cheekPuff": "browInnerUp_R", "tongueOut": "a_copy_of.jawOpen"}
    theirs = renamed(rig, lambda name: swaps.get(name, "bs1." + name.replace("Left", "_L").replace("Right", "_R")))
    assert_shows(pose(theirs, "1,12,26"), rig, shapes_of({1: 1, 12: 1, 26: 1}) | {"cheekPuff": 1})


def test_lacking_shapes_are_named(rig, small):
    partial = renamed(rig, lambda name: "x" if name.startswith("mouthFrown") else name)
    with pytest.warns(MienWarning, match="lacks mouthFrownLeft, mouthFrownRight"):
        assert Poser(partial, ["sad", "happy"]).lacking == {"sad": ["mouthFrownLeft", "mouthFrownRight"], "happy": []}
    with pytest.raises(InputError, match=r"none of the shapes.*mouthFrownLeft"):
        pose(partial, "15")
    with pytest.raises(InputError, match="no ARKit shapes"):
        pose(small, "neutral")


def test_clips_are_valid_go_from_rest_to_the_pose_and_keep_the_rigs_own(character, tmp_path):
    moving = saved(pose(character, ["happy", "not face"], animate=True), tmp_path / "clips.glb")
    *own, happy, last = moving.document["animations"]
    assert own == character.document["animations"]
    assert (happy["name"], last["name"]) == ("happy", "not face")
    keys = moving.accessors[happy["samplers"][0]["output"]].values.reshape(-1, 52)
    shapes = shapes_of({12: 1, 25: 1})
    np.testing.assert_allclose(keys.max(axis=0), [shapes.get(name, 0) for name in moving.target_names(moving.parts[0])])
    assert not keys[[0, -1]].any()
    assert pose(moving, "happy", animate=True).document["animations"][-1]["name"] == "happy 2"
    still = saved(pose(moving, "happy", bake=True), tmp_path / "still.glb")
    assert_shows(still, pose(character), shapes)
    assert still.document["skins"] == character.document["skins"]


@pytest.mark.parametrize("ending", ["gltf", "obj", "ply"])
def test_a_mesh_for_each_expression(cli, rig, rig_file, tmp_path, ending):
    run = cli("expression", "pose", rig_file, "--as", "Happy", "--as", "26:0.8", "-o", tmp_path / f"a.{ending}")
    assert run.code == 0
    for name, wanted in (("happy", {12: 1, 25: 1}), ("AU26_0.8", {26: 0.8})):
        got, true = flatten(mien.load(tmp_path / f"a-{name}.{ending}")), flatten(rig, shapes_of(wanted))
        np.testing.assert_allclose(got.positions[got.triangles], true.positions[true.triangles], atol=1e-6)


def test_the_function_writes_what_the_command_does(rig, tmp_path):
    posed = pose(rig, ["happy", "sad"], output=tmp_path / "a.ply")
    assert {tmp_path / "a-happy.ply", tmp_path / "a-sad.ply"} <= set(posed.written) == set(tmp_path.iterdir())
    assert [one["name"] for one in posed.expressions] == ["happy", "sad"]
    assert_shows(posed, rig, shapes_of({12: 1, 25: 1}))
    with pytest.raises(InputError, match="one expression"):
        pose(rig, ["happy", "sad"])


def test_the_bundled_head_and_its_sheet(cli, tmp_path):
    run = cli("expression", "pose", "--as", "awed", "--intensity", 0.5, "-o", tmp_path / "a.glb", "--json")
    assert json.loads(run.out)["expressions"][0]["shapes"]["eyeWideLeft"] == 0.5
    assert_valid(tmp_path / "a.glb")
    assert cli("expression", "pose", "--as", "neutral", "--as", "happy", "-o", tmp_path / "a.png").code == 0
    sheet = np.array(Image.open(tmp_path / "a.png"))
    smile = mien.head_model().expression.names.index("mouthSmileLeft")
    calm, happy = (mien.fit_photo(tile.copy()).expression[smile] for tile in np.hsplit(sheet[:SIDE], 2))
    assert calm < 0.2 < 0.5 < happy
    assert sheet[SIDE:].min() < 60  # the captions


@pytest.mark.parametrize(
    ("words", "name", "cause"),
    [
        (["--as", "hapy"], "a.glb", "did you mean 'happy'"),
        (["--as", "11"], "a.glb", "AU11 has no ARKit shape"),
        (["--as", "12:2"], "a.glb", "from 0 to 1"),
        (["--as", "12:0,6"], "a.glb", "not a list of units"),
        (["--as", "sad", "--intensity", "nan"], "a.glb", "from 0 to 1"),
        (["--as", "sad", "--animate"], "a.obj", "no animations"),
        (["--as", "sad", "--animate", "--bake"], "a.glb", "cannot be animated"),
        (["--as", "sad"], "a.txt", "cannot write"),
        (["--as", "sad"], "rig.glb", "is an input"),
    ],
)
def test_bad_input_gets_one_line(cli, rig_file, words, name, cause):
    run = cli("expression", "pose", rig_file, *words, "-o", rig_file.with_name(name))
    assert (run.code, len(run.errors)) == (1, 1)
    assert cause in run.errors[0]
    assert list(rig_file.parent.iterdir()) == [rig_file]


def test_a_real_avatar_has_every_shape(tmp_path):
    poser = Poser(shared("heads/avatar.glb"), "all")
    assert not any(poser.lacking.values())
    assert len(saved(next(poser.assets(animate=True)), tmp_path / "a.glb").document["animations"]) == 25
