"""The bytes of `optimize`'s default levels, beside their source and beside gltfpack. Usage: level_sizes.py [ASSET...]

A level must be no larger than its source, and smaller than the level before it. With meshopt compression it must be no
larger than `gltfpack -cc -kn -ke` makes its plain file, and look no worse. The error columns give ours over gltfpack's.
Each chain is made once, and saved in all three ways. The exit status is 1 if a level fails.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import DATA, table
from peers import GLTFPACK

import mien
from mien.asset.order import in_cache_order
from mien.io.files import total_bytes
from mien.optimizer.lod.levels import levels_of
from mien.optimizer.lod.simplifier import Simplifier
from mien.optimizer.pipeline import default_budget
from mien.optimizer.settings import Settings

NAMES = "valid.glb", "vroid.glb", "rogue.glb", "crimsom.vrm", "robot.glb", "rocketbox.fbx"
CHARACTERS = "heads/avatar.glb", *(f"characters/{name}" for name in NAMES)
REGIONS = ("face", "front", "back", "hands", "body")
ALIKE = 1.02  # errors within this factor count as equal, since each tool rounds the same level in its own way


def saved(asset, path):
    mien.save(asset, path)
    return path


def files_of(level, folder):
    """The level as it is written by default, with meshopt compression, and by gltfpack from its plain file."""
    plain, theirs = saved(level.compressed("none"), folder / "plain.glb"), folder / "theirs.glb"
    subprocess.run(["node", GLTFPACK, "-i", plain, "-o", theirs, "-cc", "-kn", "-ke"], check=True, capture_output=True)
    # `--compress meshopt` also orders the triangles to suit the codec.
    small = level if level.storage == "meshopt" else in_cache_order(level.compressed("meshopt"))
    return saved(level, folder / "default.glb"), saved(small, folder / "ours.glb"), theirs


def main(paths):
    columns = "Character", "Triangles", "Source", "Default", "Meshopt", "gltfpack", *(f"`{own}`" for own in REGIONS)
    row, failed = table(*columns, "Fails"), False
    for path in map(Path, paths or (DATA / name for name in CHARACTERS)):
        simplifier, before = Simplifier(mien.load(path), Settings()), float("inf")
        source = total_bytes(simplifier.original.sources)
        for level in levels_of(simplifier, default_budget(simplifier), only_sound=True):
            with tempfile.TemporaryDirectory() as folder:
                files = files_of(level.asset, Path(folder))
                default, small, peer = (file.stat().st_size for file in files)
                ours, theirs = (simplifier.metric(mien.load(file)).scores() for file in files[1:])
            ratios = {own: ours[own] / max(theirs[own], 1e-9) for own in REGIONS if own in ours and own in theirs}
            checks = {"over the source": default > source, "does not fall": default >= before}
            checks |= {"over gltfpack": small > peer, "looks worse": max(ratios.values()) > ALIKE}
            counts = (f"{own:,}" for own in (level.asset.triangle_count, source, default, small, peer))
            errors = (f"{ratios[own]:.3f}" if own in ratios else "" for own in REGIONS)
            row(path.name, *counts, *errors, ", ".join(name for name, fails in checks.items() if fails))
            before, failed = default, failed or any(checks.values())
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
