import json
from dataclasses import replace

import numpy as np
import photo_sets
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import mien
from mien.asset import flatten
from mien.asset.formats.build import Builder, mesh_asset
from mien.asset.splats.harmonics import CONSTANT
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import normalised
from mien.io.images import encode_image
from mien.optimizer.splats import pipeline
from mien.optimizer.splats.seeding import seeded
from mien.render import Scene
from mien.render.scene import UNLIT
from mien.render.splats import draw_splats

QUICK = {"count": 600, "steps": 60, "pixels": 48}


def card(image, **material):
    """A unit square with a texture."""
    builder, corners = Builder(), np.array([[0, 1, 2], [0, 2, 3]])
    uv = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
    tables = {"POSITION": (np.c_[uv, np.zeros(4)], corners), "TEXCOORD_0": (uv, corners)}
    builder.part("card", tables, builder.material("card", image=encode_image(image), **material))
    return builder.asset()


def test_seeds_lie_flat_on_the_surface_and_crowd_the_face(head, face, surface):
    ours, even = (mien.splat(head, count=3000, steps=0, landmarks=face, saliency=s) for s in ("facemap", "uniform"))
    assert len(ours) == len(even) == 3000
    found = TriangleTree(surface.positions, surface.triangles).closest(ours.positions)
    assert found.distance.max() < 1e-4 * face.eye_distance
    thin = Rotation.from_quat(ours.rotations).as_matrix()[np.arange(3000), :, ours.scales.argmin(axis=1)]
    assert np.median(np.abs((thin * normalised(found.blend(surface.normals))).sum(axis=1))) > 0.99

    def near_eyes(splats):
        return (np.linalg.norm(splats.positions - face.landmarks["eye_left"], axis=1) < 0.4 * face.eye_distance).sum()

    assert near_eyes(ours) > 3 * near_eyes(even) > 0


@pytest.mark.parametrize("seed", range(3))
def test_seeds_are_blue_noise_in_the_textures_colours(seed):
    image = np.zeros((64, 64, 3), np.uint8)
    image[:, :32], image[:, 32:] = (200, 60, 20), (10, 90, 240)
    seeds = seeded(Scene(flatten(card(image))), np.ones(4), 1000, degree=0, light=UNLIT, seed=seed)
    gaps = KDTree(seeds.positions).query(seeds.positions, 2)[0][:, 1] * np.sqrt(1000)
    assert gaps.min() > 0.4  # random points average 0.5, and come as close as 0.02
    assert gaps.mean() > 0.78
    colours, x = 255 * (0.5 + CONSTANT * seeds.harmonics[:, 0]), seeds.positions[:, 0]
    assert np.abs(colours[np.abs(x - 0.25) < 0.15] - (200, 60, 20)).max() < 1.5
    assert np.abs(colours[np.abs(x - 0.75) < 0.15] - (10, 90, 240)).max() < 1.5


def test_holes_in_a_mask_get_no_splats():
    image = np.full((64, 64, 4), 255, np.uint8)
    image[:, 8:, 3] = 0
    splats = mien.splat(card(image, alphaMode="MASK"), count=200, steps=0, saliency="uniform")
    assert len(splats) == 200
    assert splats.positions[:, 0].max() < 0.13
    with pytest.raises(mien.MienError, match="no surface to be seen"):
        mien.splat(card(image * np.uint8(0), alphaMode="MASK"), count=200, steps=0, saliency="uniform")


def test_training_helps_on_views_it_never_saw_and_saliency_helps_the_face(head, face):
    options = {"count": 1000, "landmarks": face, "pixels": 160}
    seeds, ours = (mien.splat(head, steps=steps, **options) for steps in (0, 400))
    even = mien.splat(head, steps=400, saliency="uniform", **options)
    errors = [row["face"] for row in mien.compare(head, seeds, ours, even, kind="blur", landmarks=face).results]
    assert len(ours) == 1000
    assert errors[1] < 0.75 * errors[0]
    assert errors[1] < 0.95 * errors[2]


def test_an_interrupted_run_goes_on_to_the_same_bytes(small, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "SAVE_SECONDS", 0)
    options, steps = {**QUICK, "landmarks": mien.landmarks(small), "checkpoint": tmp_path / "state.npz"}, []

    def stop(done, _):
        if done == 40:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mien.splat(small, progress=stop, **options)
    with pytest.raises(mien.MienError, match="from other inputs or options"):
        mien.splat(small, **{**options, "count": 601})
    resumed = mien.splat(small, resume=True, progress=lambda done, _: steps.append(done), **options)
    whole = mien.splat(small, **{**options, "checkpoint": None})
    assert 1 < steps[0] <= 41
    assert np.array_equal(resumed.positions, whole.positions)
    assert np.array_equal(resumed.harmonics, whole.harmonics)
    options["checkpoint"].write_text("my notes")
    with pytest.raises(mien.MienError, match="is no checkpoint"):
        mien.splat(small, **options)
    assert options["checkpoint"].read_text() == "my notes"


def test_photos_teach_colours_that_the_mesh_lacks(small, tmp_path):
    angles = [(yaw, pitch) for yaw in range(-90, 91, 30) for pitch in (-20, 20)]
    *shots, held_out = photo_sets.shoot(small, [*angles, (12, 3)], background=0.6)
    photo_sets.write_colmap(tmp_path, shots)
    surface = flatten(small)
    bare = mesh_asset(surface.positions, surface.triangles)
    seeds, splats = (mien.splat(bare, count=1500, steps=steps, views=tmp_path) for steps in (0, 400))
    before, after = (
        np.abs(draw_splats(s, held_out.camera, background=0.6).colour - held_out.pixels / 255).mean()
        for s in (seeds, splats)
    )
    assert after < before / 4
    outside = ~Scene(surface).fragments(held_out.camera).covered
    assert draw_splats(splats, held_out.camera).coverage[outside].mean() < 0.02  # the backdrop is not learned
    with pytest.raises(mien.MienError, match="do not look at the asset"):
        mien.splat(mesh_asset(surface.positions + 50, surface.triangles), count=100, steps=1, views=tmp_path)


def test_the_files_units_and_axes_do_not_matter(small):
    nodes = [{**node, "scale": [900] * 3, "rotation": [0.5, 0.5, 0.5, 0.5]} for node in small.document["nodes"]]
    turned = replace(small, document={**small.document, "nodes": nodes})
    a, b = (mien.compare(asset, mien.splat(asset, count=2000, steps=0)).results[0]["face"] for asset in (small, turned))
    assert a == pytest.approx(b, rel=0.06)
    assert a < 0.2


@pytest.mark.parametrize("ending", [".ply", ".splat", ".spz", ".glb"])
def test_the_command_writes_what_compare_reads(cli, small_file, tmp_path, ending):
    out = tmp_path / f"head{ending}"
    run = cli("splat", small_file, "--count", 700, "--steps", 40, "--pixels", 64, "-o", out, "--json")
    assert (run.code, json.loads(run.out)["splats"], run.errors[-1]) == (0, 700, "Steps: 40 of 40")
    assert [path.name for path in tmp_path.iterdir()] == [out.name]
    assert mien.load_splats(out).degree == (0 if ending == ".splat" else 3)
    assert json.loads(cli("compare", small_file, out, "--json").out)["results"][0]["face"] < 0.4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--count", 0), "from 1 to 2,000,000"),
        (("--count", 10**9), "from 1 to 2,000,000"),
        (("--steps", -1), "steps is -1"),
        (("--degree", 4), "degree is 4"),
        (("--device", "tpu"), "choose from cpu, cuda"),
        (("--views", "nowhere"), "nowhere"),
        (("-o", "head.obj"), "end the name in"),
        (("-o", "SOURCE"), "is an input"),
    ],
)
def test_bad_options_are_refused_before_the_training(cli, small_file, tmp_path, arguments, message):
    arguments = [small_file if word == "SOURCE" else word for word in arguments]
    run = cli("splat", small_file, "--count", 100, "-o", tmp_path / "out.ply", *arguments)
    assert (run.code, len(run.errors), list(tmp_path.iterdir())) == (1, 1, [])
    assert message in run.errors[0]
