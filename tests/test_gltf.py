import base64
import json
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from characters import PAYLOAD, bent
from fuzzing import glb
from meshes import soup
from outside import node, saved

import mien
from mien.asset import flatten
from mien.asset.formats.ktx2 import KTX2_SIGNATURE
from mien.errors import InputError, MienWarning, OutputError
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import area_vectors
from mien.io.images import decode_image, encode_image

CORNERS = np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]])


def square(mode=5, data=None, **changes):
    """A glTF document of one strip, written without our writer."""
    data = data or CORNERS.tobytes()
    return {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": mode}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3", "min": [0, 0, 0], "max": [1, 1, 0]}
        ],
        "bufferViews": [{"buffer": 0, "byteLength": len(data)}],
        "buffers": [
            {"byteLength": len(data), "uri": "data:application/octet-stream;base64," + base64.b64encode(data).decode()}
        ],
        **changes,
    }


@pytest.fixture
def read(tmp_path):
    def read(document):
        (tmp_path / "in").mkdir(exist_ok=True)
        (path := tmp_path / "in" / "a.gltf").write_text(json.dumps(document))
        return mien.load(path)

    return read


def test_strips_and_fans_face_the_front(read):
    for document in (square(5), square(6, CORNERS[[0, 1, 3, 2]].tobytes())):
        surface = flatten(read(document))
        assert area_vectors(surface.positions, surface.triangles).tolist() == [[0, 0, 0.5]] * 2


def test_nested_and_mirrored_instances(read, tmp_path):
    nodes = [
        {"children": [1, 2], "translation": [0, 0, 5], "rotation": [0, 0, 0.5**0.5, 0.5**0.5]},
        {"mesh": 0},
        {"mesh": 0, "scale": [-2, 1, 1]},
    ]
    asset = read(square(nodes=nodes))
    surface = flatten(asset)
    assert np.allclose(surface.positions[[1, 5]], [[0, 1, 5], [0, -2, 5]])
    assert (area_vectors(surface.positions, surface.triangles)[:, 2] > 0).all()
    assert soup(saved(asset.unshared(), tmp_path / "a.glb")) == soup(asset)


def test_sparse_interleaved_and_quantised_accessors(read):
    rows = np.zeros((4, 4), "<u2")
    rows[:3, :3] = CORNERS[:3] * 65535
    document = square(data=rows.tobytes() + bytes([3, 0, 0, 0]) + np.array([65535, 65535, 0], "<u2").tobytes())
    document["bufferViews"] = [
        {"buffer": 0, "byteLength": 32, "byteStride": 8},
        {"buffer": 0, "byteOffset": 32, "byteLength": 10},
    ]
    sparse = {
        "count": 1,
        "indices": {"bufferView": 1, "componentType": 5121},
        "values": {"bufferView": 1, "byteOffset": 4},
    }
    document["accessors"][0] |= {"componentType": 5123, "normalized": True, "sparse": sparse}
    assert soup(read(document)) == soup(read(square()))


def test_lines_come_through_beside_triangles(read, tmp_path):
    document = square()
    document["meshes"][0]["primitives"].append({"attributes": {"POSITION": 0}, "mode": 1})
    again = saved(read(document), tmp_path / "a.glb")
    assert again.document["meshes"][0]["primitives"] == [{"attributes": {"POSITION": 0}, "mode": 1}]
    assert (again.accessors[0].values == CORNERS).all()


def test_a_missing_image_warns_and_leaves_a_valid_file(read, tmp_path):
    materials = [{"name": "skin", "normalTexture": {"index": 0}}]
    with pytest.warns(MienWarning, match="gone.png"):
        asset = read(square(images=[{"uri": "gone.png"}], textures=[{"source": 0}], materials=materials))
    assert saved(asset, tmp_path / "a.glb").document["materials"] == [{"name": "skin"}]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"buffers": [{"byteLength": 48, "uri": "../outside.bin"}]}, "outside its folder"),
        ({"buffers": [{"byteLength": 48, "uri": "absent.bin"}]}, "is missing"),
        ({"bufferViews": [{"buffer": 0, "byteLength": 20}]}, "cut short"),
        ({"accessors": [{"componentType": 5126, "count": 10**9, "type": "VEC3"}]}, "limit"),
        ({"nodes": [{"mesh": 0, "children": [1]}, {"children": [0]}]}, "cycle"),
        ({"nodes": [{"mesh": 0, "translation": [float("nan"), 0, 0]}]}, "not a finite"),
        ({"nodes": [{"mesh": 0, "children": [9]}]}, "not valid glTF"),
        ({"asset": {"version": "1.0"}}, "version 1.0"),
        ({"asset": {"version": "2.1", "minVersion": "2.1"}}, "version 2.1"),
        ({"bufferViews": [{"buffer": 0, "byteLength": 48, "byteStride": 4}]}, "byteStride"),
        ({"accessors": [{"componentType": 5126, "count": 4, "type": "VEC3"}]}, "positions are missing"),
    ],
)
def test_bad_documents_name_the_cause(read, tmp_path, changes, cause):
    (tmp_path / "outside.bin").write_bytes(CORNERS.tobytes())
    with pytest.raises(InputError, match=cause):
        read(square(**changes))


@pytest.mark.parametrize("name", ["a.glb", "a b.gltf"])
def test_a_rig_comes_through_whole(character, tmp_path, name):
    again = saved(character, tmp_path / name)
    for key in ("nodes", "skins", "animations", "materials", "extensions", "extras", "meshes"):
        assert again.document[key] == character.document[key]
    assert again.views[3] == PAYLOAD
    assert (again.accessors[7].values == character.accessors[7].values).all()
    poses = (flatten(bent(asset, "neck", 30), {"jawOpen": 1}).positions for asset in (again, character))
    assert np.allclose(*poses, atol=1e-6)


def test_a_skin_turns_the_head_about_its_joint(character):
    rest, turned = flatten(character).positions, flatten(bent(character, "neck", 90)).positions
    top = rest[:, 1].argmax()
    assert np.allclose(turned[top], (rest[top, 0], -0.13 - rest[top, 2], rest[top, 1] + 0.13), atol=1e-6)
    assert np.allclose(turned[rest[:, 1] < -0.2], rest[rest[:, 1] < -0.2], atol=1e-6)


def test_a_rig_is_not_dropped_into_a_plain_format(character, tmp_path):
    with pytest.raises(OutputError, match="morph targets"):
        mien.save(character, tmp_path / "a.obj")


@pytest.mark.parametrize("way", ["quantised", "-cc", "-cz", "draco"])
def test_compressed_files(character, tmp_path, way):
    mien.save(character, source := tmp_path / "plain.glb")
    if way == "draco":
        node("tests/draco.mjs", source, tmp_path / "packed.glb")
    else:
        node("node_modules/gltfpack/cli.js", "-i", source, "-o", tmp_path / "packed.glb", *[way][: way != "quantised"])
    asset = saved(mien.load(tmp_path / "packed.glb"), tmp_path / "again.glb")
    ours, theirs = flatten(character, {"jawOpen": 1}), flatten(asset, {"jawOpen": 1})
    assert TriangleTree(ours.positions, ours.triangles).closest(theirs.positions).distance.max() < 5e-4
    assert abs(asset.triangle_count - character.triangle_count) < 20
    assert not any("compression" in name for name in asset.document.get("extensionsUsed", []))


def test_ktx2_colour_is_drawn(small):
    """The file holds 8 × 8 pixels as ETC1S, from Binomial's `basisu`."""
    pytest.importorskip("opengl_basisu")
    image, textures = (
        Path(__file__).with_name("red-over-blue.ktx2").read_bytes(),
        [{"extensions": {"KHR_texture_basisu": {"source": 0}}}],
    )
    pixels = decode_image(
        flatten(replace(small, images=(image,), document={**small.document, "textures": textures})).materials[0].image
    )
    assert np.abs(pixels[[0, -1], 0].astype(int) - [(200, 40, 40, 255), (40, 40, 200, 255)]).max() < 8


@pytest.mark.filterwarnings("ignore:a KTX2 texture is damaged")
def test_webp_is_drawn_and_ktx2_passes_through(small, tmp_path):
    webp = encode_image(decode_image(small.images[0]), "WEBP")
    for extension, image, drawn in (
        ("EXT_texture_webp", webp, webp),
        ("KHR_texture_basisu", KTX2_SIGNATURE + bytes(99), None),
    ):
        changes = {
            "textures": [{"extensions": {extension: {"source": 0}}}],
            "extensionsUsed": [extension],
            "extensionsRequired": [extension],
        }
        mien.save(replace(small, images=(image,), document={**small.document, **changes}), tmp_path / "a.glb")
        result = mien.lod(tmp_path / "a.glb", triangles=3000)
        assert result.images == (image,)
        assert flatten(result).materials[0].image == drawn


def test_primitives_that_share_vertices_keep_only_their_own(read):
    document = square(4, CORNERS.tobytes() + bytes([0, 1, 2, 2, 1, 3]))
    indices = {"bufferView": 0, "componentType": 5121, "count": 3, "type": "SCALAR"}
    document["accessors"] += [{**indices, "byteOffset": 48}, {**indices, "byteOffset": 51}]
    document["meshes"][0]["primitives"] = [{"attributes": {"POSITION": 0}, "indices": k} for k in (1, 2)]
    asset = read(document)
    assert [len(part.positions) for part in asset.parts] == [3, 3]
    assert soup(asset) == soup(read(square()))


def test_targets_are_sparse_where_that_is_smaller(character, tmp_path):
    again = saved(character, tmp_path / "sparse.glb")
    dense = sum(values.nbytes for part in character.parts for target in part.targets for values in target.values())
    assert (tmp_path / "sparse.glb").stat().st_size < dense / 2
    for before, after in zip(character.parts, again.parts, strict=True):
        for ours, theirs in zip(before.targets, after.targets, strict=True):
            assert np.array_equal(ours["POSITION"], theirs["POSITION"])


def test_what_the_specification_allows_and_few_write(read, tmp_path):
    encoded = base64.b64encode(CORNERS.tobytes() + b"\xff").decode()
    for changes in (
        {"asset": {"version": "2.1", "minVersion": "2.0"}},
        {"nodes": [{"mesh": 0.0}], "bufferViews": [{"buffer": 0.0, "byteLength": 4.8e1}]},
        {"buffers": [{"byteLength": 48, "uri": "data:application/gltf-buffer," + quote(CORNERS.tobytes())}]},
        {"buffers": [{"byteLength": 49, "uri": "DATA:application/gltf-buffer;base64," + quote(encoded, "")}]},
    ):
        assert soup(read(square(**changes))) == soup(read(square()))
    data = glb(square(buffers=[{"byteLength": 48}]), CORNERS.tobytes()) + b"\4\0\0\0OURS1234"
    (tmp_path / "a.glb").write_bytes(data[:8] + len(data).to_bytes(4, "little") + data[12:])
    assert soup(mien.load(tmp_path / "a.glb")) == soup(read(square()))


def test_the_named_scene_is_shown_with_its_node_s_weights(read):
    document = square(
        scene=1, scenes=[{"nodes": [0]}, {"nodes": [1]}], nodes=[{"mesh": 0}, {"mesh": 0, "weights": [2]}]
    )
    document["meshes"][0]["weights"] = [1]
    document["meshes"][0]["primitives"][0]["targets"] = [{"POSITION": 0, "TANGENT": -1}]
    assert (flatten(read(document)).positions == 3 * CORNERS).all()


def test_a_texture_reference_to_nothing_is_dropped(read):
    materials = [{"normalTexture": {"index": -1, "texCoord": 0}, "emissiveTexture": None, "extras": {"aTexture": {}}}]
    assert read(square(materials=materials)).document["materials"] == [{"extras": {"aTexture": {}}}]


def test_a_matrix_s_columns_are_padded(read, tmp_path):
    document = square(data=CORNERS.tobytes() + bytes([1, 2, 0, 0, 3, 4, 0, 0]))
    document["bufferViews"] = [{"buffer": 0, "byteLength": 48}, {"buffer": 0, "byteOffset": 48, "byteLength": 8}]
    document["accessors"].append({"bufferView": 1, "componentType": 5121, "count": 1, "type": "MAT2"})
    assert saved(read(document), tmp_path / "a.glb").accessors[1].values.tolist() == [[1, 2, 3, 4]]


def test_an_extension_that_may_move_triangles_warns(read):
    with pytest.warns(MienWarning, match="EXT_mesh_gpu_instancing is kept but not applied"):
        read(square(extensionsUsed=["EXT_mesh_gpu_instancing"]))
    with pytest.warns(MienWarning, match="STUDIO_warp") as said:
        read(square(extensionsRequired=["STUDIO_warp", "KHR_materials_unlit", "KHR_texture_transform"]))
    assert len(said) == 1
