"""Reads FBX in a child process, which hands back a GLB.

ufbx's Python binding (0.0.5) corrupts memory when its objects are freed or garbage-collected. So it
never runs in the caller's process, and the child frees nothing.
"""

import gc
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from mien.asset.formats.gltf.read import read_gltf
from mien.asset.formats.gltf.write import encode_glb
from mien.asset.formats.root import VARIABLE, given_root
from mien.asset.model import Asset
from mien.errors import InputError, MienError, collected_warnings, warn


def read_fbx(path: Path, data: bytes) -> Asset:
    child = subprocess.run(
        [sys.executable, "-P", "-c", f"import {__name__} as fbx; fbx.serve()", path],
        input=data,
        capture_output=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path)), VARIABLE: str(given_root() or "")},
    )
    if child.returncode:
        cause = "".join(child.stderr.decode(errors="replace").splitlines()[-1:]) or "it crashed"
        raise InputError(f"the FBX reader failed on it ({cause}); export it again, or as glTF")
    header, _, glb = child.stdout.partition(b"\n")
    answer = json.loads(header)
    if "error" in answer:
        raise InputError(answer["error"])
    for message in answer["warnings"]:
        warn(message)
    return replace(read_gltf(path, glb), sources=tuple(map(Path, answer["sources"])))


def serve() -> None:
    """The child: FBX on standard input; a line of JSON and a GLB on standard output."""
    gc.disable()
    path, glb = Path(sys.argv[1]), b""
    try:
        from mien.asset.formats.fbx.convert import convert

        with collected_warnings() as said:
            asset = convert(path, sys.stdin.buffer.read())
            glb = encode_glb(asset, path)[path]
        answer: object = {"warnings": said, "sources": list(map(str, asset.sources))}
    except MienError as error:
        answer = {"error": str(error)}
    sys.stdout.buffer.write(json.dumps(answer).encode() + b"\n" + glb)
    sys.stdout.buffer.flush()
    os._exit(0)
