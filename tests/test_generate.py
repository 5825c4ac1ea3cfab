"""`curate generate`: the sampling, priors from examples, and the folder."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import typer
from PIL import Image
from scipy.spatial.distance import pdist, squareform
from typer.testing import CliRunner

from mien.asset import flatten, load
from mien.asset.formats.build import mesh_asset
from mien.asset.formats.dispatch import save
from mien.cli import curate as commands
from mien.curate import generate
from mien.curate.generation.examples import fit_mesh, fit_prior
from mien.curate.generation.sampling import draw_sliders, visible_axes
from mien.errors import InputError, MienWarning, OutputError
from mien.face.measures.resting import Population, proportions, resting_score
from mien.face.model.bundled import head_model
from mien.face.model.linear import Prior, Shapes
from mien.render import orbit

SMALL = {"count": 3, "pixels": 64}


@pytest.fixture(scope="module")
def model():
    return head_model()


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.*")}


def test_heads_are_farther_apart_than_chance_but_no_more_extreme(model):
    axes, prior = visible_axes(model, model.prior), model.prior
    ours = (draw_sliders(model, prior, 256) - prior.mean) @ axes
    chance = (np.array([prior.sample(seed) for seed in range(256)]) - prior.mean) @ axes
    nearest = [np.sort(squareform(pdist(points)))[:, 1] for points in (ours, chance)]
    assert np.percentile(nearest[0], 5) > 1.1 * np.percentile(nearest[1], 5)
    radii = [np.linalg.norm(points, axis=1) for points in (ours, chance)]
    assert 0.8 < radii[0].mean() / radii[1].mean() < 1
    assert radii[0].max() < radii[1].max()


def test_a_longer_run_begins_with_a_shorter_one_and_spread_scales_it(model):
    long = draw_sliders(model, model.prior, 140, seed=3)
    assert np.array_equal(long[:130], draw_sliders(model, model.prior, 130, seed=3))
    half = draw_sliders(model, model.prior, 5, seed=3, spread=0.5)
    assert np.allclose(half - model.prior.mean, (long[:5] - model.prior.mean) / 2, atol=1e-4)
    assert not np.allclose(long[:5], draw_sliders(model, model.prior, 5, seed=4))


def test_the_folder_agrees_with_its_table(model, tmp_path):
    generate(tmp_path, count=12, pixels=96, meshes="ply")
    rows = rows_of(tmp_path / "heads.csv")
    assert list(rows[0]) == ["id", *model.identity.names]
    assert [row["id"] for row in rows] == [f"h{n:05}" for n in range(1, 13)]
    shapes = np.array([model.shape({name: float(row[name]) for name in model.identity.names}) for row in rows])
    scores = resting_score(shapes, model, Population.of(proportions(model.dense["colour"].on(shapes))))
    resting = rows_of(tmp_path / "resting.csv")
    assert np.allclose([float(row["score"]) for row in resting], scores, atol=0.006)
    assert [row["looks"] for row in resting] == ["angry" if s < -1 else "sad" if s > 1 else "neither" for s in scores]
    assert np.allclose(flatten(load(tmp_path / "meshes/h00012.ply")).positions.max(axis=0), shapes[-1].max(axis=0))
    portraits = [np.asarray(Image.open(file)) for file in (tmp_path / "portraits").iterdir()]
    assert np.shape(portraits) == (12, 96, 96)
    assert pdist(np.reshape(portraits, (12, -1)), "cityblock").min() > 96**2
    assert np.asarray(Image.open(tmp_path / "sheet.jpg")).shape == (400, 2000)


def test_two_jobs_give_the_same_bytes(tmp_path):
    for jobs in (1, 2):
        generate(tmp_path / str(jobs), count=26, pixels=64, jobs=jobs)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_an_untextured_model_of_one_slider(model, tmp_path):
    own = replace(
        model,
        uv=model.uv / 2,
        identity=Shapes(("sex",), model.identity.offsets[:1]),
        prior=Prior(np.zeros(1), np.eye(1)),
    )
    assert len(set(generate(tmp_path, model=own, **SMALL).sliders.ravel())) == 3
    assert np.asarray(Image.open(tmp_path / "portraits/h00001.jpg")).std() > 10


def test_resume_makes_only_what_is_missing_or_stale(tmp_path):
    generate(tmp_path, **SMALL)
    before = contents(tmp_path)
    (tmp_path / "portraits/h00002.jpg").unlink()
    assert generate(tmp_path, resume=True, **SMALL).kept == 2
    assert contents(tmp_path) == before
    assert generate(tmp_path, resume=True, seed=1, **SMALL).kept == 0


def test_new_heads_leave_no_old_files_but_the_users(tmp_path):
    generate(tmp_path, meshes="obj", **SMALL)
    (tmp_path / "portraits/mine.jpg").write_bytes(b"mine")
    generate(tmp_path, count=1, seed=1, portraits=False)
    assert set(contents(tmp_path)) == {".generated", "heads.csv", "resting.csv", "sheet.jpg", "portraits/mine.jpg"}


@pytest.mark.parametrize("name", ["heads.csv", "portraits/h00002.jpg"])
def test_an_edited_file_is_not_replaced(tmp_path, name):
    generate(tmp_path, **SMALL)
    (tmp_path / name).write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(OutputError, match="your own file"):
        generate(tmp_path, seed=1, **SMALL)
    assert contents(tmp_path) == before


def test_examples_are_not_replaced(tmp_path):
    generate(tmp_path, meshes="glb", **SMALL)
    for name in ("heads.csv", "meshes"):
        with pytest.raises(OutputError, match="is an input"):
            generate(tmp_path, examples=tmp_path / name, **SMALL)


def test_a_rated_folder_only_gains_heads(tmp_path):
    generate(tmp_path, **SMALL)
    (tmp_path / "ratings.sqlite").write_bytes(b"ratings")
    before = contents(tmp_path)
    for change in ({"seed": 1}, {"count": 2}):
        with pytest.raises(OutputError, match="holds ratings"):
            generate(tmp_path, **SMALL | change)
    assert contents(tmp_path) == before
    generate(tmp_path, count=4, pixels=64)
    assert (tmp_path / "heads.csv").read_bytes().startswith(before["heads.csv"])


@pytest.mark.parametrize(
    "option",
    [{"count": 0}, {"count": 10**9}, {"spread": np.nan}, {"pixels": 10**5}, {"meshes": "fbx"}, {"seed": -1},
     {"examples": "missing.csv"}, {"model": "missing.glb"}],
)  # fmt: skip
def test_bad_options_write_nothing(tmp_path, option):
    with pytest.raises(InputError):
        generate(tmp_path / "out", **option)
    assert not (tmp_path / "out").exists()


def test_few_examples_move_the_prior_less_than_many(model, tmp_path):
    path, priors = tmp_path / "own.csv", []
    for count in (2, 200):
        path.write_text("Sex;Age\n" + "0,8;0,5\n" * count)
        priors.append(fit_prior(model, path)[0])
    few, many = priors
    assert 0.3 < few.mean[0] < 0.6 < 0.79 < many.mean[0] < 0.8
    own, few, many = (np.linalg.norm(prior.factor, axis=1) for prior in (model.prior, few, many))
    assert many[0] < 0.25 * own[0] and few[0] > 0.9 * own[0]
    assert np.median(many[own > 0.01] / own[own > 0.01]) > 0.9  # sliders without a column keep their variety


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "no header with a column"),
        ("id,sex\n", "no rows"),
        ("id,sex\na,x\n", "line 2"),
        ("id,sex\na,900\n", "units"),
    ],
)
def test_bad_examples(model, tmp_path, text, message):
    (tmp_path / "own.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        fit_prior(model, tmp_path / "own.csv")


def test_meshes_give_their_shape_in_any_pose_and_units(model, tmp_path):
    sliders, axes = model.prior.sample(5), visible_axes(model, model.prior)
    size, vertices = np.linalg.norm((sliders - model.prior.mean) @ axes), model.shape(sliders)
    save(model.asset(100 * vertices @ orbit(40, 10) + 3), tmp_path / "same.obj")
    same = fit_mesh(model, flatten(load(tmp_path / "same.obj")))
    other = fit_mesh(model, flatten(mesh_asset(vertices, model.triangles[model.parts != "tongue"])))
    assert np.linalg.norm((same.sliders - sliders) @ axes) < 0.1 * size
    assert np.linalg.norm((other.sliders - sliders) @ axes) < 0.4 * size
    (tmp_path / "broken.glb").write_bytes(b"not a mesh")
    with pytest.warns(MienWarning, match="broken.glb"):
        assert fit_prior(model, tmp_path)[1] == 1


def test_the_command(tmp_path):
    app = typer.Typer()
    app.command()(commands.generate)
    words = ["-n", "2", "-o", str(tmp_path), "--no-portraits", "--json", "--report", str(tmp_path / "report.html")]
    assert json.loads(CliRunner().invoke(app, words).stdout)["heads"] == 2
    assert "h00002" in (tmp_path / "report.html").read_text()
    assert not (tmp_path / "portraits").exists()
