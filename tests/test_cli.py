import json
import subprocess
import sys

import pytest
from meshes import teapot
from outside import assert_valid
from PIL import Image

import mien
from mien.media import decode_image


def test_help_loads_nothing_heavy():
    code = "import sys, mien.cli; print(sorted({'numpy', 'numba', 'scipy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_landmarks_then_saliency_then_lod_then_compare(cli, small_file, tmp_path):
    marks, lod = tmp_path / "l.json", tmp_path / "deep" / "lod.glb"
    run = cli("landmarks", small_file, "-o", marks, "--preview", tmp_path / "l.png", "--json")
    assert json.loads(run.out) == json.loads(marks.read_text())
    assert Image.open(tmp_path / "l.png").size == (1536, 512)
    run = cli("saliency", small_file, "-o", tmp_path / "s.png", "--kind", "blur", "--landmarks", marks, "--json")
    assert json.loads(run.out)["white"] == 2.52
    run = cli("lod", small_file, "--ratio", "20%", "-o", lod, "--saliency", tmp_path / "s.png", "--json")
    assert json.loads(run.out)["triangles"] == mien.load(lod).triangle_count <= 1992
    (result,) = json.loads(cli("compare", small_file, lod, "--json", "-o", tmp_path / "heat.png").out)["results"]
    assert result["file"] == str(lod)
    assert all(0 < result[name] < 0.1 for name in ("face", "front", "back"))
    assert Image.open(tmp_path / "heat.png").size == (2048, 512)


def test_a_chain_names_its_files(cli, small_file, tmp_path):
    assert cli("lod", small_file, "--triangles", "2k,500", "-o", tmp_path / "h.ply").code == 0
    assert [round(mien.load(tmp_path / f"h-lod{k}.ply").triangle_count, -1) for k in (1, 2)] == [2000, 500]


def test_optimize_and_an_edited_landmark_file(cli, small_file, tmp_path):
    options = ("optimize", small_file, "-o", tmp_path, "--triangles", 1500, "--json")
    (level,) = json.loads(cli(*options, "--texture-size", 128, "--texture-bytes", "9k").out)["lods"]
    assert level["face"] < level["uniform_face"]
    assert_valid(tmp_path / level["file"])
    assert decode_image(mien.load(tmp_path / level["file"]).images[0]).shape[:2] == (128, 128)
    assert level["texture_bytes"] <= 9000
    marks = tmp_path / "landmarks.json"
    marks.write_text(edited := marks.read_text().replace('"nose_tip"', '"Nose tip"'))
    assert "was edited" in cli(*options).errors[0]
    assert cli(*options, "--landmarks", marks).errors == []
    assert marks.read_text() == edited


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("landmarks teapot.glb -o out/a.json", "teapot.glb: no face found"),
        ("optimize teapot.glb -o out", "teapot.glb: no face found"),
        ("optimize empty.glb -o out", "empty.glb: the file is empty"),
        ("lod cut.glb --triangles 500 -o out/a.glb", "cut.glb: holds less data"),
        ("lod nan.obj --triangles 500 -o out/a.glb", "nan.obj: has coordinates that are not finite"),
        ("lod absent.glb --triangles 500 -o out/a.glb", "absent.glb: no such file"),
        ("lod head.glb --triangles 0 -o out/a.glb", "impossible"),
        ("lod head.glb --triangles -5 -o out/a.glb", "impossible"),
        ("lod head.glb --triangles 2,000 -o out/a.glb", "ambiguous"),
        ("lod head.glb --ratio 0,5 -o out/a.glb", "ambiguous"),
        ("lod head.glb --triangles many -o out/a.glb", "not a list of numbers"),
        ("lod head.glb -o out/a.glb", "give one budget"),
        ("lod head.glb --triangles 500 --lock skin -o out/a.glb", "raise the budget"),
        ("lod head.glb --triangles 500 --saliency facemop -o out/a.glb", "choose facemap"),
        ("lod head.glb --triangles 500 --strength nan -o out/a.glb", "strength"),
        ("lod head.glb --triangles 500 -o out/a.stl", "cannot write this kind"),
        ("lod head.glb --triangles 500 -o head.glb", "is an input"),
        ("lod head.glb --triangles 500 -o out/a.glb --report empty.glb/a.html", "cannot be written"),
        ("saliency head.glb --kind shine -o out/a.glb", "choose from smoothing"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(cli, small_file, tmp_path, monkeypatch, line, cause):
    monkeypatch.chdir(tmp_path)
    mien.save(teapot(), "teapot.glb")
    whole = small_file.read_bytes()
    for name, data in {
        "head.glb": whole,
        "cut.glb": whole[:9000],
        "empty.glb": b"",
        "nan.obj": b"v nan 0 0\nf 1 1 1\n",
    }.items():
        (tmp_path / name).write_bytes(data)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run = cli(*line.split())
    assert (run.code, run.out, len(run.errors)) == (1, "", 1)
    assert cause in run.errors[0]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_missing_extra_is_named(cli, small_file, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "igl", None)
    for module in ("remesh", "charts"):
        monkeypatch.delitem(sys.modules, f"mien.geometry.{module}", raising=False)
    run = cli("lod", small_file, "--triangles", 2000, "--method", "remesh", "-o", tmp_path / "a.glb")
    assert "pip install '.[remesh]'" in run.errors[0]


def test_the_demo_leaves_a_users_own_head_alone(cli, tmp_path):
    (own := tmp_path / "head.glb").write_bytes(b"the user's")
    result = cli("demo", "-o", tmp_path)
    assert result.code == 1 and "will not be overwritten" in result.errors[0]
    assert list(tmp_path.iterdir()) == [own] and own.read_bytes() == b"the user's"
