import csv
import json
import os
from dataclasses import replace

import numpy as np
import pytest
from outside import shared
from PIL import Image

import mien
from mien.face.model.linear import Shapes
from mien.face.photo_fit.angles import angles_of, rotation_of
from mien.face.synthesis.portraits import Setting, Studio, random_setting, sitter
from mien.geometry.align import similarity
from mien.geometry.measure import transform
from mien.quality.pose_neutrality import scoring
from mien.quality.pose_neutrality.neutrality import neutrality

SMILE = {"mouthSmileLeft": 0.9, "mouthSmileRight": 0.9}
UNSEEN = 50_000  # sitters from here on are not among those that anything was trained on


def portrait(seed=0, expression=None, pixels=256, **angles):
    studio = Studio()
    return studio.photograph(studio.scene(sitter(UNSEEN + seed), expression), Setting(**angles), pixels)


def angles(fit):
    return np.array([fit.yaw, fit.pitch, fit.roll])


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def turned():
    return portrait(yaw=25, pitch=-12, roll=6)


def test_angles_mean_what_the_docs_say():
    nose, crown = np.eye(3)[2], np.eye(3)[1]
    assert (rotation_of(yaw=20) @ nose)[0] < 0  # image left
    assert (rotation_of(pitch=20) @ nose)[1] > 0
    assert (rotation_of(roll=20) @ crown)[0] > 0
    for given in np.random.default_rng(0).uniform(-85, 85, (50, 3)):
        assert angles_of(rotation_of(*given)) == pytest.approx(given)


def test_the_prior_varies_sliders_together_and_covers_the_large_ones():
    model = mien.head_model()
    covariance = model.prior.factor @ model.prior.factor.T
    spreads = dict(zip(model.identity.names, np.sqrt(covariance.diagonal()), strict=True))
    assert min(spreads[name] for name in ("sex", "age", "weight", "african", "asian", "caucasian")) > 0.25
    assert np.sort(np.linalg.eigvalsh(covariance))[-20:].sum() > 0.5 * covariance.trace()


def test_poses_are_found_and_kept_out_of_the_expression():
    random, studio, misses, scores = np.random.default_rng(0), Studio(), [], []
    for seed in range(25):
        true = random.uniform(-1, 1, 3) * (40, 25, 15)
        setting = random_setting(random, yaw=true[0], pitch=true[1], roll=true[2])
        fit = mien.fit_photo(studio.photograph(studio.scene(sitter(UNSEEN + seed)), setting))
        misses.append(np.abs(angles(fit) - true))
        scores.append(neutrality(fit.expression))
    assert (np.mean(misses, axis=0) < 3.5).all()
    assert np.mean(scores) > 93


def test_the_fitted_identity_is_nearer_the_sitter_than_the_mean_is():
    model = mien.head_model()

    def shape(identity):
        points = model.dense["colour"].on(model.shape(identity))
        return transform(similarity(points, model.dense["colour"].on(model.vertices)), points)

    misses = [
        [
            np.abs(shape(guess) - shape(sitter(UNSEEN + k).identity)).mean()
            for guess in (fitted.identity, model.prior.mean)
        ]
        for k, fitted in enumerate(mien.fit_photo(portrait(k, SMILE)) for k in range(12))
    ]
    assert np.divide(*np.mean(misses, axis=0)) < 0.85


@pytest.mark.parametrize(("expression", "words"), [(SMILE, "relax your smile"), ({"jawOpen": 0.6}, "close your mouth")])
def test_an_expression_lowers_neutrality_and_is_named(tmp_path, expression, words):
    for name, weights in (("a", None), ("b", expression)):
        Image.fromarray(portrait(3, weights)).save(tmp_path / f"{name}.png")
    calm, moved = mien.quality.score(tmp_path, min_neutrality=88)
    assert (calm["advice"], calm["passed"], moved["advice"], moved["passed"]) == ("", True, words, False)


def test_a_mirrored_photo_has_mirrored_angles(turned):
    assert angles(mien.fit_photo(turned[:, ::-1])) * (-1, 1, -1) == pytest.approx(
        angles(mien.fit_photo(turned)), abs=1.5
    )


@pytest.mark.parametrize("kind", ["exif", "grey", "alpha", "cmyk", "16-bit", "palette", "large", "small face"])
def test_photos_work_as_they_come(turned, tmp_path, kind):
    image, path, options = Image.fromarray(turned), tmp_path / "photo.jpg", {"quality": 95}
    if kind == "exif":
        image, options["exif"] = image.transpose(Image.Transpose.ROTATE_90), Image.Exif()
        options["exif"][0x0112] = 6
    elif kind in ("grey", "cmyk"):
        image = image.convert("L" if kind == "grey" else "CMYK")
    elif kind == "large":
        image = image.resize((4000, 4000))
    elif kind == "small face":
        image = Image.new("RGB", (4000, 3000), "grey")
        image.paste(Image.fromarray(turned).resize((170, 170)), (3100, 410))
    else:
        grey = Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257)
        image, path = (
            {"alpha": image.convert("RGBA"), "16-bit": grey, "palette": image.quantize()}[kind],
            tmp_path / "p.png",
        )
    image.save(path, **options)
    fit, plain = mien.fit_photo(path), mien.fit_photo(turned)
    assert angles(fit) == pytest.approx(angles(plain), abs=4)
    if kind == "large":
        assert np.abs(fit.landmarks * 256 / 4000 - plain.landmarks).mean() < 1.5


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_photo_on_its_side_says_so(tmp_path, quarters):
    Image.fromarray(np.rot90(portrait(1), quarters)).save(tmp_path / "a.png")
    (row,) = mien.quality.score(tmp_path)
    assert abs((row["roll"] + 90 * quarters + 180) % 360 - 180) < 5
    assert row["advice"] == "turn the photo upright"


def test_the_largest_of_several_faces_is_taken():
    small = np.vstack([portrait(seed, pixels=192, yaw=-30) for seed in (1, 2)])
    fit = mien.fit_photo(np.hstack([small, portrait(3, pixels=384, yaw=20)]))
    assert (fit.faces, round(fit.yaw, -1)) == (3, 20)


@pytest.mark.parametrize("seed", range(6))
def test_profiles_backs_and_noise_get_no_numbers(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (40, 40, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    for image in (portrait(seed, yaw=95 * (-1) ** seed), portrait(seed, yaw=180), noise, noise[:1, :3]):
        with pytest.raises(mien.MienError, match="face"):
            mien.fit_photo(image)


def test_another_model_takes_the_same_fit():
    model, photo = mien.head_model(), portrait(2, SMILE)
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(52, 52)))[0].astype(np.float32)
    components = Shapes(tuple(map(str, range(52))), np.tensordot(turn, model.expression.offsets, 1), signed=True)
    ours, theirs = mien.fit_photo(photo), mien.fit_photo(photo, model=replace(model, expression=components))
    marks = [model.dense["colour"].on(v) for v in (ours.vertices, theirs.vertices, model.shape(model.prior.mean))]
    assert np.abs(marks[1] - marks[0]).mean() < 0.35 * np.abs(marks[2] - marks[0]).mean()


@pytest.fixture
def folder(turned, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    Image.fromarray(turned).save(photos / "<b>turned.JPG")
    Image.fromarray(portrait(1)).save(photos / "level.png")
    (photos / "torn.jpg").write_bytes((photos / "<b>turned.JPG").read_bytes()[:900])
    return photos


def test_the_command_writes_rows_a_report_and_ofiqs_layout(cli, folder, tmp_path):
    run = cli(
        "quality", "score", folder, "-o", tmp_path / "s.csv", "--max-yaw", 10, "--report", tmp_path / "r.html", "--json"
    )
    turned, level, torn = rows_of(tmp_path / "s.csv")
    assert list(turned)[:8] == ["file", "yaw", "pitch", "roll", "pose_iso", "pose_lasso", "neutrality", "error"]
    assert turned["advice"].startswith("turn to your left; raise your chin a little")
    assert [row["passed"] for row in json.loads(run.out)["results"]] == [False, True, False]
    assert (run.code, torn["yaw"], "damaged" in torn["error"], level["error"]) == (1, "", True, "")
    assert "&lt;b&gt;turned.JPG: failed" in (tmp_path / "r.html").read_text()
    cli("quality", "score", folder, "-o", tmp_path / "o.csv", "--format", "ofiq")
    header, first, _, last = (line.split(";") for line in (tmp_path / "o.csv").read_text().splitlines())
    assert (header[:2], header[4], header[-1], len(first)) == (["Filename", "HeadPoseYaw"], "HeadPoseYaw.scalar", "", 8)
    assert int(first[4]) == round(100 * np.cos(np.radians(float(turned["yaw"]))) ** 2)
    assert last[4:7] == ["-1"] * 3


def test_resume_scores_only_what_changed_or_failed(cli, folder, tmp_path, monkeypatch):
    command, fitted = ("quality", "score", folder, "-o", tmp_path / "s.csv", "--resume"), []
    cli(*command)
    before = rows_of(tmp_path / "s.csv")
    with (tmp_path / ".s.csv.journal").open("ab") as journal:
        journal.write(b"half a li")
    os.utime(folder / "level.png", (0, 0))
    monkeypatch.setattr(scoring, "fit_photo", lambda path: fitted.append(path.name) or mien.fit_photo(path))
    cli(*command)
    assert (fitted, rows_of(tmp_path / "s.csv")) == (["level.png", "torn.jpg"], before)
    cli(*command, "--pose-model", "cognitec")
    assert len(fitted) == 5


def test_the_function_streams_to_its_output_and_need_not_keep_the_rows(folder, tmp_path):
    rows = mien.quality.score(folder, output=str(tmp_path / "s.csv"), keep_rows=False)
    assert (rows, list(rows.failures), rows.summary()) == ([], [str(folder / "torn.jpg")], "Scored 2 of 3 photos.")
    assert [tuple(row) for row in rows_of(tmp_path / "s.csv")] == [rows.columns] * 3
    with pytest.raises(mien.MienError, match="needs -o"):
        mien.quality.score(folder, resume=True)


def test_several_processes_give_the_same_rows_in_order(folder):
    for k in range(40):
        os.link(folder / ("level.png" if k % 3 else "<b>turned.JPG"), folder / f"{k}.png")
    assert mien.quality.score(folder, jobs=2) == mien.quality.score(folder)


def test_real_people_turn_the_documented_way():
    left, up = (
        mien.fit_photo(next(shared("pointing04/images").glob(f"person031??{end}.jpg"))) for end in ("+0+30", "+30+0")
    )
    assert (left.yaw > 15, up.pitch > 8) == (True, True)
