import numpy as np
import pytest
from meshes import asset_of, open_edges, soup, teapot
from outside import needs_node, saved
from peers import meshoptimizer
from PIL import Image
from scipy.spatial import KDTree

import mien
from mien.asset import flatten
from mien.asset.formats.build import mesh_asset
from mien.asset.material import placed, texture_image
from mien.asset.tangents import tangents_of
from mien.errors import InputError
from mien.face.landmarks.points import head_camera
from mien.geometry.adjacency import border_edges, components
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import normalised
from mien.geometry.refine import edges_of
from mien.geometry.weld import distinct_rows
from mien.io.images import decode_image, look_up
from mien.optimizer.metrics.head_metric import HeadMetric
from mien.render import Scene


def centres(asset):
    surface = flatten(asset)
    return surface.positions[surface.triangles].mean(axis=1)


def on_face(asset):
    _, y, z = centres(asset).T
    return ((z > -0.02) & (y > -0.11) & (y < 0.04)).mean()


def test_saliency_beats_uniform_and_the_reference_scores_zero(head, face, tmp_path):
    ours, plain = (mien.lod(head, triangles=2000, landmarks=face, saliency=name) for name in ("facemap", "uniform"))
    assert 1980 <= saved(ours, tmp_path / "a.glb").triangle_count <= 2000
    same, better, worse = mien.compare(head, head, ours, plain, landmarks=face).results
    assert (same["face"], same["front"], same["back"]) == (0, 0, 0)
    assert 0 < better["face"] < 0.75 * worse["face"]
    assert len(ours.parts) == len(head.parts)


def test_compare_refuses_a_candidate_in_other_units(head, face, surface):
    with pytest.raises(InputError, match="same axes and units"):
        mien.compare(head, mesh_asset(surface.positions * 100, surface.triangles), landmarks=face)


def test_strength_moves_triangles_to_the_face(small, face):
    shares = [on_face(mien.lod(small, triangles=1500, landmarks=face, strength=s)) for s in (0, 0.5, 1.5)]
    assert shares[0] + 0.03 < shares[1] < shares[2] - 0.03


def test_a_painted_map_steers(small, face, tmp_path):
    pixels = np.zeros((64, 64), np.uint8)
    pixels[:, 32:] = 255  # the subject's left
    Image.fromarray(pixels).save(tmp_path / "paint.png")
    result = mien.lod(small, triangles=1500, landmarks=face, saliency=tmp_path / "paint.png")
    assert (centres(result)[:, 0] > 0).mean() > 0.65


def test_a_baseline_needs_no_face():
    assert mien.lod(teapot(), triangles=500, saliency="curvature").triangle_count in (499, 500)


def test_meshoptimizer_needs_well_over_twice_our_triangles(head, face, surface):
    needs_node()
    maps = mien.saliency(head, kind="simplification", landmarks=face)
    judge, ours = HeadMetric(surface, face, maps.values), flatten(mien.lod(head, triangles=2000, landmarks=face))
    same, more = (judge(meshoptimizer(surface, count)[0]) for count in (2000, 5000))
    assert judge(ours).face < min(0.5 * same.face, more.face)
    assert judge(ours).front < 0.75 * same.front


def test_a_chain_is_safe_below_falling_heights(head, face, surface):
    levels = mien.lod_chain(head, triangles=[1000, 6000, 2500], landmarks=face)
    assert [round(level.asset.triangle_count, -1) for level in levels] == [1000, 6000, 2500]
    assert levels[1].screen_height > levels[2].screen_height > levels[0].screen_height > 50
    seen = Scene(surface.moved(face.from_world)).fragments(head_camera(30, pixels=128))
    points = seen.blend(surface.positions, surface.triangles)[seen.covered]
    for level in levels:
        coarse, pixel = flatten(level.asset), np.ptp(surface.positions, axis=0).max() / level.screen_height
        assert (TriangleTree(coarse.positions, coarse.triangles).closest(points).distance < pixel).mean() > 0.97


def test_max_error_is_met_without_waste(small, face):
    (result,) = mien.compare(small, mien.lod(small, max_error=0.04, landmarks=face), landmarks=face).results
    assert 0.036 < max(result["face"], result["body"]) <= 0.04


@pytest.mark.parametrize("saliency", ["facemap", "uniform"])
def test_symmetric(head, face, saliency, tmp_path):
    result = saved(
        mien.lod(head, triangles=2000, landmarks=face, symmetric=True, saliency=saliency), tmp_path / "a.glb"
    )
    assert 1980 <= result.triangle_count <= 2000
    assert KDTree(centres(result)).query(centres(result) * (-1, 1, 1))[0].max() < 1e-5
    skin = flatten(result).only(flatten(result).pieces == 0)
    assert max(a[1] for a, _ in open_edges(skin)) < -0.12  # only the neck is open
    assert mien.compare(head, result, landmarks=face).results[0]["face"] < (0.045 if saliency == "facemap" else 0.07)


def test_symmetric_refuses_a_lopsided_mesh(surface):
    lopsided = mesh_asset(surface.positions + 0.02 * np.sin(30 * surface.positions[:, [1, 0, 0]]), surface.triangles)
    with pytest.raises(InputError, match="not symmetric"):
        mien.lod(lopsided, triangles=2000, symmetric=True, saliency="uniform")


def shading_normals(asset, face):
    """As glTF's specification has a renderer apply a normal map, for a one-part asset."""
    (part,), surface = asset.parts, flatten(asset)
    seen = Scene(surface.moved(face.from_world)).fragments(head_camera(20))
    normals = normalised(seen.blend(surface.normals, part.triangles))
    if part.material is None:
        return normals
    info = asset.document["materials"][part.material]["normalTexture"]
    image = decode_image(texture_image(asset, info))[..., :3] / 127.5 - 1
    uv = seen.blend(part.attributes[placed(info).uv_name], part.triangles).reshape(-1, 2) * len(image) - 0.5
    tangents = seen.blend(part.attributes["TANGENT"], part.triangles)
    along = normalised(tangents[..., :3])
    x, y, z = look_up(image.astype(np.float32), *uv.T).reshape(normals.shape).transpose(2, 0, 1)[..., None]
    return normalised(x * along + y * np.cross(normals, along) * np.sign(tangents[..., 3:]) + z * normals)


@pytest.mark.parametrize("uv", ["own", "mirrored", "none"])
def test_baked_normals_bring_the_shading_back(head, face, tmp_path, uv):
    skin = head.parts[0]
    coordinates = skin.attributes["TEXCOORD_0"]
    given = {
        "own": {"TEXCOORD_0": coordinates},
        "mirrored": {"TEXCOORD_0": np.abs(coordinates - (0.5, 0))},
        "none": {},
    }[uv]
    source = asset_of(skin.positions, skin.triangles, **given)
    plain, baked = (mien.lod(source, triangles=1000, landmarks=face, bake_normals=bake) for bake in (False, True))
    baked = saved(baked, tmp_path / "a.glb")
    rebaked = mien.lod(baked, triangles=800, landmarks=face, bake_normals=True)  # its source has a normal map
    wanted = shading_normals(source, face)
    errors = [
        np.median(np.linalg.norm(shading_normals(a, face) - wanted, axis=2)[wanted.any(axis=2)])
        for a in (plain, baked, rebaked, mien.lod(source, triangles=800, landmarks=face))
    ]
    assert errors[1] < 0.7 * errors[0]  # a lossless map of four times the bytes gives 0.5
    assert errors[2] < 0.85 * errors[3]
    assert len(rebaked.images) == 1


def test_tangents_follow_gltfs_handedness():
    positions = np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]])
    upright = tangents_of(
        positions, np.tile((0.0, 0, 1), (3, 1)), np.array([[0.0, 1], [1, 1], [0, 0]]), np.array([[0, 1, 2]])
    )
    assert upright.tolist() == [[1, 0, 0, 1]] * 3  # so the bitangent is +Y: up in the image


def test_remesh_follows_saliency_and_keeps_seams_closed(head, face, tmp_path):
    pytest.importorskip("mmgpy")
    ours, plain = (
        mien.lod(head, triangles=4000, method="remesh", landmarks=face, saliency=s) for s in ("facemap", "uniform")
    )
    assert on_face(ours) > on_face(plain) + 0.1
    for result in (saved(ours, tmp_path / "a.glb"), plain):
        assert 3960 <= result.triangle_count <= 4000
        assert_manifold_with_closed_seams(result)


def test_coarse_remesh_makes_no_edge_of_four_triangles(head, face):
    """At this count, both sides of a seam on the tongue join the same two of its vertices."""
    pytest.importorskip("mmgpy")
    result = mien.lod(head, triangles=1200, method="remesh", landmarks=face, saliency="uniform")
    assert_manifold_with_closed_seams(result)


def assert_manifold_with_closed_seams(asset):
    welded = [distinct_rows(part.positions)[1][part.triangles] for part in asset.parts]
    for triangles in welded:
        assert np.unique(edges_of(triangles).reshape(-1, 2), axis=0, return_counts=True)[1].max() == 2
    rim = border_edges(welded[0])  # the skin is open only at the neck
    assert len(set(components(np.c_[rim, rim[:, 0]], rim.max() + 1)[rim[:, 0]])) == 1


def test_runs_repeat(small):
    assert soup(mien.lod(small, triangles=800)) == soup(mien.lod(small, triangles=800))
