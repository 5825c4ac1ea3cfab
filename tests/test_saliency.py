import numpy as np
import pytest
from meshes import ball
from outside import assert_valid

import mien
from mien.asset.formats.build import mesh_asset
from mien.errors import InputError, OutputError
from mien.perception.baselines import baseline
from mien.perception.facemap.saliency_map import FLOOR
from mien.perception.facemap.table import FACEMAP, KINDS, read_jod_table
from mien.perception.painted import read_painted

CLEAN = FACEMAP.read_text()


@pytest.fixture(scope="module")
def maps(head, face):
    return mien.saliency(head, landmarks=face)


def test_every_map_passes_through_the_table_and_has_a_floor(maps):
    at_points, behind = maps.field.at(maps.face.points), maps.surface.positions[:, 2] < -0.15
    assert tuple(maps.maps) == KINDS
    for kind, column in read_jod_table().items():
        assert np.allclose(at_points[kind], np.maximum(column, FLOOR), atol=0.03)
        assert maps.maps[kind].min() >= FLOOR
        assert np.allclose(maps.maps[kind][behind], FLOOR, atol=0.01)


def test_loose_eyes_take_their_value_and_a_body_the_floor(character):
    maps = mien.saliency(character, kind="blur")
    assert maps.values[maps.surface.piece(3)[0]].max() > 2.4
    assert np.allclose(maps.values[maps.surface.positions[:, 1] < -0.25], FLOOR)


@pytest.mark.parametrize("ending", ["png", "npy", "ply", "glb"])
def test_a_written_map_reads_back(maps, tmp_path, ending):
    path = tmp_path / f"map.{ending}"
    assert mien.save_saliency(maps, path) == [path]
    values = read_painted(path, maps.asset, maps.surface, maps.face, maps.peak)
    assert np.quantile(np.abs(values - maps.values), 0.99) < 0.03
    if ending == "glb":
        assert_valid(path)


def test_no_image_without_uvs(surface, face, tmp_path):
    with pytest.raises(OutputError, match="no UVs"):
        mien.save_saliency(
            mien.saliency(mesh_asset(surface.positions, surface.triangles), landmarks=face), tmp_path / "a.png"
        )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        "\ufeffOur study\n\n" + CLEAN.upper().replace("_", " ").replace("\n", ",,\r\n,,\r\n"),
        CLEAN.replace(",", "\t").replace("landmark", "Name"),
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert all((column == read_jod_table()[kind]).all() for kind, column in read_jod_table(tmp_path / "t.csv").items())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("forehead", "brow"), "line 7: 'brow' is not a landmark"),
        (CLEAN.replace("1.07", "high"), "line 2: smoothing is 'high'"),
        (CLEAN.replace("1.07", "1,07"), "more cells than the header"),
        (CLEAN[: CLEAN.index("jaw_joint")], "no row for jaw_joint"),
        ("a,b\n1,2\n", "no header"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_jod_table(tmp_path / "t.csv")


def test_a_table_may_tell_the_sides_apart(head, face, tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN + "eye_left,3,3,3,3,3,3\n")
    maps = mien.saliency(head, landmarks=face, table=tmp_path / "t.csv")
    left, right = maps.field.at(np.array([face.landmarks["eye_left"], face.landmarks["eye_right"]]))["overall"]
    assert (left, right) == pytest.approx((3, 0.82), abs=0.03)


@pytest.mark.parametrize("name", ["curvature", "spectral"])
def test_baselines_pick_out_a_bump(name):
    positions, triangles = ball(5)
    distance = np.linalg.norm(positions - (0, 0, 1), axis=1)
    values = baseline(name, positions * (1 + 0.2 * np.exp(-((distance / 0.12) ** 2)))[:, None], triangles)
    assert values[distance < 0.2].mean() > values[distance > 1].mean() + 0.3


def test_the_functions_write_what_their_commands_write(head, face, tmp_path):
    marks, preview = tmp_path / "marks.json", tmp_path / "marks.jpg"
    mien.landmarks(head, landmarks=face, output=marks, preview=preview)
    assert "nose_tip" in marks.read_text() and preview.read_bytes().startswith(b"\xff\xd8")
    with pytest.raises(mien.MienError, match="input"):
        mien.faces(head, landmarks=marks, output=marks)
    result = mien.saliency(head, landmarks=face, output=tmp_path / "map.npy")
    assert result.files == (tmp_path / "map.npy",) and np.allclose(np.load(result.files[0]), result.values)
    with pytest.raises(mien.MienError, match=r"map\.txt"):  # before the asset is read
        mien.saliency(tmp_path / "missing.glb", output=tmp_path / "map.txt")
