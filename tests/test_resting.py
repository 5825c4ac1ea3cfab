import csv
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from outside import shared

import mien
from mien.asset import flatten
from mien.errors import InputError, MienWarning
from mien.expression import pose, resting
from mien.face.landmarks.landmark_file import encode_landmarks
from mien.face.measures.resting import Population, proportions, resting_score
from mien.face.photo_fit.angles import rotation_of
from mien.face.synthesis.portraits import Setting, Studio
from mien.io.images import encode_image
from mien.io.tables import encode_csv
from mien.render import Scene

MODEL = mien.head_model()
SHAPES = {"wide": (1.15, 1, 1), "plain": (1, 1, 1), "long": (1, 1.1, 1)}
quick = settings(max_examples=25, deadline=None, derandomize=True)
seeds, angles = st.integers(0, 10**6), st.floats(-180, 180)


def photo(asset, **setting):
    return encode_image(Studio().photograph(Scene(flatten(asset)), Setting(**setting)))


@pytest.fixture(scope="module")
def folder(small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("resting")
    for name, scale in SHAPES.items():
        asset = MODEL.asset(MODEL.vertices * scale, texture=small.images[0])
        mien.save(asset, folder / f"{name}.gltf")  # with its texture beside it
        (folder / f"{name}.png").write_bytes(photo(asset))
    return folder


@given(seeds)
@quick
def test_lengthening_moves_any_face_steadily_to_sad_and_widening_to_angry(seed):
    vertices, steps = MODEL.shape(MODEL.prior.sample(seed)), np.linspace(-0.15, 0.15, 7)[:, None, None]
    assert (np.diff(resting_score(vertices * (1 + steps * (0, 1, 0)))) > 0.5).all()
    assert (np.diff(resting_score(vertices * (1 + steps * (1, 0, 0)))) < -0.5).all()


@given(angles, angles, angles, st.floats(0.01, 1000))
@quick
def test_pose_and_size_change_nothing(yaw, pitch, roll, size):
    moved = size * MODEL.vertices @ rotation_of(yaw, pitch, roll) + 3
    assert resting_score(moved) == pytest.approx(resting_score(MODEL.vertices))


@given(seeds)
@quick
def test_a_population_scores_itself_in_standard_deviations(seed):
    measures = np.random.default_rng(seed).normal(1, 0.1, (12, 2))
    scores = Population.of(measures).score(measures)
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1))


def test_meshes_and_photos_agree_with_the_vertices_and_say_why(folder):
    rows = {row["file"]: row for row in resting(folder)}
    assert len(rows) == 6  # textures are not taken for photos
    for ending in ("gltf", "png"):
        wide, plain, long = own = [rows[str(folder / f"{name}.{ending}")] for name in SHAPES]
        true = [resting_score(MODEL.vertices * scale) for scale in SHAPES.values()]
        assert [row["score"] for row in own] == pytest.approx(true, abs=0.9)
        assert wide["score"] + 1.4 < plain["score"] < long["score"] - 1.4
        assert (wide["looks"], long["looks"], plain["note"]) == ("angry", "sad", "")
        assert "shorter for its width" in wide["reason"]
        assert "farther from the mouth" in long["reason"]


def test_a_nod_hardly_changes_a_photos_score(small, tmp_path):
    for pitch in (-15, 0, 15):
        (tmp_path / f"{pitch}.png").write_bytes(photo(small, pitch=pitch))
    assert np.ptp([row["score"] for row in resting(tmp_path)]) < 0.7


def test_a_posed_rig_is_put_at_rest_and_a_baked_one_is_noted(small, tmp_path):
    rig = MODEL.asset(texture=small.images[0], rigged=True)
    mien.save(pose(rig, "surprised", bake=True), tmp_path / "baked.glb")
    mien.save(pose(rig, "surprised"), tmp_path / "posed.glb")
    baked, posed = resting(tmp_path)
    assert "mouth is open" in baked["note"]
    assert "set to rest" in posed["note"]
    assert posed["score"] == pytest.approx(resting_score(MODEL.vertices), abs=0.4)


def test_bad_files_fail_in_their_rows_and_names_stay_text(cli, folder, small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    smiling = MODEL.asset(MODEL.shape(None, {"mouthSmileLeft": 1, "mouthSmileRight": 1}), texture=small.images[0])
    files = {"=<b>.png": photo(small), "smile.png": photo(smiling), "cut.glb": b"glTF", "notes.txt": b"hello"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    words = "expression", "resting", *files, folder / "long.gltf", "-o", "new/a.csv"
    assert cli(*words, "--report", "a.html").code == 1
    first = (tmp_path / "new/a.csv").read_text()
    good, smile, cut, text, head = csv.DictReader(first.splitlines())
    assert (good["file"], good["error"], head["looks"]) == ("'=<b>.png", "", "sad")
    assert "not at rest (mouth smile" in smile["error"]
    assert "not a photo or a 3D head" in text["error"]
    assert (bool(cut["error"]), cut["score"]) == (True, "")
    page = (tmp_path / "a.html").read_text()
    assert (page.count("image/jpeg"), "<b>" in page) == (2, False)
    monkeypatch.setattr(
        "mien.expression.resting_face.measurement.face_of", None
    )  # a resumed head is not measured again
    cli(*words, "--resume")
    assert (tmp_path / "new/a.csv").read_text() == first


def test_a_population_of_ones_own(cli, folder, tmp_path):
    shapes = np.array([MODEL.shape(MODEL.prior.sample(seed)) * (1, 1.2, 1) for seed in range(9)])
    names, table = ("brow_to_mouth", "height_to_width"), tmp_path / "long.csv"
    measures = proportions(MODEL.dense["colour"].on(shapes))
    table.write_bytes(encode_csv(names, [dict(zip(names, own, strict=True)) for own in measures] + [{}]))
    words = "expression", "resting", folder / "plain.png", "--population", table
    assert "has 9 usable faces" in cli(*words).errors[-1]
    assert json.loads(cli(*words, "--population", folder / "long.png", "--json").out)["results"][0]["looks"] == "angry"
    with pytest.warns(MienWarning, match="leaves out 1"), pytest.raises(InputError, match="usable"):
        resting(folder / "plain.png", population=[table, tmp_path / "none.png"])
    with pytest.raises(InputError, match="hardly differ"):
        Population.of(np.ones((20, 2)))


def test_landmarks_serve_one_head(face, small_file, folder, tmp_path):
    (given := tmp_path / "points.json").write_bytes(encode_landmarks(face))
    assert resting(small_file, landmarks=given)[0]["score"] == pytest.approx(resting_score(MODEL.vertices), abs=0.5)
    with pytest.raises(InputError, match="one 3D head"):
        resting(folder, landmarks=given)


def test_real_neutral_faces_centre_on_zero_and_smiles_are_refused():
    photos = shared("london/images")
    scores = [row["score"] for row in resting(sorted(photos.glob("*neutral_front*")))]
    assert abs(np.mean(scores)) < 0.25
    assert 0.7 < np.std(scores) < 1.2
    assert all("not at rest" in row["error"] for row in resting(sorted(photos.glob("*smiling_front*"))[:8]))
