"""How long a head's stimuli take, how large they are, and how quickly a server gets one."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import DATA, table

from mien.study.stimuli import distort, open_stimuli

HEADS = [Path(name) for name in sys.argv[1:]] or [
    DATA / "heads" / name for name in ("perry-smith.glb", "head1.obj", "avatar.glb")
]


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


row = table("Head", "Stimuli", "Library, s", "Whole command, s", "Folder, MB", "One whole head, ms")
for head in HEADS:
    with tempfile.TemporaryDirectory() as folder:
        distort(head, folder, points="nose_tip")  # compiles the kernels, if this machine has not yet
        result, library = timed(distort, head, folder)
        command = [sys.executable, "-m", "mien", "study", "distort", head, "-o", folder]
        _, whole = timed(subprocess.run, command, check=True, capture_output=True)
        stimuli = open_stimuli(folder)
        each = sum(timed(stimuli.asset, entry)[1] for entry in stimuli.entries) / len(stimuli.entries)
    row(head.name, result["stimuli"], *(f"{x:.1f}" for x in (library, whole, result["bytes"] / 1e6, each * 1000)))
