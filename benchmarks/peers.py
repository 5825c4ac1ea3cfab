"""The other simplifiers, run on our assets. They come from npm: see package.json."""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.asset import flatten, load, save
from mien.geometry.measure import normalised

ROOT = Path(__file__).parents[1]
GLTFPACK = ROOT / "node_modules/gltfpack/cli.js"


def gltfpack(asset, triangles, *flags, exact=False):
    """`gltfpack -noq -se 1 -si R`, as an Asset. A source without normals gets the smooth ones that we judge with.

    gltfpack can miss its ratio by far; `exact` searches for the ratio that comes closest to the count.
    """
    surface, parts = flatten(asset), list(asset.parts)
    for piece, (index, _) in enumerate(asset.instances()):
        normals = surface.normals[surface.piece(piece)[0]].astype(np.float32)
        parts[index] = replace(parts[index], attributes={"NORMAL": normals, **parts[index].attributes})
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.glb"), Path(folder, "out.glb")
        save(replace(asset, parts=tuple(parts)).compressed("none"), source)
        ratio, tried = triangles / asset.triangle_count, []
        command = ["node", GLTFPACK, "-i", source, "-o", result, "-noq", "-se", "1"]
        for _ in range(5 if exact else 1):
            subprocess.run([*command, "-si", f"{min(ratio, 1):.6f}", *flags], check=True, capture_output=True)
            tried.append(load(result))
            ratio *= triangles / tried[-1].triangle_count
        return min(tried, key=lambda packed: abs(packed.triangle_count - triangles))


def meshoptimizer(surface, triangles, normal_weight=1.5, uv_weight=3):
    """`simplifyWithUpdate` on a whole Surface: the result, and the seconds that the call took."""
    arrays = {
        "indices": surface.triangles.astype(np.uint32),
        "positions": surface.positions.astype(np.float32),
        "attributes": np.c_[surface.normals, surface.uv].astype(np.float32),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            array.tofile(Path(folder, name))
        command = ["node", ROOT / "benchmarks/meshopt.mjs", folder, *map(str, (triangles, normal_weight, uv_weight))]
        seconds = float(subprocess.run(command, check=True, capture_output=True).stdout)
        indices, positions, attributes = (
            np.fromfile(Path(folder, name), array.dtype).reshape(-1, array.shape[1]) for name, array in arrays.items()
        )
    result = replace(
        surface,
        positions=positions.astype(float),
        normals=normalised(attributes[:, :3].astype(float)),
        uv=attributes[:, 3:].astype(float),
        triangles=indices.astype(np.int32),
        pieces=np.searchsorted(surface.starts, indices[:, 0], "right").astype(np.int32) - 1,
    )
    return result, seconds


PEERS = {
    "gltfpack": lambda asset, count: flatten(gltfpack(asset, count)),
    "gltfpack -sv": lambda asset, count: flatten(gltfpack(asset, count, "-sv")),
    "meshoptimizer": lambda asset, count: meshoptimizer(flatten(asset), count)[0],
}
