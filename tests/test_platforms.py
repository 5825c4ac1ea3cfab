"""What differs on other machines: missing wheels, read-only installs, and Windows's types and paths."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest

import mien
from mien.asset.formats.ply_elements import encode_elements, read_elements
from mien.errors import MienError, MienWarning
from mien.geometry import atlas
from mien.runtime import jit
from mien.web.server.store import Store

KERNELS = """
import sys, tempfile
tempfile.tempdir = sys.argv[1]
import numba
import jit

@jit.kernel
def double(x):
    return 2 * x

@jit.vector_kernel
def triple(x):
    return 3 * x

print(double(1), triple(1))
"""


@pytest.mark.parametrize("temporary", ["tmp", "blocked"])
def test_kernels_run_with_a_read_only_install_and_no_home(tmp_path, temporary):
    # A file that stands where a folder is needed stops root too, unlike a permission.
    for name in ("__pycache__", "blocked"):
        (tmp_path / name).touch()
    (tmp_path / "tmp").mkdir()
    (tmp_path / "jit.py").write_bytes(Path(jit.__file__).read_bytes())
    (tmp_path / "kernels.py").write_text(KERNELS)
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "blocked"))
    command = [sys.executable, tmp_path / "kernels.py", tmp_path / temporary]
    run = subprocess.run(command, env=os.environ | homes, capture_output=True, text=True)
    assert run.stdout == "2 3\n", run.stderr
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("character", "bBhHiIlLqQfd")
def test_a_ply_holds_a_type_under_any_of_its_characters(character, order):
    """On Windows "l" is int32, and elsewhere it is int64."""
    values = np.arange(6).astype(order + character)
    elements, _ = read_elements(encode_elements({"face": {"one": values[:2], "list": values.reshape(2, 3)}}, []))
    assert elements["face"]["one"].values.tolist() == [0, 1]
    assert elements["face"]["list"].values.tolist() == values.tolist()
    assert elements["face"]["list"].values.dtype == np.dtype(character)


@pytest.mark.skipif(os.name == "nt", reason="it would look for the server")
def test_a_store_opens_on_a_network_drive(tmp_path, monkeypatch):
    """Outside Windows, such a path is the name of a file in the current folder."""
    monkeypatch.chdir(tmp_path)
    shared = PureWindowsPath(r"\\server\share\study 50%41#?\answers.db")
    with closing(Store(SimpleNamespace(resolve=lambda: shared), create=True)) as store:
        store.join("key")
    with closing(Store(Path(str(shared)))) as store:
        assert store.observer("key") == 1


def test_the_optimizer_loads_without_the_packages_that_some_platforms_lack():
    code = """
import sys
sys.modules.update(xatlas=None, ufbx=None, opengl_basisu=None)
import mien
for name in ("demo", "optimize", "texture", "pack", "splat", "head_model"):
    getattr(mien, name)
import mien.face.model.importers.assemble, mien.optimizer.lod.normal_baking
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_without_ufbx_an_fbx_file_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "ufbx.py").write_text("raise ModuleNotFoundError")
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / "head.fbx").write_bytes(b"Kaydara FBX Binary  \0\x1a\0")
    with pytest.raises(MienError, match=r"head\.fbx: reading FBX needs .* pip install ufbx==0\.0\.5$"):
        mien.load(path)


def test_without_xatlas_new_charts_say_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "xatlas", None)
    with pytest.raises(MienError, match="pip install xatlas"):
        atlas.unwrap([(np.eye(3), np.array([[0, 1, 2]]))], 64)


def test_without_xatlas_islands_are_still_packed_apart(monkeypatch):
    monkeypatch.setitem(sys.modules, "xatlas", None)
    outlines = np.random.default_rng(0).uniform(-20, 20, (40, 5, 2))
    with pytest.warns(MienWarning, match="xatlas is not installed"):
        places = atlas.pack(list(outlines), padding=1)
    placed = np.array([outline * scale + shift for outline, (scale, shift) in zip(outlines, places, strict=True)])
    low, high = placed.min(axis=1), placed.max(axis=1)
    assert np.array_equal((low[:, None] < high + 1).all(axis=2) & (low < high[:, None] + 1).all(axis=2), np.eye(40))
    assert (high - low).prod(axis=1).sum() > 0.5 * high.max() ** 2
