import csv
import json
import os
import shutil
import subprocess
import sys
import time

import pytest
from outside import assert_valid

import mien
from mien.io.tables import encode_csv
from mien.runtime.batch import CRASHED, run_batch


@pytest.fixture
def cast(small_file, tmp_path):
    (tmp_path / "cast" / "extras").mkdir(parents=True)
    for name in ("a.glb", "b.GLB", "extras/a.glb"):
        shutil.copy(small_file, tmp_path / "cast" / name)
    return tmp_path / "cast"


def statuses(rows):
    return [row["status"] for row in rows]


def test_a_broken_file_is_named_and_the_others_finish(cli, cast, tmp_path):
    (cast / "broken.glb").write_bytes(b"glTF")
    run = cli("optimize", cast, "-o", tmp_path / "out", "--triangles", 800, "--jobs", 2, "--json")
    assert run.code == 1
    assert statuses(json.loads(run.out)["results"]) == ["done", "done", "failed", "done"]
    assert [line for line in run.errors if "error" in line and "broken.glb" in line]
    rows = list(csv.DictReader((tmp_path / "out" / "summary.csv").read_text().splitlines()))
    assert "cut short" in rows[2]["error"]
    assert [mien.load(row["lod"]).triangle_count <= 800 for row in rows if row["lod"]] == [True] * 3
    assert not (tmp_path / "out" / "broken").exists()


def test_killed_halfway_it_resumes(cast, tmp_path):
    out = cast / "out"  # inside the input folder: its LODs must not become inputs
    process = subprocess.Popen([sys.executable, "-m", "mien", "optimize", cast, "-o", out, "--triangles", "800"])
    while not (out / "a" / "result.json").exists() and process.poll() is None:
        time.sleep(0.02)
    process.kill()
    process.wait()
    assert statuses(mien.optimize_many(cast, out, triangles=[800], resume=True)) == ["skipped", "done", "done"]
    for path in out.rglob("*.glb"):
        assert_valid(path)
    assert not list(out.rglob("*.part"))


def test_resume_notices_new_options_inputs_and_damage(small_file, tmp_path):
    shutil.copy(small_file, source := tmp_path / "a.glb")

    def status(count):
        return mien.optimize_many([source], tmp_path / "out", triangles=[count], resume=True)[0]["status"]

    assert [status(800), status(800), status(700)] == ["done", "skipped", "done"]
    (tmp_path / "out" / "a" / "a-lod1.glb").write_bytes(b"")  # as a power cut leaves it
    assert status(700) == "done"
    mien.save(mien.lod(small_file, triangles=5000), source)
    assert status(700) == "done"


def test_on_a_local_cluster(cast, tmp_path):
    distributed = pytest.importorskip("distributed")
    (cast / "b.GLB").write_bytes(b"")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        rows = mien.optimize_many(cast, tmp_path / "out", triangles=[800], scheduler=cluster.scheduler_address)
    assert statuses(rows) == ["done", "failed", "done"]
    assert_valid(tmp_path / "out" / "extras" / "a" / "a-lod1.glb")


def fragile(item):
    return os._exit(1) if item == "crash" else 1 / item


def test_neither_a_crash_nor_a_fault_takes_other_items_with_it():
    outcomes = dict(run_batch(fragile, [1, "crash", 0, 4], jobs=2))
    assert [outcomes[k].value for k in range(4)] == [1, None, None, 0.25]
    assert outcomes[1].error == CRASHED
    assert "ZeroDivisionError" in outcomes[2].error


def test_a_name_is_never_a_formula():
    assert encode_csv(["a", "b"], [{"a": "=1+1.glb", "b": -2}]).decode().split() == ["a,b", "'=1+1.glb,-2"]


def test_a_shorter_chain_clears_its_own_old_levels_and_nothing_else(small_file, tmp_path):
    mien.optimize(small_file, tmp_path, triangles=[900, 800, 700])
    (tmp_path / "head-lod3.glb").write_bytes(b"reworked by hand")
    mien.optimize(small_file, tmp_path, triangles=[900])
    assert sorted(path.name for path in tmp_path.glob("*.glb")) == ["head-lod1.glb", "head-lod3.glb"]
