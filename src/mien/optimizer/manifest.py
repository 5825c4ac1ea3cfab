"""Writes and checks `result.json`, which records the inputs and outputs of a run so that a later run can skip it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

MANIFEST = "result.json"
VERSION = 1


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _recipe(plan: str) -> str:
    return hashlib.sha256(f"{version('mien')} {plan}".encode(errors="replace")).hexdigest()


def manifest(result: dict[str, Any], plan: str, inputs: Iterable[Path], files: Mapping[Path, bytes]) -> dict[str, Any]:
    """Add hashes of the options, the inputs and the output files to `result`."""
    return {
        "version": VERSION,
        **result,
        "recipe": _recipe(plan),
        "inputs": {str(path.absolute()): _digest(path) for path in inputs if path.is_file()},
        "outputs": {path.name: hashlib.sha256(data).hexdigest() for path, data in files.items()},
    }


def is_edited(path: Path) -> bool:
    """Tell whether a file exists and differs from what the last run in its folder wrote, or was not written by it."""
    if not path.is_file():
        return False
    try:
        return bool(json.loads(path.with_name(MANIFEST).read_bytes())["outputs"][path.name] != _digest(path))
    except (OSError, ValueError, KeyError, TypeError):
        return True


def finished(folder: Path, asset: Path, plan: str) -> dict[str, Any] | None:
    """Return the stored result if this plan made it, and neither its inputs nor its files have changed since."""
    try:
        stored = json.loads((folder / MANIFEST).read_bytes())
        files = {Path(name): digest for name, digest in stored.pop("inputs").items()}
        files |= {folder / name: digest for name, digest in stored.pop("outputs").items()}
        same = stored.pop("version") == VERSION and stored.pop("recipe") == _recipe(plan) and asset.absolute() in files
        unchanged = same and all(path.is_file() and _digest(path) == digest for path, digest in files.items())
        return stored if unchanged else None
    except (OSError, ValueError, KeyError, AttributeError, TypeError):
        return None
