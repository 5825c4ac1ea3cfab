from dataclasses import replace

import numpy as np
import pytest
from characters import PAYLOAD, bent
from meshes import grid, open_edges
from outside import saved, shared
from scipy.spatial import KDTree

import mien
from mien.asset import flatten
from mien.asset.formats.build import mesh_asset
from mien.errors import InputError
from mien.face.landmarks.points import head_camera
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import areas
from mien.render import Scene

TEETH, EYES = 1, 3  # pieces
BLINK = {"eyeBlinkLeft": 1, "eyeBlinkRight": 1}


@pytest.fixture(scope="module")
def reduced(character, face, tmp_path_factory):
    return saved(mien.lod(character, triangles=3000, landmarks=face), tmp_path_factory.mktemp("rig") / "a.glb")


def pixels_of(asset, piece, face, morphs):
    surface = flatten(asset, morphs).moved(face.from_world)
    seen = Scene(surface).fragments(head_camera())
    return np.isin(surface.pieces[seen.triangle[seen.covered]], piece).sum()


def gaps(source, result, morphs=None):
    ours, theirs = flatten(result, morphs), flatten(source, morphs)
    return TriangleTree(ours.positions, ours.triangles).closest(theirs.positions).distance


def with_target(asset, offsets, **mesh):
    part = replace(asset.parts[0], targets=({"POSITION": offsets.astype(np.float32)},))
    return replace(asset, parts=(part,), document={**asset.document, "meshes": [{"primitives": [], **mesh}]})


def test_everything_comes_through(character, reduced):
    assert 2970 <= reduced.triangle_count <= 3000
    for key in ("nodes", "meshes", "skins", "animations", "materials", "extensions", "extras"):
        assert reduced.document[key] == character.document[key]
    assert reduced.views[3] == PAYLOAD
    for before, after in zip(character.parts, reduced.parts, strict=True):
        assert (set(after.attributes), len(after.targets), after.other) == (
            set(before.attributes),
            len(before.targets),
            before.other,
        )
    skin = reduced.parts[0].attributes
    assert np.median(np.abs(skin["TEXCOORD_1"] - (skin["POSITION"][:, :2] * 2 + 0.5))) < 2e-3
    assert np.abs(np.einsum("ij,ij->i", skin["TANGENT"][:, :3], skin["NORMAL"])).max() < 1e-4


def test_lids_close_and_lips_seal_and_part(character, reduced, face):
    def shown(asset, piece, morphs):
        return pixels_of(asset, piece, face, morphs)

    assert shown(reduced, EYES, {}) == pytest.approx(shown(character, EYES, {}), rel=0.1)
    assert shown(reduced, EYES, BLINK) < shown(character, EYES, BLINK) + 0.03 * shown(character, EYES, {})
    assert shown(reduced, TEETH, {}) < shown(character, TEETH, {}) + 60
    assert shown(reduced, TEETH, {"jawOpen": 1}) == pytest.approx(shown(character, TEETH, {"jawOpen": 1}), rel=0.25)


def test_no_pose_opens_a_seam(character, reduced):
    every = dict.fromkeys(character.target_names(character.parts[0]), 0.3)
    assert len(open_edges(flatten(bent(reduced, "neck", 30), every))) == len(open_edges(flatten(reduced)))


def test_triangles_stay_where_only_a_target_needs_them():
    positions, triangles = grid(40)
    bump = 0.2 * np.exp(-((np.linalg.norm(positions - (0.3, 0.6, 0), axis=1) / 0.1) ** 2))
    sheet = with_target(mesh_asset(positions, triangles), bump[:, None] * (0, 0, 1))
    assert gaps(sheet, mien.lod(sheet, triangles=150, saliency="uniform"), {"0": 1}).max() < 0.015


def test_triangles_stay_where_only_a_joint_needs_them(character):
    positions, triangles = grid(40)
    share = np.clip((positions[:, 0] - 0.45) / 0.1, 0, 1)
    attributes = {
        "POSITION": positions[:, [1, 0, 2]] - (0.5, 1.05, 0),
        "WEIGHTS_0": np.c_[1 - share, share, 0 * share, 0 * share],
    }
    attributes = {name: values.astype(np.float32) for name, values in attributes.items()}
    attributes["JOINTS_0"] = np.tile(np.uint8([0, 1, 0, 0]), (len(share), 1))
    limb = replace(
        character, parts=(replace(character.parts[4], triangles=triangles.astype(np.int32), attributes=attributes),)
    )
    results = [
        mien.lod(asset, triangles=40, saliency="uniform")
        for asset in (limb, mesh_asset(attributes["POSITION"], triangles))
    ]
    at_joint = [np.sum(np.abs(result.parts[0].positions[:, 1] + 0.55) < 0.06) for result in results]
    assert at_joint[0] > at_joint[1] + 5
    assert gaps(bent(limb, "spine", 60), bent(results[0], "spine", 60)).mean() < 0.002


def test_lips_that_touch_exactly_are_not_welded():
    positions, triangles = grid(12)
    lips = mesh_asset(np.vstack([positions, positions - (0, 1, 0)]), np.vstack([triangles, triangles + len(positions)]))
    lower = np.isin(np.arange(len(lips.parts[0].positions)), lips.parts[0].triangles[len(triangles) :])
    surface = flatten(
        mien.lod(with_target(lips, lower[:, None] * (0, -0.5, 0)), triangles=20, saliency="uniform"), {"0": 1}
    )
    assert areas(surface.positions, surface.triangles).sum() == pytest.approx(2, abs=1e-3)


def test_a_default_weight_is_not_applied_twice():
    positions, triangles = grid(20)
    sheet = with_target(mesh_asset(positions, triangles), positions[:, :1] ** 2 * (0, 0, 1), weights=[0.5])
    result = mien.lod(sheet, triangles=100, saliency="uniform")
    assert max(gaps(sheet, result, morphs).max() for morphs in ({}, {"0": 0}, {"0": 1})) < 0.02  # twice would give 0.5


def test_the_faces_share_can_be_set(character, face):
    field = mien.saliency(character, landmarks=face).field
    for share in (0.3, 0.75):
        surface = flatten(mien.lod(character, triangles=3000, landmarks=face, face_share=share))
        values = field.at(surface.positions[surface.triangles].mean(axis=1))["simplification"]
        assert (values > 0.1).mean() == pytest.approx(share, abs=0.04)


def test_locked_parts_and_borders_stay_exactly(character, face):
    result = mien.lod(character, triangles=3000, landmarks=face, lock=["EYE*"], lock_border=["skin"])
    assert 2970 <= result.triangle_count <= 3000
    assert result.parts[EYES] is character.parts[EYES]
    necks = [
        sorted(open_edges(s.only(s.pieces == 0))) for s in (flatten(bent(a, "neck", 20)) for a in (character, result))
    ]
    assert np.allclose(*necks, atol=1e-7)
    with pytest.raises(InputError, match="no part is named 'hair'; the names are skin"):
        mien.lod(character, triangles=3000, lock=["hair"])


@pytest.mark.parametrize("settings", [{"symmetric": True}, {"bake_normals": True}, {"method": "remesh"}])
def test_every_way_keeps_the_rig(character, face, tmp_path, settings):
    result = saved(mien.lod(character, triangles=4000, landmarks=face, **settings), tmp_path / "a.glb")
    assert 3960 <= result.triangle_count <= 4000
    assert np.median(gaps(character, result, {"jawLeft": 1, "jawOpen": 1})[: len(character.parts[0].positions)]) < 1e-3


def test_a_real_avatar(tmp_path):
    source = mien.load(shared("heads/avatar.glb"))
    face = mien.landmarks(source)
    result = saved(mien.lod(source, ratio=0.25, landmarks=face), tmp_path / "a.glb")
    assert list(map(result.target_names, result.parts)) == list(map(source.target_names, source.parts))
    shares = [pixels_of(a, (0, 1), face, BLINK) / pixels_of(a, (0, 1), face, {}) for a in (source, result)]
    assert shares[1] == pytest.approx(shares[0], abs=0.03)


@pytest.mark.filterwarnings("ignore::mien.errors.MienWarning")
def test_a_partly_symmetric_rig_gets_no_cracks(character, face):
    skin = character.parts[0]
    dent = np.linalg.norm(skin.positions - (0.05, -0.03, 0), axis=1, keepdims=True) < 0.015
    noise = 1e-4 * np.sin(900 * skin.positions[:, [1, 0, 0]])
    dented = replace(
        skin, attributes={**skin.attributes, "POSITION": np.float32(skin.positions + noise + 0.003 * dent)}
    )
    source = replace(character, parts=(dented, *character.parts[1:]))
    result = mien.lod(source, triangles=4000, landmarks=face, symmetric=True)
    points = result.parts[0].positions
    assert (KDTree(points).query(points * (-1, 1, 1))[0] < 3e-4).mean() > 0.9
    for morphs in ({}, {"mouthLeft": 1, "eyeBlinkRight": 1}):
        surface = flatten(result, morphs)
        assert max(a[1] for a, _ in open_edges(surface.only(surface.pieces == 0))) < -0.12  # only the neck is open
