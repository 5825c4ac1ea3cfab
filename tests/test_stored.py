"""Files that each release saved still open, and mean what they meant.

Each folder under `stored/` was written by the release that it is named for, with what that release read from it in
`expected.json`. Never write one again: a new version of a format adds a file. Its answers and ratings are simulated.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from figures import side_by_side
from test_rating import Rater
from test_serve import Simulated

import mien
from mien.curate.server import serving as rating
from mien.io.outputs.folder import output_folder
from mien.optimizer.manifest import results_folder
from mien.optimizer.splats import checkpoint as splat_checkpoint
from mien.shape.autoencoder import checkpoint as shape_checkpoint
from mien.study.server import serving
from mien.study.stimuli.store import open_stimuli

pytestmark = pytest.mark.filterwarnings("ignore::mien.MienWarning")


def release(name):
    @pytest.fixture
    def copy(tmp_path):
        folder = shutil.copytree(Path(__file__).with_name("stored") / name, tmp_path / name)
        return folder, json.loads((folder / "expected.json").read_text())

    return copy


first, second, third = release("0.1.0"), release("0.2.0"), release("0.3.0")


def holds(rows, expected):
    """Later releases may add columns."""
    return [{name: row[name] for name in old} for row, old in zip(rows, expected, strict=True)] == expected


def test_landmarks_and_their_manifest(first):
    file = first[0] / "job" / "landmarks.json"
    face = mien.landmarks(first[0] / "study" / "source.glb", landmarks=file)
    assert np.allclose(face.points, list(json.loads(file.read_text())["landmarks"].values()))
    with results_folder(file.parent) as folder:
        assert not folder.is_users(file.name)
    file.write_text("{}")
    with results_folder(file.parent) as folder:
        assert folder.is_users(file.name)


def test_landmarks_of_two_faces(third, small):
    faces = mien.faces(side_by_side(small), landmarks=third[0] / "landmarks.json")
    assert np.allclose([face.landmarks["nose_tip"] for face in faces], third[1]["nose_tips"])


def test_a_study_gives_its_stimuli_and_answers_and_goes_on(first):
    folder, expected = first[0] / "study", first[1]["study"]
    stimuli = open_stimuli(folder)
    assert [stimuli.asset(entry).images == stimuli.source.images for entry in stimuli.entries].count(False) == 1
    assert expected and holds(mien.study.export(folder), expected)
    with serving(folder, port=0) as address:
        observer = Simulated(address.url, 9)
        while observer.state["next"]:
            observer.answer(0)
    assert len(mien.study.export(folder)) > len(expected)


def test_rated_heads_keep_their_ratings_and_gain_more(first):
    folder, expected = first[0] / "heads", first[1]["ratings"]
    with rating(folder, port=0, expert="expert") as address:
        Rater(address.url, "expert").rate(1)
    *old, new = mien.curate.export(folder)
    assert holds(old, expected) and new["id"] not in {row["id"] for row in old}


def test_a_curation_model(first):
    rows = mien.curate.apply(first[0] / "curation.npz", first[0] / "features.csv")[-5:]
    assert [row["score"] for row in rows] == pytest.approx([row["score"] for row in first[1]["curation"]], abs=1e-3)


def test_an_expression_model_and_a_pose_model(first):
    folder, expected = first
    (row,) = mien.expression.read(folder / "photo.jpg", model=folder / "expression.npz")
    assert {name: row[name] for name in expected["expression"]} == pytest.approx(expected["expression"], abs=0.02)
    (row,) = mien.quality.score(folder / "photo.jpg", pose_model=folder / "pose.json")
    assert row["pose_lasso"] == pytest.approx(expected["pose"], abs=0.5)


def test_a_synthetic_set_knows_its_own_folder(first):
    (first[0] / "synth" / "labels.csv").write_text("file,identity")
    with pytest.raises(mien.MienError):
        mien.quality.synth(first[0] / "synth", identities=1, grid=3, pixels=64, seed=1)
    mien.quality.synth(first[0] / "synth", identities=1, grid=3, pixels=64)
    assert "id00000" in (first[0] / "synth" / "labels.csv").read_text()


def test_checkpoints(first, second):
    with np.load(file := first[0] / "splats.checkpoint.npz") as stored:
        state = splat_checkpoint.load_state(file, str(stored["recipe"]))
    assert (state.step, len(state.parameters)) == (1, 20)
    state = shape_checkpoint.load_state(second[0] / "shape.checkpoint.npz", "recipe")
    assert state.parameters.tolist() == [0, 1, 2, 3]


def test_shape_models(second):
    folder, expected = second
    model = mien.shape.load_model(folder / "shape.npz")
    shapes = model.decode(model.latents[:1])
    assert np.allclose(shapes[0, :3], expected["shape"]["vertices"], atol=1e-2)
    assert np.allclose(model.encode(shapes)[0], expected["shape"]["latents"], atol=1e-2)
    points = np.array([expected["lift"]])
    assert np.allclose(mien.shape.lift(points[..., :2], model=folder / "lift.npz").points, points, atol=0.05)


def test_files_of_a_later_version_ask_for_an_upgrade(first, second):
    def later(file):
        np.savez(file, **{**np.load(file), "version": 99})
        return file

    with closing(sqlite3.connect(first[0] / "study" / "study.sqlite")) as store:
        store.execute("PRAGMA user_version = 99")
    for opening in (
        lambda: mien.study.export(first[0] / "study"),
        lambda: mien.expression.read(first[0] / "photo.jpg", model=later(first[0] / "expression.npz")),
        lambda: mien.shape.load_model(later(second[0] / "shape.npz")),
        lambda: mien.shape.lift(np.zeros((1, 9, 2)), model=later(second[0] / "lift.npz")),
    ):
        with pytest.raises(mien.MienError, match=r"up(grade|date)"):
            opening()


def test_ledgers(first, third):
    with output_folder(first[0] / "heads") as heads, output_folder(third[0] / "results") as results:
        assert not heads.is_users("portraits/h00001.jpg") and heads.is_users("ratings.sqlite")
        assert results.has("a b.csv", "recipe") and results.ours["a b.csv"].facts == {"folds": 2}
    (third[0] / "results" / ".generated").write_text('{"version": 99}')
    with pytest.raises(mien.MienError, match="upgrade"), output_folder(third[0] / "results"):
        pass
