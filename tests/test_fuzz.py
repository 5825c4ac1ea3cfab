"""The first inputs of `scripts/fuzz.py`, and one case for each kind of fault that longer runs have found."""

import io
import json
import struct
import zipfile

import fuzzing
import numpy as np
import pytest
from fuzzing import glb, rig, run, seeds, square, use_asset
from PIL import Image

import mien
from mien.asset import encode, flatten
from mien.asset.formats.gltf.container import split_container
from mien.errors import InputError
from mien.io.images import decode_image, decode_photo, encode_image
from mien.io.stored import stored_arrays
from mien.optimizer.splats.photos import read_photos

TRIANGLE = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\n"
PLY = "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\nelement face 1\n"
PLY += "property list uchar {} vertex_indices\n{}end_header\n0 0 0\n1 0 0\n0 1 0\n{}\n"


@pytest.mark.parametrize("target", fuzzing.TARGETS)
def test_damaged_files_are_refused_or_sound(target, tmp_path):
    for number, (use, files) in enumerate(seeds(target)):
        run(use, files, tmp_path / f"valid{number}")
    accepted = [fuzzing.attempt(target, number, tmp_path / str(number)) for number in range(120)]
    assert any(accepted) and not all(accepted)


def edited(place, value):
    """The rig's files with one value of its JSON set."""
    (data,) = encode(rig(), "a.glb").values()
    owner, binary = split_container(data)
    document, (*keys, last) = owner, [int(key) if key.isdecimal() else key for key in place.split("/")]
    for key in keys:
        owner = owner[key]
    owner[last] = value
    return {"a.glb": glb(document, bytes(binary))}


GLTF_FAULTS = {
    "an index from the end": ("nodes/2/mesh", -2, "nodes/2/mesh must be one of its meshes"),
    "a joint from the end": ("skins/0/joints/0", -1, "skins/0/joints/0 must be one of its nodes"),
    "a text for a number": ("materials/0/pbrMetallicRoughness/roughnessFactor", "a", "roughnessFactor must be"),
    "a number for a vector": ("nodes/1/scale", 2, "scale must be 3 numbers"),
    "a texture that is not there": ("materials/0/normalTexture/index", 7, "one of its textures"),
    "an empty accessor": ("accessors/1/count", 0, "accessor 1 is empty"),
    "zeros without end": ("accessors/1", {"componentType": 5126, "type": "VEC3", "count": 10**8}, "times its size"),
    "a pose that overflows": ("nodes/1/scale", [3e38] * 3, "posed coordinates that are not finite"),
    "a weight that overflows": ("nodes/0/weights", [3e38], "posed coordinates that are not finite"),
    "extras without end": ("extras", json.loads("[" * 200 + "]" * 200), "levels deep"),
}


@pytest.mark.parametrize(("place", "value", "cause"), GLTF_FAULTS.values(), ids=GLTF_FAULTS)
def test_gltf_with(place, value, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        run(mien.load, edited(place, value), tmp_path)


def test_weights_that_cancel_still_pose(tmp_path):
    (asset := rig()).parts[0].attributes["WEIGHTS_0"][:, 1] = 0.25
    ((_, data),) = encode(asset, "a.glb").items()
    weights = np.float32([2 / 3, 1 / 3]).tobytes()
    assert weights in data
    run(use_asset, {"a.glb": data.replace(weights, np.float32([0.5, -0.5]).tobytes())}, tmp_path)


def test_colours_beyond_one_are_clipped(tmp_path):
    (asset := square()).parts[0].attributes["COLOR_0"][:] = 3e38
    assert flatten(asset).colours.max() == 1


MESH_FAULTS = {
    "a UV beyond 32 bits": ("a.obj", TRIANGLE + b"vt 1e300 0\nf 1/2 2/1 3/1\n", "not finite"),
    "a signalling NaN": ("a.stl", struct.pack("<80xI12xI34x", 1, 0x7FA00000), "not finite"),
    "an index that wraps around": ("a.ply", PLY.format("uchar", "", "3 0 1 258").encode(), "does not have"),
    "a splat too large to square": ("a.splat", struct.pack("<6f8B", 0, 0, 0, 1e30, 1, 1, *[192] * 8), "limit"),
}


@pytest.mark.parametrize(("name", "data", "cause"), MESH_FAULTS.values(), ids=MESH_FAULTS)
def test_a_file_with(name, data, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        run(use_asset, {name: data}, tmp_path)


@pytest.mark.parametrize(("kind", "cells"), [("float", "nan"), ("float", "1e30"), ("list uchar int", "0")])
def test_a_texture_number_that_is_none_is_passed_over(kind, cells, tmp_path):
    run(use_asset, {"a.ply": PLY.format("int", f"property {kind} texnumber\n", f"3 0 1 2 {cells}").encode()}, tmp_path)


def test_a_uv_that_its_texture_s_scale_carries_too_far(tmp_path):
    files = {"a.obj": b"mtllib a.mtl\n" + TRIANGLE + b"vt 3e38 0\nf 1/2 2/1 3/1\n"}
    files |= {"a.mtl": b"newmtl a\nmap_Kd -s 2 2 a.png\n", "a.png": encode_image(fuzzing.PICTURE)}
    with pytest.raises(InputError, match="texture coordinates"):
        run(mien.load, files, tmp_path)


def test_a_tiff_that_trips_pillow_is_damaged():
    data = encode_image(fuzzing.PICTURE, "TIFF")
    offsets = struct.pack("<HH", 273, 4)
    assert offsets in data
    with pytest.raises(InputError, match="damaged"):
        decode_image(data.replace(offsets, struct.pack("<HH", 273, 11)))  # where the pixels are, as a float


def test_a_picture_of_floats_is_not_black():
    Image.fromarray(np.full((2, 2), 0.5, np.float32)).save(buffer := io.BytesIO(), "TIFF")
    assert (decode_photo(buffer.getvalue()) == 128).all()


@pytest.mark.parametrize("changes", [{"fl_x": 1e-320}, {"cx": 1e300}, {"applied_scale": 1e-320}], ids=str)
def test_a_camera_that_overflows(changes, tmp_path):
    files = next(files for _, files in seeds("captures") if "transforms.json" in files)
    text = json.dumps(json.loads(files["transforms.json"]) | changes).encode()
    with pytest.raises(InputError, match=r"usable number|finite numbers"):
        run(lambda path: read_photos(path, longest=8), files | {"transforms.json": text}, tmp_path)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


MEMBER_FAULTS = {
    "a shape beyond its data": npy(np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(9999999999999,), }"),
    "a header that does not parse": npy(np.zeros(1)).replace(b"}", b"("),
    "no array": b"text",
    "complex numbers": npy(np.zeros(1, complex)),
    "a letter beyond Unicode": npy(np.array(["a"]))[:-4] + b"\xff" * 4,
}


@pytest.mark.parametrize("member", MEMBER_FAULTS.values(), ids=MEMBER_FAULTS)
def test_an_npz_member_with(member, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("a.npy", member)
    with pytest.raises(InputError, match="damaged"), stored_arrays(tmp_path / "a.npz", otherwise="no model"):
        pass


@pytest.mark.parametrize(
    ("use", "name", "change"),
    [
        (fuzzing.use_judge, "mean", lambda a: a[1:]),
        (fuzzing.use_judge, "votes", lambda a: a * 3),
        (fuzzing.use_judge, "learned_variances", lambda a: -a),
        (fuzzing.use_judge, "learned_kept", lambda a: a.astype(float)),
        (fuzzing.use_custom, "units", lambda a: a.astype(str)),
        (fuzzing.use_custom, "examples", lambda a: a.astype(float) * 1e300),
        (fuzzing.use_lift, "rest", lambda a: a * 1e-300),
        (fuzzing.use_autoencoder, "mean", lambda a: a.astype(int)),
    ],
)
def test_a_model_whose_arrays_do_not_fit(use, name, change, tmp_path):
    arrays = dict(np.load(io.BytesIO(next(files for own, files in seeds("models") if own is use)["a.npz"])))
    np.savez(tmp_path / "a.npz", **arrays | {name: change(arrays[name])})
    with pytest.raises(InputError, match="damaged"):
        use(tmp_path / "a.npz")
