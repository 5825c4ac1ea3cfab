"""LODs of a scan with a scanner's faults, beside the clean scan's. Usage: raw_scans.py [SCAN [FAULT...]]"""

import sys
from dataclasses import replace

import numpy as np
from common import SCANS, subdivided, table

import mien
from mien.asset import flatten
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import areas, lengths, vertex_normals
from mien.geometry.weld import distinct_rows

EYE_DISTANCE = 63  # millimetres


def changed(asset, change, **options):
    return replace(asset, parts=tuple(change(part, **options) for part in asset.parts))


def moved(part, offsets):
    """With new normals, as a scanner's software would give it."""
    positions = (part.positions + offsets).astype(np.float32)
    normals = vertex_normals(positions, part.triangles).astype(np.float32)
    return replace(part, attributes={**part.attributes, "POSITION": positions, "NORMAL": normals})


def noisy(part, deviation, along_normals=False):
    firsts, sites = distinct_rows(part.positions)
    noise = np.random.default_rng(0).normal(0, deviation, (len(firsts), 3))[sites]
    return moved(part, noise[:, :1] * part.attributes["NORMAL"][firsts][sites] if along_normals else noise)


def two_sided(part):
    count = len(part.positions)
    both = part.remade(np.tile(np.arange(count), 2), np.vstack([part.triangles, part.triangles[:, ::-1] + count]))
    both.attributes["NORMAL"][count:] *= -1
    return both


def holed(part, radius):
    centres = part.positions[np.random.default_rng(0).choice(len(part.positions), 300)]
    cut = np.any([lengths(part.positions - centre) < radius for centre in centres], axis=0)
    return replace(part, triangles=part.triangles[~cut[part.triangles].any(axis=1)])


def speckled(part, size):
    """With 3,000 tetrahedra that float just off the surface."""
    random, count = np.random.default_rng(0), len(part.positions)
    homes = np.repeat(random.choice(count, 3000), 4)
    faces = np.array([(0, 1, 2), (0, 3, 1), (0, 2, 3), (1, 3, 2)]) + 4 * np.arange(3000)[:, None, None] + count
    more = part.remade(np.r_[np.arange(count), homes], np.vstack([part.triangles, *faces]).astype(np.int32))
    corners = np.tile([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)], (3000, 1))
    return moved(more, np.r_[np.zeros((count, 3)), size * (corners + 6 * part.attributes["NORMAL"][homes])])


def charted(part, side):
    """With a UV seam wherever the surface passes from one cube of a grid to the next."""
    cubes = distinct_rows(np.floor(part.positions[part.triangles].mean(axis=1) / side))[1]
    firsts, numbers = distinct_rows(part.triangles.ravel(), np.repeat(cubes, 3))
    cut = part.remade(part.triangles.ravel()[firsts], numbers.reshape(-1, 3))
    cut.attributes["TEXCOORD_0"][:] += (
        np.random.default_rng(0).random((len(cubes), 2))[np.repeat(cubes, 3)[firsts]] / 1000
    )
    return cut


def tunnelled(part, reach):
    """With 500 pairs of nearby triangles each replaced by a tube that joins them."""
    random, triangles = np.random.default_rng(0), part.triangles
    centres, taken, tubes = part.positions[triangles].mean(axis=1), [], []
    for one in random.choice(len(triangles), 500, replace=False):
        other = np.abs(lengths(centres - centres[one]) - reach).argmin()
        a, b = triangles[one], triangles[other][::-1]
        taken += [one, other]
        tubes += [t for k in range(3) for t in ((a[k - 1], a[k], b[k]), (a[k - 1], b[k], b[k - 1]))]
    return replace(part, triangles=np.vstack([np.delete(triangles, taken, axis=0), tubes]).astype(np.int32))


def distances(lod, clean):
    """The 95th percentiles of the distance from the LOD to the clean surface, and back."""
    result, random = [], np.random.default_rng(0)
    for ours, theirs in ((lod, clean), (clean, lod)):
        sizes = areas(ours.positions, ours.triangles)
        corners = ours.positions[ours.triangles[random.choice(len(sizes), 30_000, p=sizes / sizes.sum())]]
        points = (corners * random.dirichlet((1, 1, 1), len(corners))[..., None]).sum(axis=1)
        result.append(np.quantile(TriangleTree(theirs.positions, theirs.triangles).closest(points).distance, 0.95))
    return np.array(result)


def main(path=SCANS[1], *only):
    scan = mien.load(path)
    face = mien.landmarks(scan)
    fine, mm = subdivided(subdivided(scan)), face.eye_distance / EYE_DISTANCE
    cases = {
        "noise": (fine, 8000, lambda: changed(fine, noisy, deviation=0.35 * mm)),
        "fine noise": (
            fine,
            2000,
            lambda: changed(subdivided(subdivided(fine)), noisy, deviation=0.085 * mm, along_normals=True),
        ),
        "two-sided": (scan, 2000, lambda: changed(scan, two_sided)),
        "holes": (fine, 4000, lambda: changed(fine, holed, radius=1.5 * mm)),
        "specks": (fine, 4000, lambda: changed(fine, speckled, size=0.4 * mm)),
        "charts": (fine, 4000, lambda: changed(fine, charted, side=10 * mm)),
        "tunnels": (fine, 4000, lambda: changed(fine, tunnelled, reach=4 * mm)),
    }
    row = table(
        "Fault", "Triangles", "LOD", "To the clean surface, mm", "Over the clean LOD's", "From it, over the clean LOD's"
    )
    for name, (clean, count, spoil) in cases.items():
        if name in only or not only:
            spoilt, surface = spoil(), flatten(clean)
            lods = [mien.lod(asset, triangles=count) for asset in (spoilt, clean)]
            ours, best = (distances(flatten(lod), surface) for lod in lods)
            row(
                name,
                f"{spoilt.triangle_count:,}",
                f"{count:,}",
                f"{ours[0] / mm:.2f}",
                *(f"{r:.2f}" for r in ours / best),
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
