"""Whole characters: hands, layers, several faces, and assets without a face."""

import json
from dataclasses import replace

import numpy as np
import pytest
from figures import WRIST, dressed_figure, fingers_across, helmeted, side_by_side
from meshes import asset_of, ball
from scipy.ndimage import binary_dilation

import mien
from mien.asset import flatten, rig
from mien.errors import InputError, MienWarning, NoFaceError
from mien.face.landmarks.anatomy import Anatomy
from mien.face.landmarks.points import HEAD_CENTRE, head_camera
from mien.geometry.measure import area_vectors, normalised, transform
from mien.optimizer.metrics.asset_metric import AssetMetric
from mien.render import Camera, Scene, orbit
from mien.render.splats import draw_splats


def anatomy(asset, *faces):
    return Anatomy(asset, flatten(asset), faces)


@pytest.fixture(scope="module")
def figure(small):
    return dressed_figure(small)


@pytest.fixture(scope="module")
def coarse(figure, face):
    return mien.lod(figure, triangles=2500, landmarks=face)


def test_hands_are_found_by_their_shape(figure, character, face):
    points, hands = flatten(figure).positions, anatomy(figure, face).hands
    assert sorted(np.sign(points[hand, 0].mean()) for hand in hands) == [-1, 1]
    for hand in hands:
        assert np.abs(points[hand, 0]).min() == pytest.approx(WRIST, abs=0.05)
        assert np.abs(points[hand, 0]).max() == np.abs(points[:, 0]).max()
    assert anatomy(character, face).hands == ()


@pytest.mark.parametrize(("name", "found"), [("LeftHand", 1), ("hand.l", 1), ("Bip01 L Hand", 1), ("handle", 0)])
def test_hands_are_found_by_their_joint(character, face, name, found):
    nodes = [{**node, "name": name} if node["name"] == "neck" else node for node in character.document["nodes"]]
    assert len(anatomy(replace(character, document={**character.document, "nodes": nodes}), face).hands) == found


def test_fingers_stay_apart(figure, coarse, face):
    assert [fingers_across(flatten(asset), side) for asset in (figure, coarse) for side in (1, -1)] == [5] * 4
    plain = mien.lod(figure, triangles=2500, saliency="uniform")
    ours, theirs = mien.compare(figure, coarse, plain, landmarks=face).results
    assert 0 < ours["hands"] < 0.6 * theirs["hands"]


def test_fingers_stay_apart_under_a_painted_map(figure, face, tmp_path):
    mien.saliency(figure, kind="simplification", landmarks=face, output=tmp_path / "map.npy")
    level = flatten(mien.lod(figure, triangles=2500, landmarks=face, saliency=tmp_path / "map.npy"))
    assert [fingers_across(level, side) for side in (1, -1)] == [5, 5]


def test_skin_stays_under_a_shirt(figure, coarse):
    def bare(asset):
        surface = flatten(asset)
        cameras = [Camera(np.array([0, -0.6, -0.08]), orbit(yaw), 0.3, (200, 200)) for yaw in range(10, 360, 70)]
        shown = np.concatenate([seen.triangle[seen.covered] for seen in map(Scene(surface).fragments, cameras)])
        return np.mean(surface.pieces[shown] == len(surface.materials) - 2)

    assert bare(figure) < 0.001
    assert bare(coarse) < 0.003 < 0.01 < bare(mien.lod(figure, triangles=2500, saliency="uniform"))


def test_pupils_stay_on_a_rigged_head_of_1000_triangles(head, face):
    rigged = mien.head_model().asset(texture=head.images[0], rigged=True)
    scenes = [
        Scene(flatten(own).moved(face.from_world)) for own in (rigged, mien.lod(rigged, triangles=1000, landmarks=face))
    ]
    for x in (-0.5, 0.5):
        source, lod = (scene.render(Camera(np.array([x, 0, 0]), orbit(), 0.1, (16, 16))).colour for scene in scenes)
        assert source.mean() < 0.4 and abs(lod.mean() - source.mean()) < 0.05


def test_body_sees_lost_legs_and_a_skin_that_only_fails_in_motion(character, face):
    *head, body = character.parts
    legless = replace(body, triangles=body.triangles[body.positions[body.triangles, 1].min(axis=1) > -1])
    stiff = replace(body, attributes={**body.attributes, "JOINTS_0": 0 * body.attributes["JOINTS_0"]})
    candidates = [replace(character, parts=(*head, own)) for own in (body, legless, stiff)]
    same, short, rigid = mien.compare(character, *candidates, landmarks=face).results
    assert same["body"] == 0 and "hands" not in same
    assert short["face"] == 0 and short["body"] > 0.1
    assert rigid["face"] < 1e-4 and rigid["body"] > 0.02


def test_a_rig_is_matched_without_its_names_and_one_without_a_rig_is_judged_at_rest(character, face):
    nodes = [{key: value for key, value in node.items() if key != "name"} for node in character.document["nodes"]]
    nameless, surface = replace(character, document={**character.document, "nodes": nodes}), flatten(character)
    assert rig.same_joints(character, nameless) == {5: 5, 6: 6, 7: 7}
    still = asset_of(surface.positions, surface.triangles)
    assert rig.same_joints(character, still) is None
    assert mien.compare(still, character, landmarks=face).results[0]["body"] == pytest.approx(
        mien.compare(character, still, landmarks=face).results[0]["body"], rel=0.01
    )


@pytest.mark.parametrize("seed", range(2))
def test_expressions_are_found_whatever_they_are_called(character, face, seed):
    names = character.target_names(character.parts[0])
    aliases = dict(zip(names, (f"shape{k}" for k in np.random.default_rng(seed).permutation(len(names))), strict=True))
    aliases["jawLeft"] = "jawOpen"  # a name that promises what the target does not do
    meshes = [
        {**mesh, "extras": {"targetNames": [aliases[name] for name in mesh["extras"]["targetNames"]]}}
        if "extras" in mesh
        else mesh
        for mesh in character.document["meshes"]
    ]
    found = anatomy(replace(character, document={**character.document, "meshes": meshes}), face).expressions
    wanted = {
        "blink": ("eyeBlinkLeft", "eyeBlinkRight"),
        "smile": ("mouthSmileLeft", "mouthSmileRight"),
        "jaw open": ("jawOpen",),
    }
    assert found == {expression: {aliases[name]: 1 for name in own} for expression, own in wanted.items()}


@pytest.mark.parametrize("scale", [1, 0.7])
def test_two_faces_each_get_their_share(small, face, scale):
    both = side_by_side(small, scale)
    maps = mien.saliency(both, kind="simplification")
    sizes = sorted(own.eye_distance / face.eye_distance for own in maps.anatomy.faces)
    assert sizes == pytest.approx([scale, 1], rel=0.03)
    (alone,) = mien.compare(small, mien.lod(small, triangles=1500, landmarks=face), landmarks=face).results
    verdicts = AssetMetric(maps).heads(mien.lod(both, triangles=3000, landmarks=maps.anatomy.faces))
    assert max(verdict.face for verdict in verdicts) < 1.25 * alone["face"]


def test_a_landmark_file_holds_several_faces(cli, small, tmp_path):
    mien.save(both := side_by_side(small), tmp_path / "two.glb")
    assert "Found 2 faces" in cli("landmarks", tmp_path / "two.glb", "-o", tmp_path / "two.json").out
    stored = json.loads((tmp_path / "two.json").read_text())
    noses = [entry["landmarks"]["nose_tip"] for entry in (stored, *stored["other_faces"])]
    assert stored["version"] == 2 and abs(noses[0][0] - noses[1][0]) > 0.25
    read = mien.faces(both, landmarks=tmp_path / "two.json")
    assert np.allclose([own.landmarks["nose_tip"] for own in read], noses)
    with pytest.raises(InputError, match="other_faces must be a list"):
        mien.faces(both, landmarks={**stored, "other_faces": stored["other_faces"][0]})
    assert len(mien.faces(small)) == 1


def test_a_helmet_takes_its_head_from_the_rig(character, tmp_path):
    knight = helmeted(character)
    with pytest.warns(MienWarning, match="head that its rig names") as said:
        result = mien.optimize(knight, tmp_path, triangles=[1000])
    assert len(said) == 1 and (result["found"], result["faces"]) == ("head", 0)
    assert "face" not in result["lods"][0] and 0 < result["lods"][0]["body"] < 0.2
    assert not (tmp_path / "landmarks.json").exists()
    ours, plain = mien.load(tmp_path / "head-lod1.glb"), mien.lod(knight, triangles=1000, saliency="uniform")
    assert len(ours.parts[0].triangles) > 1.5 * len(plain.parts[0].triangles)
    with pytest.raises(NoFaceError):
        mien.landmarks(knight)


@pytest.mark.parametrize(
    ("extension", "bones", "ahead"),
    [("VRMC_vrm", {"head": {"node": 7}}, 1), ("VRM", [{"bone": "head", "node": 7}], -1)],
)
def test_a_vrm_names_its_head_and_its_front(character, extension, bones, ahead):
    document = {**character.document, "extensions": {extension: {"humanoid": {"humanBones": bones}}}}
    knight = replace(helmeted(character), document=document)
    (head,) = Anatomy.of(knight, flatten(knight), []).heads
    assert transform(head.frame, np.array(HEAD_CENTRE)) == pytest.approx((0, 0, -0.08), abs=0.02)
    assert np.sign(head.frame[2, 2]) == ahead
    assert 0.2 < Scene(flatten(knight)).fragments(head.in_world(head_camera())).covered.mean() < 0.7


def test_every_command_takes_an_asset_without_a_head(cli, tmp_path):
    points, triangles = ball(3)
    mien.save(asset_of(points * (1, 0.7, 0.8), triangles, COLOR_0=np.abs(points)), source := tmp_path / "pot.glb")
    for words in (
        ("optimize", "-o", tmp_path / "all", "--triangles", "800"),
        ("lod", "-o", tmp_path / "lod.glb", "--max-error", "0.03"),
        ("texture", "-o", tmp_path / "texture.glb", "--size", "64", "--report", tmp_path / "texture.html"),
        ("splat", "-o", tmp_path / "pot.ply", "--count", "900", "--steps", "0", "--report", tmp_path / "splat.html"),
    ):
        run = cli(words[0], source, *words[1:])
        assert run.code == 0 and len(run.errors) == 1 and "visibility alone" in run.errors[0]
    assert 0.02 < mien.compare(source, tmp_path / "lod.glb").results[0]["body"] <= 0.03
    run = cli("optimize", source, "-o", tmp_path / "even", "--triangles", "800", "--saliency", "uniform")
    assert (run.code, run.errors) == (0, [])
    assert cli("landmarks", source).code != 0


def test_a_faceted_style_stays_faceted():
    points, triangles = ball(3)
    normals = normalised(area_vectors(points, triangles)), np.repeat(np.arange(len(triangles)), 3).reshape(-1, 3)
    (part,) = mien.lod(asset_of(points, triangles, NORMAL=normals), triangles=600, saliency="uniform").parts
    corners = part.attributes["NORMAL"][part.triangles]
    assert np.abs(corners - corners[:, :1]).max() < 1e-3
    assert np.einsum("ij,ij->i", corners[:, 0], normalised(area_vectors(part.positions, part.triangles))).min() > 0.97


def test_heights_fall_even_where_one_part_sets_the_gap(figure, face):
    levels = mien.lod_chain(figure, triangles=[1510, 1505, 1500], saliency="uniform")
    assert levels[0].screen_height > levels[1].screen_height > levels[2].screen_height


def test_no_splat_seed_stands_out_of_the_head(head, face, surface):
    splats = mien.splat(head, count=20_000, steps=0, landmarks=face)
    assert splats.scales.max() < 12 * np.median(splats.scales.max(axis=1))
    for yaw in (0, 60, 90):
        camera = face.in_world(head_camera(yaw, pixels=128))
        near = binary_dilation(Scene(surface).render(camera).coverage > 0, iterations=3)
        assert draw_splats(splats, camera).coverage[~near].max() < 0.5
