import json
import re
import subprocess
import sys

import pytest
from commands import COMMANDS, options_of
from meshes import teapot
from outside import ROOT, assert_valid
from PIL import Image

import mien
from mien.cli.tree import GROUPS
from mien.face.synthesis.portraits import Setting, Studio, sitter
from mien.io.images import decode_image, encode_image


@pytest.fixture(scope="module")
def portrait():
    studio = Studio()
    return encode_image(studio.photograph(studio.scene(sitter(1)), Setting()))


def test_help_loads_nothing_heavy():
    code = "import sys, mien.cli; mien.cli.application(); print(sorted({'numpy', 'numba', 'scipy'} & set(sys.modules)))"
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
        ("saliency teapot.glb -o out/a.npy", "teapot.glb: no face found"),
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


def test_the_demo_leaves_a_users_own_head_alone(cli, tmp_path):
    (own := tmp_path / "head.glb").write_bytes(b"the user's")
    result = cli("demo", "-o", tmp_path)
    assert result.code == 1 and "is your own file" in result.errors[0]
    assert list(tmp_path.iterdir()) == [own] and own.read_bytes() == b"the user's"


def test_every_command_keeps_the_conventions():
    for name, command in COMMANDS.items():
        options = options_of(command)
        serves = name.endswith("serve")
        assert {"--json", "--seed"} <= set(options), name
        assert ("-o" in options, "--output" in options, "--report" in options) == (not serves,) * 3, name
        assert ("--scheduler" in options) == ("--jobs" in options and name != "curate train"), name
        assert "--saliency" not in options or {"--strength", "--table", "--landmarks"} <= set(options), name
        assert len(command.help.split(". ")[0]) <= 62, f"{name}: its first sentence is cut short in the list"
        for parameter in command.params:
            assert re.fullmatch(r"[^\[].*[.?]( \[default: .*\])?", parameter.help), (name, parameter.name)
            assert parameter.metavar or parameter.is_flag, (name, parameter.name)


def test_the_docs_name_the_batch_options_of_every_command():
    listed = {}
    for line in (ROOT / "docs" / "commands.md").read_text("utf-8").splitlines():
        if line.startswith("| `") and "`--jobs`" in (cells := line.split("|"))[2]:
            listed |= {name: set(re.findall("--[a-z]+", cells[2])) for name in re.findall("`(.*?)`", cells[1])}
    found = {name: {"--jobs", "--scheduler", "--resume"} & set(options_of(one)) for name, one in COMMANDS.items()}
    assert listed == {name: flags for name, flags in found.items() if "--jobs" in flags}


@pytest.mark.parametrize("flag", ["--json", "--report", "--seed", "--jobs", "--scheduler", "--resume", "--table",
                                  "--saliency", "--strength", "--units", "--align", "--host", "--port"])  # fmt: skip
def test_a_shared_option_is_declared_once(flag):
    own = {"--seed": ["demo"], "--jobs": ["optimize"], "--resume": ["splat", "shape train"]}.get(flag, [])
    found = [options_of(command).get(flag) for name, command in COMMANDS.items() if name not in own]
    assert len({(option.help, option.metavar) for option in found if option}) == 1


def test_help_is_whole_and_in_the_users_words(cli):
    assert "Find the face" in cli("--help").out
    for words in ("", *GROUPS, *COMMANDS):
        run = cli(*words.split(), "-h")
        assert (run.code, re.findall(r"[<{].*|[a-z]\.\.\.$", run.out, re.M)) == (0, []), words
    assert cli("lod", "--no-such-option").code == 2


@pytest.mark.parametrize(
    ("line", "module", "extra"),
    [
        ("optimize absent/ more/ -o out --method remesh", "igl", "remesh"),
        ("shape lift absent.csv -o a.csv --scheduler unused", "distributed", "cluster"),
        ("curate train --features absent --ratings absent -o m --method xgboost-mean", "xgboost", "learn"),
    ],
)
def test_a_missing_extra_is_named_before_anything_is_read(cli, tmp_path, monkeypatch, line, module, extra):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    run = cli(*line.split())
    assert (run.code, len(run.errors), list(tmp_path.iterdir())) == (1, 1, [])
    assert f"pip install '.[{extra}]'" in run.errors[0]


@pytest.mark.parametrize("command", ["quality score", "expression read", "expression resting", "shape lift"])
def test_batches_of_photos_fail_and_resume_alike(cli, portrait, tmp_path, monkeypatch, command):
    (photos := tmp_path / "photos").mkdir()
    (photos / "a.png").write_bytes(portrait)
    (photos / "phone.jpg").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    words = *command.split(), photos, "-o", (table := tmp_path / "new" / "table.csv")
    run, first = cli(*words), table.read_bytes()
    assert (run.code, run.out.splitlines()[-1]) == (1, f"Wrote {table}")
    assert run.errors[-1].startswith(f"error: {photos / 'phone.jpg'}: the image is damaged")
    monkeypatch.setattr("mien.face.photo_fit.photos.find_face", None)  # a finished photo is not looked at again
    assert (cli(*words, "--resume").code, table.read_bytes()) == (1, first)
    assert "--resume needs -o" in cli(*command.split(), photos, "--resume", "--json").errors[0]


def test_one_name_cannot_serve_two_results(cli, tmp_path):
    page = tmp_path / "model.html"
    run = cli("curate", "train", "--features", "absent", "--ratings", "absent", "-o", page, "--report", page)
    assert "two results" in run.errors[0]


def test_pose_and_a_batch_of_assets_have_reports(cli, tmp_path):
    assert cli("expression", "pose", "--as", 12, "-o", tmp_path / "a.ply", "--report", tmp_path / "a.html").code == 0
    assert "data:image/png" in (tmp_path / "a.html").read_text("utf-8")
    run = cli("optimize", tmp_path / "one.glb", tmp_path / "two.glb", "-o", tmp_path, "--report", tmp_path / "b.html")
    assert (run.code, (tmp_path / "b.html").read_text("utf-8").count("no such file")) == (1, 2)
