"""Just past each limit on files, a command says so in one line. The large files are sparse."""

import gzip
import json
import struct

import numpy as np
import pytest
from fuzzing import glb, square

from mien.asset import encode
from mien.asset.formats.gltf.container import split_container
from mien.asset.formats.splats.checks import MAX_SPLATS
from mien.asset.model import MAX_TRIANGLES
from mien.errors import InputError
from mien.io.files import MAX_BYTES
from mien.io.images import MAX_SIDE, encode_image
from mien.optimizer.splats.photos import read_photos


def refusal(cli, *arguments):
    result = cli(*arguments)
    assert result.code == 1 and len(result.errors) == 1
    return result.errors[0]


@pytest.mark.parametrize("ending", ["glb", "gltf", "obj", "ply", "stl", "fbx", "spz", "splat"])
def test_a_file_of_over_4_gib(cli, small_file, tmp_path, ending):
    with (path := tmp_path / f"a.{ending}").open("wb") as file:
        file.write(b"glTF" + b"\xff" * 16)
        file.truncate(MAX_BYTES + 1)
    assert "over the limit of 4 GiB" in refusal(cli, "compare", small_file, path)


HEADERS = {
    "a.stl": (struct.pack("<80xI", MAX_TRIANGLES + 1), "20,000,000 triangles"),
    "a.ply": (b"ply\nelement face %d\nend_header\n" % (MAX_TRIANGLES + 1), "20,000,000 triangles"),
    "b.ply": (b"ply\nelement vertex %d\nproperty float rot_0\nend_header\n" % (MAX_SPLATS + 1), "16,000,000 splats"),
    "a.spz": (gzip.compress(struct.pack("<4sII4x", b"NGSP", 2, MAX_SPLATS + 1)), "16,000,000 splats"),
    "b.spz": (gzip.compress(struct.pack("<4sIIB3x", b"NGSP", 2, MAX_SPLATS, 3)) + bytes(1 << 20), "times its size"),
}


@pytest.mark.parametrize("name", HEADERS)
def test_a_count_in_a_header(cli, small_file, tmp_path, name):
    (tmp_path / name).write_bytes(HEADERS[name][0])
    assert HEADERS[name][1] in refusal(cli, "compare", small_file, tmp_path / name)


def test_a_texture_that_is_too_wide(cli, tmp_path):
    (tmp_path / "a.png").write_bytes(encode_image(np.zeros((1, MAX_SIDE + 1))))
    (tmp_path / "a.mtl").write_text("newmtl a\nmap_Kd a.png\n")
    (tmp_path / "a.obj").write_text("mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    assert "16,384 pixels" in refusal(cli, "landmarks", tmp_path / "a.obj")


@pytest.mark.parametrize(
    ("nodes", "primitives", "vertices", "indices", "cause"),
    [
        (2001, 1, 9, 30_000, "20,000,000 triangles"),
        (2001, 1, 30_000, 3, "60,000,000 vertices"),
        (2001, 50, 9, 3, "100,000 separate parts"),
    ],
)
def test_a_small_mesh_that_is_shown_too_often(cli, tmp_path, nodes, primitives, vertices, indices, cause):
    document = {
        "asset": {"version": "2.0"},
        "nodes": [{"mesh": 0}] * nodes,
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}] * primitives}],
        "accessors": [
            {"bufferView": 0, "componentType": 5121, "type": "VEC3", "count": vertices},
            {"bufferView": 0, "componentType": 5121, "type": "SCALAR", "count": indices},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": 90_000}],
        "buffers": [{"byteLength": 90_000}],
    }
    (tmp_path / "a.glb").write_bytes(glb(document, bytes(90_000)))
    assert cause in refusal(cli, "landmarks", tmp_path / "a.glb")


def test_a_compressed_view_that_claims_too_much(cli, tmp_path):
    document, binary = split_container(*encode(square(), "a.glb").values())
    for view in document["bufferViews"]:
        view["extensions"] = {"EXT_meshopt_compression": view | {"count": 10**8, "byteStride": 4, "mode": "ATTRIBUTES"}}
    (tmp_path / "a.glb").write_bytes(glb(document, bytes(binary)))
    assert "1,000 times its size" in refusal(cli, "landmarks", tmp_path / "a.glb")


def test_one_photo_that_is_named_too_often(tmp_path):
    (tmp_path / "a.png").write_bytes(encode_image(np.zeros((1, 1))))
    frames = [{"file_path": "a.png", "transform_matrix": np.eye(4).tolist()}] * 65
    (tmp_path / "transforms.json").write_text(json.dumps({"w": 4096, "h": 4096, "fl_x": 900, "frames": frames}))
    with pytest.raises(InputError, match="65 photos would be over the limit of 4 GiB"):
        read_photos(tmp_path, longest=4096)
