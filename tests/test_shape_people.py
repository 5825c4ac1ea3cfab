"""Held-out figures never have one person on both sides."""

import numpy as np
import pytest

from mien.errors import InputError, MienWarning
from mien.io.tables import encode_csv
from mien.shape import disentangle, load_model, train, train_lift
from mien.shape.autoencoder.start import split_of
from mien.shape.data.landmark_tables import LandmarkTable, encode_landmark_table
from mien.shape.data.meshes import Meshes
from mien.shape.data.people import People, people_of


def table(path, rows):
    path.write_bytes(encode_csv(list(rows[0]), rows))
    return path


def takes(people, each, *shape):
    """Ids, owners and nearly equal shapes, of people who have nothing in common."""
    random, owners = np.random.default_rng(0), np.repeat(np.arange(people), each)
    values = random.normal(size=(people, *shape))[owners] + 0.01 * random.normal(size=(len(owners), *shape))
    return [f"p{owner}_{at}" for at, owner in enumerate(owners)], owners, values


def test_lifting_is_not_tested_on_people_whom_it_knows(tmp_path):
    ids, owners, noise = takes(6, 4, 12, 3)
    points = np.random.default_rng(1).normal(size=(12, 3)) + 0.1 * noise
    path = tmp_path / "points.csv"
    shapes = LandmarkTable(ids, tuple(map(str, range(12))), points)
    path.write_bytes(encode_landmark_table(shapes, more={"Subject": owners.tolist()}))
    safe, leaky = (train_lift(path, folds=3, person=person) for person in (None, "none"))
    assert safe.training["depth_rmse"] > 2 * leaky.training["depth_rmse"]
    assert "The 6 people were told apart by the column subject." in safe.summary()
    with pytest.raises(InputError, match="only 6 people, and 7 are needed"):
        train_lift(shapes, folds=7, person="(.+)_")


def test_a_target_that_is_only_remembered_is_not_found(tmp_path):
    ids, owners, values = takes(30, 4, 28)
    ages = np.random.default_rng(1).normal(size=30)[owners]
    rows = [{"id": name, **{f"m{k}": v for k, v in enumerate(row)}} for name, row in zip(ids, values, strict=True)]
    source = table(tmp_path / "measures.csv", rows)
    known = table(tmp_path / "known.csv", [{"id": ids[k], "age": ages[k], "person": owners[k]} for k in range(120)])
    safe, by_name, leaky = (
        disentangle(source, attributes=known, target="age", person=person) for person in (None, "(.+)_", "none")
    )
    assert abs(safe.target_r) < 0.5 < 0.8 < leaky.target_r
    assert by_name.target_r == safe.target_r
    assert [safe.facts()[key] for key in ("shapes", "people", "told_apart_by")] == [120, 30, "the column person"]


def test_an_autoencoder_is_tested_on_strangers_and_remembers_who_is_who(tmp_path):
    pytest.importorskip("torch")
    from scipy.spatial import Delaunay

    ids, owners, noise = takes(10, 4, 400, 3)
    grid = np.mgrid[:20, :20].reshape(2, -1).T * 10.0
    points = (np.c_[grid, np.zeros(400)] + noise).astype(np.float32)
    meshes = Meshes(ids, [], points, Delaunay(grid).simplices, np.ones(40), {})
    known = table(tmp_path / "known.csv", [{"id": ids[k], "sitter": owners[k]} for k in range(40)])
    safe = train(meshes, output=tmp_path / "m.model", latent=10, epochs=0, attributes=known, person="sitter")
    assert safe["error_mm"] > 10 * train(meshes, latent=10, epochs=0)["error_mm"]
    assert load_model(tmp_path / "m.model").people.tolist() == owners.tolist()
    ages = table(tmp_path / "ages.csv", [{"id": ids[k], "age": owners[k]} for k in range(40)])
    assert disentangle(tmp_path / "m.model", attributes=ages, target="age").facts()["people"] == 10


def test_the_three_parts_of_training_share_nobody():
    people = People.of((np.arange(60) % 20).tolist(), "")
    parts = [set(people.numbers[part]) for part in split_of(np.arange(60) < 9, 0.2, 0, people)]
    assert [len(part) for part in parts] == [14, 2, 4]
    assert len(set.union(*parts)) == 20


def test_who_is_who(tmp_path):
    assert people_of(["a", "b", "a"], None).numbers.tolist() == [0, 1, 0]
    owners = {"a": "Ann", "b": "", "c": "Ann", "d": ""}
    rows = [{"id": name, "person": who, "x": x, "y": 1} for name, who in owners.items() for x in range(3)]
    with pytest.warns(MienWarning, match="2 shapes have no person"):
        assert people_of(list(owners), None, source=table(tmp_path / "long.csv", rows)).numbers.tolist() == [0, 1, 0, 2]
    for person, cause in {"sitter": "not a column", "(": "regular expression", "(.+)_": "nobody in the id 'b'"}.items():
        with pytest.raises(InputError, match=cause):
            people_of(["a_1", "b"], person)
