"""Scans with a scanner's faults, and levels that have lost their shape."""

from dataclasses import replace

import numpy as np
import pytest
from meshes import asset_of, ball

import mien
from mien.asset import flatten
from mien.errors import MienWarning
from mien.geometry.closest import TriangleTree
from mien.geometry.decimate import bare_problem, decimate
from mien.geometry.denoise import noise_of
from mien.geometry.measure import areas, lengths, vertex_normals
from mien.geometry.weld import distinct_rows
from mien.optimizer.lod.repair import repaired
from mien.render import Camera, Scene, orbit


@pytest.fixture(scope="module")
def skin(head):
    firsts, sites = distinct_rows(head.parts[0].positions)
    return head.parts[0].positions[firsts].astype(float), sites[head.parts[0].triangles]


def gap(lod, points, triangles):
    surface, sizes = flatten(lod), areas(points, triangles)
    chosen = np.random.default_rng(0).choice(len(sizes), 5000, p=sizes / sizes.sum())
    return np.quantile(
        TriangleTree(surface.positions, surface.triangles).closest(points[triangles[chosen]].mean(axis=1)).distance, 0.9
    )


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_told_from_shape(skin, seed):
    points, triangles = ball(6)
    noise = np.random.default_rng(seed).normal(0, deviation := 0.001 * (seed + 1), points.shape)
    assert noise_of(points + noise, triangles) == pytest.approx(deviation, rel=0.2)
    assert noise_of(points, triangles) == noise_of(*skin) == 0


def test_a_noisy_scan_gives_a_head(skin, face):
    points, triangles = skin
    noisy = points + np.random.default_rng(0).normal(0, 0.0005, points.shape)
    ours, clean = (mien.lod(asset_of(own, triangles), triangles=2000, landmarks=face) for own in (noisy, points))
    assert gap(ours, *skin) < 1.5 * gap(clean, *skin)


def test_tangles_do_not_take_the_whole_budget():
    points, triangles = ball(5)
    knotted = points + np.random.default_rng(0).normal(0, 0.03, points.shape) * (points[:, 2:] > 0.6)
    (mesh,) = decimate(bare_problem(knotted, triangles), [400])
    assert np.quantile(np.abs(lengths(mesh.positions[mesh.triangles].mean(axis=1)) - 1), 0.95) < 0.06
    assert areas(mesh.positions, mesh.triangles).sum() > 0.95 * 4 * np.pi


def two_sided(points, triangles, *, lining=False):
    normals, uv = vertex_normals(points, triangles), points[:, :2]
    both = np.vstack([triangles, triangles[:, ::-1] + len(points)])
    attributes = {"NORMAL": np.vstack([normals, -normals]), "TEXCOORD_0": np.vstack([uv, uv + lining])}
    return asset_of(np.vstack([points, points]), both, {"doubleSided": False}, **attributes)


@pytest.mark.parametrize(("lining", "count"), [(False, 1500), (True, 3000)])
def test_reversed_copies_cost_nothing_but_their_triangles(skin, lining, count):
    ours = mien.lod(two_sided(*skin, lining=lining), triangles=count, saliency="uniform")
    assert gap(ours, *skin) < 1.5 * gap(mien.lod(asset_of(*skin), triangles=1500, saliency="uniform"), *skin)
    assert ours.document["materials"][0]["doubleSided"] is not lining
    inside = Camera(
        np.array([0, 0.02, -0.2]), orbit(), 0.03, (8, 8), reach=0.12
    )  # from within, at the back of the skull
    assert Scene(flatten(ours)).fragments(inside).covered.all()


def test_sound_and_locked_parts_are_not_repaired(head, skin):
    doubled = two_sided(*skin)
    assert repaired(head, ()) is head and repaired(doubled, {0}) is doubled
    toon = replace(doubled, document={**doubled.document, "extensions": {"VRM": {}}})
    assert repaired(toon, ()).triangle_count == toon.triangle_count


def test_a_level_that_has_lost_its_shape_says_so(small, face, tmp_path):
    with pytest.warns(MienWarning, match="level of 2. triangles has lost its shape") as said:
        good, bad = mien.optimize(small, tmp_path, triangles=[1000, 24], landmarks=face)["lods"]
    assert len(said) == 1 and "fault" not in good and "lost its shape" in bad["fault"]
    assert "lost its shape" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.warns(MienWarning, match="lost its shape"):
        mien.lod(small, triangles=24, saliency="uniform")
