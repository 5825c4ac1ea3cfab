import csv
import json

import numpy as np
import pytest
from clips import write_clip
from PIL import Image

import mien
from mien.expression.action_units import UNITS, column, shapes_of
from mien.expression.categories import CATEGORIES, category_chances, not_face_chances
from mien.expression.reading import reader
from mien.expression.reading.report import Timeline
from mien.face.synthesis.portraits import Setting, Studio, sitter

UNSEEN = 50_000  # sitters from here to 100,000 were not trained on


def portrait(seed, units=(), **angles):
    studio = Studio()
    scene = studio.scene(sitter(UNSEEN + seed), shapes_of(dict.fromkeys(units, 0.9)))
    return studio.photograph(scene, Setting(**angles), 256)


def present(row):
    return {int(name[2:]) for name, value in row.items() if name.startswith("AU") and float(value) >= 0.5}


def test_each_prototype_is_its_own_category():
    units = tuple(UNITS)
    chances = np.array([[0.95 if unit in core else 0.03 for unit in units] for core, _ in CATEGORIES.values()])
    assert category_chances(units, chances).argmax(axis=1).tolist() == list(range(24))
    closed_smile, no = (np.isin(units, chosen)[None] * 0.9 for chosen in ((12,), (4, 17, 14)))
    assert list(CATEGORIES)[category_chances(units, closed_smile).argmax()] == "happy"
    assert (not_face_chances(units, no)[0], not_face_chances(units, chances).max()) == (0.9, 0.03)


def test_units_are_read_on_new_sitters_and_a_baseline_helps():
    random, misses = np.random.default_rng(0), np.zeros(2)
    for seed in range(28):
        unit, yaw = reader.READABLE[seed % len(reader.READABLE)], random.uniform(-20, 20)
        photo = portrait(seed, [unit], yaw=yaw)
        for k, baseline in enumerate((None, portrait(seed))):
            (row,) = mien.expression.read(photo, baseline=baseline)
            misses[k] += len((present(row) ^ {unit}) - ({25} - {unit}))
    assert misses[1] <= 5
    assert misses[1] <= misses[0] <= 12


def test_a_mirror_does_not_change_the_units():
    photo = portrait(1, (1, 2, 26), yaw=20)
    (one,), (other,) = mien.expression.read(photo), mien.expression.read(photo[:, ::-1].copy())
    assert one["category"] == other["category"] == "surprised"
    assert max(abs(one[column(unit)] - other[column(unit)]) for unit in reader.READABLE) < 0.15


@pytest.mark.parametrize("bake", [False, True])
def test_a_posed_head_reads_back_as_its_category(bake):
    face = mien.landmarks(mien.expression.pose(expression="neutral"))
    found = {
        name: mien.expression.read(mien.expression.pose(expression=name, bake=bake), landmarks=face)[0]
        for name in (*CATEGORIES, "not face")
    }
    assert found.pop("not face")["not_face"] > 0.5 > max(row["not_face"] for row in found.values())
    assert {name: row["category"] for name, row in found.items()} == {name: name for name in CATEGORIES}


@pytest.fixture(scope="module")
def frames():
    calm, smiling = portrait(2), portrait(2, (12, 25))
    return [np.roll(smiling if 20 <= k < 35 else calm, k % 7, axis=1) * np.uint8(k != 40) for k in range(48)]


def test_a_video_has_a_row_for_each_frame_and_finds_its_baseline(cli, frames, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK", 16)
    Image.fromarray(frames[25]).save(tmp_path / "<i>.png")
    run = cli(
        "expression",
        "read",
        write_clip(tmp_path / "v.mp4", frames),
        tmp_path / "<i>.png",
        "-o",
        tmp_path / "e.csv",
        "--report",
        tmp_path / "r.html",
    )
    still, *rows = csv.DictReader((tmp_path / "e.csv").read_text().splitlines())
    assert (run.code, list(still)[:3], still["category"]) == (0, ["file", "frame", "AU01"], "happy")
    assert [row["category"] for row in rows] == ["neutral"] * 20 + ["happy"] * 15 + ["neutral"] * 5 + [""] + [
        "neutral"
    ] * 7
    assert (rows[40]["error"], rows[30]["frame"], rows[30]["seconds"]) == ("no face found", "30", "1.0")
    page = (tmp_path / "r.html").read_text()
    assert ("&lt;i&gt;.png" in page, "48 frames: neutral 67%" in page) == (True, True)


def test_a_cut_video_keeps_the_frames_before_the_cut(cli, frames, tmp_path):
    data = write_clip(tmp_path / "v.avi", frames).read_bytes()
    (tmp_path / "v.avi").write_bytes(data[: len(data) // 2])
    run = cli("expression", "read", tmp_path / "v.avi", tmp_path / "absent.jpg", "--json")
    absent, *rows, last = json.loads(run.out)["results"]
    assert (run.code, absent["error"], last["frame"], "cut short" in last["error"]) == (1, "no such file", None, True)
    assert 10 < len(rows) < 40
    assert rows[0]["category"] == "neutral"


def test_an_image_in_memory_gets_a_table_but_no_report(frames, tmp_path):
    (row,) = mien.expression.read(frames[25], output=tmp_path / "e.csv")
    (written,) = csv.DictReader((tmp_path / "e.csv").read_text().splitlines())
    assert row["category"] == written["category"] == "happy"
    with pytest.raises(mien.MienError, match="only on files"):
        mien.expression.read(frames[25], report=tmp_path / "r.html")


def test_a_timeline_of_any_length_keeps_its_size_and_its_sums():
    timeline = Timeline(["AU12"])
    for k in range(4321):
        timeline.add({"AU12": k % 2, "error": "", "category": "happy", "seconds": k / 30})
    assert (timeline._sums.shape, timeline._sums.sum(axis=0).tolist()) == ((1000, 2), [2160, 4321])


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("labelled"), ["File;Person;Category;AU 18"]
    for seed in range(6):
        for name, units in (("Kiss", [18]), ("grin", [12]), ("plain", [])):
            Image.fromarray(portrait(seed, units)).save(folder / f"{name}{seed}.png")
            lines.append(f"{name}{seed}.png;{seed};{name};{int(18 in units) if seed else ''}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder


def test_training_is_judged_on_people_left_out_and_its_model_reads(cli, labelled, tmp_path):
    result = json.loads(cli("expression", "train", labelled, "-o", tmp_path / "m.npz", "--json").out)
    assert (result["people"], [row["label"] for row in result["results"]]) == (6, ["AU18", "grin", "kiss", "plain"])
    assert result["accuracy"] > 0.85
    (row,) = mien.expression.read(portrait(20, [18]), model=tmp_path / "m.npz")
    assert (row["category"], present(row)) == ("kiss", {18})
    # Labels that only name the person cannot be learned from other people.
    lines = [f"{labelled}/{name}{seed}.png,{seed},is {seed}" for seed in range(6) for name in ("grin", "plain")]
    (tmp_path / "who.csv").write_text("\n".join(["file,identity,category", *lines]))
    trained = mien.expression.train(tmp_path / "who.csv")
    assert trained["accuracy"] == 0
    trained.save(tmp_path / "who.npz")
    photo = labelled / "grin0.png"
    assert mien.expression.read(photo, model=trained) == mien.expression.read(photo, model=tmp_path / "who.npz")
    with pytest.raises(mien.MienError, match="is no model"):
        mien.expression.read(portrait(0), model=tmp_path / "who.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,category\na.png,x\n", "named 'identity'"),
        ("file,identity,AU12\na.png,1,3\n", "line 2: units go from 0 to 1"),
        ("file,identity,age\na.png,1,3\n", "needs columns such as AU12"),
        ("file,identity,category\na.png,1,x\nb.png,2,y\n", "no such file"),
    ],
)
def test_bad_labels_name_their_fault(cli, tmp_path, text, message):
    (tmp_path / "l.csv").write_text(text)
    run = cli("expression", "train", tmp_path / "l.csv")
    assert (run.code, message in run.errors[0]) == (1, True)
