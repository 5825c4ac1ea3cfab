import json
from functools import cache

import numpy as np
import pytest
from outside import shared
from scipy.spatial.transform import Rotation

import mien
from mien.asset import flatten
from mien.errors import InputError, MienWarning
from mien.face.photo_fit.angles import rotation_of
from mien.face.synthesis.portraits import Setting, Studio, sitter
from mien.geometry.measure import area_vectors
from mien.io.images import encode_image
from mien.io.tables.reading import read_table
from mien.names import NAMES
from mien.shape import lift, train_lift
from mien.shape.data.landmark_tables import LandmarkTable, encode_landmark_table, holds_landmarks, read_landmark_table
from mien.shape.lifting.fitting import _Solver, sizes_of
from mien.shape.lifting.learning import Recipe, learn, symmetry

TWO = np.array([[[1.5, 2], [3, 4], [5, 6]], [[7, 8], [np.nan] * 2, [-9, 10]]])
FORMS = {
    "wide.csv": "id,sex,x0,y0,x1,y1,x2,y2\n01,f,1.5,2,3,4,5,6\n02,m,7,8,NA,1,-9,10",
    "blocks.csv": "Title\n\nID;X_1;X_2;X_10;Y_1;Y_2;Y_10\n01;1,5;3;5;2;4;6\n02;7;;-9;8;;10",
    "named.tsv": "who\ta.x\ta.y\tB X (px)\tB Y (px)\tcX\tcY\tsex\n01\t1.5\t2\t3\t4\t5\t6\tf\n02\t7\t8\t\t\t-9\t10\tm",
    "long.csv": "id,landmark,x,y\n01,a,1.5,2\n01,b,3,4\n01,c,5,6\n02,c,-9,10\n02,a,7,8",
    "unlabelled.csv": "id,x,y\n01,1.5,2\n01,3,4\n01,5,6\n02,7,8\n02,,\n02,-9,10",
    "dig.tps": "LM=3\n3 4\n6 8\n10 12\nID=01\nSCALE=0,5\nlm=3\n7 8\n-1 -1\n-9 10\nID=02\nSCALE=1",
}


@cache
def heads(count=120, dense=False):
    """In pixels, with y down and z towards the camera."""
    model, random = mien.head_model(), np.random.default_rng(5)
    anchors = model.dense["colour"] if dense else model.landmarks
    sliders = np.array([model.prior.sample(10_000 + at) for at in range(count)])
    shapes = anchors.on(model.vertices) + np.tensordot(sliders, anchors.on(model.identity.offsets), 1)
    turns = np.array([rotation_of(*angles) for angles in random.uniform(-1, 1, (count, 3)) * (60, 20, 30)])
    return (shapes - shapes.mean(axis=1, keepdims=True)) @ turns.mT * (2000, -2000, 2000) + (300, 400, 0)


@cache
def trained():
    return train_lift(LandmarkTable(None, NAMES, heads()[:100]), folds=2)


def error(found, truth):
    return np.sqrt((((found[..., 2] - truth[..., 2]).std(axis=1) / sizes_of(truth)) ** 2).mean())


def named(points):
    return LandmarkTable(None, NAMES, points)


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else encode_landmark_table(content))
    return path


@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_the_same_and_survives_writing(name, tmp_path):
    table = read_landmark_table(path := written(tmp_path / name, FORMS[name]))
    again = read_landmark_table(written(tmp_path / "again.csv", table))
    assert holds_landmarks(path)
    assert (table.ids, table.names) == (["01", "02"], again.names) == (again.ids, table.names)
    np.testing.assert_array_equal([table.points, again.points], [TWO, TWO])


def test_single_shapes_openface_and_other_features(tmp_path):
    for text in ("x,y\n1.5,2\n3,4\n5,6", "name,x,y\na,1.5,2\nb,3,4\nc,5,6"):
        table = read_landmark_table(written(tmp_path / "one.csv", text))
        assert (table.ids, table.points.tolist()) == (None, TWO[:1].tolist())
    table = read_landmark_table(written(tmp_path / "one.json", '{"landmarks": {"Nose Tip": [1, 2]}}'))
    assert (table.names, np.nansum(table.points[0, NAMES.index("nose_tip")])) == (NAMES, 3)
    header = ", ".join(["frame", *(f"{axis}_{at}" for axis in "xyXYZ" for at in range(3))])
    path = written(tmp_path / "openface.csv", f"{header}\n{', '.join(map(str, range(16)))}")
    assert read_landmark_table(path).points[0, 0].tolist() == [7, 10, 13]
    assert read_landmark_table(path, pixels=True).points[0, 0].tolist() == [1, 4]
    assert not holds_landmarks(written(tmp_path / "sizes.csv", "sex,city,index,breadth\nf,a,1,2"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "x0,y0,x1,y1,x2,y2,x3\n1,2,3,4,5,6,7", "no y"),
        ("a.csv", "x0,y0,x1,y1,x2,y2\n1,2,3,four,5,6", "line 2"),
        ("a.csv", "landmark,x,y\na,1,2\nb,1,2\na,1,2", "again"),
        ("a.csv", "x0_px,x0_mm,y0,x1,y1,x2,y2\n1,1,2,3,4,5,6", "another unit"),
        ("a.tps", "=3", "starts with LM="),
        ("a.tps", "LM=4\n1 2\n3 4\n5 6", "announces 4"),
        ("a.json", '{"a": [1, 2], "b": [1, 2, 3], "c": [1, 2]}', "z for all"),
    ],
)
def test_unclear_files_are_refused(name, text, message, tmp_path):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_landmark_table(written(tmp_path / name, text))


def test_bundled_models_recover_depth_whichever_way_the_axes_run():
    truth = heads()[:30]
    found = lift(named(truth[..., :2])).points
    assert error(found, truth) < 0.07
    np.testing.assert_array_equal(found[..., :2], truth[..., :2])
    for change in ([[1, 0], [0, -1]], [[-1, 0], [0, 1]], [[0.006, 0.008], [-0.008, 0.006]]):
        moved = lift(named(truth[..., :2] @ change + 50)).points[..., 2] / np.linalg.norm(change[0])
        np.testing.assert_allclose(moved, found[..., 2], atol=1e-3)
    assert error(lift(heads(8, dense=True)).points, heads(8, dense=True)) < 0.08


@pytest.mark.parametrize("down", [1, -1])
@pytest.mark.parametrize("yaw", [-95, 95])
def test_a_lone_profile_is_not_turned_inside_out(yaw, down):
    model = mien.head_model()
    truth = (model.landmarks.on(model.vertices) @ rotation_of(yaw).T * (1, down, 1))[None]
    assert error(lift(named(truth)).points, truth) < 0.15


def test_a_trained_model_bears_noise_and_gaps_and_knows_its_error():
    truth, random = heads()[100:], np.random.default_rng(0)
    assert error(lift(truth, model=trained()).points, truth) < trained().training["depth_rmse"] * 1.3 < 0.05
    flat = truth[..., :2] + 0.02 * sizes_of(truth)[:, None, None] * random.standard_normal((20, 32, 2))
    flat[gaps := random.random((20, 32)) < 0.3] = np.nan
    found = lift(flat, model=trained()).points
    assert error(found, truth) < 0.08
    assert np.abs(found - truth)[gaps, :2].mean() < 0.04 * sizes_of(truth).mean()


def test_training_takes_gaps_and_any_axes():
    random = np.random.default_rng(1)
    shapes = heads()[:60] * (1, 1, -1) @ Rotation.from_rotvec(random.normal(0, 2, (60, 3))).as_matrix()
    gappy = np.where(random.random((50, 32, 1)) < 0.1, np.nan, shapes[:50])
    assert error(lift(shapes[50:], model=train_lift(gappy, folds=2)).points, shapes[50:]) < 0.08
    with pytest.raises(InputError, match="no z"):
        train_lift(shapes[..., :2])


def test_symmetry_pairs_the_sides_or_nothing():
    assert NAMES[symmetry(trained().mean)[0][NAMES.index("eye_left")]] == "eye_right"
    assert symmetry(np.random.default_rng(0).normal(0, 0.58, (32, 3))) is None


def test_kept_products_equal_the_sum_over_points():
    solver, axes = _Solver(trained()), np.array([rotation_of(30, 10, 5)[:2]] * 3)
    seen = np.arange(32) < np.array([[32], [25], [6]])
    rows = ((trained().modes @ axes[0].T) * seen[:, None, :, None]).reshape(3, -1, 64)
    np.testing.assert_allclose(solver._mode_products(axes, seen), rows @ rows.mT, atol=1e-12)


def test_points_are_matched_by_name():
    points = dict(zip(NAMES[::-1], heads()[0, ::-1], strict=True))
    with pytest.warns(MienWarning, match="left out: ear"):
        np.testing.assert_allclose(lift(points | {"ear": (0, 0, 0)}).points, lift(named(heads()[:1])).points)
    with pytest.raises(InputError, match="--train"):
        lift(heads()[:, :20])
    with pytest.raises(InputError, match="has 20 points and the model has 32"):
        lift(heads()[:, :20], model=trained())


def test_a_stray_point_is_named():
    flat = heads()[0, :, :2].copy()
    flat[NAMES.index("nose_tip")] = 0
    assert lift(named(flat[None])).errors[0].startswith("point nose_tip is far")


def test_bad_shapes_fail_alone(cli, tmp_path):
    flat = heads()[:5, :, :2].copy()
    flat[1, 4:], flat[2], flat[3] = np.nan, 0.1, np.random.default_rng(0).permutation(flat[3])
    source = written(tmp_path / "in.csv", LandmarkTable(["007", "b", "c", "d", "e"], NAMES, flat))
    done = cli("shape", "lift", source, "-o", out := tmp_path / "out.csv")
    assert (done.code, len(done.errors)) == (1, 3)
    assert [text[:12] for text in read_table(out).column("error")] == [
        "", "has 4 of the", "its points l", "its points a", "",
    ]  # fmt: skip
    assert read_landmark_table(out).ids[0] == "007"
    assert error(read_landmark_table(out).points[[0, 4]], heads()[[0, 4]]) < 0.08
    assert "holds one face" in cli("shape", "lift", source, "-o", tmp_path / "out.glb").errors[0]
    assert "is an input" in cli("shape", "lift", source, "-o", source).errors[0]


def test_training_and_lifting_by_command(cli, tmp_path):
    table, model = written(tmp_path / "3d.csv", named(heads()[:20])), tmp_path / "model.npz"
    done = cli("shape", "lift", "--train", table, "-o", model, "--folds", 2, "--json", "--report", tmp_path / "r.html")
    assert 0 < json.loads(done.out)["depth_rmse"] < 0.15
    one = written(tmp_path / "2d.csv", named(heads()[-1:, :, :2]))
    assert cli("shape", "lift", one, "--model", model, "-o", tmp_path / "one.json").code == 0
    assert error(read_landmark_table(tmp_path / "one.json").points, heads()[-1:]) < 0.15
    np.savez(model, **{**np.load(model), "version": 2})
    assert "later version" in cli("shape", "lift", one, "--model", model, "--json").errors[0]


def test_a_photo_gives_an_upright_mesh_that_faces_out(tmp_path):
    studio, path = Studio(), tmp_path / "face.png"
    path.write_bytes(encode_image(studio.photograph(studio.scene(sitter(0)), Setting(yaw=15)), "PNG"))
    lift(path).save(tmp_path / "face.glb")
    mesh = flatten(mien.load(tmp_path / "face.glb"))
    nose, chin, forehead = mesh.positions[[4, 152, 10]]
    assert forehead[1] > nose[1] > chin[1]
    assert nose[2] > max(chin[2], forehead[2])
    assert (area_vectors(mesh.positions, mesh.triangles)[:, 2] > 0).mean() > 0.85
    assert [bool(text) for text in lift([path, tmp_path / "absent.png"]).errors] == [False, True]


def test_aflw2000():
    table = read_landmark_table(shared("shapes/aflw2000-landmarks.csv"))
    known, new = table.points[:500], table.points[500:600]
    assert error(lift(new, model=learn(table.names, known, Recipe())).points, new) < 0.025
    assert error(lift(new).points, new) < 0.3
