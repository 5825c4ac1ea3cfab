"""Merged levels beside the same levels unmerged. Usage: merging.py [ASSET COUNT]

Errors are the merged level's over the unmerged one's. `body` is as `compare` measures it. "Posed" turns the source's
joints and sets its targets on both levels, whichever of them the merged one has kept.
"""

import sys
from pathlib import Path

from common import DATA, table

import mien
from mien.asset.formats.gltf.write import file_of
from mien.io.images import image_size
from mien.optimizer.importance.motion import target_names
from mien.optimizer.lod.levels import Budget, levels_of
from mien.optimizer.merging import merged
from mien.optimizer.metrics.figure_metric import FigureMetric
from mien.optimizer.metrics.views import Stance
from mien.optimizer.settings import Settings

CASES = {
    "vroid.glb": 2000,
    "valid.glb": 2000,
    "rogue.glb": 3000,
    "crimsom.vrm": 1000,
    "rocketbox.fbx": 1500,
    "robot.glb": 1000,
}


class SamePose(FigureMetric):
    def _poses(self, candidate):
        return [Stance().of(candidate), self._motion.of(candidate)]


def counts(asset):
    joints = {joint for skin in asset.document.get("skins", []) for joint in skin["joints"]}
    return len(asset.instances()), len(target_names(asset)), len(joints), len(file_of(asset)) // 1000


def main(path=None, count=2000):
    cases = {Path(path): int(count)} if path else {DATA / "characters" / name: own for name, own in CASES.items()}
    header = "Triangles", "Pixels", "Draw calls", "Targets", "Joints", "kB", "Largest atlas", "`body`", "Posed"
    row = table("Character", *header)
    for file, triangles in cases.items():
        budget = Budget.of(triangles, None, None)
        simplifier = budget.simplifier(mien.load(file), Settings())
        (level,) = levels_of(simplifier, budget)
        one = merged(level.asset, simplifier, level.screen_height)
        metrics = (kind(simplifier.reference.anatomy) for kind in (FigureMetric, SamePose))
        ratios = [f"{metric(one)['body'] / metric(level.asset)['body']:.2f}" for metric in metrics]
        changes = (f"{a:,} → {b:,}" for a, b in zip(counts(level.asset), counts(one), strict=True))
        atlas = "{}×{}".format(*max(map(image_size, one.images)))
        row(file.name, f"{triangles:,}", level.screen_height, *changes, atlas, *ratios)


if __name__ == "__main__":
    main(*sys.argv[1:])
