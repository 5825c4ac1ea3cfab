"""USD files, read back with Pixar's own code."""

import sys
import time
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from characters import bent
from pxr import Usd, UsdGeom, UsdShade
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation, Slerp
from usd_stages import complaints, distance, original_name, playing, prims

from mien.asset.formats.usd.write import encode_usd, encode_usd_levels
from mien.asset.keyframes import Track
from mien.asset.material import CLAMP, placed
from mien.asset.model import Accessor
from mien.errors import MienError, collected_warnings
from mien.io.images import decode_image, encode_image, image_format
from mien.io.outputs.writing import write_files

pytestmark = pytest.mark.filterwarnings("ignore:.*is written without")
CLOSE = 1e-5  # metres


@pytest.fixture(scope="module")
def figure(character):
    return thinned(character, 40)


@pytest.fixture
def written(tmp_path):
    def write(asset, name="figure.usdc"):
        write_files(encode_usd(asset, tmp_path / name))
        return Usd.Stage.Open(str(tmp_path / name))

    return write


def thinned(asset, step):
    parts = []
    for part in asset.parts:
        vertices, triangles = np.unique(part.triangles[::step], return_inverse=True)
        parts.append(part.remade(vertices, triangles.reshape(-1, 3).astype(np.int32)))
    return replace(asset, parts=tuple(parts))


def edited(asset, **entries):
    return replace(asset, document={**asset.document, **entries})


def with_nodes(asset, changes):
    nodes = [node | changes.get(k, {}) for k, node in enumerate(asset.document["nodes"])]
    return edited(asset, nodes=[{key: value for key, value in node.items() if value is not None} for node in nodes])


def source_of(shader, name):
    return UsdShade.Shader(shader.GetInput(name).GetConnectedSources()[0][0].source.GetPrim())


def surface_of(mesh):
    return UsdShade.MaterialBindingAPI(mesh).ComputeBoundMaterial()[0].ComputeSurfaceSource()[0]


@pytest.mark.parametrize("ending", [".usd", ".usda", ".usdc", ".usdz"])
def test_each_form_is_valid_and_moves_as_the_source(figure, written, ending):
    stage = written(asset := bent(figure, "spine", 30), f"1 figure{ending}")
    assert not complaints(stage)
    assert (UsdGeom.GetStageMetersPerUnit(stage), UsdGeom.GetStageUpAxis(stage)) == (1, "Y")
    assert distance(stage, asset, morphs={asset.target_names(asset.parts[0])[3]: 0.7}) < CLOSE
    assert distance(stage, playing(asset, 0, 0.4), 0.4) < CLOSE


def test_the_same_input_gives_the_same_bytes_in_any_time_zone(figure, tmp_path, monkeypatch):
    first = encode_usd(figure, path := tmp_path / "a.usdz")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        getattr(time, "tzset", int)()
        second = encode_usd(figure, path)
    getattr(time, "tzset", int)()
    assert first == second and not list(tmp_path.iterdir())


def test_skins_that_disagree_and_rigid_parts_share_one_skeleton(figure, written):
    binds = figure.accessors[0].values.copy()
    binds[:, :12] *= 2
    binds[2, 12] += 0.1
    asset = replace(figure, accessors={**figure.accessors, 9: Accessor(binds, {"type": "MAT4"})})
    asset = edited(asset, skins=[*figure.document["skins"], {"joints": [5, 6, 7], "inverseBindMatrices": 9}])
    asset = with_nodes(asset, {4: {"skin": 1}, 1: {"skin": None, "scale": [-1, 2, 1]}, 7: {"children": [1]}})
    stage = written(asset := edited(asset, scenes=[{"nodes": [0, 2, 3, 4, 5]}]))
    assert len(prims(stage, "Skeleton")) == 1 and not complaints(stage)
    assert distance(stage, playing(asset, 0, 0.7), 0.7) < CLOSE


def test_an_armature_in_centimetres_gives_joints_without_scale(figure, written):
    stage = written(asset := with_nodes(figure, {5: {"scale": [0.01] * 3}, 7: {"scale": [33.3] * 3}}))
    assert np.allclose(np.linalg.det(prims(stage, "Skeleton")[0].GetAttribute("restTransforms").Get()), 1)
    assert distance(stage, playing(asset, 0, 0.7), 0.7) < CLOSE


def test_a_still_asset_keeps_its_nodes(small, written):
    asset = with_nodes(thinned(small, 40), {0: {"translation": [1, 2, 3], "rotation": [0, 0.6, 0, 0.8]}})
    stage = written(asset)
    assert not prims(stage, "Skeleton") and not complaints(stage) and distance(stage, asset) < CLOSE


def test_further_clips_are_variants_and_weights_stay_with_their_node(figure, written):
    weights = np.zeros((2, len(figure.parts[0].targets)), np.float32)
    weights[1] = 0.5
    channel = {"sampler": 0, "target": {"node": 0, "path": "weights"}}
    talk = {"name": "talk", "samplers": [{"input": 1, "output": 9}], "channels": [channel]}
    asset = replace(figure, accessors={**figure.accessors, 9: Accessor(weights.reshape(-1, 1), {"type": "SCALAR"})})
    stage = written(asset := edited(asset, animations=[*figure.document["animations"], talk]))
    clips = stage.GetDefaultPrim().GetVariantSet("clip")
    assert clips.GetVariantSelection() == "turn" and stage.GetEndTimeCode() == 30
    clips.SetVariantSelection("talk")
    assert distance(stage, playing(asset, 1, 0.5), 0.5) < CLOSE < distance(stage, asset, 0.5)


def test_levels_share_the_skeleton_and_images_even_when_merged(figure, tmp_path):
    head = replace(figure.parts[0], targets=figure.parts[0].targets[:2])
    head = replace(head, attributes={**head.attributes, "JOINTS_0": 0 * head.attributes["JOINTS_0"]})
    merged = with_nodes(replace(figure, parts=(head,)), {k: {"mesh": None, "skin": None} for k in range(5)})
    nodes, skins = [*merged.document["nodes"], {"mesh": 0, "skin": 0}], [{"joints": [6]}]
    merged = edited(merged, nodes=nodes, skins=skins, scenes=[{"nodes": [*range(6), 8]}])
    levels, path = [figure, thinned(figure, 2), merged], tmp_path / "figure.usdz"
    write_files(encode_usd_levels(levels, path, screen_heights=[None, 400, 100]))
    root = (stage := Usd.Stage.Open(str(path))).GetDefaultPrim()
    with zipfile.ZipFile(path) as package:
        assert len(package.namelist()) == 2
    assert root.GetVariantSet("LOD").GetVariantSelection() == "LOD0"
    for number, height in enumerate([None, 400, 100]):
        root.GetVariantSet("LOD").SetVariantSelection(f"LOD{number}")
        assert root.GetCustomDataByKey("screenHeight") == height and not complaints(stage)
        assert len(prims(stage, "Skeleton")) == 1 and len(prims(stage, "Material")) == 5
        assert distance(stage, playing(levels[number], 0, 0.5), 0.5) < CLOSE


def test_names_become_unique_identifiers(figure, written):
    names = ["顔", "a b", "a.b", "Skeleton", "9/x"]
    stage = written(with_nodes(figure, {k: {"name": name} for k, name in enumerate(names)}))
    assert [mesh.GetName() for mesh in prims(stage, "Mesh")] == ["mesh", "a_b", "a_b_1", "Skeleton_1", "_9_x"]
    assert [original_name(mesh) for mesh in prims(stage, "Mesh")] == names
    shapes = prims(stage, "Mesh")[0].GetChildren()
    assert [original_name(shape) for shape in shapes] == figure.target_names(figure.parts[0])


def test_a_material_keeps_its_textures_and_where_they_are_read(figure, written, tmp_path):
    moved = {"offset": [0.1, 0.3], "rotation": 0.4, "scale": [2, -3], "texCoord": 1}
    info = {"index": 0, "extensions": {"KHR_texture_transform": moved}}
    material = {
        "pbrMetallicRoughness": {"baseColorTexture": info, "metallicRoughnessTexture": info, "roughnessFactor": 0.5},
        "normalTexture": {"index": 0, "scale": 0},
        "occlusionTexture": {"index": 0, "strength": 0.25},
        "emissiveTexture": {"index": 0},
        "emissiveFactor": [1, 0.5, 0],
        "alphaMode": "MASK",
        "alphaCutoff": 0.25,
        "doubleSided": True,
    }
    asset = edited(
        figure, materials=[material] * 5, textures=[{"source": 0, "sampler": 0}], samplers=[{"wrapT": CLAMP}]
    )
    stage = written(replace(asset, images=(encode_image(np.full((4, 4, 3), 200, np.uint8), "WEBP"),)))
    assert not complaints(stage) and {image_format(file.read_bytes()) for file in tmp_path.glob("*_*")} == {"PNG"}
    surface = surface_of(mesh := prims(stage, "Mesh")[0])
    assert mesh.GetAttribute("doubleSided").Get() and surface.GetInput("opacityThreshold").Get() == 0.25
    scales = {"roughness": 0.5, "metallic": 1, "occlusion": 0.25, "emissiveColor": 0.5, "normal": 2, "opacity": 1}
    assert {name: source_of(surface, name).GetInput("scale").Get()[1] for name in scales} == scales
    flat = tmp_path / source_of(surface, "normal").GetInput("file").Get().path
    assert decode_image(flat.read_bytes())[0, 0, :3].tolist() == [128, 128, 255]
    colour = source_of(surface, "diffuseColor")
    assert [colour.GetInput(f"wrap{axis}").Get() for axis in "ST"] == ["repeat", "clamp"]
    transform = source_of(colour, "st")
    st = np.array(mesh.GetAttribute("primvars:" + source_of(transform, "in").GetInput("varname").Get()).Get())
    scale, degrees, shift = (transform.GetInput(name).Get() for name in ("scale", "rotation", "translation"))
    st = (st * scale) @ Rotation.from_euler("z", degrees, degrees=True).as_matrix()[:2, :2].T + shift
    assert np.allclose(
        st * (1, -1) + (0, 1), placed(info).texture_uv(figure.parts[0].attributes["TEXCOORD_1"]), atol=1e-5
    )


def test_vertex_colours_are_drawn_and_losses_make_one_warning(figure, written):
    parts = [
        replace(part, attributes={**part.attributes, "COLOR_0": np.full((len(part.positions), 3), 0.5, np.float32)})
        for part in figure.parts
    ]
    with collected_warnings() as said:
        stage = written(replace(figure, parts=tuple(parts)))
    body = prims(stage, "Mesh")[4]
    assert source_of(surface_of(body), "diffuseColor").GetInput("varname").Get() == "displayColor"
    assert np.allclose(body.GetAttribute("primvars:displayColor").Get(), 0.5) and not complaints(stage)
    assert len(said) == 1 and "VRMC_vrm" in said[0] and "vertex colours" in said[0]


def test_without_the_extra_the_error_says_what_to_install(figure, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pxr", None)
    with pytest.raises(MienError, match="`usd` extra"):
        encode_usd(figure, tmp_path / "a.usd")


def test_tracks_interpolate_as_scipy_does():
    rng, keys, times = np.random.default_rng(0), np.array([0.5, 1, 3]), np.linspace(0, 4, 17)
    inside, turns, (values, slopes) = times.clip(0.5, 3), rng.normal(size=(3, 4)), rng.normal(size=(2, 3, 3))
    turns /= np.linalg.norm(turns, axis=1, keepdims=True)
    ours = Rotation.from_quat(Track("rotation", keys, turns, "LINEAR").at(times))
    assert (ours.inv() * Slerp(keys, Rotation.from_quat(turns))(inside)).magnitude().max() < 1e-7
    spline = Track("scale", keys, np.stack([slopes, values, slopes], axis=1), "CUBICSPLINE")
    assert np.allclose(spline.at(times), CubicHermiteSpline(keys, values, slopes)(inside))
    assert np.array_equal(Track("scale", keys, values, "STEP").at(np.array([0, 0.99, 1, 9])), values[[0, 0, 1, 2]])
