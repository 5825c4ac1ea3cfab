"""The face space, and what changes with an attribute."""

import csv
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from browser import chromium
from cohorts import people
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

import mien
from mien.asset.formats.build import mesh_asset
from mien.face.synthesis.portraits import Setting, Studio, sitter
from mien.shape.data.attributes import read_attributes
from mien.shape.data.landmark_tables import LandmarkTable, encode_landmark_table
from mien.shape.data.meshes import read_meshes
from mien.shape.data.missing_points import completed
from mien.shape.data.procrustes import consensus, onto
from mien.shape.disentangling.directions import correlation, directions
from mien.shape.face_space.modes import principal_modes
from mien.shape.face_space.photo_warping import portrait

quick = settings(max_examples=15, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def crowd():
    return people(300)


@pytest.fixture(scope="module")
def files(crowd, tmp_path_factory):
    return crowd.write(tmp_path_factory.mktemp("crowd"))


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def write_table(path, **columns):
    lines = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
    path.write_text("\n".join([",".join(columns), *lines]))
    return path


def write_landmarks(path, points, ids=None):
    path.write_bytes(encode_landmark_table(LandmarkTable(ids, tuple(map(str, range(points.shape[1]))), points)))
    return path


@quick
@given(st.integers(0, 999), st.sampled_from([2, 3]))
def test_alignment_undoes_any_pose_but_no_mirror(seed, dimensions):
    random = np.random.default_rng(seed)
    shape = random.standard_normal((12, dimensions))
    turns = np.linalg.qr(random.standard_normal((5, dimensions, dimensions)))[0]
    turns[..., 0] *= np.linalg.det(turns)[:, None]
    posed = shape @ turns * random.uniform(0.1, 10, (5, 1, 1)) + random.normal(0, 50, (5, 1, dimensions))
    aligned = onto(posed, consensus(posed, scale=True), scale=True)
    assert np.ptp(aligned, axis=0).max() < 1e-6
    assert np.abs(onto(shape[None, :, ::-1], shape, scale=True) - shape).max() > 0.1


@pytest.mark.parametrize("size", [(9, 40), (60, 7)])
def test_modes_are_those_of_a_plain_svd(size):
    samples = np.random.default_rng(0).standard_normal(size)
    modes, (_, sizes, axes) = principal_modes(samples, 5), np.linalg.svd(samples - samples.mean(axis=0))
    assert np.allclose(modes.spreads, sizes[:5] / np.sqrt(size[0] - 1))
    assert np.allclose(np.abs(modes.axes @ axes[:5].T), np.eye(5), atol=1e-8)
    assert np.allclose(np.cov(modes.encode(samples).T), np.eye(5))


@quick
@given(st.integers(0, 999), st.integers(1, 3))
def test_the_directions_follow_the_closed_form(seed, count):
    random = np.random.default_rng(seed)
    mixed = random.standard_normal((80, 7 + count)) @ random.standard_normal((7 + count, 7 + count))
    codes, target, biases = mixed[:, :6] * np.logspace(-3, 3, 6), mixed[:, 6], mixed[:, 7:]
    found, joint = directions(codes, target, biases), np.cov(np.c_[codes, target, biases].T)
    inverse, c, many = np.linalg.inv(joint[:6, :6]), joint[:6, 6], joint[:6, 7:]
    wanted = inverse @ (c - many @ np.linalg.solve(many.T @ inverse @ many, many.T @ inverse @ c))
    assert np.allclose(found.reader, wanted, rtol=1e-4)
    assert correlation(codes @ found.reader, biases) < 1e-8
    assert np.ptp(found.free / (joint[:6, :6] @ wanted)) < 1e-4 * np.abs(found.free / (joint[:6, :6] @ wanted)).max()
    slopes = np.linalg.lstsq(np.c_[target, biases, np.ones(80)], codes)[0]
    assert np.allclose(found.adjusted, slopes[0])


def test_p_recovers_the_planted_change_and_t_does_not(crowd, files, cli, tmp_path):
    ran = cli("shape", "disentangle", files[0], "--attributes", files[1], "--target", "BMI", "--bias", "height,sex",
              "-o", tmp_path / "out", "--json", "--jobs", 1)  # fmt: skip
    facts = json.loads(ran.out)
    assert facts["target_r"] > 0.5 and max(facts["bias_r"].values()) < 0.2
    assert min(facts["results"][1]["bias_r"].values()) > 0.4
    rows, span = rows_of(tmp_path / "out" / "changes.csv"), np.ptp(np.quantile(crowd.attributes["bmi"], (0.05, 0.95)))

    def share(name, planted):
        change = np.array([[float(row[f"{name}_{axis}"]) for axis in "xyz"] for row in rows]) / span
        return np.vdot(change, crowd.planted[planted]) / np.vdot(crowd.planted[planted], crowd.planted[planted])

    assert share("P", "bmi") == pytest.approx(1, abs=0.3)
    assert abs(share("P", "height")) < 0.4 < 1.2 < share("T", "height")
    assert len(mien.load(tmp_path / "out" / "P.ply").parts[0].positions) == crowd.points.shape[1]

    with chromium() as (context, _):
        page = context.new_page()
        page.goto((tmp_path / "out" / "report.html").as_uri())
        assert page.locator("#sliders input").count() == 5
        pictures = set()
        for act in (
            lambda: None,
            lambda: page.locator("#sliders input").first.fill("0"),
            lambda: page.click("#heat"),
            lambda: page.locator("#sliders canvas").first.press("ArrowLeft"),
        ):
            act()
            pictures.add(page.evaluate("document.querySelector('#sliders canvas').toDataURL()"))
        assert len(pictures) == 4


def test_a_model_that_saw_the_attributes_is_tested_on_its_held_out_meshes(crowd, files, tmp_path):
    options = {"attributes": files[1], "target": "bmi", "bias": "height,sex"}
    (model := mien.shape.train(files[0], epochs=1, **options).model).save(tmp_path / "model")
    found = mien.shape.disentangle(tmp_path / "model", **options)
    assert (np.isfinite(found.scores) == model.held_out).all()
    assert found.target_r > 0.4 > found.results[2]["target_r"]  # 16 principal components miss the cheeks
    change = found.changes["P"].offsets / np.diff(found.changes["P"].ends)
    assert np.vdot(change, crowd.planted["bmi"]) / np.square(crowd.planted["bmi"]).sum() == pytest.approx(1, abs=0.5)


@pytest.fixture
def measures(tmp_path):
    random = np.random.default_rng(1)
    group, height, own = random.integers(0, 3, 900), *random.standard_normal((2, 900))
    bmi = own + height + (group == 1)
    values = random.standard_normal((900, 6)) + np.c_[bmi, height, group == 1, group == 2] @ random.normal(0, 2, (4, 6))
    ids = [f"{n:04}" for n in range(900)]
    table = write_table(tmp_path / "features.csv", id=ids, **dict(zip("abcdef", values.T.round(4), strict=True)))
    return table, {"id": ids, "bmi": bmi, "height": height, "site": np.array(["Oslo", "Lima", "<b>Pune"])[group]}


def test_a_table_needs_no_torch_and_its_page_keeps_text_as_text(measures, tmp_path):
    attributes = write_table(tmp_path / "people.csv", **measures[1])
    program = "import sys; sys.modules['torch'] = None; from mien.cli import main; main()"
    words = ["shape", "disentangle", measures[0], "--attributes", attributes, "--target", "bmi", "--bias", "height"]
    words += ["--bias", "site", "--json", "--report", tmp_path / "page.html"]
    facts = json.loads(subprocess.run([sys.executable, "-c", program, *words], capture_output=True, check=True).stdout)
    assert facts["target_r"] > 0.3 and facts["bias_r"].keys() == {"height", "site"}
    assert 0.01 < min(facts["bias_r"].values()) <= max(facts["bias_r"].values()) < 0.2
    assert facts["noise"] < 0.5
    with chromium() as (context, _):
        page = context.new_page()
        page.goto((tmp_path / "page.html").as_uri())
        assert "S: site=<b>Pune" in page.locator("#sliders").inner_text()
        assert page.get_attribute("body", "data-drawn") == "1"


def test_attributes_as_a_spreadsheet_leaves_them_give_the_same(measures, tmp_path):
    table, known = measures
    options = {"target": "bmi", "bias": ["height", "site"]}
    clean = mien.shape.disentangle(table, attributes=write_table(tmp_path / "a.csv", **known), **options)
    messy = known | {
        "id": range(900),
        "site": [name.upper() if n % 2 else name for n, name in enumerate(known["site"])],
    }
    path = write_table(tmp_path / "b.csv", **{name.title(): list(column)[::-1] for name, column in messy.items()})
    path.write_text("People\n\n" + path.read_text().replace(",", ";").replace(".", ","))
    assert mien.shape.disentangle(table, attributes=path, **options).facts() == clean.facts()


def test_missing_values_leave_people_out_and_a_shuffled_target_shows_nothing(measures, tmp_path):
    table, known = measures
    gaps = known | {"bmi": ["NA", "", *known["bmi"][:1:-1]], "site": [*known["site"][:-1], "?"]}
    found = mien.shape.disentangle(table, attributes=write_table(tmp_path / "a.csv", **gaps), target="bmi", bias="site")
    assert np.flatnonzero(~found.used).tolist() == [0, 1, 899]
    assert found.target_r < 0.1 and found.noise > 0.6


def test_one_table_may_hold_both_and_a_category_may_be_the_target(measures, tmp_path):
    columns = {name: [row[name] for row in rows_of(measures[0])] for name in "abcdef"} | measures[1]
    both = write_table(tmp_path / "both.csv", **columns)
    found = mien.shape.disentangle(both, attributes=both, target="site=lima", bias="height", exclude="bmi")
    assert found.facts()["features"] == list("abcdef") and found.changes["P"].ends == ("others", "Lima")
    assert found.target_r > 0.4


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": "bmi", "exclude": "g"}, "no column 'g'"),
        ({}, {"target": "site"}, "3 categories"),
        ({}, {"target": "weight"}, "no column 'weight'; it has id, bmi"),
        ({}, {"target": "bmi", "bias": "BMI"}, "named twice"),
        ({"bmi": [1] * 900}, {"target": "bmi"}, "the same"),
        ({"bmi": ["2o", *range(899)]}, {"target": "bmi"}, "line 2: bmi is '2o'"),
        ({"id": ["0001"] * 900}, {"target": "bmi"}, "several rows for '0001'"),
        ({"id": [f"x{n}" for n in range(900)]}, {"target": "bmi"}, "names none"),
        ({"bmi": range(900), "height": range(0, 1800, 2)}, {"target": "bmi", "bias": "height"}, "follows wholly"),
        ({}, {"target": "bmi", "bias": "height,site", "features": "a,b"}, "cannot be freed"),
    ],
)
def test_unusable_attributes_are_named(measures, tmp_path, change, options, message):
    with pytest.raises(mien.MienError, match=message):
        mien.shape.disentangle(
            measures[0], attributes=write_table(tmp_path / "a.csv", **measures[1] | change), **options
        )


def test_a_person_with_several_rows_is_held_out_whole(tmp_path):
    random, ids = np.random.default_rng(0), np.arange(40)
    values = np.repeat(random.standard_normal((40, 30)), 3, axis=0).round(3)
    table = write_table(tmp_path / "f.csv", id=ids.repeat(3), **{f"f{k}": column for k, column in enumerate(values.T)})
    attributes = write_table(tmp_path / "a.csv", id=ids, luck=random.standard_normal(40))
    assert mien.shape.disentangle(table, attributes=attributes, target="luck", seed=-1).target_r < 0.4


def test_ids_that_differ_only_in_zeros_stay_apart(tmp_path):
    path = write_table(tmp_path / "a.csv", file=["01", "1", r"C:\scans\B.obj"], age=[5, 6, 7])
    assert read_attributes(path, ["1", "b", "01"], target="age").target.values.ravel().tolist() == [6, 7, 5]


def test_meshes_in_any_pose_unit_and_format_give_one_space(crowd, tmp_path, cli):
    few, random = replace(crowd, points=crowd.points[:9]), np.random.default_rng(0)
    plain = mien.shape.space(few.write(tmp_path)[0])
    for n, points in enumerate(few.points):
        moved = (Rotation.random(rng=random).apply(points) + 300) / (1, 10, 1000)[n % 3]
        mien.save(mesh_asset(moved, crowd.triangles), tmp_path / "odd" / f"{n:03}{('.obj', '.glb')[n % 2]}")
    order = random.permutation(crowd.points.shape[1])
    mien.save(mesh_asset(few.points[0][order], np.argsort(order)[crowd.triangles]), tmp_path / "odd" / "shuffled.ply")
    ran = cli("shape", "space", tmp_path / "odd", "-o", tmp_path / "out", "--caricature", 2)
    assert ran.code == 1 and "shuffled.ply" in ran.errors[-1] and "shape register" in ran.errors[-1]
    *rows, failed = rows_of(tmp_path / "out" / "faces.csv")
    assert failed["error"] and not failed["distinctiveness"]
    assert np.allclose([float(row["distinctiveness"]) for row in rows], plain.distinctiveness, atol=0.01)
    assert np.allclose([float(row["size"]) for row in rows], plain.cohort.sizes, rtol=1e-4)
    caricature = mien.load(tmp_path / "out" / "caricatures" / "004.ply").parts[0].positions
    assert np.abs(onto(caricature[None], plain.caricature("004", 2), scale=False) - plain.caricature(4, 2)).max() < 0.1
    assert plain.mean[:, 2].argmax() == crowd.points[0, :, 2].argmax()  # the nose points along +Z


def test_a_mesh_of_a_size_that_no_unit_explains_is_refused(crowd, tmp_path):
    scaled = replace(crowd, points=crowd.points[:3] * np.array([1, 1, 4])[:, None, None])
    with pytest.raises(mien.MienError, match=r"002.ply: is .* times the size"):
        read_meshes(scaled.write(tmp_path)[0])


def test_landmarks_find_the_odd_face_and_bear_gaps(crowd, tmp_path, cli):
    points = crowd.points[:90, ::70].copy()
    points[7] = points.mean(axis=0) + 4 * (points[7] - points.mean(axis=0))
    whole = mien.shape.space(write_landmarks(tmp_path / "a.csv", points))
    assert whole.distinctiveness.argmax() == 7
    points[3, :5], points[5, 2:] = np.nan, np.nan
    gappy = mien.shape.space(write_landmarks(tmp_path / "b.csv", points, [f"={n}" for n in range(90)]))
    assert list(gappy.cohort.failed) == ["=5"]
    misses = onto(gappy.cohort.points[3:4], whole.cohort.points[3], scale=True) - whole.cohort.points[3]
    assert np.abs(misses).max() < 0.6 * np.abs(whole.cohort.points[3] - whole.mean)[:5].max()
    assert cli("shape", "space", tmp_path / "b.csv", "-o", tmp_path / "out").code == 1
    assert rows_of(tmp_path / "out" / "faces.csv")[0]["id"] == "'=0"
    assert "among the inputs" in cli("shape", "space", tmp_path, "-o", tmp_path / "inside").errors[-1]


@pytest.mark.parametrize("dimensions", [2, 3])
def test_missing_points_are_filled_in_each_shapes_own_pose(crowd, dimensions):
    shapes = crowd.points[:60, ::70, :dimensions].astype(float)
    variation = shapes.std(axis=0).mean()
    shapes[3, :, :2] = shapes[3, :, :2] @ [[0, 1], [-1, 0]] + 500
    gappy = shapes.copy()
    gappy[3, :5] = np.nan
    errors = np.abs(completed(gappy) - shapes)
    assert errors[np.isfinite(gappy)].max() < 1e-6
    assert errors[3, :5].mean() < 0.5 * variation


def test_a_folder_of_landmark_files_is_as_one_table(crowd, tmp_path):
    points = crowd.points[:6, ::400]
    whole = mien.shape.space(write_landmarks(tmp_path / "all.csv", points))
    (folder := tmp_path / "each").mkdir()
    for n, shape in enumerate(points.tolist()):
        (folder / f"p{n}.landmarks.json").write_text(json.dumps({"landmarks": shape}))
    (folder / "torn.json").write_text("{")
    each = mien.shape.space(folder)
    assert each.ids == [f"p{n}" for n in range(6)] and "not valid JSON" in each.cohort.failed["torn"]
    assert np.allclose(each.distinctiveness, whole.distinctiveness, atol=1e-3)


def test_a_bent_photo_has_its_landmarks_where_they_are_wanted():
    image, marks = np.zeros((300, 400, 3), np.uint8), np.array([[150, 100], [250, 100], [200, 150], [200, 200.0]])
    image[147:153, 197:203] = 255
    y, x = np.nonzero(portrait(image, marks, marks + np.outer((0, 0, 1, 0), (17, 0)), 170)[..., 0] > 128)
    assert (x.mean() + 0.5, y.mean() + 0.5) == pytest.approx((85 + 17, 85), abs=1)


def test_photos_give_a_mean_face_and_caricatures(tmp_path, cli):
    (tmp_path / "photos").mkdir()
    studio = Studio()
    for seed in range(6):
        Image.fromarray(studio.photograph(studio.scene(sitter(seed)), Setting())).save(
            tmp_path / "photos" / f"{seed}.png"
        )
    Image.new("RGB", (64, 64)).save(tmp_path / "photos" / "blank.png")
    ran = cli("shape", "space", tmp_path / "photos", "-o", tmp_path / "out", "--caricature", 2)
    assert ran.code == 1 and "blank.png: no face" in ran.errors[-1]
    assert abs(mien.fit_photo(tmp_path / "out" / "mean.png").yaw) < 5
    assert len(list((tmp_path / "out" / "caricatures").iterdir())) == 6
