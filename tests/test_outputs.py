"""The one way in which outputs are written, owned and resumed."""

import errno
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import mien
from mien.errors import OutputError
from mien.io.images import encode_image
from mien.io.outputs.folder import LEDGER, output_folder
from mien.io.outputs.journal import Journal
from mien.io.outputs.writing import streamed, write_files
from mien.quality.recognition.recognisers import fingerprint

QUICK = {"triangles": [3000, 1500], "saliency": "uniform"}


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def failing(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    from mien.asset import flatten
    from mien.face.landmarks.points import head_camera
    from mien.render import Scene

    head, folder = mien.demo_head(texture_size=256), tmp_path_factory.mktemp("photos")
    picture = Scene(flatten(head).moved(mien.landmarks(head).from_world)).render(head_camera()).colour
    for name in "abc":
        (folder / f"{name}.jpg").write_bytes(encode_image(picture, "JPEG"))
    return folder


def test_two_writers_of_one_name_each_give_a_whole_file(tmp_path):
    with streamed(tmp_path / "t.csv") as first:
        first(b"a" * 20_000)
        with streamed(tmp_path / "t.csv") as second:
            second(b"b" * 10)
        first(b"a")
    assert names(tmp_path) == ["t.csv"] and (tmp_path / "t.csv").read_bytes() == b"a" * 20_001


def test_a_second_run_is_refused_until_the_first_has_ended_or_is_killed(cli, photos, tmp_path):
    program = (
        "import sys, pathlib\nfrom mien.io.outputs.journal import Journal\n"
        "from mien.io.outputs.writing import streamed\n"
        "with Journal(path := pathlib.Path(sys.argv[1]), 0, resume=False), streamed(path): print(flush=True); input()"
    )
    output = tmp_path / "s.csv"
    with subprocess.Popen([sys.executable, "-c", program, output], stdin=-1, stdout=-1) as first:
        first.stdout.readline()
        refused = cli("quality", "score", photos, "-o", output)
        first.kill()
    assert refused.code == 1 and "s.csv: another run is writing it" in refused.errors[-1]
    assert cli("quality", "score", photos, "-o", output).code == 0
    assert names(tmp_path) == ["s.csv"] and len(output.read_text().splitlines()) == 4


def test_a_folder_has_one_owner_at_a_time(tmp_path):
    refusals = []

    def second():
        with pytest.raises(OutputError, match="another run") as refusal, output_folder(tmp_path / "out"):
            pass
        refusals.append(refusal)

    with output_folder(tmp_path / "out"):
        (thread := threading.Thread(target=second)).start()
        thread.join()
    assert len(refusals) == 1 and names(tmp_path) == []


@pytest.mark.parametrize("command", ["quality score", "expression read", "expression resting", "shape lift"])
def test_no_journal_outlives_a_run_that_succeeds(cli, photos, command, tmp_path):
    assert cli(*command.split(), photos, "-o", tmp_path / "s.csv").code == 0
    assert names(tmp_path) == ["s.csv"]


def test_a_journal_is_kept_while_anything_is_left_to_do(tmp_path):
    files, worked = [tmp_path / name for name in "ab"], []
    for file in files:
        file.write_text("x")

    def run(bad):
        def work(left):
            worked.append([file.name for file in left])
            return iter([{"error": "bad" * (file.name == bad)} for file in left])

        with Journal(tmp_path / "out" / "t.csv", "options", resume=True) as journal:
            return list(journal.rows(files, work))

    run("b")
    assert names(tmp_path / "out") == [".t.csv.journal"]
    assert run(None) == [{"error": ""}] * 2 and worked == [["a", "b"], ["b"]] and names(tmp_path / "out") == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["quality score", "expression read"])
@pytest.mark.parametrize("ending", [".part", ".journal"])
def test_a_full_disk_is_one_line(cli, photos, command, ending, tmp_path, monkeypatch):
    plain = Path.open

    def full(path, mode="r", **options):
        return plain(Path("/dev/full") if path.suffix == ending and mode != "rb" else path, mode, **options)

    (tmp_path / ".s.csv.journal").touch()
    monkeypatch.setattr(Path, "open", full)
    result = cli(*command.split(), photos, "-o", tmp_path / "s.csv")
    assert result.code == 1 and "s.csv: cannot be written (No space left on device); free" in result.errors[-1]
    assert not (tmp_path / "s.csv").exists()


def test_a_file_that_is_held_open_leaves_all_the_old_ones(tmp_path, monkeypatch):
    write_files({tmp_path / "a": b"old", tmp_path / "c": b"old"})
    plain = Path.replace
    monkeypatch.setattr(Path, "replace", lambda own, to: failing(errno.EACCES)() if to.name == "c" else plain(own, to))
    with pytest.raises(OutputError, match=r"c: cannot be written .* close any program that has it open"):
        write_files({tmp_path / "a": b"new", tmp_path / "in" / "b": b"new", tmp_path / "c": b"new"})
    with pytest.raises(OutputError, match="close any program"), streamed(tmp_path / "c") as write:
        write(b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old", "c": b"old"}


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs a folder that even root cannot write to")
@pytest.mark.parametrize(
    "words",
    [
        "lod none.glb --triangles 500 -o /proc/x/a.glb",
        "optimize none.glb -o /proc/x",
        "quality score none.jpg -o /proc/a.csv",
        "shape space none.csv -o /proc/x",
        "curate generate -o /proc/x",
    ],
)
def test_a_read_only_output_is_found_before_any_input_is_read(cli, words):
    result = cli(*words.split())
    assert result.code == 1 and "cannot be written" in result.errors[-1]


def test_optimize_keeps_an_edited_level_and_names_no_folder(small_file, tmp_path):
    mien.optimize(small_file, tmp_path / "out", **QUICK)
    manifest = (tmp_path / "out" / "result.json").read_text()
    assert small_file.parent.name not in manifest and list(json.loads(manifest)["inputs"]) == ["head.glb"]
    (level := tmp_path / "out" / "head-lod2.glb").write_bytes(b"my own work")
    for resume in (False, True):
        with pytest.raises(OutputError, match=r"head-lod2\.glb: is your own file or was edited"):
            mien.optimize(small_file, tmp_path / "out", resume=resume, **QUICK)
    assert level.read_bytes() == b"my own work"


def test_a_users_file_that_is_named_like_a_level_is_an_asset(small, tmp_path):
    mien.save(mien.lod(small, triangles=2000, saliency="uniform"), tmp_path / "hero-lod0.glb")
    options = {"triangles": [1000], "saliency": "uniform", "resume": True}
    for status in ("done", "skipped"):
        rows = mien.optimize_many(tmp_path, tmp_path, **options)
        assert [(Path(row["file"]).name, row["status"]) for row in rows] == [("hero-lod0.glb", status)]


def test_rated_portraits_keep_their_size(tmp_path):
    mien.curate.generate(tmp_path, count=2, pixels=64)
    (tmp_path / "ratings.sqlite").touch()
    before = (tmp_path / "portraits" / "h00001.jpg").read_bytes()
    with pytest.raises(OutputError, match="portraits of another size"):
        mien.curate.generate(tmp_path, count=2, pixels=96)
    mien.curate.generate(tmp_path, count=3, pixels=64)
    assert (tmp_path / "portraits" / "h00001.jpg").read_bytes() == before and len(names(tmp_path / "portraits")) == 3


def test_a_ledger_cannot_lead_out_of_its_folder(tmp_path):
    with output_folder(tmp_path) as outer:
        outer.write({"mine": b"data"})
    (inner := tmp_path / "in").mkdir()
    (inner / LEDGER).write_text((tmp_path / LEDGER).read_text().replace("mine", "../mine"))
    with output_folder(inner) as folder:
        assert folder.ours == {}


def test_an_edited_recogniser_has_another_fingerprint():
    def made(body, weight):
        scope = {"np": np, "weight": weight}
        exec(f"def recognise(face): return {body}", scope)
        return fingerprint(scope["recognise"])

    mean, peak = "face.mean(axis=0) ** weight", "face.max(axis=0) ** weight"
    assert made(mean, 1) == made(mean, 1)
    assert len({made(mean, 1), made(mean, 2), made(peak, 1)}) == 3
