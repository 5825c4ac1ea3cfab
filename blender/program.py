"""Runs the mien program as a child process in a temporary folder, and reads what it says."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SOURCE, MAP, LEVEL = "character.glb", "saliency.npy", "level.glb"
FULL_WEIGHT = 2.0  # the JODs of a painted weight of 1: above all of FaceMap's, so any place can be painted higher


class Failure(Exception):
    """Its message is one line for the artist."""


def find_program(preference: str) -> str:
    """The absolute path of the program that the preference names, or else of the `mien` on PATH."""
    if found := shutil.which(preference or "mien"):
        return str(Path(found).absolute())
    problem = f"{preference} is not a program" if preference else "mien is not on PATH"
    raise Failure(f"{problem}; give mien's path in Preferences > Add-ons > mien")


def lod_arguments(kind: str, budget: str, *, strength: float, symmetric: bool, painted: bool) -> list[str]:
    """`kind` is "triangles", "ratio" or "max-error". `budget` is the artist's text, which mien checks."""
    arguments = ["lod", SOURCE, f"--{kind}={budget.replace(' ', '')}", f"--strength={strength:g}", "-o", LEVEL]
    return arguments + ["--symmetric"] * symmetric + [f"--saliency={MAP}"] * painted


def saliency_arguments() -> list[str]:
    return ["saliency", SOURCE, "--kind=simplification", "-o", MAP]


def messages(said: str, label: str) -> list[str]:
    """The lines that begin with `label`, without it and without the name of the temporary file."""
    lines = (line.partition(": ") for line in said.splitlines())
    return [text.removeprefix(f"{SOURCE}: ") for first, _, text in lines if first.lower() == label]


def error_line(said: str, status: int) -> str:
    """Why a run failed. After a crash, the last line that was printed says the most."""
    stopped = ": ".join([f"mien stopped with status {status}", *said.strip().splitlines()[-1:]])
    return (messages(said, "error") or [stopped])[-1]


class Run:
    """One run of the program. Put its inputs in `folder`, `start` it, and always `close` it."""

    def __init__(self, preference: str) -> None:
        self._program = find_program(preference)
        self._temporary = tempfile.TemporaryDirectory(prefix="mien-", ignore_cleanup_errors=True)
        self._process: subprocess.Popen[bytes] | None = None
        self.folder, self.began = Path(self._temporary.name), time.monotonic()

    def start(self, arguments: list[str]) -> None:
        # The output goes to files, because a pipe that nobody reads fills up and stops the child.
        with (self.folder / "stdout").open("wb") as stdout, (self.folder / "stderr").open("wb") as stderr:
            self._process = subprocess.Popen(
                [self._program, *arguments, "--json"], cwd=self.folder, stdin=subprocess.DEVNULL, stdout=stdout,
                stderr=stderr, env={**os.environ, "PYTHONIOENCODING": "utf-8"},
                creationflags=subprocess.CREATE_NO_WINDOW if sys.platform == "win32" else 0,
            )  # fmt: skip

    @property
    def busy(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def result(self) -> tuple[dict[str, Any], list[str]]:
        """Wait for the program's answer and its warnings. Raises `Failure` with its error line."""
        assert self._process is not None
        status = self._process.wait()
        said = (self.folder / "stderr").read_text("utf-8", "replace")
        if status:
            raise Failure(error_line(said, status))
        try:
            return json.loads((self.folder / "stdout").read_bytes()), messages(said, "warning")
        except ValueError:
            raise Failure(f"{self._program} does not answer as mien does; check its path in the preferences") from None

    def close(self) -> None:
        """Stop the program if it is still running, and remove the folder."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
        self._temporary.cleanup()
