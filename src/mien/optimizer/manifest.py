"""Writes and checks `result.json`, which records the inputs and outputs of a run so that a later run can skip it."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from mien.asset.formats.root import given_root
from mien.io.outputs.folder import OutputFolder, file_digest, output_folder
from mien.io.outputs.journal import recipe_of

MANIFEST = "result.json"
VERSION = 1


def results_folder(path: Path, inputs: Iterable[Path] = ()) -> AbstractContextManager[OutputFolder]:
    """Own the folder of one asset's results."""
    return output_folder(path, inputs=inputs, earlier=listed_outputs(path))


def listed_outputs(folder: Path) -> dict[str, str]:
    """The digests of the files that the folder's manifest lists, and of the manifest, by name."""
    try:
        return {**json.loads((folder / MANIFEST).read_bytes())["outputs"], MANIFEST: file_digest(folder / MANIFEST)}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _recipe(plan: str, option_files: Sequence[Path]) -> str:
    return recipe_of(plan, given_root(), [file_digest(path) for path in option_files if path.is_file()])


def encode_manifest(
    result: dict[str, Any], plan: str, sources: Sequence[Path], option_files: Sequence[Path], files: Mapping[str, bytes]
) -> bytes:
    """`result` with digests of the options, the asset's `sources` and the output `files`.

    The manifest is shipped with the levels, so it names the sources only from the asset's own folder.
    """
    inputs = {Path(os.path.relpath(path, sources[0].parent)).as_posix(): path for path in sources if path.is_file()}
    content = {
        "version": VERSION,
        **result,
        "file": sources[0].name if sources else "",
        "recipe": _recipe(plan, option_files),
        "inputs": {name: file_digest(path) for name, path in inputs.items()},
        "outputs": {name: hashlib.sha256(data).hexdigest() for name, data in files.items()},
    }
    return json.dumps(content, indent=1).encode()


def finished(folder: OutputFolder, asset: Path, plan: str, option_files: Sequence[Path]) -> dict[str, Any] | None:
    """Return the stored result if this plan made it, and neither its inputs nor its files have changed since."""
    try:
        stored = json.loads((folder.path / MANIFEST).read_bytes())
        inputs, outputs = stored.pop("inputs"), stored.pop("outputs")
        same = stored.pop("version") == VERSION and stored.pop("recipe") == _recipe(plan, option_files)
        same = same and asset.name in inputs and all(name in folder.ours for name in outputs)
        same = same and all(own.startswith(folder.ours[name].digest) for name, own in outputs.items())
        same = same and all(file_digest(asset.parent / name) == own for name, own in inputs.items())
        return {**stored, "file": str(asset)} if same else None
    except (OSError, ValueError, KeyError, AttributeError, TypeError):
        return None
