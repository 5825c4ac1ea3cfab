import json
from dataclasses import replace

import numpy as np
import pytest
from meshes import ball, teapot
from outside import shared
from scipy.spatial.transform import Rotation

import mien
from mien.asset import flatten
from mien.asset.formats.build import mesh_asset
from mien.errors import InputError, NoFaceError
from mien.face.landmarks.landmark_file import encode_landmarks
from mien.face.landmarks.points import EYES, NAMES, head_camera
from mien.face.landmarks.search import LAYERS, _untangled
from mien.face.photo_fit.networks import detect, mark
from mien.geometry.adjacency import border_edges, components
from mien.geometry.measure import areas, transform
from mien.render import Scene


def millimetres(face, truth):
    return np.linalg.norm(face.points - truth, axis=1) * 63 / np.linalg.norm(np.subtract(*truth[EYES]))


def test_the_model_has_its_shapes_and_one_clean_neck():
    model = mien.head_model()
    assert len(model.expression.names) == 52
    assert {"sex", "age", "nose-hump"} <= set(model.identity.names)
    rim = border_edges(model.triangles[model.parts == "skin"])
    assert len(set(components(np.c_[rim, rim[:, 0]], len(model.vertices))[rim[:, 0]])) == 1
    points = dict(zip(NAMES, model.landmarks.on(model.vertices), strict=True))
    assert points["eye_left"][0] > 0
    assert np.allclose(points["jaw_joint_left"] * (-1, 1, 1), points["jaw_joint_right"], atol=1e-4)
    assert model.shape(expression={"jawOpen": 1})[:, 1].mean() < model.vertices[:, 1].mean()


@pytest.mark.parametrize("reach", ["near", "far"])
def test_the_networks_find_a_face_in_a_wide_picture(surface, face, reach):
    camera = head_camera(pixels=400)
    image = np.pad(Scene(surface.moved(face.from_world)).render(camera).colour, ((0, 0), (250, 0), (0, 0)))
    (found,) = detect(image, reach=reach)
    marks = mark(image, mark(image, found.crop).crop())
    expected = camera.project(transform(face.from_world, face.dense))[:, :2] + (250, 0)
    assert np.linalg.norm(marks.points[:, :2] - expected, axis=1).mean() < 5


@pytest.mark.parametrize("seed", range(6))
def test_any_axes_units_and_identity_without_a_texture(seed):
    model, random = mien.head_model(smooth=True), np.random.default_rng(seed)
    shape = model.shape(np.random.default_rng(100 + seed).normal(0, 0.25, len(model.identity.names)))
    shape = Rotation.random(rng=random).apply(shape + random.normal(size=3)) * 10 ** random.uniform(-3, 3)
    errors = millimetres(mien.landmarks(mesh_asset(shape, model.triangles)), model.landmarks.on(shape))
    assert errors.mean() < 2.5
    assert errors.max() < 8


def test_on_a_whole_figure(character):
    model = mien.head_model()
    assert millimetres(mien.landmarks(character), model.landmarks.on(model.vertices)).mean() < 2.5


@pytest.mark.parametrize("fault", ["inside out", "reversed copies", "on a floor", "front only"])
def test_untidy_meshes(fault):
    model = mien.head_model()
    points, triangles = model.vertices, model.triangles
    floor = len(points) + np.array([[0, 1, 2]])
    triangles = {
        "inside out": triangles[:, ::-1],
        "reversed copies": np.vstack([triangles, triangles[:, ::-1]]),
        "on a floor": np.vstack([triangles, floor]),
        "front only": triangles[points[triangles][..., 2].min(axis=1) > -0.08],
    }[fault]
    asset = mesh_asset(np.vstack([points, [[-9, -0.2, -9], [0, -0.2, 9], [9, -0.2, -9]]]), triangles)
    assert millimetres(mien.landmarks(asset), model.landmarks.on(points)).mean() < 3


def test_no_guess_without_a_face():
    model = mien.head_model()
    back = mesh_asset(model.vertices, model.triangles[model.vertices[model.triangles][..., 2].max(axis=1) < -0.06])
    for asset in (teapot(), mesh_asset(*ball()), back, mesh_asset(np.eye(3), np.array([[0, 1, 2]]))):
        with pytest.raises(NoFaceError):
            mien.landmarks(asset)


def test_a_corrected_file_is_kept_exactly(head, face, tmp_path):
    content = json.loads(encode_landmarks(face))
    content["landmarks"]["Nose Tip"] = moved = np.add(content["landmarks"].pop("nose_tip"), (0.002, 0, 0)).tolist()
    (tmp_path / "l.json").write_text(json.dumps(content), encoding="utf-8-sig")
    corrected = mien.landmarks(head, landmarks=tmp_path / "l.json")
    assert np.allclose(corrected.landmarks["nose_tip"], moved, atol=1e-9)
    assert np.allclose(corrected.frame, face.frame, atol=1e-3)


def test_four_points_are_enough(head, face):
    given = {name: face.landmarks[name] for name in ("eye_left", "eye_right", "nose_tip", "lip_bottom")}
    assert millimetres(mien.landmarks(head, landmarks=given), face.points).mean() < 2.5


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda points: {name: point * 1000 for name, point in points.items()}, "world coordinates and units"),
        (lambda points: {name: point * (-1, 1, 1) for name, point in points.items()}, "subject's own"),
        (lambda points: {**points, "nose_tap": [0, 0, 0]}, "did you mean 'nose_tip'"),
        (lambda points: {**points, "nose_tip": [0, np.nan, 0]}, "three finite numbers"),
        (lambda points: {"nose_tip": points["nose_tip"]}, "at least 4"),
        (lambda points: dict.fromkeys(points, (0, 0, 0)), "one line"),
        (lambda points: {"version": 3, "landmarks": points}, "upgrade"),
    ],
)
def test_bad_landmarks_name_the_cause(head, face, spoil, cause):
    with pytest.raises(InputError, match=cause):
        mien.landmarks(head, landmarks=spoil(face.landmarks))


@pytest.mark.filterwarnings("ignore::mien.errors.MienWarning")
def test_on_real_heads():
    truth = json.loads(shared("heads/head1.landmarks.json").read_text())["landmarks"]
    errors = millimetres(mien.landmarks(shared("heads/head1.obj")), np.array([truth[name] for name in NAMES]))
    assert errors.mean() < 3.5
    assert errors.max() < 12
    avatar = mien.load(shared("heads/avatar.glb"))
    surface = flatten(avatar)
    eyeballs = [surface.positions[surface.piece(piece)[0]].mean(axis=0)[:2] for piece in (1, 0)]
    assert np.abs(mien.landmarks(avatar).points[EYES, :2] - eyeballs).max() < 0.006


def test_the_search_thins_a_tangle_and_leaves_a_head_whole(surface):
    picture = np.ptp(surface.positions, axis=0).max() ** 2
    assert _untangled(surface, picture) is surface
    strays = np.random.default_rng(0).integers(len(surface.positions), size=(20_000, 3), dtype=np.int32)
    pieces = np.r_[surface.pieces, np.zeros(len(strays), np.int32)]
    kept = _untangled(replace(surface, triangles=np.vstack([surface.triangles, strays]), pieces=pieces), picture)
    assert (kept.triangles[: len(surface.triangles)] == surface.triangles).all()
    assert 0.99 * LAYERS < areas(kept.positions, kept.triangles).sum() / picture <= LAYERS
