"""Whole characters beside gltfpack at the same count. Usage: whole_characters.py [ASSET COUNT...]"""

import sys
from pathlib import Path

import numpy as np
from common import DATA, SCANS, table
from peers import gltfpack

import mien
from mien.asset import flatten
from mien.asset.formats.build import Builder
from mien.optimizer.metrics.asset_metric import AssetMetric

CASES = {
    "heads/avatar.glb": (6000, 3000),
    "characters/valid.glb": (16_000, 6000),
    "characters/vroid.glb": (16_000, 6000),
    "characters/rogue.glb": (3000,),
    "characters/crimsom.vrm": (1800,),
    "characters/rocketbox.fbx": (4000,),
    "characters/robot.glb": (1000,),
}
FLAGS = ("-sv", "-kn", "-ke")
REGIONS = ("face", "back", "hands", "body")


def peer_at(source, count):
    """gltfpack collapses no edge of a flat-shaded mesh unless it is permitted to."""
    peer = gltfpack(source, count, *FLAGS, exact=True)
    return peer if peer.triangle_count < 1.05 * count else gltfpack(source, count, *FLAGS, "-sp", exact=True)


def main(path=None, *counts):
    cases = {Path(path): list(map(int, counts))} if path else {DATA / name: own for name, own in CASES.items()}
    row, ratios = table("Character", "Triangles", *(f"`{region}`" for region in REGIONS)), []
    for file, own in cases.items():
        source = mien.load(file)
        peers = [peer_at(source, count) for count in own]
        lods = [mien.lod(source, triangles=peer.triangle_count) for peer in peers]
        results = mien.compare(source, *lods, *peers).results
        for ours, theirs in zip(results, results[len(lods) :], strict=False):
            ratios.append([ours[region] / theirs[region] if region in ours else np.nan for region in REGIONS])
            row(file.name, f"{ours['triangles']:,}", *("–" if np.isnan(r) else f"{r:.2f}" for r in ratios[-1]))
    row("Geometric mean", "", *(f"{r:.2f}" for r in np.exp(np.nanmean(np.log(ratios), axis=0))))


def two_heads(path=SCANS[1], other=SCANS[0], count=2000):
    """Each face's error in a file that holds two heads, over its error alone at half the count."""
    row = table("Beside the scan", "First face", "Second face")
    for name, second in (
        ("itself", mien.load(path)),
        ("another scan", mien.load(other)),
        ("the bundled head", mien.demo_head()),
    ):
        heads = [mien.load(path), second]
        alone = [mien.compare(head, mien.lod(head, triangles=count)).results[0]["face"] for head in heads]
        both = side_by_side(*heads)
        maps = mien.saliency(both, kind="simplification")
        errors = [verdict.face for verdict in AssetMetric(maps).heads(mien.lod(both, triangles=2 * count))]
        across = np.argsort([face.frame[0, 3] for face in maps.anatomy.faces])
        row(name, *(f"{errors[number] / own:.2f}" for number, own in zip(across, alone, strict=True)))


def side_by_side(*heads):
    """Each in its face's frame, five eye distances from the last."""
    builder = Builder()
    for place, head in enumerate(heads):
        surface = flatten(head).moved(mien.landmarks(head).from_world)
        for piece, shading in enumerate(surface.materials):
            vertices, triangles = surface.piece(piece)
            tables = {
                "POSITION": surface.positions + np.array([5 * place, 0, 0]),
                "NORMAL": surface.normals,
                "TEXCOORD_0": surface.uv,
            }
            material = builder.material(f"{place}.{piece}", colour=shading.colour, image=shading.image)
            builder.part(
                f"{place}.{piece}", {name: (own[vertices], triangles) for name, own in tables.items()}, material
            )
    return builder.asset()


if __name__ == "__main__":
    main(*sys.argv[1:])
    if not sys.argv[1:]:
        two_heads()
