"""The parts of the Blender extension that need no bpy. scripts/check-blender runs the rest."""

import subprocess
import sys
import tomllib
from importlib import import_module
from zipfile import ZipFile

import numpy as np
import pytest
from commands import COMMANDS
from outside import ROOT

import mien
from mien.asset import flatten
from mien.optimizer.lod.repair import repaired
from mien.perception.facemap.table import read_jod_table
from mien.perception.painted import read_painted

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT)
    glb, program, welding = (import_module(f"blender.{name}") for name in ("glb", "program", "welding"))


def test_the_zip_holds_the_manifest_and_every_module(tmp_path):
    printed = subprocess.check_output([sys.executable, ROOT / "scripts/build-blender", tmp_path], text=True)
    with ZipFile(printed.strip()) as archive:
        modules = {path.name for path in (ROOT / "blender").glob("*.py")}
        assert set(archive.namelist()) == {"blender_manifest.toml", "LICENSE", "__init__.py", *modules}
        manifest = tomllib.loads(archive.read("blender_manifest.toml").decode())
    assert {"schema_version", "version", "name", "maintainer", "license", "blender_version_min"} <= set(manifest)
    assert (manifest["id"], manifest["type"]) == ("mien", "add-on")
    for text in (manifest["tagline"], *manifest["permissions"].values()):
        assert len(text) <= 64 and text[-1].isalnum()  # Blender's rule


def parsed(arguments):
    return COMMANDS[arguments[0]].make_context(arguments[0], [*arguments[1:], "--json"]).params


@pytest.mark.parametrize("kind", ["triangles", "ratio", "max-error"])
def test_mien_reads_the_command_lines_as_they_are_meant(kind):
    given = parsed(program.lod_arguments(kind, "80, 20", strength=1.5, symmetric=True, painted=True))
    assert [given[name] for name in (kind.replace("-", "_"), "strength", "symmetric")] == ["80,20", 1.5, True]
    written = parsed(program.saliency_arguments())
    assert (given["saliency"], written["kind"]) == (str(written["output"]), "simplification")
    plain = parsed(program.lod_arguments(kind, "80", strength=1, symmetric=False, painted=False))
    assert (plain["saliency"], plain["symmetric"]) == ("facemap", False)


@pytest.mark.parametrize(
    ("said", "line"),
    [
        ("a note\nerror: character.glb: no face found\n", "no face found"),
        ("Usage: mien lod\n\nError: No such option: --strength\n", "No such option: --strength"),
        ("Traceback:\n  File x\nKeyError: 3\n", "mien stopped with status 1: KeyError: 3"),
        ("", "mien stopped with status 1"),
    ],
)
def test_a_failure_is_one_line(said, line):
    assert program.error_line(said, 1) == line


def test_a_missing_program_names_the_preference(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    for preference, problem in (("", "mien is not on PATH"), (str(tmp_path), "is not a program")):
        with pytest.raises(program.Failure, match=f"{problem}; .* Preferences"):
            program.Run(preference)


def test_a_run_gives_the_answer_and_the_warnings():
    run = program.Run(sys.executable)
    run.start(["-c", "import sys; print('{}'); print('warning: character.glb: tête', file=sys.stderr)"])
    assert run.result() == ({}, ["tête"])
    run.close()


def test_closing_a_run_stops_it_and_leaves_no_files():
    run = program.Run(sys.executable)
    run.start(["-c", "import time; time.sleep(60)"])
    assert run.busy
    run.close()
    assert not run.busy and not run.folder.exists()


def test_the_reader_gives_the_vertices_in_the_order_of_miens_arrays(character, tmp_path):
    mien.save(character, tmp_path / "a.glb")
    pieces = list(glb.read_pieces(tmp_path / "a.glb").values())
    positions = np.vstack([piece.attributes["POSITION"] for piece in pieces])
    assert np.allclose(positions, flatten(character).positions, atol=1e-6)
    first = character.parts[0]
    assert np.array_equal(pieces[0].triangles, first.triangles)
    assert np.allclose(pieces[0].offsets, [target["POSITION"] for target in first.targets], atol=1e-6)
    assert pieces[0].joints == ["hips", "spine", "neck"]


def test_welding_closes_seams_but_keeps_reversed_copies_and_slivers_apart():
    rows = np.array([[0.0], [1], [2], [-0.0], [2], [3]])
    triangles = np.array([[0, 1, 2], [3, 4, 5], [2, 1, 0], [0, 3, 5]])
    kept, joined = welding.weld(rows, triangles)
    assert np.array_equal(rows[kept][joined], rows[triangles])
    assert joined.tolist() == [[0, 1, 2], [0, 2, 3], [4, 5, 6], [7, 8, 9]]


def test_an_array_may_leave_vertices_unpainted(character, tmp_path):
    surface = flatten(character)
    values = np.where(surface.positions[:, 1] < 0, np.nan, 0.5)
    np.save(tmp_path / "a.npy", values)
    assert np.array_equal(read_painted(tmp_path / "a.npy", character, surface, None, 1), values, equal_nan=True)


def test_an_array_of_the_files_vertices_survives_the_repair_of_reversed_copies(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 0\nf 1 2 3\nf 2 4 3\nf 3 2 1\n")
    source = mien.load(tmp_path / "a.obj")
    np.save(tmp_path / "a.npy", flatten(source).positions @ (1, 2, 0))
    surface = flatten(asset := repaired(source, ()))
    assert len(surface.positions) != len(flatten(source).positions)
    assert np.array_equal(read_painted(tmp_path / "a.npy", asset, surface, None, 1), surface.positions @ (1, 2, 0))


def test_any_place_can_be_painted_higher():
    assert read_jod_table(None)["simplification"].max() < program.FULL_WEIGHT
