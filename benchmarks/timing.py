"""Times every command and its library function, at a usual size and at ten times that, beside peers.

Usage: timing.py [NAME...], where a name is a command or a group, as in `timing.py lod study "shape lift"`.

It needs no data: inputs are made on first use, and kept in `.timing_cache`. The library is timed warm, and the command
from start to exit; the peak is that of its largest process. A peer that is a program is set against the command, and
a function against the library, so above 1 ours is faster. A peer that is not installed leaves its cells empty. Those
in peer_programs.py run on the Python that MIEN_PEERS names, as mediapipe needs an environment of its own.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import chdir

from common import seconds, table
from timing_cases import CASES, Server
from typer.main import get_command

from mien.cli.tree import application

# A child's peak memory starts from its parent's, so a small process stands between. It outlives Ctrl+C.
BETWEEN = (
    "import resource, signal, subprocess, sys, time; signal.signal(signal.SIGINT, lambda *_: None);"
    "start = time.perf_counter(); status = subprocess.call(sys.argv[1:]); taken = time.perf_counter() - start;"
    "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == 'darwin' else 1024);"
    "print(); print(taken, peak / 1e9); sys.exit(status)"
)


def names_of(command, *words):
    """Every command's name, and the help of every group."""
    if not hasattr(command, "commands"):
        return [" ".join(words)]
    inner = (name for word, own in command.commands.items() for name in names_of(own, *words, word))
    return [" ".join([*words, "--help"]), *inner]


def started(words, environment=None):
    return subprocess.Popen(
        [sys.executable, "-c", BETWEEN, sys.executable, "-m", "mien", *map(str, words)], text=True, process_group=0,
        stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=os.environ | (environment or {}),
    )  # fmt: skip


def ended(process):
    """Its seconds, and its gigabytes at the peak."""
    printed, errors = process.communicate()
    if process.returncode:
        sys.exit(f"mien {' '.join(process.args[6:])} failed:\n{errors}")
    return tuple(map(float, printed.split()[-2:]))


def job_rows(name, job, *, warm):
    if job.library and not warm:
        job.library()  # imports, and compiles the kernels if this machine has not yet
    library = job.library and best(lambda: seconds(job.library, repeats=1))
    runs = []

    def command():
        runs.append(ended(started([*name.split(), *job.words], job.environment)))
        return runs[-1][0]

    whole = None if job.words is None else best(command)
    peer = job.peer and job.peer.ready()
    theirs = peer and best(lambda: seconds(peer, repeats=1))
    versus = ("", "")
    if theirs:
        kind, ours = ("program", whole) if job.peer.program else ("function", library)
        versus = f"{job.peer.name} ({kind})", f"{theirs / ours:.2f}"
    yield job.size, library, whole, runs and runs[0][1], *versus


def best(measure):
    """Only what is quick is repeated."""
    times = [measure()]
    while len(times) < 3 and sum(times) < 0.7:
        times.append(measure())
    return min(times)


def server_rows(name, server, *, warm):
    """Each run serves a folder without answers, on a free port of the loopback."""
    for _ in range(2 - warm):
        folder, start = server.folder(), time.perf_counter()
        with server.serving(folder, port=0) as address:
            library = time.perf_counter() - start, seconds(server.visit, address.url, repeats=1)
    folder, start = server.folder(), time.perf_counter()
    process = started([*name.split(), folder, "--port", 0, "--json"])
    try:
        if line := process.stdout.readline().strip():
            whole = time.perf_counter() - start, seconds(server.visit, json.loads(line)["url"], repeats=1)
    finally:
        os.killpg(process.pid, signal.SIGINT)
    peak = ended(process)[1]
    for size, *times in zip((f"{server.size}: start-up", server.visits), library, whole, strict=True):
        yield size, *times, peak, "", ""


def shown(value):
    return f"{value:.{3 if value < 0.1 else 2 if value < 10 else 1}f}" if value else ""


def main(wanted):
    if missing := set(names_of(get_command(application()))) - {name for name, _ in CASES}:
        sys.exit(f"no case for: {', '.join(sorted(missing))}")
    chosen = {word: [case for case in CASES if f"{case[0]} ".startswith(f"{word} ")] for word in wanted}
    if unknown := [word for word, cases in chosen.items() if not cases]:
        sys.exit(f"no such command: {', '.join(unknown)}")
    row = table("Command", "Input", "Library, s", "Command, s", "Peak, GB", "Peer", "Peer ÷ ours")
    for name, (make, scales) in [case for cases in chosen.values() for case in cases] or CASES:
        for scale in scales:
            with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
                case = make(scale)
                rows = server_rows if isinstance(case, Server) else job_rows
                for size, *numbers, peer, ratio in rows(name, case, warm=scale != scales[0]):
                    row(f"`{name}`", size, *map(shown, numbers), peer, ratio)


if __name__ == "__main__":
    main(sys.argv[1:])
