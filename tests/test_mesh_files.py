"""OBJ, PLY and STL, as exporters write them."""

import struct
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from meshes import asset_of, ball, soup
from outside import saved
from PIL import Image

import mien
from mien.asset import flatten
from mien.asset.formats.build import mesh_asset
from mien.errors import InputError, MienWarning, OutputError
from mien.geometry.measure import areas
from mien.io.images import decode_image

POINTS = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
VERTICES = "".join(f"v {x} {y} {z}\n" for x, y, z in POINTS)
SQUARE = soup(mesh_asset(np.array(POINTS), np.array([[0, 1, 2], [0, 2, 3]])))
TEXTURED = VERTICES + "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl My Skin\nf 1/1 2/2 3/3 4/4\n"
PLY = "ply\nformat {} 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n{}end_header\n"
ROWS = VERTICES.replace("v ", "")


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return mien.load(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "text",
    [
        VERTICES + "f 1 2 3 4",
        VERTICES + "f -4 -3 -2\nv 9 9 9\nf -5 -3 -2\n",
        "\ufeff" + (VERTICES + "\n# note\nf 1 2 3 4 # quad\n").replace("\n", "\r\n"),
        (VERTICES + "f 1 2 3 4\n").replace("\n", "\r").replace(" ", "\t "),
        VERTICES + "vn 0 0 2\n  f 1//1 2//1 \\\n 3//1 4//1\n",
        VERTICES + "vt 0\nvn 0 0 1\nf 1/1/ 2/1/ 3/1/\nf 1/1/1 3/1/1 4/1/1\nl 1 2\np 3\ns off\n",
        VERTICES + "f 1/1/1 2/2/2 3/3/3 4/4/4\n",
        VERTICES.replace("1", "1,0e0") + "f 1 2 3 4\n",
        "f 1 2 3 4\n" + VERTICES.replace("\n", " 1.0\n"),
    ],
)
def test_obj_dialects(read, text):
    assert soup(read("a.OBJ", text)) == SQUARE


def test_obj_concave_polygon_keeps_its_area(read):
    corners = [(2, 1), (1, 1), (1, 2), (0, 2), (0, 0), (2, 0)]
    surface = flatten(read("l.obj", "".join(f"v {x} {y} 0\n" for x, y in corners) + "f 1 2 3 4 5 6\n"))
    assert areas(surface.positions, surface.triangles).sum() == pytest.approx(3)


def test_obj_objects_materials_and_colours(read, tmp_path):
    (tmp_path / "m.mtl").write_text("newmtl red\nKd 1 0 0\nNEWMTL Glass\n\tkd 0,5 0,5 1\nd 0.3\n")
    coloured = VERTICES.replace("\n", " 255 128 0\n")
    asset = read("a.obj", f"mtllib m.mtl\n{coloured}o one\nusemtl red\nf 1 2 3\no two\nusemtl glass\nf 1 3 4\n")
    assert [node["name"] for node in asset.document["nodes"]] == ["one", "two"]
    assert [material.colour for material in flatten(asset).materials] == [(1, 0, 0, 1), (0.5, 0.5, 1, 0.3)]
    assert np.allclose(asset.parts[0].attributes["COLOR_0"], (1, 0.2159, 0), atol=1e-4)


@pytest.mark.parametrize(
    "reference", ["Maps/My Skin.tga", r"C:\Users\someone\maps\MY SKIN.TGA", r'-bm 1 -s 1 1 1 ".\Maps\My Skin.tga"']
)
def test_texture_named_on_another_machine(read, tmp_path, reference):
    (tmp_path / "Maps").mkdir()
    Image.new("RGB", (4, 4), (200, 10, 10)).save(tmp_path / "Maps" / "My Skin.tga")
    (tmp_path / "my head.mtl").write_text(f"newmtl My Skin\r\nKd 0 0 0\r\nmap_Kd {reference}\r\n")
    (material,) = flatten(saved(read("a.obj", "mtllib my head.mtl\n" + TEXTURED), tmp_path / "a.glb")).materials
    assert decode_image(material.image)[0, 0].tolist() == [200, 10, 10, 255]
    assert material.colour == (1, 1, 1, 1)


def test_texture_scale_and_offset(read, tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "t.png")
    (tmp_path / "a.mtl").write_text("newmtl My Skin\nmap_Kd -s 2 3 1 -o 0.5 0.25 0 t.png\n")
    surface = flatten(saved(read("a.obj", "mtllib a.mtl\n" + TEXTURED), tmp_path / "a.glb"))
    assert np.allclose(surface.uv[2], (2.5, 1 - 3.25))


def test_every_map_keeps_its_own_options_through_obj_and_gltf(read, tmp_path):
    Image.new("RGB", (4, 4), (128, 128, 255)).save(tmp_path / "t.png")
    maps = "map_Kd -s 4 4 1 -clamp on t.png\nmap_Bump -s 2 3 -o 0.5 -bm 0.1 t.png\n"
    (tmp_path / "a.mtl").write_text("newmtl My Skin\n" + maps)
    asset = read("a.obj", "mtllib a.mtl\n" + TEXTURED)
    mien.save(asset, tmp_path / "b.obj")
    for surface in map(flatten, (saved(asset, tmp_path / "a.glb"), mien.load(tmp_path / "b.obj"))):
        (material,) = surface.materials
        assert np.allclose([surface.uv[2], surface.normal_uv[2]], [(4, 1 - 4), (2.5, 1 - 3)])
        assert (material.wrap, material.normal_map.wrap, material.normal_scale) == ((33071,) * 2, (10497,) * 2, 0.1)


@pytest.mark.parametrize(
    ("text", "opacity"), [("Tr 0.9", 0.1), ("d 0.3\nTr 0.3", 0.3), ("Tr 1", 1), ("d 0", 1), ("d 0\nTr 1", 0)]
)
def test_obj_transparency(read, tmp_path, text, opacity):
    (tmp_path / "a.mtl").write_text(f"newmtl My Skin\n{text}\n")
    mien.save(read("a.obj", "mtllib a.mtl\n" + TEXTURED), tmp_path / "b.obj")
    assert flatten(mien.load(tmp_path / "b.obj")).materials[0].colour[3] == pytest.approx(opacity)


def test_obj_redraws_the_colours_on_a_baked_normal_maps_uvs(read, tmp_path):
    ramp = np.dstack([*np.indices((64, 64)) * 4, np.full((64, 64), 255)]).astype(np.uint8)
    Image.fromarray(ramp).save(tmp_path / "t.png")
    (tmp_path / "a.mtl").write_text("newmtl My Skin\nmap_Kd t.png\nnorm t.png\n")
    asset = read("a.obj", "mtllib a.mtl\n" + TEXTURED)
    asset.document["materials"][0]["normalTexture"]["texCoord"] = 1
    (part,) = asset.parts

    def written(uv):
        second = replace(part, attributes={**part.attributes, "TEXCOORD_1": uv})
        mien.save(replace(asset, parts=(second,)), path := tmp_path / f"{uv.max():.0f}.obj")
        return flatten(mien.load(path))

    old = part.attributes["TEXCOORD_0"]
    surface = written(new := 0.1 + old[:, ::-1] / 2)
    (material,) = surface.materials
    assert np.allclose(surface.uv, new)
    assert surface.normal_uv is None
    assert np.array_equal(decode_image(material.normal_map.image)[..., :3], ramp)
    colours, weights = decode_image(material.image), np.random.default_rng(0).dirichlet([1] * 4, 50)
    (x, y), (u, v) = (weights @ new * len(colours)).astype(int).T, (weights @ old * 64).astype(int).T
    assert np.allclose(colours[y, x, :3], ramp[v, u], atol=4)
    with pytest.warns(MienWarning, match="norm map needs a second UV set"):
        assert written(8 * old).materials[0].normal_map is None


def test_zbrush_paint(read):
    text = VERTICES + "#MRGB ffff00000000ff00\n#MRGB ff0000ffff808080\n# End of MRGB block\nf 1 2 3 4\n"
    assert np.allclose(flatten(read("a.obj", text)).colours[:, :3], [*np.eye(3), [0.2159] * 3], atol=1e-4)
    with pytest.warns(MienWarning, match="paint is damaged"):
        assert "COLOR_0" not in read("a.obj", text.replace("8080\n", "\n")).parts[0].attributes


@pytest.mark.parametrize("name", ["a.obj", "a.ply"])
def test_a_nan_colour_or_normal_is_mended(read, name):
    if name == "a.obj":
        text = VERTICES.replace("\n", " 1 0 0\n").replace("0 0 0 1", "0 0 0 -nan(ind)")
        text += "vn nan nan nan\nf 1//1 2//1 3//1 4//1\n"
    else:
        header = "".join(f"property float {key}\n" for key in ("red", "green", "blue", "nx", "ny", "nz"))
        text = PLY.format("ascii", header + "element face 1\nproperty list uchar int vertex_indices\n")
        text += ROWS.replace("\n", " 1 0 0 0 0 1\n").replace("1 0 0 0 0 1", "nan 0 0 nan 0 0", 1) + "4 0 1 2 3\n"
    with pytest.warns(MienWarning, match="1 of 4 colours"):
        surface = flatten(read(name, text))
    assert np.allclose(surface.colours, (1, 0, 0, 1))
    assert np.allclose(surface.normals, (0, 0, 1))


@pytest.mark.parametrize("content", [None, b"a private note, not an image"])
def test_missing_or_false_texture_warns_and_goes_on(read, tmp_path, content):
    (tmp_path / "a.mtl").write_text("newmtl My Skin\nKd 0 0 0\nmap_Kd skin.png\n")
    if content:
        (tmp_path / "skin.png").write_bytes(content)
    with pytest.warns(MienWarning, match="skin.png"):
        asset = read("a.obj", "mtllib a.mtl\n" + TEXTURED)
    assert not asset.images
    assert min(flatten(asset).materials[0].colour) > 0.5


@pytest.mark.parametrize(
    "content",
    [
        PLY.format("ascii", "element face 1\nproperty list uchar int vertex_indices\n") + ROWS + "4 0 1 2 3\n",
        (
            PLY.format("ascii", "element face 2\nproperty list uint8 uint32 vertex_index\n")
            + ROWS
            + "3 0 1 2\n\n3 0 2 3"
        ).replace("\n", "\r\n"),
        PLY.format("ascii", "element tristrips 1\nproperty list int int vertex_indices\n") + ROWS + "5 1 2 0 3 -1\n",
        PLY.format(
            "binary_big_endian", "element face 2\nproperty list uchar short vertex_indices\nproperty uchar flag\n"
        ).encode()
        + np.array(POINTS, ">f4").tobytes()
        + struct.pack(">B2hBB4hB", 2, 0, 1, 9, 4, 0, 1, 2, 3, 9),
    ],
)
def test_ply_dialects(read, content):
    assert soup(read("a.ply", content)) == SQUARE


def test_stl_binary_that_starts_with_solid_and_text(read):
    mesh = trimesh.Trimesh(*ball(1))
    binary = read("a.stl", b"solid a" + mesh.export(file_type="stl")[7:])
    assert len(binary.parts[0].positions) == 42
    assert soup(binary) == soup(read("b.stl", mesh.export(file_type="stl_ascii").upper())) == soup(mesh_asset(*ball(1)))


@pytest.mark.parametrize("ending", ["glb", "gltf", "obj", "ply"])
def test_round_trip_and_another_reader(small, tmp_path, ending):
    mien.save(small, path := tmp_path / f"my head.{ending}")
    before, after = flatten(small), flatten(mien.load(path))
    for name in ("positions", "normals", "uv"):
        assert np.allclose(getattr(before, name)[before.triangles], getattr(after, name)[after.triangles], atol=1e-6)
    assert after.materials[0].image == small.images[0]
    assert trimesh.load_mesh(path).area == pytest.approx(areas(before.positions, before.triangles).sum())


@pytest.mark.parametrize("ending", ["glb", "obj", "ply"])
def test_vertex_colours_and_survey_coordinates_survive(tmp_path, ending):
    positions, triangles = ball(1)
    mien.save(asset_of(positions + 5e6, triangles, {}, COLOR_0=np.abs(positions)), path := tmp_path / f"a.{ending}")
    surface = flatten(mien.load(path))
    assert np.allclose(np.abs(surface.positions - 5e6), surface.colours[:, :3], atol=0.01)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", "", "empty"),
        ("a.obj", VERTICES, "no triangles"),
        ("a.obj", VERTICES + "f 1 2 3\nf 1 2", "cut short"),
        ("a.obj", VERTICES + "f 1 2 5\n", "does not have"),
        ("a.obj", VERTICES + "f 0 1 2\n", "does not have"),
        ("a.obj", VERTICES + "f -9 1 2\n", "does not have"),
        ("a.obj", "v nan 0 0\n" + VERTICES + "f 1 2 3\n", "not finite"),
        ("a.obj", "v 1e39 0 0\n" + VERTICES + "f 1 2 3\n", "not finite"),
        ("a.obj", "v 1.#QNAN x 0\nv a b c\n" + VERTICES + "f 1 2 3\n", "not a number"),
        ("a.ply", PLY.format("ascii", "") + ROWS, "no triangles"),
        ("a.ply", PLY.format("ascii", "") + ROWS[:12], "cut short"),
        ("a.ply", PLY.format("ascii", "element face 30000000\n"), "limit"),
        ("a.ply", PLY.format("ascii", "property quad w\n"), "header line"),
        ("a.stl", bytes(80) + struct.pack("<I", 2) + bytes(60), "cut short"),
        ("a.stl", bytes(80) + struct.pack("<I", 2**27), "limit"),
        ("a.fbx", "not a model", "not FBX"),
        ("a.blend", "x", "kind of file"),
    ],
)
def test_bad_files_name_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read(name, content)


@pytest.mark.filterwarnings("ignore::mien.errors.MienWarning")
@pytest.mark.parametrize("ending", ["obj", "ply", "stl", "glb", "gltf"])
def test_damaged_files_load_or_give_an_input_error(read, tmp_path, ending):
    positions, triangles = ball(0)
    path = tmp_path / f"whole.{ending}"
    if ending == "stl":
        trimesh.Trimesh(positions, triangles).export(path)
    else:
        mien.save(asset_of(positions, triangles, {}, NORMAL=positions, TEXCOORD_0=positions[:, :2]), path)
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(400):
        data = bytearray(whole[: random.integers(len(whole))] if trial % 4 == 0 else whole)
        for at in random.integers(len(data), size=trial % 4) if data else ():
            data[at] = random.choice(list(b"0123456789-/ .e\n\xff\x7f"))
        try:
            assert np.isfinite(flatten(read(f"damaged.{ending}", bytes(data))).positions).all()
        except InputError:
            refused += 1
    assert refused > 50


def test_an_input_is_never_overwritten_even_as_a_side_file(read, tmp_path):
    (tmp_path / "b.mtl").write_text(library := "newmtl My Skin\nKd 1 0 0\n")
    asset = read("a.obj", "mtllib b.mtl\n" + TEXTURED)
    for name in ("a.obj", "b.obj"):
        with pytest.raises(OutputError, match="is an input"):
            mien.save(asset, tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.obj", "b.mtl"]
    assert (tmp_path / "b.mtl").read_text() == library


def test_vertices_keep_the_files_order_with_seam_copies_last(read):
    (part,) = read("a.obj", VERTICES + "vt 0 0\nvt 1 1\nf 4/1 1/1 3/1\nf 3/2 1/1 2/1\n").parts
    assert part.positions.tolist() == [*map(list, POINTS), [1, 1, 0]]


def test_a_comment_that_ends_in_a_backslash_keeps_the_next_line(read):
    plain = VERTICES + "f 1 2 3\n"
    assert soup(read("a.obj", "# from C:\\scans\\\n" + plain)) == soup(read("b.obj", plain))
