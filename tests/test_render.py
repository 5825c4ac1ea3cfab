from dataclasses import replace

import flip_evaluator
import numpy as np
import pytest
from meshes import asset_of, grid

from mien.asset import flatten
from mien.asset.formats.build import Builder, mesh_asset
from mien.io.images import encode_image, to_srgb
from mien.render import Camera, Scene, orbit, rasterise_uv
from mien.render.flip import flip
from mien.render.scene import UNLIT

SQUARE = Camera(np.array([0.5, 0.5, 0]), orbit(), 1, (16, 16))


def card(pixels, **material):
    positions, triangles = grid(1)
    uv = positions[:, :2] * (1, -1) + (0, 1)
    return Scene(flatten(asset_of(positions, triangles, {"image": encode_image(pixels), **material}, TEXCOORD_0=uv)))


def cast(camera, corners, x, y):
    """The slow twin: one ray against every triangle."""
    start, through = camera.unproject(np.array([[x, y, -(camera.distance or 99)], [x, y, 0]], float))
    hits = []
    for index, (a, b, c) in enumerate(corners):
        u, v, t = np.linalg.solve(np.c_[b - a, c - a, start - through], start - a)
        if min(u, v, 1 - u - v, t) >= 0:
            hits.append((t, index, (1 - u - v, u, v)))
    return min(hits, default=(0, -1, (0, 0, 0)))[1:]


@pytest.mark.parametrize("distance", [None, 6, 0.7])  # at 0.7 some triangles reach behind the eye
@pytest.mark.parametrize("seed", range(3))
def test_ids_and_barycentrics_agree_with_ray_casting(seed, distance):
    random = np.random.default_rng(seed)
    surface = flatten(mesh_asset(random.normal(size=(36, 3)), np.arange(36).reshape(-1, 3)))
    camera = Camera(np.zeros(3), orbit(*random.uniform(-90, 90, 3)), 3, (14, 10), distance)
    seen = Scene(surface).fragments(camera)
    assert seen.covered.any()
    for y, x in np.ndindex(10, 14):
        triangle, weights = cast(camera, surface.positions[surface.triangles], x + 0.5, y + 0.5)
        assert seen.triangle[y, x] == triangle
        assert np.allclose(seen.weights[y, x], weights, atol=1e-4)


def test_edges_through_pixel_centres_leave_no_cracks():
    assert Scene(flatten(mesh_asset(*grid(32)))).fragments(SQUARE).covered.all()


def test_angles_follow_the_stated_convention():
    def seen(point, **angles):
        return Camera(np.zeros(3), orbit(**angles), 2, (2, 2)).project(np.array([point], float))[0, :2] - 1

    assert seen((0, 0, 1), yaw=30)[0] < 0  # the nose turns to image left
    assert seen((0, 0, 1), pitch=30)[1] < 0  # and up
    assert seen((0, 1, 0), roll=30)[0] > 0  # the crown goes clockwise


def test_a_texture_is_shown_as_it_is():
    pixels = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    assert np.abs(card(pixels).render(SQUARE, light=UNLIT, samples=1).colour * 255 - pixels).max() < 0.6


def test_mip_maps_average_a_fine_pattern():
    stripes = np.tile(np.arange(254) % 2 * 255, (254, 1)).astype(np.uint8)
    assert np.ptp(card(stripes).render(SQUARE, light=UNLIT, samples=1).colour) < 0.05


def test_alpha_masks_cut_holes_and_opaque_materials_do_not():
    pixels = np.full((16, 16, 4), 255, np.uint8)
    pixels[:, :8, 3] = 0
    assert (card(pixels, alphaMode="MASK").fragments(SQUARE).covered == (pixels[..., 3] > 0)).all()
    assert card(pixels).fragments(SQUARE).covered.all()


def test_one_sided_materials_are_culled_from_behind():
    behind = replace(SQUARE, rotation=orbit(180))
    assert card(np.ones((1, 1, 3))).fragments(behind).covered.all()
    assert not card(np.ones((1, 1, 3)), doubleSided=False).fragments(behind).covered.any()


def test_anti_aliased_coverage_adds_up_to_the_area():
    scene = Scene(flatten(mesh_asset(np.array([[0.1, 0.1, 0], [0.9, 0.2, 0], [0.3, 0.8, 0]]), np.array([[0, 1, 2]]))))
    coverage = scene.render(SQUARE, samples=8).coverage
    assert coverage.mean() == pytest.approx(0.27, abs=0.002)
    assert ((coverage > 0) & (coverage < 1)).sum() > 20


def test_uv_space_gives_each_texel_its_own_coordinates():
    positions, triangles = grid(3)
    texels = rasterise_uv(positions[:, :2] + (2, -1), triangles, (8, 4))
    assert np.allclose(texels.blend(positions[:, :2], triangles), (np.dstack(np.mgrid[:4, :8][::-1]) + 0.5) / (8, 4))


@pytest.mark.parametrize("seed", range(4))
def test_flip_equals_its_authors_library(seed):
    """On noise, saturated blocks, near-black and a faint change, at sizes down to less than the filters'."""
    random = np.random.default_rng(seed)
    a, b = random.random((2, *random.integers(3, 24, 2), 3), np.float32)
    blocks = [picture.round().repeat(8, axis=0).repeat(8, axis=1) for picture in (a, b)]
    for pair in ((a, b), blocks, (a / 20, b / 20), (a, 0.99 * a + 0.01 * b)):
        theirs = flip_evaluator.evaluate(*pair, "LDR", applyMagma=False)[0][..., 0]
        assert flip(*pair) == pytest.approx(theirs, abs=5e-4)  # its roots magnify rounding
        assert flip(*pair).mean() == pytest.approx(theirs.mean(), abs=1e-5)
    assert not flip(a, a).any()


def with_material(asset, **changes):
    return replace(asset, document={**asset.document, "materials": [{**asset.document["materials"][0], **changes}]})


@pytest.mark.parametrize("frame", ["derived", "tangents", "second UVs"])
@pytest.mark.parametrize("tilt", [(-0.6, 0), (0, -0.6)])
def test_a_normal_map_shades_as_the_normal_that_it_holds(frame, tilt):
    """In glTF, red is to the right in the image and green is up."""
    (positions, triangles), normal = grid(1), np.array([*tilt, 0.8])
    uv, flat = positions[:, :2] * (1, -1) + (0, 1), np.tile((0.0, 0, 1), (4, 1))
    given = {
        "derived": {"TEXCOORD_0": uv},
        "tangents": {"TEXCOORD_0": uv, "TANGENT": np.tile((1.0, 0, 0, 1), (4, 1))},
        "second UVs": {"TEXCOORD_0": uv[:, ::-1], "TEXCOORD_1": uv},
    }[frame]
    plain = asset_of(positions, triangles, {"image": encode_image(np.full((2, 2, 3), 0.6))}, NORMAL=flat, **given)
    bumped = with_material(plain, normalTexture={"index": 1, "texCoord": int(frame == "second UVs")})
    document = {**bumped.document, "textures": [{"source": 0}, {"source": 1}]}
    bumped = replace(
        bumped, document=document, images=(*plain.images, encode_image(np.tile(normal / 2 + 0.5, (2, 2, 1))))
    )
    wanted = replace(flatten(plain), normals=np.tile(normal, (4, 1)))
    ours, theirs, without = (Scene(own).render(SQUARE).colour for own in (flatten(bumped), wanted, flatten(plain)))
    assert np.abs(ours - theirs).max() < 0.005 < 0.02 < np.abs(without - theirs).max()


def test_blended_layers_mix_in_depth_order_and_unlit_ones_ignore_the_lamps():
    builder, (positions, triangles) = Builder(), grid(1)
    for z, colour in ((0.2, (1, 0, 0, 0.25)), (-0.1, (1, 1, 1, 0.9)), (0, (0, 0, 1, 1)), (0.1, (0, 1, 0, 0.5))):
        modes = {"alphaMode": "BLEND" if colour[3] < 1 else "OPAQUE", "extensions": {"KHR_materials_unlit": {}}}
        builder.part(
            "sheet",
            {"POSITION": (positions + np.array([0, 0, z]), triangles)},
            builder.material("paint", colour, **modes),
        )
    scene = Scene(flatten(builder.asset()))
    assert scene.render(SQUARE).colour[8, 8] == pytest.approx(to_srgb(np.array([0.25, 0.375, 0.375])), abs=0.002)
    assert scene.render(replace(SQUARE, reach=0.15)).colour[8, 8] == pytest.approx(
        to_srgb(np.array([0, 0.5, 0.5])), abs=0.002
    )
