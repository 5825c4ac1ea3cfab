"""The collapse stage alone, on subdivided perry-smith, beside meshoptimizer and, if it is installed, pymeshlab."""

import numpy as np
from common import SCANS, seconds, subdivided, table
from peers import meshoptimizer

import mien
from mien.asset import flatten
from mien.geometry.decimate import decimate
from mien.geometry.weld import distinct_rows
from mien.optimizer.lod.simplifier import Simplifier
from mien.optimizer.settings import Settings


def our_seconds(asset, count):
    problem = Simplifier(asset, Settings()).problem
    return min(seconds(lambda: next(decimate(problem, [count], polish=False)), repeats=1) for _ in range(3))


def pymeshlab_seconds(surface, count):
    try:
        import pymeshlab
    except ImportError:
        return np.nan
    firsts, sites = distinct_rows(surface.positions)
    meshes = pymeshlab.MeshSet()
    meshes.add_mesh(pymeshlab.Mesh(surface.positions[firsts], sites[surface.triangles]))
    return seconds(meshes.meshing_decimation_quadric_edge_collapse, targetfacenum=count, preservenormal=True, repeats=1)


if __name__ == "__main__":
    dense = subdivided(subdivided(subdivided(mien.load(SCANS[1]))))
    row = table("Triangles, taken to 5%", "Collapse stage", "meshoptimizer ÷ ours", "pymeshlab ÷ ours")
    for asset in (mien.lod(dense, ratio=0.1, saliency="uniform"), dense):
        count, surface = asset.triangle_count // 20, flatten(asset)
        ours = our_seconds(asset, count)
        theirs = min(meshoptimizer(surface, count)[1] for _ in range(3)), pymeshlab_seconds(surface, count)
        row(f"{asset.triangle_count:,}", f"{ours:.2f} s", *(f"{taken / ours:.2f}" for taken in theirs))
