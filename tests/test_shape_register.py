import csv
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import mien
from mien.asset import flatten
from mien.asset.formats.build import mesh_asset
from mien.errors import InputError, MienWarning, OutputError, collected_warnings
from mien.face.landmarks.points import NAMES
from mien.geometry.adjacency import TANGLED, border_edges, bucket, components, twins
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import area_vectors, areas, lengths
from mien.render import orbit
from mien.shape.data.meshes import read_meshes
from mien.shape.registration.fitting import fit_scan
from mien.shape.registration.tasks import scan_files, tasks_of
from mien.shape.registration.template import region_of


def person(seed, **expression):
    """A head in millimetres with bumps that no slider makes, and its landmarks."""
    model = mien.head_model(smooth=True)
    points = 1000 * model.shape(model.prior.sample(seed), expression)
    points += 1.2 * np.sin(points[:, [1, 2, 0]] / 11 + seed)
    marks = dict(zip(NAMES, mien.head_model().landmarks.on(points), strict=True))
    return SimpleNamespace(points=points, triangles=model.triangles, marks=marks)


def gaps(points, triangles, head):
    return TriangleTree(head.points, head.triangles).closest(points[triangles].mean(axis=1)).distance


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    """Two people: one in millimetres whose face is searched for, and one in metres, on its side, with landmarks."""
    root, heads, turn = tmp_path_factory.mktemp("register"), [person(1), person(2)], orbit(70, 90, 20) / 1000
    mien.save(mesh_asset(heads[0].points, heads[0].triangles), root / "scans" / "a.ply")
    mien.save(mesh_asset(heads[1].points @ turn.T + 3, heads[1].triangles), root / "scans" / "b.glb")
    (root / "scans" / "broken.obj").write_text("v 0 0 0\n")
    marks = {name: (turn @ point + 3).tolist() for name, point in heads[1].marks.items()}
    (root / "scans" / "b.json").write_text(json.dumps(marks))
    rows = mien.shape.register(root / "scans", root / "out", landmarks=root / "scans", format="obj")
    a, b = (flatten(mien.load(root / "out" / name)) for name in ("a.obj", "b.obj"))
    results = [a.positions, (b.positions - 3) @ np.linalg.inv(turn).T]
    return SimpleNamespace(root=root, heads=heads, rows=rows, results=results, triangles=[a.triangles, b.triangles])


def test_results_lie_on_their_scans_in_their_own_coordinates(batch):
    assert np.array_equal(*batch.triangles)
    for head, points, row, unit in zip(batch.heads, batch.results, batch.rows, (1, 1000), strict=False):
        distance = np.average(gaps(points, batch.triangles[0], head), weights=areas(points, batch.triangles[0]))
        assert distance < 0.15
        assert row["distance_mm"] == pytest.approx(distance, abs=0.01)
        assert (row["folds"], row["unit_mm"]) == (0, unit)
        assert row["coverage"] > 0.98


def test_a_vertex_is_the_same_point_of_both_people(batch):
    mean = 1000 * mien.head_model(smooth=True).vertices
    landed = [
        TriangleTree(head.points, head.triangles).closest(points).blend(mean)
        for head, points in zip(batch.heads, batch.results, strict=True)
    ]
    assert lengths(np.subtract(*landed)).mean() < 2


def test_the_folder_loads_as_one_topology(batch):
    with collected_warnings():  # of the mixed units
        meshes = read_meshes(batch.root / "out")
    assert (meshes.ids, meshes.failed, meshes.points.shape) == (["a", "b"], {}, (2, len(region_of("face").used), 3))
    assert lengths(np.subtract(*meshes.points)).mean() < 10


def test_resume_redoes_only_what_is_missing_and_a_bad_file_stops_no_other(batch, cli):
    scans, out, page = batch.root / "scans", batch.root / "out", batch.root / "report.html"
    kept, before = (out / "a.obj").stat().st_mtime_ns, (out / "b.obj").read_bytes()
    (out / "b.obj").unlink()
    options = "--landmarks", scans, "--format", "obj", "--resume", "--json", "--report", page
    run = cli("shape", "register", scans, "-o", out, *options)
    assert run.code == 1
    assert json.loads(run.out)["results"] == batch.rows
    assert ((out / "a.obj").stat().st_mtime_ns, (out / "b.obj").read_bytes()) == (kept, before)
    rows = list(csv.DictReader((out / "registration.csv").read_text().splitlines()))
    assert [(bool(row["output"]), bool(row["error"])) for row in rows] == [(True, False)] * 2 + [(False, True)]
    assert page.read_text().count("data:image/jpeg") == 2


@pytest.mark.parametrize("region", ["face", "head"])
def test_a_noisy_patch_with_a_hole_and_random_winding_is_completed(region):
    head, random = person(3, jawOpen=0.3, eyeBlinkLeft=1), np.random.default_rng(0)
    centres = head.points[head.triangles].mean(axis=1)
    kept = (lengths(centres - head.marks["nose_tip"]) < 85) & (lengths(centres - head.marks["upper_cheek_left"]) > 12)
    triangles = np.where(random.random((kept.sum(), 1)) < 0.5, head.triangles[kept], head.triangles[kept, ::-1])
    scan = mesh_asset(head.points + random.normal(0, 0.1, head.points.shape), triangles)
    fit = fit_scan(flatten(scan), region=region, landmarks=head.marks)
    distance, middles = gaps(fit.points, fit.triangles, head), fit.points[fit.triangles].mean(axis=1)
    assert distance[lengths(middles - head.marks["nose_tip"]) < 70].mean() < 0.3
    assert distance[lengths(middles - head.marks["upper_cheek_left"]) < 12].max() < 1.5
    assert fit.folds == 0
    assert fit.coverage < (0.8 if region == "face" else 0.3)


@pytest.mark.parametrize("region", ["face", "head"])
def test_the_template_is_one_piece_that_is_open_at_its_edge_and_its_mouth(region):
    triangles, count = region_of(region).mesh.triangles, len(region_of(region).used)
    rim = border_edges(triangles)
    assert not components(triangles, count).any()
    assert not (twins(triangles, bucket(triangles, count)) == TANGLED).any()
    assert len(set(rim[:, 0])) == len(rim)
    assert len(set(components(rim[:, [0, 1, 1]], count)[rim[:, 0]])) == 2


@pytest.mark.parametrize("seed", range(3))
def test_unfolding_mends_any_fold_and_leaves_the_rest(seed):
    region, random = region_of("face"), np.random.default_rng(seed)
    rest, mesh = region.mesh.unfolded(region.mean, margin=0.4), region.mesh
    points, hit = rest.copy(), np.r_[random.choice(len(rest), 10), random.choice(np.flatnonzero(mesh.border), 3)]
    points[hit] += random.normal(0, 0.08, (len(hit), 3))
    assert mesh.folded(points).any()
    mended = mesh.unfolded(points, rest)
    normals = area_vectors(mended, mesh.triangles)
    assert ((normals * area_vectors(rest, mesh.triangles)).sum(axis=1) > 0).all()
    assert ((normals[mesh.pairs[0]] * normals[mesh.pairs[1]]).sum(axis=1) > 0).all()
    assert np.isclose(mended, points).all(axis=1).mean() > 0.8


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["x/a.obj", "y/b.v2.ply"], ["a", "b.v2"]),
        (["x/scan.obj", "../y/scan.obj"], ["x/scan", "y/scan"]),
        (["x/a.obj", "x/a.stl"], ["a-obj", "a-stl"]),
        (["x/a.obj", "y/A.obj"], ["a", "A+"]),
    ],
)
def test_clashing_stems_get_names_of_their_own(tmp_path, files, names):
    tasks = tasks_of(list(map(Path, files)), tmp_path, ".ply", None)
    assert [task.output for task in tasks.values()] == [f"{name}.ply" for name in names]


def test_inputs_are_never_overwritten_and_results_are_not_inputs(tmp_path):
    (tmp_path / "out").mkdir()
    for file in (scan := tmp_path / "a.ply", tmp_path / "out" / "old.ply"):
        file.write_text("scan")
    for given in (scan, tmp_path):
        with pytest.raises(OutputError):
            mien.shape.register(given, tmp_path)
    assert scan_files(tmp_path, tmp_path / "out") == [scan]
    with pytest.warns(MienWarning, match="old.ply"):
        assert mien.shape.register(tmp_path, tmp_path / "out")[0]["error"]
    assert scan.read_text() == "scan"


@pytest.mark.parametrize("options", [{"region": "ear"}, {"format": "stl"}, {"units": "ft"}, {"landmarks": "one.json"}])
def test_bad_options_are_refused_before_any_work(tmp_path, options):
    with pytest.raises(InputError):
        mien.shape.register(["a.obj", "b.obj"], tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
