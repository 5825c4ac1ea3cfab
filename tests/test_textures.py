import copy
import json
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from outside import assert_valid, saved, shared
from PIL import Image

import mien
from mien.asset import Part, flatten
from mien.asset.formats.build import Builder
from mien.asset.formats.ktx2 import KTX2_SIGNATURE
from mien.asset.formats.linked import image_type
from mien.asset.material import REPEAT, sampled, texture_image
from mien.errors import BudgetError, InputError, MienWarning
from mien.geometry.measure import interpolate, normalised, signed_areas
from mien.io.images import decode_image, encode_image, image_size, to_srgb
from mien.optimizer.metrics.head_metric import HeadMetric
from mien.optimizer.textures.resampling import read_at, transferred

EVEN = {"saliency": "uniform"}


def total(asset):
    return sum(map(len, asset.images))


def blotches(seed, side=192, blur=3, channels=3):
    """A smooth random image that tiles."""
    noise = np.random.default_rng(seed).normal(size=(side, side, channels)).astype(np.float32)
    smooth = cv2.GaussianBlur(np.tile(noise, (3, 3, 1)), (0, 0), blur)[side:-side, side:-side]
    return np.clip(0.5 + 0.15 * smooth / smooth.std(), 0, 1)


def bumps(seed):
    return encode_image(normalised(blotches(seed) - (0.5, 0.5, -0.1)) / 2 + 0.5)


def patch(to_uv, cells=12, x=0.0):
    """A curved square whose left side is the larger, so that an even layout has something to mend."""
    s, t = np.indices((cells + 1, cells + 1))[::-1].reshape(2, -1) / cells
    first = np.flatnonzero((s < 1) & (t < 1))[:, None]
    triangles = np.r_[first + np.array([0, cells + 1, 1]), first + np.array([1, cells + 1, cells + 2])].astype(np.int32)
    positions = np.c_[x + 1 - (1 - 0.9 * s) ** 3, (0.5 - t) * (1 - 0.7 * s), 0.1 * t * t]
    normals = normalised(np.c_[0 * s, 0.2 * t, 1 + 0 * s])
    return Part(triangles, {"POSITION": positions, "NORMAL": normals, "TEXCOORD_0": np.c_[to_uv(s, t)]})


def built(parts, image, normals=None, **other):
    builder = Builder()
    other |= {"normalTexture": builder.texture(normals)} if normals else {}
    material = builder.material("sheet", image=image, **other)
    for k, part in enumerate(parts):
        builder.add(f"part {k}", replace(part, material=material))
    return builder.asset()


def shown(asset, slot="baseColorTexture"):
    """What a map shows at seeded points of every triangle, as a viewer would read it. Normals are in space."""
    rows = []
    for part in asset.parts:
        material = asset.document["materials"][part.material]
        if not (info := material.get(slot) or material.get("pbrMetallicRoughness", {}).get(slot)):
            continue
        shading, corners = sampled(asset.document, info), np.tile(part.triangles, (3, 1))
        at, uv = (corners, np.random.default_rng(0).dirichlet([1] * 3, len(corners))), part.attributes[shading.uv_name]
        values = read_at(
            decode_image(texture_image(asset, info)), shading.texture_uv(interpolate(uv, *at)), shading.wrap
        )
        rows.append(_in_space(part, at, uv, 2 * values[:, :3] - 1) if slot == "normalTexture" else values)
    return np.vstack(rows)


def _in_space(part, at, uv, vectors):
    normals = normalised(interpolate(part.attributes["NORMAL"], *at))
    if "TANGENT" in part.attributes:
        along, side = np.split(interpolate(part.attributes["TANGENT"], *at), [3], axis=1)
    else:
        edges, steps = (values[at[0][:, 1:]] - values[at[0][:, :1]] for values in (part.positions, uv))
        along, down = (np.linalg.pinv(steps) @ edges).transpose(1, 0, 2)
        side = -np.sign((np.cross(normals, along) * down).sum(axis=1, keepdims=True))
    along = normalised(along - normals * (along * normals).sum(axis=1, keepdims=True))
    return normalised(np.einsum("nk,knc->nc", vectors, [along, side * np.cross(normals, along), normals]))


def gap(one, other, slot="baseColorTexture"):
    """The mean difference in levels, or for normals in degrees."""
    a, b = shown(one, slot), shown(other, slot)
    if slot == "normalTexture":
        return np.degrees(np.arccos(np.clip((a * b).sum(axis=1), -1, 1))).mean()
    return 255 * np.abs(a - b)[:, :3].mean()


def uv_of(asset, k=0):
    return asset.parts[k].attributes["TEXCOORD_0"]


@pytest.fixture(scope="module")
def judged(head, face):
    maps = mien.saliency(head, kind="blur", landmarks=face)
    judge = HeadMetric(maps.surface, face, maps.values)
    return lambda asset: judge(flatten(asset), back=False).face


def lanczos(asset, side, **options):
    pixels = Image.fromarray(decode_image(asset.images[0])[..., :3]).resize((side, side), Image.Resampling.LANCZOS)
    return replace(asset, images=(encode_image(np.array(pixels), **options),))


def test_bytes_go_to_the_face(head, face, judged, tmp_path):
    ours = saved(mien.texture(head, bytes=7000, landmarks=face), tmp_path / "a.glb")
    assert 6900 < total(ours) <= 7000 and image_type(ours.images[0]) == "jpeg"
    assert all(np.array_equal(uv_of(ours, k), uv_of(head, k)) for k in range(len(head.parts)))
    plain = lanczos(head, 256, format="JPEG", quality=80, optimize=True)
    assert total(plain) > 7000
    assert judged(ours) < min(0.8 * judged(plain), 0.9 * judged(mien.texture(head, bytes=7000, **EVEN)))


def test_half_the_texels_serve_the_face_as_well(head, face, judged):
    ours = mien.texture(head, size=128, landmarks=face)
    assert image_size(ours.images[0]) == (128, 128)
    assert judged(ours) < judged(lanczos(head, 181))
    for old, new in zip(head.parts, ours.parts, strict=True):
        assert np.array_equal(old.positions, new.positions) and np.array_equal(old.triangles, new.triangles)
        before, after = (signed_areas(part.attributes["TEXCOORD_0"][part.triangles]) for part in (old, new))
        assert (before * after < 0).mean() < 1e-3


@pytest.mark.parametrize("seed", range(6))
def test_a_budget_is_never_exceeded_and_the_least_is_named(seed):
    random = np.random.default_rng(seed)
    width, height = random.integers(1, 100, 2)
    image = encode_image(blotches(seed, 100, 1, 3 + seed % 2)[:height, :width])
    asset, options = built([patch(lambda s, t: (s, t))], image, bumps(seed)), {"webp": seed % 3 == 0, **EVEN}
    with pytest.raises(BudgetError) as refusal:
        mien.texture(asset, bytes=20, **options)
    least = int(re.search(r"need ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    with pytest.raises(BudgetError):
        mien.texture(asset, bytes=least - 1, **options)
    for budget in (least, int(random.integers(least, 9000))):
        assert total(mien.texture(asset, bytes=budget, **options)) <= budget


def test_an_ample_budget_changes_nothing(small):
    with pytest.warns(MienWarning, match="left as it is"):
        assert mien.texture(small, bytes=total(small), size=512) is small


@pytest.mark.parametrize("bytes_", [700, 1500])
def test_unused_texels_cost_nothing_and_do_not_bleed(bytes_):
    parts, colours = [patch(lambda s, t: (0.25 + s / 2, 0.25 + t / 2))], 0.6 + blotches(0) / 8
    inside = np.pad(np.ones((96, 96, 1), bool), ((48, 48), (48, 48), (0, 0)))
    # The noise has the colours' type, or `np.where` would make the used texels of the two images round differently.
    noise = (np.random.default_rng(0).random(colours.shape) / 4).astype(colours.dtype)
    clean, dirty = (built(parts, encode_image(np.where(inside, colours, around))) for around in (colours, noise))
    made = [mien.texture(asset, bytes=bytes_, **EVEN) for asset in (clean, dirty)]
    assert made[0].images == made[1].images
    assert shown(made[1])[:, :3].min() > 0.58


def test_islands_keep_their_colours_to_the_edge():
    """They nearly touch in the source, and one is a mere point."""
    pixels = np.zeros((256, 256, 3))
    pixels[:, :128, 0] = pixels[:, 128:, 2] = pixels[240:, :, 1] = 1
    places = (
        lambda s, t: (0.01 + 0.485 * s, 0.01 + 0.9 * t),
        lambda s, t: (0.505 + 0.485 * s, 0.01 + 0.9 * t),
        lambda s, t: (0.3 + 0 * s, 0.97 + 0 * t),
    )
    asset = built([patch(place, x=k) for k, place in enumerate(places)], encode_image(pixels))
    assert np.abs(shown(mien.texture(asset, size=32, **EVEN)) - shown(asset)).max() < 0.03


@pytest.mark.parametrize("options", [{"bytes": 9000}, {"bytes": 5000, "webp": True}, {"size": 96}])
@pytest.mark.filterwarnings("ignore:.*take more bytes")
def test_alpha_is_kept(options, tmp_path):
    pixels = blotches(1, channels=4)
    pixels[..., 3] = np.clip(8 * blotches(2, blur=6)[..., 0] - 3.5, 0, 1)
    asset = built([patch(lambda s, t: (s, t))], encode_image(pixels), alphaMode="MASK")
    made = saved(mien.texture(asset, **options, **EVEN), tmp_path / "a.glb")
    before, after = shown(asset), shown(made)
    assert ((before[:, 3] > 0.5) == (after[:, 3] > 0.5)).mean() > 0.95
    assert np.abs(before - after)[before[:, 3] > 0.5, :3].mean() < 0.06
    if "webp" in options:
        assert made.document["textures"] == [{"extensions": {"EXT_texture_webp": {"source": 0}}}]
        assert made.document["extensionsRequired"] == ["EXT_texture_webp"]
        assert image_type(saved(mien.texture(made, size=64, **EVEN), tmp_path / "b.gltf").images[0]) == "webp"


def _mirrored():
    half = patch(lambda s, t: (0.05 + 0.9 * s, 0.05 + 0.9 * t))
    both = {name: np.r_[v, v * (-1, 1, 1) if v.shape[1] == 3 else v] for name, v in half.attributes.items()}
    twin = np.arange(len(half.positions)) + len(half.positions) * (half.positions[:, 0] > 0)  # the seam is welded
    return [Part(np.r_[half.triangles, twin[half.triangles[:, ::-1]]].astype(np.int32), both)]


def _overlapping():
    return [patch(lambda s, t: (0.4 * s, 0.4 * t)), patch(lambda s, t: (0.5 - 0.3 * t, 0.2 + 0.3 * s), 3, 2)]


def _in_other_tiles():
    return [patch(lambda s, t: (2.8 + 0.5 * s, t / 2)), patch(lambda s, t: (s / 2, -0.4 + t / 3), x=2)]


LAYOUTS = {
    "plain": lambda: [patch(lambda s, t: (0.1 + 0.6 * s + 0.2 * t, 0.9 - 0.8 * t))],
    "mirrored": _mirrored,
    "overlapping": _overlapping,
    "in other tiles": _in_other_tiles,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_colours_and_normals_survive_a_new_layout(layout, tmp_path):
    asset = built(LAYOUTS[layout](), encode_image(blotches(0)), bumps(1))
    made = saved(mien.texture(asset, size=96, **EVEN), tmp_path / "a.glb")
    assert {image_size(image) for image in made.images} == {(96, 96)}
    assert not np.array_equal(uv_of(asset), uv_of(made)) and 0 < uv_of(made).min() < uv_of(made).max() < 1
    assert gap(asset, made) < 3 and gap(asset, made, "normalTexture") < 3
    if layout in ("plain", "mirrored"):  # also right in a program that derives its own tangents
        bare = [replace(p, attributes={k: v for k, v in p.attributes.items() if k != "TANGENT"}) for p in made.parts]
        assert gap(asset, replace(made, parts=tuple(bare)), "normalTexture") < 3
    if layout == "mirrored":
        assert np.abs(signed_areas(uv_of(made)[made.parts[0].triangles])).sum() > 1.8


def test_a_shattered_atlas_is_cut_anew():
    """A chart for each triangle, as scanners leave them."""
    part = patch(lambda s, t: (s, t), 8)
    part = part.remade(part.triangles.ravel(), np.arange(part.triangles.size, dtype=np.int32).reshape(-1, 3))
    whole = part.attributes["TEXCOORD_0"].reshape(-1, 3, 2)
    apart = 0.6 * whole + 0.4 * whole.mean(axis=1, keepdims=True)
    wrap = REPEAT, REPEAT
    images = [
        encode_image(transferred(decode_image(data), whole, apart, np.ones(128), (384, 384), colour=False, wrap=wrap))
        for data in (encode_image(blotches(0)), bumps(1))
    ]
    asset = built([replace(part, attributes={**part.attributes, "TEXCOORD_0": apart.reshape(-1, 2)})], *images)
    made = mien.texture(asset, size=96, **EVEN)
    assert len(np.unique(uv_of(made), axis=0)) < 120
    # The new atlas must clearly beat a plain resize. Over three seeds of the image, its colour error is 2.95 to 3.19
    # levels, which is 0.58 to 0.60 of the resize's. A new layout that does not cut the mesh again gives about 6.
    smaller = (cv2.resize(decode_image(data), (96, 96), interpolation=cv2.INTER_AREA) for data in asset.images)
    resized = replace(asset, images=tuple(map(encode_image, smaller)))
    assert gap(asset, made) < min(3.3, 0.65 * gap(asset, resized))
    assert gap(asset, made, "normalTexture") < min(2.3, 0.7 * gap(asset, resized, "normalTexture"))


def test_transforms_and_second_uv_sets(tmp_path):
    part = patch(lambda s, t: (s, t))
    part = replace(part, attributes={**part.attributes, "TEXCOORD_1": part.attributes["TEXCOORD_0"][:, ::-1] / 2})
    asset = built([part], encode_image(blotches(0)), encode_image(blotches(1)))
    document = copy.deepcopy(asset.document) | {"extensionsUsed": ["KHR_texture_transform"]}
    (material,) = document["materials"]
    material["occlusionTexture"] = material.pop("normalTexture") | {"texCoord": 1}
    moved = {"KHR_texture_transform": {"offset": [0.3, 0.4], "rotation": 0.5, "scale": [0.5, 0.4]}}
    material["pbrMetallicRoughness"]["baseColorTexture"]["extensions"] = moved
    asset = replace(asset, document=document)
    made = saved(mien.texture(asset, size=64, **EVEN), tmp_path / "a.glb")
    assert made.document["materials"] == document["materials"]
    assert gap(asset, made) < 2 and gap(asset, made, "occlusionTexture") < 3


@pytest.mark.parametrize("reason", ["tiling", "locked", "morphing", "ktx2"])
@pytest.mark.filterwarnings("ignore:KTX2")
def test_uvs_that_must_stay(reason):
    part = patch(lambda s, t: (s * (6 if reason == "tiling" else 1), t))
    if reason == "morphing":
        part = replace(part, targets=({"TEXCOORD_0": np.full((len(part.positions), 2), 0.1, np.float32)},))
    asset = built([part], encode_image(blotches(0)), bumps(1))
    if reason == "ktx2":
        asset = replace(asset, images=(KTX2_SIGNATURE + bytes(68), asset.images[1]))
    made = mien.texture(asset, size=96, lock="sheet" if reason == "locked" else (), **EVEN)
    assert made.parts == asset.parts and image_size(made.images[1]) == (96, 96)
    assert gap(asset, made) < 3


@pytest.mark.parametrize("options", [{"size": 96}, {"bytes": 3000}])
def test_a_plain_image_and_uvs_without_area(options):
    stripes = np.tile(blotches(0)[:1], (192, 1, 1)) + blotches(1)[:, :1] / 50
    for pixels in (stripes, np.full((999, 999, 3), 0.3)):
        asset = built([patch(lambda s, t: (s, 0.5 + 0 * t), 3)], encode_image(pixels))
        assert gap(asset, mien.texture(asset, **options, **EVEN)) < 5


def test_vertex_colours_get_an_atlas(tmp_path):
    part, builder = patch(lambda s, t: (s, t)), Builder()
    colours = np.c_[part.attributes["TEXCOORD_0"], np.full(len(part.positions), 0.2)]
    builder.add("scan", replace(part, attributes={"POSITION": part.positions, "COLOR_0": colours}))
    with pytest.raises(InputError, match="give --size"):
        mien.texture(builder.asset(), bytes=5000, **EVEN)
    made = saved(mien.texture(builder.asset(), size=64, **EVEN), tmp_path / "a.glb")
    assert set(made.parts[0].attributes) == {"POSITION", "TEXCOORD_0"} and image_size(made.images[0]) == (64, 64)
    at = np.tile(part.triangles, (3, 1)), np.random.default_rng(0).dirichlet([1] * 3, 3 * len(part.triangles))
    assert np.abs(shown(made)[:, :3] - to_srgb(interpolate(colours, *at))).mean() < 1 / 255


def test_a_rig_comes_through(character, tmp_path):
    made = saved(mien.texture(character, size=128, bytes=6000, **EVEN), tmp_path / "a.glb")
    assert total(made) <= 6000 and gap(character, made) < 12
    assert made.document["extensions"] == character.document["extensions"] and made.views == character.views
    for morphs in ({}, {"jawOpen": 1}):
        assert np.allclose(flatten(made, morphs).positions, flatten(character, morphs).positions, atol=1e-6)
    assert np.array_equal(made.parts[0].attributes["TEXCOORD_1"], character.parts[0].attributes["TEXCOORD_1"])


def test_the_command(cli, small_file, tmp_path):
    options = ("texture", small_file, "--bytes", "4k", "--size", 96, "--json", "-o")
    result = json.loads(cli(*options, tmp_path / "a.glb", "--report", tmp_path / "a.html").out)
    assert_valid(tmp_path / "a.glb")
    assert result["bytes"] == total(mien.load(tmp_path / "a.glb")) <= 4000 and result["images"][0]["width"] <= 96
    assert "Uniform" in (tmp_path / "a.html").read_text("utf-8")
    cli(*options, tmp_path / "b.glb")
    assert (tmp_path / "a.glb").read_bytes() == (tmp_path / "b.glb").read_bytes()


@pytest.mark.parametrize(
    ("line", "cause"),
    [("", "give a budget"), ("--bytes lots", "not a number of bytes"), ("--size 0", "give 16 to"),
     ("--bytes 50 --saliency uniform", "or more; raise the budget"), ("--webp", "needs a budget")],
)  # fmt: skip
def test_bad_budgets_get_one_line_and_no_file(cli, small_file, tmp_path, line, cause):
    result = cli("texture", small_file, "-o", tmp_path / "a.glb", *line.split())
    assert result.code == 1 and len(result.errors) == 1 and cause in result.errors[0]
    assert not list(tmp_path.iterdir())


def test_a_real_scan_keeps_its_normal_map():
    scan = mien.load(shared("heads/perry-smith.glb"))
    asset = built(scan.parts, scan.images[0], shared("heads/perry-smith-normal.jpg").read_bytes())
    assert gap(asset, mien.texture(asset, size=256, **EVEN), "normalTexture") < gap(
        asset, replace(asset, images=(*lanczos(asset, 256).images, asset.images[1])), "normalTexture"
    )
