"""The optimizer's functions take the options of their commands, and write the same files."""

import inspect

import pytest
from typer.main import get_command

import mien
from mien.cli.tree import application

FUNCTIONS = {name: name for name in ("demo", "optimize", "lod", "texture", "pack", "splat", "compare")}
FUNCTIONS |= {"optimize_many": "optimize", "lod_chain": "lod"}


@pytest.mark.parametrize(("function", "command"), FUNCTIONS.items())
def test_a_function_has_exactly_the_options_of_its_command(function, command):
    parameters = inspect.signature(getattr(mien, function)).parameters
    flags = {flag for option in get_command(application()).commands[command].params for flag in option.opts}
    options = {flag[2:].replace("-", "_") for flag in flags if flag.startswith("--")} - {"json", "root", "for"}
    unused = {"optimize": {"jobs", "scheduler"}, "compare": {"seed"}}.get(function, set())
    assert options - set(parameters) == unused
    others = {name for name, own in parameters.items() if own.kind in (own.KEYWORD_ONLY, own.VAR_KEYWORD)} - options
    assert others <= {"progress", "checkpoint", "on_written"}


def test_an_option_that_does_not_apply_is_refused(small):
    with pytest.raises(TypeError, match="symmetric"):
        mien.texture(small, bytes=20_000, symmetric=True)


def test_a_chain_is_written_under_numbered_names(small, tmp_path):
    calls = []
    mien.lod_chain(small, triangles=[900, 500], saliency="uniform", output=tmp_path / "a.glb", on_written=calls.append)
    ((paths, summary),) = calls
    assert paths == sorted(tmp_path.iterdir()) == [tmp_path / "a-lod1.glb", tmp_path / "a-lod2.glb"]
    assert [row["bytes"] for row in summary["lods"]] == [path.stat().st_size for path in paths]


def test_a_report_needs_no_output(small, face, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mien.splat(small, count=100, steps=0, landmarks=face, report="splats.html")
    mien.lod(small, triangles=500, saliency="uniform", landmarks=face, report="lod.html")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lod.html", "splats.html"]


@pytest.mark.parametrize(
    ("function", "budget"),
    [("lod", {"triangles": 500}), ("texture", {"size": 64}), ("pack", {"bytes": 30_000}), ("splat", {"count": 9})],
)
def test_no_function_overwrites_its_input(small_file, function, budget):
    with pytest.raises(mien.MienError, match="is an input"):
        getattr(mien, function)(small_file, **budget, output=small_file)
