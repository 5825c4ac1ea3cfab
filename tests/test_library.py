"""The public names: those that the docs show, and no others."""

import re
import subprocess
import sys
from pkgutil import resolve_name

from outside import ROOT
from typer.main import get_command

import mien
from mien.cli.tree import application

GROUPS = [name for name in mien.__all__ if hasattr(getattr(mien, name), "__all__")]
PUBLIC = {*mien.__all__, *(f"{group}.{name}" for group in GROUPS for name in getattr(mien, group).__all__)}


def test_every_public_name_loads_and_stands_on_the_library_page():
    page = (ROOT / "docs" / "library.md").read_text("utf-8")
    for name in PUBLIC - set(GROUPS):
        assert callable(resolve_name(f"mien:{name}")), name
        group, _, last = name.rpartition(".")
        assert re.search(rf"`mien\.{group}` \|.*`{last}`" if group else rf"`(mien\.)?{last}[(`]", page), name


def test_the_docs_show_only_public_names():
    text = "\n".join(page.read_text("utf-8") for page in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md")))
    shown = re.findall(rf"(?<![\w/.\\])mien\.((?:(?:{'|'.join(GROUPS)})\.)?\w+)", text)
    assert set(shown) - PUBLIC == set()


def test_every_command_is_a_function_with_the_same_words():
    commands = get_command(application()).commands
    words = {f"{name}.{inner}".strip(".") for name, one in commands.items() for inner in getattr(one, "commands", [""])}
    assert len(words) > 30 and words - PUBLIC == set()


def test_importing_costs_nothing():
    program = "import sys, mien, mien.cli, mien.shape; print({'numpy', 'numba', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
