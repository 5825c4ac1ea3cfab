"""`result.json`: what a finished job made, and from what, so that a later run can skip it."""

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
    return {
        "version": VERSION,
        **result,
        "recipe": _recipe(plan),
        "inputs": {str(path.absolute()): _digest(path) for path in inputs if path.is_file()},
        "outputs": {path.name: hashlib.sha256(data).hexdigest() for path, data in files.items()},
    }


def is_edited(path: Path) -> bool:
    """Whether a file exists, and is not as the last job in its folder wrote it."""
    try:
        return path.is_file() and json.loads(path.with_name(MANIFEST).read_bytes())["outputs"][path.name] != _digest(
            path
        )
    except (OSError, ValueError, KeyError, TypeError):
        return True


def finished(folder: Path, asset: Path, plan: str) -> dict[str, Any] | None:
    """The stored result, if this plan made it from the inputs as they are now, and its files are whole."""
    try:
        stored = json.loads((folder / MANIFEST).read_bytes())
        files = {Path(name): digest for name, digest in stored.pop("inputs").items()}
        files |= {folder / name: digest for name, digest in stored.pop("outputs").items()}
        same = stored.pop("version") == VERSION and stored.pop("recipe") == _recipe(plan) and asset.absolute() in files
        return (
            stored
            if same and all(path.is_file() and _digest(path) == digest for path, digest in files.items())
            else None
        )
    except (OSError, ValueError, KeyError, AttributeError, TypeError):
        return None
