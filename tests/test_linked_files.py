"""Linked files are read only under a root, and unused images stay out of the output."""

import json
import os
import warnings

import numpy as np
import pytest
from commands import COMMANDS, options_of
from photo_sets import shoot, write_colmap, write_transforms
from test_fbx import RIG

import mien
from mien.errors import InputError, MienWarning
from mien.io.images import encode_image
from mien.optimizer.splats.photos import read_photos
from mien.runtime.batch import run_batch

PICTURE = encode_image(np.random.default_rng(0).random((4, 4, 3)))
CORNERS = np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0]])
OBJ = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl skin\nf 1/1 2/1 3/1\n"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def link(path, target):
    try:
        path.symlink_to(target, target.is_dir())
    except OSError:
        pytest.skip("this user may not make symbolic links")


def gltf(folder, reference, *, buffer="a.bin", material=True, **more):
    put(folder / "a.bin", CORNERS.tobytes())
    primitive = {"attributes": {"POSITION": 0, "TEXCOORD_0": 1}} | ({"material": 0} if material else {})
    document = {
        "asset": {"version": "2.0"},
        "buffers": [{"byteLength": 36, "uri": buffer}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": kind} for kind in ("VEC3", "VEC2")],
        "meshes": [{"primitives": [primitive]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}],
        "images": [{"uri": reference}],
    }
    return put(folder / "a.gltf", json.dumps(document | more))


def obj(folder, reference):
    put(folder / "a.mtl", f"newmtl skin\nmap_Kd {reference}\n")
    return put(folder / "a.obj", "mtllib a.mtl\n" + OBJ)


def ply(folder, reference):
    properties = "".join(f"property float {name}\n" for name in "xyzst")
    header = f"ply\nformat ascii 1.0\ncomment TextureFile {reference}\nelement vertex 3\n{properties}"
    faces = "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    return put(folder / "a.ply", header + faces + "0 0 0 0 0\n1 0 0 1 0\n0 1 0 0 1\n3 0 1 2\n")


def fbx(folder, reference):
    texture = f'Objects: {{\n Texture: 20, "Texture::skin", "" {{ RelativeFilename: "{reference}" }}'
    text = RIG.replace("Objects: {", texture).replace(
        "Connections: {", 'Connections: {\n C: "OP", 20, 9, "DiffuseColor"'
    )
    return put(folder / "a.fbx", text)


def quietly(path, **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("error", MienWarning)
        return mien.load(path, **keywords)


@pytest.fixture
def upload(tmp_path):
    for place in (".", "uploads", "uploads/other", "uploads/textures-2"):
        put(tmp_path / place / "x.png", PICTURE)
    (folder := tmp_path / "uploads" / "17").mkdir()
    return folder


@pytest.mark.parametrize("write", [gltf, obj, ply])
@pytest.mark.parametrize(
    "reference",
    ["../other/x.png", "../x.png", "..\\..\\X.PNG", "../textures-2/x.png", "{path}", "{uri}", "file.png", "dir/x.png",
     "../textures/x.png"],
)  # fmt: skip
def test_a_picture_outside_is_left_out_until_the_root_is_widened(upload, tmp_path, write, reference):
    links = {"file.png": (upload / "file.png", "x.png"), "dir/x.png": (upload / "dir", ".")}
    links["../textures/x.png"] = upload.parent / "textures", "uploads/other"
    if reference in links:
        link(links[reference][0], tmp_path / links[reference][1])
    path = write(upload, reference.format(path=tmp_path / "x.png", uri=(tmp_path / "x.png").as_uri()))
    with pytest.warns(MienWarning, match="lies outside .* left out.*--root"):
        assert PICTURE not in mien.load(path).images
    assert PICTURE in quietly(path, root=tmp_path).images


@pytest.mark.parametrize("write", [gltf, obj, ply])
@pytest.mark.parametrize("place", ["../textures", "../Textures/skin", "maps"])
def test_the_usual_layouts_are_read(upload, monkeypatch, write, place):
    put(upload / place / "y.png", PICTURE)
    monkeypatch.chdir(upload)
    assert PICTURE in quietly(write(upload, f"{place}/y.png").name).images


def test_the_fbx_reader_s_process_keeps_the_root(upload, tmp_path):
    with pytest.warns(MienWarning, match="lies outside"):
        assert not mien.load(path := fbx(upload, "../other/x.png")).images
    assert PICTURE in quietly(path, root=tmp_path).images


def test_a_namesake_is_not_read_in_silence(upload):
    put(upload / "x.png", own := encode_image(np.zeros((2, 2, 3))))
    with pytest.warns(MienWarning, match="is read in its place"):
        assert mien.load(obj(upload, "../other/x.png")).images == (own,)


def test_material_libraries_and_buffers_outside(upload, tmp_path):
    obj(upload.parent / "other", "x.png")
    with pytest.warns(MienWarning, match="material library .* lies outside"):
        assert not mien.load(path := put(upload / "b.obj", "mtllib ../other/a.mtl\n" + OBJ)).images
    assert PICTURE in quietly(path, root=tmp_path).images
    put(tmp_path / "b.bin", CORNERS.tobytes())
    with pytest.raises(InputError, match=r"outside its folder.*--root"):
        mien.load(path := gltf(upload, "../x.png", buffer="../../b.bin"))
    assert quietly(path, root=tmp_path).triangle_count == 1


def test_an_unused_image_is_not_copied_unless_an_extension_may_use_it(upload):
    put(upload / "x.png", PICTURE)
    with pytest.warns(MienWarning, match="no mesh uses"):
        mien.save(mien.load(gltf(upload, "x.png", material=False)), upload / "out.glb")
    assert PICTURE not in (upload / "out.glb").read_bytes()
    quietly(upload / "out.glb")
    thumbnail = {"VRMC_vrm": {"meta": {"thumbnailImage": 0}}}
    assert PICTURE in quietly(gltf(upload, "x.png", material=False, extensions=thumbnail)).images


def test_the_option_reaches_the_readers_and_ends_with_the_command(cli, upload, tmp_path, monkeypatch):
    path, seen = obj(upload, "../x.png"), []

    def faces(asset, **_):
        seen.extend(outcome.value.images for _, outcome in run_batch(mien.load, [asset] * 2, jobs=2))
        raise InputError("enough")

    monkeypatch.setattr(mien, "faces", faces)
    cli("landmarks", path, "--root", tmp_path)
    assert seen == [(PICTURE,)] * 2 and not os.environ.get("MIEN_ROOT")
    assert "is not a folder" in cli("landmarks", path, "--root", tmp_path / "none").errors[0]


def test_every_command_that_takes_an_asset_or_a_head_model_has_the_option():
    for name, command in COMMANDS.items():
        if any("ASSET" in (one.metavar or "") or "head model" in one.help for one in command.params):
            assert "--root" in options_of(command), name


@pytest.mark.parametrize("write", [write_colmap, write_transforms])
def test_calibrated_photos_outside(small, upload, tmp_path, monkeypatch, write):
    write(upload, shots := shoot(small))
    photo = upload / "images" / shots[0].name
    link(photo, photo.rename(upload.parent / photo.name))
    with pytest.warns(MienWarning) as said:
        assert len(read_photos(upload, longest=32)) == len(shots) - 1
    assert "--root" in str(said[0].message)
    (upload / "images").rename(upload.parent / "images")  # COLMAP's search passes through folders named by a number
    with pytest.raises(InputError, match="its photos"):
        read_photos(upload, longest=32)
    link(upload / "images", upload.parent / "images")
    monkeypatch.setenv("MIEN_ROOT", str(tmp_path))
    assert len(read_photos(upload, longest=32)) == len(shots)


def test_a_head_model_s_shape_outside(upload):
    put(upload / "neutral.obj", OBJ)
    link(upload / "jawOpen.obj", put(upload.parent / "other" / "face.obj", OBJ))
    with pytest.raises(InputError, match=r"jawOpen.*outside its folder"):
        mien.load_head_model(upload)
