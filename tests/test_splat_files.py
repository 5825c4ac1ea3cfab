"""Splat files: round trips, other people's readers and writers, and files that must be refused."""

import gzip
import json
import struct
import tracemalloc
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from outside import node
from scipy.spatial.transform import Rotation
from scipy.special import expit, logit
from splat_sets import assert_alike, covariances, scattered

import mien
from mien.asset.formats.ply_elements import encode_elements, read_elements
from mien.asset.formats.splats.formats import ENDINGS, encode_splats, holds_splats, load_splats
from mien.asset.splats.harmonics import basis_matrix
from mien.asset.splats.model import Splats
from mien.errors import InputError, MienWarning, OutputError

ROUNDING = {".splat": {"shape": 0.04, "colour": 0.008}, ".spz": {"place": 1e-4, "shape": 0.09, "colour": 0.014}}
TRANSFORM = "node_modules/@playcanvas/splat-transform/bin/cli.mjs"
KHR = "KHR_gaussian_splatting"


@pytest.fixture(scope="module")
def splats(surface):
    return scattered(surface)


def fitting(splats, ending):
    return replace(splats, harmonics=splats.harmonics[:, :1]) if ending == ".splat" else splats


def written(splats, path, **options):
    mien.save(splats, path, **options)
    return path


def scaled(splats, factor, shift=0):
    matrix = np.diag([factor, factor, factor, 1.0])
    matrix[:3, 3] = shift
    return splats.moved(matrix)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("seed", range(8))
def test_any_splats_come_back(surface, tmp_path, ending, seed):
    """One splat or many, each degree, from centimetre heads to millimetre units, and with either axes."""
    splats = fitting(scaled(scattered(surface, 1 + 37 * seed, seed % 4, seed), 3.0 ** (seed - 1)), ending)
    path = written(splats, tmp_path / f"s{ending.upper() if seed == 1 else ending}", keep_axes=seed > 3)
    found = load_splats(path, keep_axes=seed > 3)
    assert_alike(found, splats, **ROUNDING.get(ending, {}))
    assert holds_splats(path)
    assert set(found.sources) == set(tmp_path.iterdir())
    assert encode_splats(splats, path, keep_axes=seed > 3)[path] == path.read_bytes()


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_ends_of_each_range_come_back(splats, tmp_path, ending):
    """Flat, clear and solid splats, and half turns, whose w of 0 is SPZ's weak spot."""
    edgy = replace(
        fitting(splats, ending),
        scales=splats.scales * np.float32([1, 1, 0]),
        opacities=splats.opacities.round(),
        rotations=Rotation.from_quat(splats.rotations * (1, 1, 1, 0)).as_quat().astype(np.float32),
    )
    assert_alike(load_splats(written(edgy, tmp_path / f"s{ending}")), edgy, **ROUNDING.get(ending, {}))


def test_trimesh_finds_the_usual_ply_layout(splats, tmp_path):
    rows = trimesh.load(written(splats, tmp_path / "s.ply", keep_axes=True)).metadata["_ply_raw"]["vertex"]["data"]
    assert rows.itemsize == 248
    assert rows.dtype.names[:10] == ("x", "y", "z", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2", "f_rest_0")
    np.testing.assert_array_equal(rows["f_rest_16"], splats.harmonics[:, 2, 1])
    np.testing.assert_allclose(rows["rot_0"], splats.rotations[:, 3], atol=1e-6)
    np.testing.assert_allclose(np.exp(rows["scale_1"]), splats.scales[:, 1], rtol=1e-5)
    np.testing.assert_allclose(expit(rows["opacity"]), splats.opacities, atol=1e-6)


def test_dot_splat_puts_the_weightiest_first_and_says_what_it_drops(splats, tmp_path):
    bright = replace(splats, harmonics=splats.harmonics * 2)
    with pytest.warns(MienWarning) as caught:
        found = load_splats(written(bright, tmp_path / "s.splat"))
    assert ["one colour" in str(caught[0].message), "clipped" in str(caught[1].message)] == [True, True]
    weights = found.scales.prod(axis=1) * found.opacities
    assert (weights[1:] < 1.04 * weights[:-1]).all()


@pytest.mark.parametrize(("ours", "theirs"), [(".ply", ".glb"), (".splat", ".glb"), (".glb", ".ply")])
def test_playcanvas_converts_our_files_to_the_same_splats(splats, tmp_path, ours, theirs):
    """It turns the axes between these formats itself, so a wrong sign in ours would show."""
    splats = fitting(splats, ours)
    node(TRANSFORM, "-q", written(splats, tmp_path / f"ours{ours}"), tmp_path / f"theirs{theirs}")
    assert_alike(load_splats(tmp_path / f"theirs{theirs}"), splats, **ROUNDING.get(ours, {}))


def test_khronos_finds_nothing_but_the_attribute_names_that_it_predates(splats, tmp_path):
    for name in ("s.glb", "s.gltf"):
        errors = json.loads(node("tests/validate.mjs", written(splats, tmp_path / name)))
        assert all(e["code"] == "MESH_PRIMITIVE_INVALID_ATTRIBUTE" and f"/{KHR}:" in e["pointer"] for e in errors)


def test_niantics_library_reads_our_spz(splats, tmp_path):
    cloud = json.loads(node("tests/spz.mjs", "read", written(splats, tmp_path / "s.spz")))
    tables = {name: np.reshape(values, (len(splats), -1)) for name, values in cloud.items()}
    harmonics = np.c_[tables["colors"], tables["sh"]].reshape(-1, 16, 3)
    shapes = tables["positions"], tables["rotations"], np.exp(tables["scales"])
    assert_alike(Splats(*shapes, expit(tables["alphas"][:, 0]), harmonics), splats, **ROUNDING[".spz"])


def by_niantic(splats, path, *options):
    tables = {
        "positions": splats.positions,
        "scales": np.log(splats.scales),
        "rotations": splats.rotations,
        "alphas": logit(splats.opacities),
        "colors": splats.harmonics[:, 0],
        "sh": splats.harmonics[:, 1:],
    }
    cloud = {name: values.ravel().tolist() for name, values in tables.items()}
    path.with_suffix(".json").write_text(json.dumps({**cloud, "numPoints": len(splats), "shDegree": splats.degree}))
    node("tests/spz.mjs", "write", path.with_suffix(".json"), path, *options)
    return path


@pytest.mark.parametrize(("degree", "options"), [(3, [3]), (3, [4]), (0, [4]), (3, [4, "RUF"]), (3, [3, "RFD"])])
def test_we_read_niantics_spz(surface, tmp_path, degree, options):
    splats = scaled(scattered(surface, degree=degree), 100)
    found = load_splats(by_niantic(splats, tmp_path / "s.spz", *options))
    assert_alike(found, splats, **ROUNDING[".spz"])


def test_spz_version_1_has_half_floats_and_degree_4_is_cut(tmp_path):
    body = np.float16([1, 2, 3]).tobytes() + bytes([255, 128, 128, 128, 160, 160, 160, 128, 128, 128, *[192] * 72])
    (tmp_path / "s.spz").write_bytes(gzip.compress(struct.pack("<4sIIBBBB", b"NGSP", 1, 1, 4, 0, 0, 0) + body))
    with pytest.warns(MienWarning, match="above degree 3"):
        found = load_splats(tmp_path / "s.spz", keep_axes=True)
    assert (found.positions.tolist(), found.scales.tolist()) == ([[1, 2, 3]], [[1, 1, 1]])
    assert found.harmonics[0, 1:].tolist() == [[0.5] * 3] * 15


@pytest.mark.parametrize(
    ("factor", "shift", "remedy"), [(1e6, 0, "down to metres"), (1e-3, 0, "up to metres"), (1, 5e4, "centre")]
)
def test_spz_refuses_what_it_cannot_hold(splats, tmp_path, factor, shift, remedy):
    with pytest.raises(OutputError, match=remedy):
        mien.save(scaled(splats, factor, shift), tmp_path / "s.spz")
    assert not list(tmp_path.iterdir())


def edited_gltf(splats, path, edit):
    document = json.loads(written(splats, path).read_text())
    edit(document, document["meshes"][0]["primitives"][0])
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize("stretch", [(2, 2, 2), (1, 2, -3)])
def test_gltf_nodes_place_stretch_and_repeat_splats(splats, tmp_path, stretch):
    turn = Rotation.from_rotvec([0.3, -1, 0.5])

    def edit(document, _):
        parent = {"children": [0], "rotation": turn.as_quat().tolist(), "translation": [1, 2, 3]}
        document["nodes"] = [{"mesh": 0, "scale": stretch}, parent, {"mesh": 0}, {"mesh": 0}]
        document["scenes"][0]["nodes"] = [1, 2]

    found, count = load_splats(edited_gltf(splats, tmp_path / "s.gltf", edit)), len(splats)
    linear, eye = turn.as_matrix() * stretch, np.array([[0.6, 0, 0.8]])
    assert len(found) == 2 * count
    np.testing.assert_allclose(found.positions[:count], splats.positions @ linear.T + (1, 2, 3), atol=1e-5)
    np.testing.assert_allclose(covariances(found)[:count], linear @ covariances(splats) @ linear.T, atol=1e-9)
    seen = basis_matrix(turn.apply(eye * np.sign(stretch)), 16) @ found.harmonics[:count]
    np.testing.assert_allclose(seen, basis_matrix(eye, 16) @ splats.harmonics, atol=1e-5)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda d, p: p["extensions"][KHR].update(kernel="cube"), "kernel 'cube'"),
        (lambda d, p: p["extensions"][KHR].update(colorSpace="lin_rec709_display"), "lin_rec709_display"),
        (lambda d, p: p["extensions"][KHR].update(extensions={f"{KHR}_compression_spz_2": {}}), "without compression"),
        (lambda d, p: p["attributes"].pop(f"{KHR}:OPACITY"), "early draft"),
        (lambda d, p: p["attributes"].pop(f"{KHR}:SH_DEGREE_1_COEF_1"), "SH_DEGREE_1_COEF_1"),
        (lambda d, p: p["attributes"].update({f"{KHR}:SCALE": 0}), "logarithms"),
        (lambda d, p: d["accessors"][1].update(count=5), "wrong size"),
        (lambda d, p: d["accessors"][0].update(count=10**9), "16,000,000"),
    ],
)
def test_gltf_that_would_be_misread_is_refused(splats, tmp_path, edit, cause):
    with pytest.raises(InputError, match=cause):
        load_splats(edited_gltf(splats, tmp_path / "s.gltf", edit))


def test_other_trainers_plys(splats, tmp_path):
    path = written(splats, tmp_path / "s.ply")
    columns = {name: column.values for name, column in read_elements(path.read_bytes())[0]["vertex"].items()}

    def loaded(without=(), **changes):
        vertex = {name: values for name, values in reversed((columns | changes).items()) if name not in without}
        path.write_bytes(encode_elements({"vertex": vertex}, ["from elsewhere"]))
        return load_splats(path)

    longer = {f"rot_{k}": 3.0 * columns[f"rot_{k}"].astype(float) for k in range(4)}
    assert_alike(loaded(("nx", "ny", "nz"), **longer), splats)
    assert not loaded(("scale_2",)).scales[:, 2].any()
    assert (loaded(opacity=np.full(len(splats), np.inf)).opacities == 1).all()
    higher = [name for name in columns if name.startswith("f_")]
    coloured = loaded(
        higher, **dict(zip(("red", "green", "blue"), np.uint8([[255], [51], [0]]).repeat(len(splats), 1), strict=True))
    )
    assert np.allclose(0.5 + coloured.harmonics / np.sqrt(4 * np.pi), (1, 0.2, 0), atol=1e-6)
    diverged = {name: columns[name].copy() for name in ("x", "scale_1", "opacity", "f_rest_3")}
    for row, (values, value) in enumerate(zip(diverged.values(), (np.nan, 1e4, np.nan, np.inf), strict=True)):
        values[row] = value
    with pytest.warns(MienWarning, match="4 of .* splats are left out"):
        assert np.allclose(loaded(**diverged).positions, splats.positions[4:])
    for cause, changes in {
        "not finite": {"scale_0": np.full(len(splats), 1e4)},
        "44 f_rest": {"without": ("f_rest_44",)},
        "lack.*opacity": {"without": ("opacity",)},
        "compressed": {"packed_position": np.zeros(len(splats), np.uint32)},
    }.items():
        with pytest.raises(InputError, match=cause):
            loaded(**changes)


@pytest.mark.parametrize("name", ["s.ply", "s.splat", "s.spz", "s.glb", "version4.spz"])
def test_damaged_files_give_one_line(surface, tmp_path, name):
    path, rng = tmp_path / name, np.random.default_rng(0)
    splats = fitting(scattered(surface, 8, 1), path.suffix)
    data = (by_niantic(splats, path, 4) if name.startswith("version4") else written(splats, path)).read_bytes()
    for length in (0, 3, 17, 33, len(data) // 2 + 1, len(data) - 1):
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match=rf"^{path}: [^\n]+$"):
            load_splats(path)
    for _ in range(150):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[rng.integers(len(data), size=2)] = rng.integers(256, size=2)
        path.write_bytes(damaged.tobytes())
        holds_splats(path)
        with suppress(InputError), warnings.catch_warnings():
            warnings.simplefilter("ignore", MienWarning)
            assert np.isfinite(load_splats(path).harmonics).all()


@pytest.mark.parametrize(
    ("count", "cause"), [(2**31, "16,000,000"), (15_000_000, "cut short or damaged"), (10, "cut short or damaged")]
)
def test_spz_bombs_are_not_inflated(tmp_path, count, cause):
    header = struct.pack("<4sIIBBBB", b"NGSP", 2, count, 3, 12, 0, 0)
    (tmp_path / "s.spz").write_bytes(gzip.compress(header + bytes(20 << 20), 1))
    tracemalloc.start()
    with pytest.raises(InputError, match=cause):
        load_splats(tmp_path / "s.spz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 << 20


def test_meshes_and_splats_are_told_apart(small, splats, tmp_path):
    for ending in (".ply", ".glb", ".gltf"):
        mesh = written(small, tmp_path / f"mesh{ending}")
        assert not holds_splats(mesh)
        with pytest.raises(InputError, match="no Gaussian splats"):
            load_splats(mesh)
    for ending in ENDINGS:
        with pytest.raises(InputError, match="holds Gaussian splats"):
            mien.load(written(fitting(splats, ending), tmp_path / f"s{ending}"))
    assert not holds_splats(tmp_path / "missing.ply")
    with pytest.raises(OutputError, match=r"\.spz"):
        mien.save(splats, tmp_path / "s.obj")
    with pytest.raises(OutputError, match="is an input"):
        mien.save(load_splats(tmp_path / "s.ply"), tmp_path / "s.ply")
