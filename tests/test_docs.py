"""The README and the docs: their examples run, their options exist, and their links lead somewhere."""

import json
import random
import re
import shlex
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import pytest
from commands import COMMANDS, options_of
from examples_stock import stock
from outside import ROOT, needs_node
from test_rating import Rater
from test_serve import Simulated

import mien
from mien.web.server import running as server

PAGES = {
    page.relative_to(ROOT).as_posix(): page for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
}

# Examples run as written, except for these caps. A command, or the function of the same name, gets these options
# if the example leaves them out or asks for a larger number. Every command also gets one job.
CAPS = {
    "demo": {"triangles": 1000},
    "demo_head": {"texture_size": 256},
    "optimize": {"triangles": 1000},
    "splat": {"count": 1000, "steps": 3, "pixels": 32},
    "study distort": {"distortions": "simplification,compression", "levels": 2},
    "study serve": {"port": 0, "trials": 60, "training": 0},
    "study simulate": {"conditions": 10, "trials": 10, "runs": 1},
    "quality synth": {"identities": 4, "grid": 3, "pixels": 128},
    "curate generate": {"count": 16, "pixels": 64},
    "curate serve": {"port": 0},
    "curate train": {"splits": 1},
    "shape train": {"epochs": 1},
}

# Lines that are not run, with the reason. If such a line is a mien command, its options are still parsed.
NOT_RUN = {
    r"^python3 -m venv |^(\.venv/bin/)?pip install ": "installs; scripts/check-install does that",
    r"^scripts/test$": "is this suite",
    r" --scheduler tcp://HOST": "needs the reader's own cluster; test_batch.py starts one",
}


def text_of(page):
    return PAGES[page].read_text("utf-8")


def blocks_of(page):
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```", text_of(page), re.S | re.M)


def steps_of(block):
    """Each command of a shell block, without its comment."""
    lines = (shlex.join(shlex.split(line, comments=True)) for line in block.replace("\\\n", "").splitlines())
    return [step for line in lines if line for step in line.split(" '&&' ")]


def command_of(words):
    """The name of the command that the words after `mien` begin with, and its arguments."""
    count = 1 if words[0] in COMMANDS else 2
    return " ".join(words[:count]), words[count:]


def caps_for(name, given):
    caps = CAPS.get(name, {}) | ({"jobs": 1} if name in COMMANDS and "--jobs" in options_of(COMMANDS[name]) else {})
    larger = {key for key, cap in caps.items() if str(given.get(key)).isdecimal() and int(given[key]) > cap}
    return {key: cap for key, cap in caps.items() if key not in given or key in larger}


def run_step(step, cli):
    excused = any(re.search(pattern, step) for pattern in NOT_RUN)
    program, *words = shlex.split(step)
    if Path(program).name != "mien":
        assert excused, f"{step}: is not mien's; give NOT_RUN the reason"
        return
    name, arguments = command_of(words)
    parsed = COMMANDS[name].make_context(name, list(arguments))
    if not excused:
        given = {
            key: value for key, value in parsed.params.items() if parsed.get_parameter_source(key).name != "DEFAULT"
        }
        run = cli(*words, *(f"--{key}={cap}" for key, cap in caps_for(name, given).items()))
        assert run.code == 0, f"{step}: {run.errors[-3:]}"


def call_capped(name, function, *arguments, **given):
    return function(*arguments, **given | caps_for(name, given))


def run_python(block, page, names):
    with pytest.MonkeyPatch.context() as patch:
        for name in CAPS:
            owner, _, function = f"mien.{name.replace(' ', '.')}".rpartition(".")
            patch.setattr(
                resolve_name(owner), function, partial(call_capped, name, resolve_name(f"{owner}:{function}"))
            )
        exec(compile(block, page, "exec"), names)


def take_part(url):
    """Act as the raters or observers that the server at `url` is waiting for."""
    chance = random.Random(0)
    if any(Path().glob("*/ratings.sqlite")):
        for rater in (Rater(url, "ann"), Rater(url, "ben")):
            while rater.state["next"]:
                rater.post("answer", ticket=rater.state["next"][0], answer=chance.randrange(2), milliseconds=500)
    else:
        for observer in (Simulated(url, number) for number in range(3)):
            while observer.state["next"]:
                observer.answer(chance.randrange(2))


@pytest.fixture
def people(monkeypatch):
    """When a server starts to wait, simulated people take part, and then its owner presses Ctrl+C."""
    addresses, on_term = [], signal.getsignal(signal.SIGTERM)

    def wait(seconds):
        take_part(addresses[-1].url)
        raise KeyboardInterrupt

    def noted(*fields):
        addresses.append(server.Address(*fields))
        return addresses[-1]

    monkeypatch.setattr(server, "time", SimpleNamespace(sleep=wait))
    for group in ("study", "curate"):
        monkeypatch.setattr(f"mien.{group}.server.launch.Address", noted)
    yield
    signal.signal(signal.SIGTERM, on_term)


@pytest.fixture(scope="module")
def stocked(small, tmp_path_factory):
    return stock(tmp_path_factory.mktemp("stock"), small)


@pytest.mark.filterwarnings("ignore::mien.errors.MienWarning")
@pytest.mark.usefixtures("people")
@pytest.mark.parametrize("page", [page for page in PAGES if any(kind != "text" for kind, _ in blocks_of(page))])
def test_the_examples_run(page, stocked, cli, tmp_path, monkeypatch):
    """Run the examples of one page from top to bottom, in a folder of their own."""
    monkeypatch.chdir(shutil.copytree(stocked, tmp_path / "work"))
    names = {"mien": mien}
    for kind, block in blocks_of(page):
        assert kind in ("sh", "python", "json", "js", "text"), f"a block of {kind!r} would not be checked"
        if kind == "js":  # test_engines.py runs the module that it imports
            needs_node()
            Path("example.mjs").write_text(block)
            assert subprocess.run(["node", "--check", "example.mjs"], check=False).returncode == 0
        if kind == "sh":
            for step in steps_of(block):
                run_step(step, cli)
        elif kind == "python":
            run_python(block, page, names)
        elif kind == "json":
            json.loads(block)


def test_every_command_has_an_example_and_every_skip_pattern_is_used():
    steps = [step for page in PAGES for kind, block in blocks_of(page) if kind == "sh" for step in steps_of(block)]
    assert [pattern for pattern in NOT_RUN if not any(re.search(pattern, step) for step in steps)] == []
    lines = (step.split() for step in steps if not any(re.search(pattern, step) for pattern in NOT_RUN))
    assert {command_of(words[1:])[0] for words in lines} == set(COMMANDS)


@pytest.mark.parametrize("page", PAGES)
def test_every_option_that_is_mentioned_exists(page):
    """If the text gives an option together with a command, that command must have the option."""
    known = {"--help", "--version"}.union(*map(options_of, COMMANDS.values()))
    if page.endswith(("figures.md", "architecture.md")):  # These pages also name options of scripts and other programs.
        scripts = (path for folder in ("benchmarks", "scripts") for path in (ROOT / folder).iterdir() if path.is_file())
        known |= {flag for path in scripts for flag in flags_in(path.read_text("utf-8"))}
    assert flags_in(text_of(page)) - known == set()
    for name, rest in re.findall(rf"`(?:mien )?({'|'.join(COMMANDS)}) ([^`]*)`", text_of(page).replace("\n", " ")):
        assert flags_in(rest) <= {"--help", *options_of(COMMANDS[name])}, f"{name} {rest}"


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", text))


def anchors_of(path):
    """The anchors that GitHub gives the page's headings. A comment in a code block is not a heading."""
    prose = re.sub(r"^ *```.*?^ *```", "", path.read_text("utf-8"), flags=re.S | re.M)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_every_relative_link_and_anchor_resolves(page):
    path = ROOT / page
    broken = []
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / file if file else path
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("page", ["NOTICE", "docs/architecture.md"])
def test_the_source_files_that_are_named_exist(page):
    names = re.findall(r"(?<![\w/.:*])(?:\w+/)+\w+\.(?:py|npz|json|csv)\b", (ROOT / page).read_text("utf-8"))
    assert names
    assert [name for name in names if not any((base / name).exists() for base in (ROOT, ROOT / "src/mien"))] == []


def test_the_readme_leads_to_every_page():
    assert [page for page in PAGES if page != "README.md" and f"({page})" not in text_of("README.md")] == []
