"""How many triangles the best peer needs to look as good as ours. Usage: saving.py [ASSET...]"""

import sys
from pathlib import Path

import numpy as np
from common import SCANS, ict_heads, log_interpolate, table
from peers import PEERS

import mien
from mien.asset import flatten
from mien.face.landmarks.points import head_camera
from mien.optimizer.metrics.head_metric import HeadMetric
from mien.render import Scene

COUNTS = (1000, 2000, 4000)
PEER_COUNTS = (500, 1000, 2000, 4000, 8000, 12000, 16000)
TRIANGLES, FACE, FRONT, BACK, OUTLINE = range(5)


def outlines(surface, face):
    scene = Scene(surface.moved(face.from_world))
    return np.array([scene.render(head_camera(yaw)).coverage for yaw in (0, 45, 90, 180)])


def measure(name, asset, row):
    maps = mien.saliency(asset, kind="simplification")
    judge, outline = HeadMetric(maps.surface, maps.face, maps.values), outlines(maps.surface, maps.face)

    def score(surface):
        verdict, mismatch = judge(surface), np.abs(outlines(surface, maps.face) - outline).sum() / outline.sum()
        return len(surface.triangles), verdict.face, verdict.front, verdict.back, mismatch

    curves = {peer: np.array([score(run(asset, count)) for count in PEER_COUNTS]).T for peer, run in PEERS.items()}
    savings = []
    for count in COUNTS:
        ours = score(flatten(mien.lod(asset, triangles=count)))

        def theirs(peer, column, at=count):
            return log_interpolate(at, curves[peer][TRIANGLES], curves[peer][column])

        savings.append(
            min(log_interpolate(ours[FACE], c[FACE], c[TRIANGLES]) for c in curves.values()) / ours[TRIANGLES]
        )
        ratios = (
            ours[FRONT] / min(theirs(peer, FRONT) for peer in PEERS),
            ours[BACK] / theirs("gltfpack", BACK, count / 2),
            ours[OUTLINE] / theirs("meshoptimizer", OUTLINE),
        )
        best = min(theirs(peer, FACE) for peer in PEERS)
        row(
            name,
            f"{ours[TRIANGLES]:,}",
            f"{ours[FACE]:.4f}",
            f"{best:.4f}",
            *(f"{r:.2f}" for r in (savings[-1], *ratios)),
        )
    return savings


def main(paths):
    row = table(
        "Head", "Triangles", "`face`", "Best peer's", "Saving", "`front` ratio", "`back` ratio", "Outline ratio"
    )
    savings = [measure(Path(path).name, mien.load(path), row) for path in paths or SCANS]
    if not paths:
        measure("bundled (synthetic)", mien.demo_head(seed=7), row)
        measure("ICT (synthetic)", next(ict_heads(1, seed=7))[0], row)
    print(f"\nGeometric mean saving{'' if paths else ' on the scans'}: {np.exp(np.log(savings).mean()):.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])
