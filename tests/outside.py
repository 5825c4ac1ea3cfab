"""Programs and data from outside the package. Without them a test skips; in CI only the data may be absent."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import mien

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("MIEN_DATA", ROOT.parent / "shared" / "data"))


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def needs_node():
    if not shutil.which("node") or not (ROOT / "node_modules").is_dir():
        lacking("Node.js, and `npm install`")


def node(script, *arguments):
    needs_node()
    return subprocess.run(["node", ROOT / script, *map(str, arguments)], check=True, capture_output=True).stdout


def assert_valid(path):
    """By Khronos's validator."""
    assert json.loads(node("tests/validate.mjs", path)) == []


def saved(asset, path):
    """The asset after a trip through a valid file."""
    mien.save(asset, path)
    assert_valid(path)
    return mien.load(path)


def shared(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs the shared data ({name})")
    return DATA / name
