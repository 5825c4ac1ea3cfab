"""Synthetic sets, recognisers, and the pairs of a labelled folder."""

import csv
import json
import shutil

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from mien import quality
from mien.errors import InputError, MienError, OutputError
from mien.face.photo_fit.photos import find_face, read_photo
from mien.io.images import encode_image
from mien.quality.recognition.labelled import Labelled
from mien.quality.recognition.pairing import packed, pair_up
from mien.quality.recognition.recognisers import DEFAULT, TEMPLATE, aligned, load_recogniser, template_points
from mien.runtime.batch import Outcome

SMALL = {"identities": 3, "grid": "3x3", "max_yaw": 30, "max_pitch": 20}

pytestmark = pytest.mark.filterwarnings("ignore:the starting error")


def thumbnail(face):
    """A weak recogniser, but one that pose and identity both move."""
    small = cv2.resize(face[28:104, 24:88], (8, 8), interpolation=cv2.INTER_AREA).astype(float)
    return small - small.mean()


def network_file(path, *, scales=False, shape=(1, 3, 112, 112)):
    """An ONNX network that gives the means of 16×16 blocks."""
    first = helper.make_node(*(("Sub", ["image", "middle"]) if scales else ("Identity", ["image"])), ["given"])
    order = helper.make_node("Transpose", ["given"], ["planes"], perm=[0, 1, 2, 3] if shape[1] == 3 else [0, 3, 1, 2])
    pool = helper.make_node("AveragePool", ["planes"], ["blocks"], kernel_shape=[16, 16], strides=[16, 16])
    graph = helper.make_graph(
        [first, order, pool, helper.make_node("Flatten", ["blocks"], ["vector"])],
        "blocks",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("vector", onnx.TensorProto.FLOAT, [shape[0], 147])],
        [numpy_helper.from_array(np.full(1, 127.5, np.float32), "middle")] * scales,
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


def contents(folder):
    return {
        file.relative_to(folder): file.read_bytes()
        for file in folder.rglob("*.*")
        if file.suffix in ".jpg.csv" and file.is_file()
    }


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("set")
    return folder, quality.synth(folder, **SMALL, recogniser=thumbnail, images=True)


def test_labels_tell_which_way_the_nose_points(made):
    folder, result = made
    assert len(list(folder.rglob("*.jpg"))) == len(result.labels) == 30
    for row in result.labels[:10]:
        points = find_face(read_photo(folder / row["file"])).points
        across, down = points[454] - points[234], points[152] - points[10]
        assert -np.degrees(np.arctan2(across[2], across[0])) == pytest.approx(row["yaw"], abs=12)
        assert -np.degrees(np.arctan2(down[2], down[1])) == pytest.approx(row["pitch"], abs=14)


def test_streamed_pairs_agree_with_those_of_the_stored_images(made, tmp_path):
    folder, result = made
    streamed = quality.synth(tmp_path, **SMALL, recogniser=thumbnail)
    assert not list(tmp_path.rglob("*.jpg"))
    assert streamed.matches.rows == result.matches.rows
    stored = quality.pairs(folder, thumbnail).rows
    assert [(r["a"], r["b"], r["mated"]) for r in stored] == [(r["a"], r["b"], r["mated"]) for r in result.matches.rows]
    assert np.corrcoef(*([row["similarity"] for row in rows] for rows in (stored, result.matches.rows)))[0, 1] > 0.9
    model = quality.fit(tmp_path / "pairs.csv", tmp_path / "labels.csv").model
    assert model.quality(0, 0) > model.quality([30, -30, 0, 0], [0, 0, 20, -20]).max()


def test_resuming_renders_only_what_is_missing(made, tmp_path):
    seen = []

    def counting(face):
        seen.append(face.shape)
        return thumbnail(face)

    def interrupt(done, total):
        raise KeyboardInterrupt

    options = SMALL | {"recogniser": counting, "images": True}
    with pytest.raises(KeyboardInterrupt):
        quality.synth(tmp_path, **options, progress=interrupt)
    quality.synth(tmp_path, **options, resume=True)
    assert seen == [(112, 112, 3)] * 32  # each run also tries the function on one fixed picture
    next(tmp_path.rglob("id00001*.jpg")).unlink()
    journal = tmp_path / ".labels.csv.journal"
    journal.write_bytes(journal.read_bytes()[:-100])
    quality.synth(tmp_path, **options, resume=True)
    assert len(seen) == 53
    assert contents(tmp_path) == contents(made[0])


def test_processes_make_the_same_set(tmp_path):
    options = {"identities": 2, "grid": 2, "images": True, "recogniser": network_file(tmp_path / "net.onnx")}
    quality.synth(tmp_path / "one", **options)
    quality.synth(tmp_path / "two", **options, jobs=2)
    quality.synth(tmp_path / "other", **options, seed=1)
    assert contents(tmp_path / "one") == contents(tmp_path / "two") != contents(tmp_path / "other")


def test_a_cluster_makes_the_same_set(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"identities": 2, "grid": 2, "images": True, "recogniser": network_file(tmp_path / "net.onnx")}
    local = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        quality.synth(tmp_path / "far", **options, scheduler=cluster.scheduler_address)
    quality.synth(tmp_path / "near", **options)
    assert contents(tmp_path / "far") == contents(tmp_path / "near")


def test_stronger_expressions_cost_more(tmp_path):
    result = quality.synth(tmp_path, identities=1, grid=0, expressions=2, recogniser=thumbnail)
    similarity = np.reshape([row["similarity"] for row in result.matches.rows], (5, 2))
    assert (similarity[:, 0] > similarity[:, 1]).all()
    assert [row["expression"] for row in result.labels[:3]] == ["neutral", "smile", "smile"]


def test_a_folder_with_other_work_is_left_alone(made, tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.raises(OutputError, match="already holds labels"):
        quality.synth(tmp_path, **SMALL)
    with pytest.raises(OutputError, match="other settings"):
        quality.synth(made[0], **SMALL, seed=1)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    "options", [{"grid": "a"}, {"grid": 0}, {"grid": 500}, {"identities": 0}, {"pixels": 8}, {"seed": -1}]
)
def test_bad_settings_write_nothing(tmp_path, options):
    with pytest.raises(InputError):
        quality.synth(tmp_path / "set", **options)
    assert not list(tmp_path.iterdir())


def test_a_recogniser_that_fails_says_why(tmp_path):
    with pytest.raises(MienError, match="zeros or NaN"):
        quality.synth(tmp_path, identities=1, grid=1, recogniser=lambda face: np.zeros(8))


def test_alignment_undoes_turn_and_scale(made):
    image = read_photo(made[0] / made[1].labels[0]["file"])
    moved = cv2.warpAffine(image, cv2.getRotationMatrix2D((0, 0), 15, 3) + np.eye(3)[[2, 2]] * 150, (900, 750))
    plain, other = (aligned(picture, template_points(find_face(picture).points)) for picture in (image, moved))
    assert np.abs(plain.astype(int) - other)[20:100, 25:87].mean() < 6
    assert np.abs(template_points(find_face(plain).points) - TEMPLATE).max() < 5
    assert (aligned(plain, TEMPLATE + 0.5) == plain).all()


@pytest.mark.parametrize(
    ("built", "options", "expected"),
    [
        ({}, {}, (1, -1, -0.6)),
        ({"shape": ("batch", 3, 112, 112)}, {"bgr": True}, (-0.6, -1, 1)),
        ({"shape": (1, 112, 112, 3)}, {"input_range": "0..1"}, (1, 0, 0.2)),
        ({"scales": True}, {}, (127.5, -127.5, -76.5)),
    ],
)
def test_networks_get_pixels_as_they_expect(tmp_path, built, options, expected):
    network = load_recogniser(network_file(tmp_path / "net.onnx", **built), **options)
    vector = network(np.full((112, 112, 3), (255, 0, 51), np.uint8))
    assert vector.reshape(3, -1).mean(axis=1) == pytest.approx(expected, abs=1e-3)


def test_other_files_are_no_recognisers(tmp_path):
    (text := tmp_path / "text.onnx").write_text("version https://git-lfs")
    grey = network_file(tmp_path / "grey.onnx", shape=(1, 1, 112, 112))
    for given, message in ((text, "not an ONNX file"), (grey, "square colour"), ("nets/lost.onnx", "no such file")):
        with pytest.raises(InputError, match=message):
            load_recogniser(given)


def test_hub_names(tmp_path, monkeypatch):
    file = network_file(tmp_path / "net.onnx")
    hub = {DEFAULT: ["face_recognition_sface_2021dec.onnx"], "a/one": ["x.md", "m.onnx"], "a/two": ["m.onnx", "n.onnx"]}
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda name: hub[name])
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, inside: dict.fromkeys(hub[name], file)[inside])
    assert {load_recogniser(name).path for name in (DEFAULT, "a/one", "a/two/n.onnx")} == {file}
    for name, message in (("a/two", "as in a/two/m.onnx"), ("a/none", "did not give it")):
        with pytest.raises(InputError, match=message):
            load_recogniser(name)


@pytest.mark.parametrize("seed", range(6))
def test_pairs_are_distinct_and_rightly_marked(seed):
    random = np.random.default_rng(seed)
    samples = [Labelled(str(at), str(person), None) for at, person in enumerate(random.integers(0, 2 + seed, 30))]
    vectors, turns, most = np.linalg.qr(random.normal(size=(30, 30)))[0], random.random(30), int(random.integers(150))
    outcome = Outcome(packed(list(zip(vectors, turns, strict=True))))
    rows = pair_up([samples], [outcome], non_mated=most, seed=seed).rows
    ends, people = [(int(row["a"]), int(row["b"])) for row in rows], len({sample.identity for sample in samples})
    assert len(set(map(frozenset, ends))) == len(rows)
    assert [row["mated"] for row in rows] == [samples[a].identity == samples[b].identity for a, b in ends]
    assert all(turns[a] < turns[b] for a, b in ends[: 30 - people])
    assert len(rows) - (30 - people) == min(most, (30 - people) * (people - 1) + people * (people - 1) // 2)


def test_pairs_of_folders_with_a_bad_photo(cli, made, tmp_path):
    for row in made[1].labels:
        if row["pitch"] == 0 and not row["reference"]:
            (folder := tmp_path / "photos" / f"={row['identity']}").mkdir(parents=True, exist_ok=True)
            shutil.copy(made[0] / row["file"], folder / f"{row['yaw']:g}.jpg")
    (folder / "wall.png").write_bytes(encode_image(np.full((64, 64, 3), 0.5)))
    output, network = tmp_path / "pairs.csv", network_file(tmp_path / "net.onnx")
    done = cli("quality", "pairs", tmp_path / "photos", "--recogniser", network, "-o", output, "--json")
    assert done.code == 1
    assert json.loads(done.out) == {"mated": 6, "non_mated": 15, "failures": {"=id00002/wall.png": "no face found"}}
    assert {row["a"] for row in csv.DictReader(output.read_text().splitlines())} == {
        f"'=id0000{n}/0.jpg" for n in "012"
    }
    assert sorted(file.name for file in tmp_path.iterdir()) == ["net.onnx", "pairs.csv", "photos"]
    scores = [{"file": str(file), "size": file.stat().st_size} for file in tmp_path.rglob("*.jpg")]
    assert quality.edc(output, scores).pairs == 6
    assert quality.pairs(tmp_path / "photos", thumbnail, every_pair=True).describe()["mated"] == 9
    assert "whose photos" in cli("quality", "pairs", folder, "--recogniser", network).errors[0]


def test_pairs_resume(made, tmp_path, monkeypatch):
    monkeypatch.setattr("mien.quality.recognition.matching.STAGE", 10)
    seen = []

    def stopping(photo):
        seen.append(photo.shape)
        if len(seen) == 16:
            raise KeyboardInterrupt
        return thumbnail(photo)

    with pytest.raises(KeyboardInterrupt):
        quality.pairs(made[0], stopping, align=False, output=tmp_path / "pairs.csv")
    resumed = quality.pairs(made[0], stopping, align=False, output=tmp_path / "pairs.csv", resume=True)
    assert list(tmp_path.iterdir()) == [tmp_path / "pairs.csv"]
    assert seen.count((192, 192, 3)) == 35
    assert resumed.rows == quality.pairs(made[0], thumbnail, align=False).rows


def test_synth_command(cli, tmp_path):
    done = cli("quality", "synth", "-o", tmp_path / "set", "-n", 2, "--grid", 2, "--report", tmp_path / "set.html")
    assert done.out.startswith("10 images of 2 people.")
    assert (tmp_path / "set.html").read_text().count("data:image/jpeg") == 7
