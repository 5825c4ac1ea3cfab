"""What holds for any mesh, with no face in sight."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from meshes import asset_of, ball, grid, open_edges, soup
from outside import saved

import mien
from mien.asset import flatten
from mien.asset.formats.build import Builder, mesh_asset
from mien.errors import BudgetError, InputError, MienWarning
from mien.geometry.measure import area_vectors, areas, normalised
from mien.geometry.weld import distinct_rows
from mien.runtime import jit


def uniform(asset, triangles, **settings):
    result = mien.lod(asset, triangles=triangles, saliency="uniform", **settings)
    assert min(0.99 * triangles, triangles - 3) <= result.triangle_count <= triangles
    return result


def patchwork(seed):
    """A lumpy ball in three materials, with a UV chart for each."""
    random, (positions, triangles) = np.random.default_rng(seed), ball(4)
    positions = positions * (1 + 0.05 * np.sin(positions @ random.normal(0, 4, (3, 4))).sum(axis=1, keepdims=True))
    patch, builder = (positions[triangles].mean(axis=1) @ random.normal(size=(3, 3))).argmax(axis=1), Builder()
    for k in range(3):
        own = triangles[patch == k]
        builder.part(
            f"patch {k}",
            {"POSITION": (positions, own), "TEXCOORD_0": (positions[:, :2] + 3 * k, own)},
            builder.material(str(k)),
        )
    return builder.asset()


@pytest.mark.parametrize("seed", range(6))
def test_seams_stay_closed_and_nothing_flips(seed):
    surface = flatten(uniform(patchwork(seed), (150, 600, 3001)[seed % 3]))
    assert open_edges(surface) == []
    firsts, sites = distinct_rows(surface.positions)
    assert len(firsts) - len(surface.triangles) / 2 == 2  # Euler: still a sphere
    outward = surface.positions[surface.triangles].mean(axis=1)
    assert (np.einsum("ij,ij->i", area_vectors(surface.positions, surface.triangles), outward) > 0).all()
    assert np.allclose(surface.normals, surface.normals[firsts][sites], atol=1e-5)  # no seam in the shading
    assert np.abs(surface.uv[surface.triangles] - 3 * surface.pieces[:, None, None]).max() < 1.4


def test_a_flat_sheet_keeps_its_outline_and_its_uvs():
    positions, triangles = grid(30)
    surface = flatten(uniform(asset_of(positions, triangles, TEXCOORD_0=positions[:, :2]), 20))
    assert area_vectors(surface.positions, surface.triangles)[:, 2].min() > 0
    assert areas(surface.positions, surface.triangles).sum() == pytest.approx(1)
    assert np.allclose(surface.uv, surface.positions[:, :2], atol=1e-4)


def test_borders_run_through_the_sources_vertices_or_stay_whole():
    positions, triangles = ball(4)
    bowl = mesh_asset(positions, triangles[positions[triangles][..., 2].max(axis=1) < 0.5])
    before = open_edges(flatten(bowl))
    assert {a for a, _ in open_edges(flatten(uniform(bowl, 200)))} < {a for a, _ in before}
    assert sorted(open_edges(flatten(uniform(bowl, 300, lock_border="*")))) == sorted(before)


def test_vertex_colours_draw_triangles_to_their_edge():
    positions, triangles = grid(60)
    spot = np.repeat(np.linalg.norm(positions - (0.5, 0.5, 0), axis=1, keepdims=True) < 0.3, 3, axis=1) * 1.0
    surface = flatten(uniform(asset_of(positions, triangles, COLOR_0=spot), 200))
    red = areas(surface.positions, surface.triangles) @ surface.colours[surface.triangles, 0].mean(axis=1)
    assert red == pytest.approx(np.pi * 0.09, abs=0.01)
    in_band = np.abs(np.linalg.norm(surface.positions - (0.5, 0.5, 0), axis=1) - 0.3) < 0.04  # 15% of the sheet
    assert in_band.mean() > 0.5


def test_creases_stay_sharp_and_facets_do_not_count_as_creases():
    box = trimesh.creation.box().subdivide().subdivide().subdivide()
    for (positions, triangles), sharp in (((box.vertices, box.faces), True), (ball(4), False)):
        facets = normalised(area_vectors(positions, triangles)), np.arange(triangles.size).reshape(-1, 3) // 3
        surface = flatten(
            uniform(asset_of(np.array(positions), np.array(triangles), NORMAL=facets), 12 if sharp else 200)
        )
        assert len(surface.positions) == (24 if sharp else 102)
        assert not sharp or np.allclose(np.abs(surface.positions), 0.5)


@pytest.mark.parametrize("seed", range(8))
def test_untidy_meshes_meet_their_budget(seed, tmp_path):
    random, (positions, triangles) = np.random.default_rng(seed), ball(3)
    specks = random.normal(size=(30, 1, 3)) + 0.01 * ball(0)[0]
    junk = [
        triangles[random.random(len(triangles)) > 0.05],  # holes
        triangles[:40],
        triangles[40:60, ::-1],
        random.integers(len(positions), size=(10, 3)),  # non-manifold
        triangles[:10, [0, 0, 1]],
        *(ball(0)[1] + len(positions) + 12 * k for k in range(30)),
    ]
    asset = mesh_asset(np.vstack([positions, *specks]), np.vstack(junk))
    surface = flatten(saved(uniform(asset, (30, 400)[seed % 2]), tmp_path / "a.glb"))
    assert areas(surface.positions, surface.triangles).sum() > 8


def test_back_to_back_cards_keep_their_size():
    positions, triangles = grid(20)
    cards = asset_of(positions, np.vstack([triangles, triangles[:, ::-1]]), {"doubleSided": False})
    surface = flatten(uniform(cards, 40))
    assert areas(surface.positions, surface.triangles).sum() == pytest.approx(1) and surface.materials[0].two_sided


def test_mirrored_instances_and_a_hidden_one(tmp_path):
    asset = mesh_asset(*ball(3))
    nodes = [{"mesh": 0}, {"mesh": 0, "scale": [-1, 2, 1], "translation": [5, 0, 0]}, {"mesh": 0, "scale": [0, 0, 0]}]
    result = uniform(
        replace(asset, document={**asset.document, "nodes": nodes, "scenes": [{"nodes": [0, 1, 2]}]}), 1700
    )
    assert saved(result, tmp_path / "a.glb").triangle_count == result.triangle_count
    for part in result.parts:
        assert trimesh.Trimesh(part.positions, part.triangles).volume == pytest.approx(4.15, abs=0.1)


def test_the_result_is_the_same_on_any_number_of_threads(monkeypatch):
    asset, results = mesh_asset(*ball(6)), []  # large enough to collapse in blocks
    for threads in (1, 5):
        monkeypatch.setattr(jit, "threads", lambda threads=threads: threads)
        results.append(uniform(asset, 1000))
    assert soup(results[0]) == soup(results[1])
    assert open_edges(flatten(results[0])) == []


def test_a_budget_above_the_source_changes_nothing():
    with pytest.warns(MienWarning, match="only 80 triangles"):
        assert soup(mien.lod(mesh_asset(*ball(1)), triangles=100)) == soup(mesh_asset(*ball(1)))


@pytest.mark.parametrize(
    "options",
    [{}, {"triangles": 0}, {"triangles": 2.5}, {"ratio": 1.5}, {"ratio": np.nan}, {"ratio": 1e-9},
     {"triangles": 9, "ratio": 0.5}, {"triangles": 100, "lock": "patch 0"}, {"triangles": 20, "lock_border": "*"}],
)  # fmt: skip
def test_impossible_budgets(options):
    with pytest.raises(BudgetError):
        mien.lod(patchwork(0), saliency="uniform", **options)


def test_a_mesh_without_area():
    with pytest.raises(InputError, match="no area"):
        mien.lod(
            mesh_asset(np.arange(30)[:, None] * [[1.0, 0, 0]], np.arange(30).reshape(-1, 3)),
            triangles=5,
            saliency="uniform",
        )
