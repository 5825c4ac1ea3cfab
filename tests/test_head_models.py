import pickle
import sys
import types
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from outside import DATA
from scipy.spatial.transform import Rotation

import mien
from mien.asset.formats.text import format_rows
from mien.errors import InputError, MienWarning, NoFaceError
from mien.face.landmarks.points import EYES, NAMES
from mien.face.model.importers import archives, load_head_model
from mien.face.model.importers.archives import read_arrays
from mien.face.model.importers.flame import JAW_OPEN
from mien.face.model.importers.targets import arkit_name, expression_of, is_identity
from mien.face.model.linear import Shapes
from mien.geometry.adjacency import border_edges
from mien.geometry.measure import areas, lengths, signed_areas

HEAD = mien.head_model()
FILM = np.array([(0.02, 0.005, 0.03), (0.04, 0.005, 0.03), (0.03, 0.01, 0.035)])  # a lash card
Z_UP = Rotation.from_euler("x", 90, degrees=True).as_matrix().round()


def shape(model, name):
    return model.expression.blend({name: 1})


def write_obj(path, vertices, rest=""):
    path.write_text("# a head\n" + format_rows("v %.6f %.6f %.6f", vertices) + rest)


def faces_text(triangles, uv, materials):
    text = format_rows("vt %.6f %.6f", uv.reshape(-1, 2) * (1, -1) + (0, 1))
    corners = np.stack([triangles, np.arange(triangles.size).reshape(-1, 3)], axis=-1) + 1
    for name in dict.fromkeys(materials):
        text += f"usemtl {name}\n" + format_rows("f" + " %d/%d" * 3, corners[materials == name])
    return text


def assert_stands_as_bundled(model):
    marks = model.landmarks.on(model.vertices)
    assert lengths(marks - HEAD.landmarks.on(HEAD.vertices)).max() < 0.004
    for material, anchors in HEAD.dense.items():
        assert lengths(model.dense[material].on(model.vertices) - anchors.on(HEAD.vertices)).mean() < 0.002
    assert_shell_closed_over_eyes(model)


def assert_shell_closed_over_eyes(model):
    rim = model.vertices[border_edges(model.shell)].reshape(-1, 1, 3)
    assert lengths(rim - model.landmarks.on(model.vertices)[EYES]).min() > 0.03


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The bundled head as ICT-FaceKit lays one out, in centimetres but with Z up and off the origin."""
    root = tmp_path_factory.mktemp("kit")
    (meshes := root / "FaceXModel").mkdir()
    count, left = len(HEAD.vertices), np.clip(0.5 + HEAD.vertices[:, :1] * 50, 0, 1)
    names = {"skin": "M_Face", "eyes": "M_ScleraLeft", "teeth": "M_Teeth", "tongue": "M_Tongue"}
    materials = np.array([*(names[part] for part in HEAD.parts), "M_EyeLashes"])
    rest = faces_text(np.vstack([HEAD.triangles, count + np.arange(3)]), np.vstack([HEAD.uv, HEAD.uv[:1]]), materials)
    files = {"generic_neutral_mesh": 0, "PupilDilate_L": HEAD.identity.offsets[9]}
    files |= {f"identity{k:03}": HEAD.identity.offsets[k] for k in range(3)}
    for name, offsets in zip(HEAD.expression.names, HEAD.expression.offsets, strict=True):
        if name in ("browInnerUp", "cheekPuff"):
            files |= {f"{name}_L": offsets * left, f"{name}_R": offsets * (1 - left)}
        elif name in ("jawLeft", "jawRight", "mouthLeft", "mouthRight"):
            files[name] = offsets
        else:
            files[name.replace("Left", "_L").replace("Right", "_R")] = offsets
    for name, offsets in files.items():
        vertices = np.vstack([HEAD.vertices + offsets, FILM]) @ Z_UP.T * 100 + (3, 4, 160)
        write_obj(meshes / f"{name}.obj", vertices, rest if name == "generic_neutral_mesh" else "")
    return root


def test_a_folder_gives_back_the_head_that_was_written(folder):
    model = load_head_model(folder)
    assert_stands_as_bundled(model)
    assert np.ptp(model.vertices[:-3] - HEAD.vertices, axis=0).max() < 1e-6  # only shifted
    assert model.expression.names == HEAD.expression.names and not model.expression.signed
    assert np.allclose(model.expression.offsets[:, :-3], HEAD.expression.offsets, atol=1e-6)
    assert model.identity.names == ("identity000", "identity001", "identity002")
    assert np.allclose(model.identity.offsets[:, :-3], HEAD.identity.offsets[:3], atol=1e-6)
    assert np.array_equal(model.prior.factor, np.eye(3)) and model.texture is None
    for part in set(HEAD.parts):
        assert np.array_equal(model.triangles[model.parts == part], HEAD.triangles[HEAD.parts == part])
        assert np.allclose(model.uv[model.parts == part], HEAD.uv[HEAD.parts == part], atol=1e-5)
    assert len(model.triangles) == len(HEAD.triangles)
    assert areas(model.vertices, model.shell).sum() == pytest.approx(areas(HEAD.vertices, HEAD.shell).sum(), rel=0.02)
    jaw = shape(model, "jawOpen")
    assert lengths(model.dense["colour"].on(jaw) - HEAD.dense["colour"].on(jaw)).max() < 0.006  # each on its own lip


@pytest.mark.parametrize(
    ("vertices", "message"),
    [
        (HEAD.vertices[:-1], "one topology"),
        (np.random.default_rng(0).permutation(HEAD.vertices), "vertex order"),
        (HEAD.vertices * 10, "units"),
        (HEAD.vertices * np.nan, "not finite"),
    ],
)
def test_a_mismatched_obj_is_named(tmp_path, vertices, message):
    write_obj(tmp_path / "neutral.obj", HEAD.vertices, format_rows("f %d %d %d", HEAD.triangles + 1))
    write_obj(tmp_path / "jawOpen.obj", vertices)
    with pytest.raises(InputError, match=rf"jawOpen\.obj: .*{message}"):
        load_head_model(tmp_path)


def test_what_is_no_model_is_named(tmp_path, small_file):
    (text := tmp_path / "notes.txt").write_text("a head")
    cases = {tmp_path: "generic_neutral_mesh", small_file: "no morph targets", text: "not a head model"}
    for path, message in (cases | {tmp_path / "gone": "no such", tmp_path / "gone.pkl": "no such"}).items():
        with pytest.raises(InputError, match=message) as caught:
            load_head_model(path)
        assert str(caught.value).startswith(f"{path}: ")


def test_a_folder_without_a_face(tmp_path):
    write_obj(tmp_path / "neutral.obj", FILM, "f 1 2 3\n")
    write_obj(tmp_path / "jawOpen.obj", FILM + 0.01)
    with pytest.raises(NoFaceError, match=tmp_path.name):
        load_head_model(tmp_path)


def test_a_body_is_cut_to_its_head_and_borrows_identity(character, tmp_path):
    mien.save(character, path := tmp_path / "figure.glb")
    model = load_head_model(path)
    assert_stands_as_bundled(model)
    assert model.vertices[:, 1].min() > -0.2 and len(model.vertices) == len(np.unique(model.triangles))
    assert model.expression.names == HEAD.expression.names and model.identity.names == HEAD.identity.names
    sliders = model.prior.sample(0)
    moves = (m.landmarks.on(m.identity.blend(sliders)) for m in (model, HEAD))
    assert lengths(np.subtract(*moves)).max() < 0.001


def test_a_turned_mirrored_rig_with_given_landmarks(head, tmp_path):
    """In no known unit, with Left and Right as in a mirror, a viseme, a slider, and the jaw open by default."""
    targets = {
        "blendShape1.Eye_Blink_R": shape(HEAD, "eyeBlinkLeft"),
        "blendShape1.Eye_Blink_L": shape(HEAD, "eyeBlinkRight"),
        "blendShape1.JawOpen": shape(HEAD, "jawOpen"),
        "viseme_O": shape(HEAD, "mouthFunnel"),
        "NoseWidth": HEAD.identity.offsets[0],
    }
    rig = replace(HEAD, expression=Shapes(tuple(targets), np.array(list(targets.values()))))
    asset = rig.asset(texture=head.images[0], rigged=True)
    turn = Rotation.from_euler("yx", (35, 20), degrees=True)
    nodes = [{**node, "rotation": turn.as_quat().tolist(), "scale": [4] * 3} for node in asset.document["nodes"]]
    meshes = [{**mesh, "weights": [0, 0, 1, 0, 0]} for mesh in asset.document["meshes"]]
    mien.save(replace(asset, document={**asset.document, "nodes": nodes, "meshes": meshes}), tmp_path / "rig.glb")
    points = dict(zip(NAMES, turn.apply(HEAD.landmarks.on(HEAD.vertices)) * 4, strict=True))
    with pytest.warns(MienWarning, match="swapped for eyeBlink"):
        model = load_head_model(tmp_path / "rig.glb", landmarks=points)
    assert_stands_as_bundled(model)
    assert len(model.vertices) == len(HEAD.vertices)  # seams are joined
    assert model.expression.names == ("eyeBlinkLeft", "eyeBlinkRight", "jawOpen", "viseme_O")
    assert model.identity.names == ("NoseWidth",) and model.texture == head.images[0]
    for name in ("eyeBlinkLeft", "jawOpen"):
        assert np.allclose(*(m.dense["clay"].on(shape(m, name)) for m in (model, HEAD)), atol=0.002)


def test_target_names():
    for name in ("eyeBlinkLeft", "EyeBlink_L", "Face.eye_blink_left", "A14_Eye_Blink_Left", "bsEyeBlinkL"):
        assert arkit_name(name) == ("eyeBlinkLeft", "")
    assert arkit_name("cheekPuff_R") == ("cheekPuff", "right") and arkit_name("cheekRaiser_L") is None
    movements = ("viseme_aa", "vrc.v_ch", "Fcl_MTH_A", "V_Wide", "mouthSmile", "eyesClosed", "AU12", "7", "Key 1", "あ")
    assert not any(map(is_identity, (*movements, "EE", "B_M_P")))
    assert all(map(is_identity, ("NoseWidth", "age", "face.jaw_wide", "identity003", "Head Round")))


def test_a_shape_that_a_rig_holds_twice_counts_once():
    one = np.ones((2, 3))
    shapes = expression_of({"jawOpen": one, "Jaw_Open": one, "cheekPuff": one, "cheekPuff_L": one}, 2)
    assert shapes.names == ("cheekPuff", "jawOpen") and (shapes.offsets == 1).all()


@pytest.fixture(scope="module")
def flame():
    """The bundled skin and eyes in FLAME's arrays."""
    random, count = np.random.default_rng(0), len(HEAD.vertices)
    jaw = lengths(shape(HEAD, "jawOpen"))
    weights, regressor = np.zeros((count, 5)), np.zeros((5, count))
    weights[:, 2] = jaw / jaw.max()
    weights[:, 1] = 1 - weights[:, 2]
    regressor[:, HEAD.landmarks.corners[[NAMES.index("jaw_joint_left"), NAMES.index("jaw_joint_right")], 0]] = 0.5
    components = np.zeros((count, 3, 400), np.float32)
    components[..., :300] = np.moveaxis(HEAD.identity.offsets[np.arange(300) % 100], 0, 2)
    components[..., 300:352] = np.moveaxis(HEAD.expression.offsets, 0, 2)
    return {
        "v_template": HEAD.vertices + np.array((0, 0.02, 0.04)),
        "f": HEAD.triangles[np.isin(HEAD.parts, ("skin", "eyes"))].astype(np.uint32),
        "shapedirs": components,
        "posedirs": random.normal(0, 1e-4, (count, 3, 36)),
        "weights": weights,
        "J_regressor": scipy.sparse.csc_matrix(regressor),
        "bs_style": "lbs",
    }


def with_chumpy(array, protocol):
    """A pickle as chumpy writes one, by a class of that name that is gone afterwards."""
    module = types.ModuleType("chumpy.ch")
    module.Ch = type("Ch", (), {"__module__": "chumpy.ch"})
    value = module.Ch()
    vars(value).update(x=array, _dirty_vars={"x"}, _itr=None, _depends_on_deps={})
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "chumpy", module)
        patch.setitem(sys.modules, "chumpy.ch", module)
        return pickle.dumps({"a": value}, protocol)


def test_flame(flame, tmp_path):
    (path := tmp_path / "generic_model.pkl").write_bytes(pickle.dumps(flame))
    model = load_head_model(path)
    assert_stands_as_bundled(model)
    assert len(model.identity.names) == 300 and model.expression.signed
    assert model.expression.names[::50] == ("expression000", "expression050", "jawOpen")
    assert np.allclose(shape(model, "expression003"), HEAD.expression.offsets[3])
    assert np.array_equal(model.parts, HEAD.parts[np.isin(HEAD.parts, ("skin", "eyes"))])  # by place alone
    assert 0.3 < np.abs(signed_areas(model.uv)).sum() < 1 and 0 <= model.uv.min() < model.uv.max() <= 1
    # The paper's skinning, joint by joint.
    turns = Rotation.from_rotvec([(JAW_OPEN * (joint == 2), 0, 0) for joint in range(5)]).as_matrix()
    rest = flame["v_template"] + flame["posedirs"] @ (turns[1:] - np.eye(3)).ravel()
    joints = flame["J_regressor"] @ flame["v_template"]
    posed = sum(flame["weights"][:, [j]] * ((rest - joints[j]) @ turns[j].T + joints[j]) for j in range(5))
    assert np.allclose(shape(model, "jawOpen"), posed - flame["v_template"], atol=1e-7)
    assert model.landmarks.on(shape(model, "jawOpen"))[NAMES.index("lip_bottom"), 1] < -0.015


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"v_template": np.zeros((0, 3))}, "shape"),
        ({"weights": np.zeros((len(HEAD.vertices), 24))}, "'weights' has the shape"),
        ({"shapedirs": np.zeros((len(HEAD.vertices), 3, 7))}, "7 components"),
        ({"f": HEAD.triangles + 1}, "vertex that the file does not have"),
        ({"v_template": HEAD.vertices * np.nan}, "not finite"),
        ({"f": np.array(["a"])}, "other than numbers"),
        ({"extra": Fraction(1, 2)}, "fractions.Fraction"),
    ],
)
def test_a_wrong_flame_file_is_named(flame, tmp_path, change, message):
    (path := tmp_path / "flame.pkl").write_bytes(pickle.dumps(flame | {"shapedirs": flame["posedirs"]} | change))
    with pytest.raises(InputError, match=rf"flame\.pkl: .*{message}"):
        load_head_model(path)


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_come_out_of_every_pickle(tmp_path, protocol):
    values, path = np.arange(24.0).reshape(2, 3, 4), tmp_path / "a.pkl"
    for array in (values, values.T, values.transpose(1, 0, 2), values.astype(">u4")):
        for data in (pickle.dumps({"a": array}, protocol), with_chumpy(array, protocol)):
            path.write_bytes(data)
            assert np.array_equal(read_arrays(path, ["a"])["a"], array)
    for sparse in (scipy.sparse.csc_matrix, scipy.sparse.csr_array):
        path.write_bytes(pickle.dumps({"a": sparse(values[0] % 3)}, protocol))
        assert np.array_equal(read_arrays(path, ["a"])["a"], values[0] % 3)
    assert "chumpy" not in sys.modules


def test_a_python_2_pickle(tmp_path):
    """Its bytes are text."""
    (path := tmp_path / "a.pkl").write_bytes(
        b"\x80\x02}U\x01acnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        b"(K\x01K\x01\x85cnumpy\ndtype\nU\x02f8K\x00K\x01\x87R(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
        b"\x89U\x08\x00\x00\x00\x00\x00\x00\xf8\xbftbs."
    )
    assert read_arrays(path, ["a"])["a"].tolist() == [-1.5]


def test_npz_files_and_limits(tmp_path, monkeypatch):
    values, path = np.arange(12.0).reshape(3, 4), tmp_path / "a.npz"
    np.savez_compressed(path, a=values.T, b=scipy.sparse.csc_matrix(values), c=Fraction(1, 2), d=np.zeros(10_000))
    found = read_arrays(path, ["a", "b", "missing"])
    assert list(found) == ["a", "b"] and np.array_equal(found["a"].T, values) and np.array_equal(found["b"], values)
    with pytest.raises(InputError, match="not loaded"):
        read_arrays(path, ["c"])
    monkeypatch.setattr(archives, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="over the limit"):
        read_arrays(path, ["d"])
    for data in (path.read_bytes()[:-30], pickle.dumps({"a": values})[:-30], pickle.dumps(3), b"<html>"):
        path.write_bytes(data)
        with pytest.raises(InputError, match="damaged"):
            read_arrays(path, ["a"])


@pytest.mark.skipif(not (DATA / "ict").is_dir(), reason="needs the shared data")
def test_real_ict(tmp_path):
    with np.load(DATA / "ict" / "ict.npz") as file:
        ict = {name: file[name] for name in file if name != "identity"}
    rest = faces_text(ict["faces"], ict["corner_uv"], ict["face_material"])
    write_obj(tmp_path / "generic_neutral_mesh.obj", ict["vertices"], rest)
    for name, offsets in zip(ict["expression_names"], ict["expression"], strict=True):
        if name.startswith(("eyeBlink", "jawOpen")):
            write_obj(tmp_path / f"{name}.obj", ict["vertices"] + offsets)
    model = load_head_model(tmp_path)
    assert np.ptp(model.vertices - ict["vertices"] / 100, axis=0).max() < 1e-6
    theirs = {"nose_tip": 30, "outer_eye_right": 36, "inner_eye_left": 42, "mouth_corner_left": 54, "lip_bottom": 57}
    ours = model.landmarks.on(model.vertices)[[NAMES.index(name) for name in theirs]]
    assert lengths(ours - model.vertices[ict["landmarks68"][list(theirs.values())]]).max() < 0.005
    assert model.vertices[lengths(shape(model, "eyeBlinkLeft")).argmax(), 0] > 0.02
    assert_shell_closed_over_eyes(model)


@pytest.mark.skipif(not (DATA / "heads").is_dir(), reason="needs the shared data")
def test_real_avatar():
    model = load_head_model(DATA / "heads" / "avatar.glb")
    assert model.expression.names == HEAD.expression.names and model.identity.names == HEAD.identity.names
    assert set(model.parts) == {"skin", "eyes", "teeth", "hair", "other"} and model.vertices[:, 1].min() > -0.21
    assert_shell_closed_over_eyes(model)
