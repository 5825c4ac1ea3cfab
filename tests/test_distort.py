import io
import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from meshes import asset_of, grid, open_edges
from outside import assert_valid, shared
from scipy.spatial import KDTree

import mien
from mien.asset import flatten
from mien.asset.material import named_references
from mien.errors import InputError, MienWarning, OutputError
from mien.face.landmarks.points import head_camera
from mien.geometry.closest import TriangleTree
from mien.geometry.delaunay import delaunay
from mien.geometry.measure import area_vectors, areas, lengths, normalised, transform
from mien.geometry.noise import perlin
from mien.geometry.refine import split_edges
from mien.io.images import decode_image, encode_image
from mien.render import Scene
from mien.render.scene import UNLIT
from mien.study.stimuli import MANIFEST, distort, open_stimuli
from mien.study.stimuli.footprint import falloff
from mien.study.stimuli.head import MM, RADIUS
from mien.study.stimuli.places import landmark_places
from mien.study.stimuli.store import digest

SHAPES, PAINTS = ("smooth", "noise", "simp"), ("jpg", "resample")
CHEEK = "lower_cheek_left"


@pytest.fixture(scope="module")
def stimuli(small, face, tmp_path_factory):
    distort(small, folder := tmp_path_factory.mktemp("stimuli"), points=["eye_left", "lip_top"], landmarks=face)
    return open_stimuli(folder)


@pytest.fixture
def make(face, tmp_path):
    """The stimuli of a variant of the bundled head."""

    def run(asset, name="out", **options):
        distort(asset, tmp_path / name, **{"landmarks": face, "points": CHEEK, "levels": 2} | options)
        return open_stimuli(tmp_path / name)

    return run


@pytest.fixture
def copy(stimuli, tmp_path):
    return shutil.copytree(stimuli.folder, tmp_path / "copy")


def in_frame(stimuli, entry=None):
    return flatten(stimuli.asset(entry) if entry else stimuli.source).moved(stimuli.from_world)


def centre_of(stimuli, entry):
    return transform(stimuli.from_world, stimuli.centres[entry.landmark])


def departure(stimuli, entry):
    """Each vertex's distance from the ball's centre, and from the source's surface."""
    source, points = in_frame(stimuli), in_frame(stimuli, entry).positions
    return lengths(points - centre_of(stimuli, entry)), TriangleTree(source.positions, source.triangles).closest(
        points
    ).distance


def assert_local(stimuli, entry):
    """Pictures differ where the ball is, and nowhere else."""
    camera = head_camera(20, pixels=400)
    before, after = (Scene(in_frame(stimuli, e)).render(camera, samples=1).colour for e in (None, entry))
    difference = np.abs(after - before).max(axis=2) * 255
    offsets = np.dstack(np.mgrid[:400, :400][::-1]) + 0.5 - camera.project(centre_of(stimuli, entry)[None])[0, :2]
    inside = lengths(offsets) * camera.pixel < RADIUS
    # Shading may shift a little across a sharply curved triangle that was split, as its new normals have unit length.
    assert difference[~inside].max() < (5 if entry.distortion in SHAPES else 2), entry.id
    assert (difference[~inside] > 1).sum() < 40, entry.id
    assert difference[inside].max() > 0.5, entry.id


def sheet_of(face, side=2, uv=lambda xy: xy / 2 + 0.5, image=None, bulge=0.0, **attributes):
    """A square of two eye distances through the left cheek, with `side`² vertices."""
    points, triangles = grid(side - 1)
    xy = (points[:, :2] - points[:, :2].min()) / np.ptp(points[:, :2]) * 2 - 1
    local = np.c_[xy, -bulge * (xy**2).sum(axis=1)] + transform(face.from_world, face.landmarks[CHEEK])
    material = None if image is None else {"image": encode_image(image)}
    return asset_of(transform(face.frame, local), triangles, material, TEXCOORD_0=uv(xy), **attributes)


def speckles(side):
    return np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)


def test_entries_carry_the_studys_codes(stimuli):
    assert {(e.part, e.landmark, e.side) for e in stimuli.entries} == {
        ("r10", "eye_left", "left"),
        ("m1", "lip_top", ""),
    }
    assert Counter((e.distortion, e.level) for e in stimuli.entries) == {
        (k, n): 2 for k in SHAPES + PAINTS for n in (1, 2)
    }
    assert Counter(Counter(place.part for place in landmark_places(None)).values()) == {1: 6, 2: 13}
    assert landmark_places(["r10"]) == landmark_places(["eye"]) == landmark_places(["eye_left", "eye_right"])
    assert decode_image((stimuli.folder / "sheet.jpg").read_bytes()).std() > 10


def test_nothing_changes_outside_the_ball(stimuli):
    for entry in stimuli.entries:
        assert_local(stimuli, entry)
        if entry.distortion in SHAPES:
            distance, moved = departure(stimuli, entry)
            assert moved[distance >= RADIUS].max() < 1e-5 < 0.1 * MM < moved.max()


def test_no_cracks_open(stimuli):
    def open_length(asset):
        return sum(np.linalg.norm(np.subtract(*edge)) for edge in open_edges(flatten(asset)))

    before = open_length(stimuli.source)
    for entry in stimuli.entries:
        if entry.level == 2 and entry.distortion in ("smooth", "simp"):
            assert open_length(stimuli.asset(entry)) == pytest.approx(before, rel=1e-5)


def test_levels_are_the_papers(stimuli):
    def changes(kind):
        return [stimuli.change(e) for e in stimuli.entries if (e.distortion, e.landmark) == (kind, "lip_top")]

    for kind, ratio in (("smooth", 0.8), ("noise", 0.10 / 0.15)):
        weak, strong = (departure(stimuli, e)[1].sum() for e in stimuli.entries if e.id.startswith(f"lip_top-{kind}"))
        assert weak / strong == pytest.approx(ratio, abs=0.07)
    some, none = (sum(len(edit.triangles) for edit in change.edits) for change in changes("simp"))
    assert none < some < sum(len(edit.triangles) for edit in changes("noise")[0].edits) * 0.8
    assert falloff(RADIUS * np.array([0, 0.5, 0.75, 1, 2])) == pytest.approx([1, 1, 3 / 16, 0, 0])


def test_simplification_keeps_a_tenth_of_the_inner_vertices_or_none(make, face):
    made = make(sheet_of(face, 101, bulge=0.5), distortions="simplification", levels=None)
    centre = centre_of(made, made.entries[0])
    before, some, none = (
        (lengths(in_frame(made, e).positions - centre) < 0.9 * RADIUS).sum() for e in (None, *made.entries)
    )
    assert 0.07 < some / before < 0.13
    assert none == 0
    for entry in made.entries:
        surface = in_frame(made, entry)
        assert area_vectors(surface.positions, surface.triangles)[:, 2].min() > -1e-7


def test_noise_has_one_size_on_coarse_and_fine_meshes(make, face):
    sizes = []
    for side in (2, 90):
        made = make(sheet_of(face, side), f"side{side}", distortions="noise")
        distance, moved = departure(made, made.entries[0])
        assert (moved <= 0.15 * np.maximum(RADIUS - distance, 0) + 1e-5).all()
        assert (distance < RADIUS).sum() > 500
        sizes.append(np.sqrt((moved[distance < RADIUS / 2] ** 2).mean()))
    assert sizes[0] == pytest.approx(sizes[1], rel=0.2)


def test_blur_has_one_size_on_any_texture(make, face):
    rows = []
    for side in (128, 1024):
        step = np.zeros((side, side, 3), np.uint8)
        step[:, side // 2 :] = 200
        made = make(sheet_of(face, image=step), f"side{side}", distortions="blur", levels=None)
        camera = replace(head_camera(), centre=centre_of(made, made.entries[0]), width=RADIUS, size=(64, 64))
        rows.append([Scene(in_frame(made, e)).render(camera, light=UNLIT).colour[32, :, 0] for e in made.entries])
    coarse, fine = np.array(rows)
    assert np.abs(coarse - fine).max() < 0.04
    weak, strong = (fine[:, 36] - fine[:, 28]).tolist()  # the edge's slope
    assert weak / strong == pytest.approx(4, rel=0.25)  # two levels of the pyramid


@pytest.mark.parametrize(
    "uv",
    [lambda xy: np.abs(xy - (0.3, -1)) / 2, lambda xy: xy * 1.5 - 7, lambda xy: xy * 4],
    ids=["mirrored", "across the image's edge", "tiled"],
)
def test_shared_texels_carry_the_change_nowhere_else(make, face, uv):
    made = make(sheet_of(face, 21, uv, speckles(64)), distortions=PAINTS)
    assert len(made.entries) == 2
    for entry in made.entries:
        assert_local(made, entry)


def test_overlapping_islands_and_seams_through_the_ball(make, face):
    (part,) = (sheet := sheet_of(face, 21, image=speckles(256))).parts
    loose = part.remade(part.triangles.ravel(), np.arange(part.triangles.size, dtype=np.int32).reshape(-1, 3))
    uv = loose.attributes["TEXCOORD_0"].reshape(-1, 3, 2)
    uv = uv - np.floor(uv.mean(axis=1, keepdims=True) * 5) / 5  # twenty-five islands on one spot
    loose = replace(loose, attributes={**loose.attributes, "TEXCOORD_0": uv.reshape(-1, 2)})
    made = make(replace(sheet, parts=(loose,)), distortions=("noise", *PAINTS))
    for entry in made.entries:
        assert_local(made, entry)
    assert len(open_edges(flatten(made.asset(made.entries[0])))) == len(open_edges(flatten(sheet)))
    assert len(made.change(made.entries[1]).decals) > 1


def test_reversed_copies_and_flat_shading_are_distorted_like_the_plain_mesh(make, face):
    (part,) = (sheet := sheet_of(face, 31, bulge=0.5)).parts
    doubled = replace(part, triangles=np.vstack([part.triangles, part.triangles[:, ::-1]]))
    flat = part.remade(part.triangles.ravel(), np.arange(part.triangles.size, dtype=np.int32).reshape(-1, 3))
    normals = np.repeat(normalised(area_vectors(part.positions, part.triangles)), 3, axis=0)
    flat = replace(flat, attributes={**flat.attributes, "NORMAL": normals.astype(np.float32)})
    plain = make(sheet, distortions=SHAPES)
    for name, variant in (("doubled", doubled), ("flat", flat)):
        made = make(replace(sheet, parts=(variant,)), name, distortions=SHAPES)
        for entry in plain.entries:
            ours, theirs = in_frame(made, entry), in_frame(plain, entry)
            assert len(ours.triangles) == len(theirs.triangles)
            assert len(open_edges(ours)) == 4 * 30
            assert ours.normals[:, 2].min() > 0


def test_a_seam_whose_sides_are_rounded_differently_stays_closed(make, face):
    (part,) = (sheet := sheet_of(face, 31, bulge=0.5)).parts
    loose = part.remade(part.triangles.ravel(), np.arange(part.triangles.size, dtype=np.int32).reshape(-1, 3))
    error = np.random.default_rng(0).uniform(-1e-6, 1e-6, loose.positions.shape) * face.eye_distance
    loose = replace(loose, attributes={**loose.attributes, "POSITION": (loose.positions + error).astype(np.float32)})
    made = make(replace(sheet, parts=(loose,)), distortions=SHAPES)
    for entry in made.entries:
        surface = in_frame(made, entry)
        sites = np.array([min(near) for near in KDTree(surface.positions).query_ball_point(surface.positions, 1e-5)])
        assert len(open_edges(replace(surface, triangles=sites[surface.triangles]))) == 4 * 30


def test_units_and_axes_do_not_matter(make, small, face, stimuli):
    matrix = np.array([[0, 0, 1000, 50], [1000, 0, 0, -70], [0, 1000, 0, 9], [0, 0, 0, 1.0]])
    nodes = [{**node, "matrix": matrix.T.ravel().tolist()} for node in small.document["nodes"]]
    points = {name: transform(matrix, getattr(face, name)) for name in ("points", "dense", "fitted")}
    turned = replace(small, document={**small.document, "nodes": nodes})
    made = make(turned, points="lip_top", landmarks=replace(face, frame=matrix @ face.frame, **points))
    assert made.radius == pytest.approx(1000 * stimuli.radius)
    for entry in made.entries:
        if entry.distortion in ("smooth", "noise"):
            assert departure(made, entry)[1].sum() == pytest.approx(departure(stimuli, entry)[1].sum(), rel=0.05)


def test_a_rigged_character_exports_valid_files_at_rest(make, character, tmp_path):
    materials = [dict(material) for material in character.document["materials"]]
    materials[0]["normalTexture"] = {"index": 0}
    made = make(replace(character, document={**character.document, "materials": materials}), whole=True)
    assert not made.source.is_rigged
    assert flatten(made.source).positions == pytest.approx(flatten(character).positions, abs=1e-6)
    painted = made.asset(made.entries[-1])
    decal = next(part for part in painted.parts[len(made.source.parts) :] if part.mesh == 0)
    slots = dict(named_references(painted.document["materials"][decal.material]))
    assert slots["normalTexture"] == {"index": 0, "texCoord": 2}
    assert np.isin(decal.attributes["TEXCOORD_2"], character.parts[0].attributes["TEXCOORD_0"]).all()
    for entry in made.entries:
        assert mien.load(tmp_path / f"out/whole/{entry.id}.glb").triangle_count == made.asset(entry).triangle_count
    for kind in ("simp", "jpg"):
        assert_valid(tmp_path / f"out/whole/{CHEEK}-{kind}-2.glb")


def test_vertex_colours_are_kept_and_a_missing_texture_is_reported(make, face):
    sheet = sheet_of(face, 9, bulge=0.5, COLOR_0=np.tile((0.2, 0.4, 0.6), (81, 1)))
    with pytest.warns(MienWarning, match="compression and blur: there is no colour texture"):
        made = make(sheet)
    assert tuple(entry.distortion for entry in made.entries) == SHAPES
    for entry in made.entries:
        assert np.abs(flatten(made.asset(entry)).colours - (0.2, 0.4, 0.6, 1)).max() < 1e-5
    with pytest.raises(InputError, match="no colour texture for blur"):
        make(sheet, distortions="blur")


def test_a_stimulus_that_changes_nothing_is_left_out(make, face):
    with pytest.warns(MienWarning, match="left out 3 stimuli"):  # a plane is as smooth and as simple as can be
        made = make(sheet_of(face, image=np.full((128, 128, 3), 99, np.uint8)), distortions=(*SHAPES, "blur"))
    assert [entry.distortion for entry in made.entries] == ["noise"]


def test_random_points_lie_on_the_face_and_follow_the_seed(make, small, face):
    first, again, other = (
        make(small, name, points=None, random=3, distortions="noise", seed=seed)
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert [(entry.part, entry.side) for entry in first.entries] == [("p0", ""), ("p1", ""), ("p2", "")]
    assert (first.folder / MANIFEST).read_bytes() == (again.folder / MANIFEST).read_bytes()
    for name, centre in first.centres.items():
        assert lengths(face.points - centre).min() < 1.25 * first.radius
        assert (centre != other.centres[name]).any()


def test_threads_get_the_same_heads(stimuli):
    def glb(entry):
        return mien.asset.encode(stimuli.asset(entry), "a.glb")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(glb, stimuli.entries)) == list(map(glb, stimuli.entries))


def test_earlier_stimuli_are_replaced_and_nothing_else(make, small, copy):
    (copy / "changes/mine.npz").write_text("mine")
    make(small, "copy", distortions="jpg")
    assert sorted(file.name for file in (copy / "changes").iterdir()) == [f"{CHEEK}-jpg-2.npz", "mine.npz"]
    with pytest.raises(OutputError, match="is an input"):
        make(copy / "source.glb", "copy")


@pytest.mark.parametrize("name", ["study.sqlite", "sheet.jpg", "source.glb", MANIFEST, "whole/reference.glb"])
def test_answers_and_users_files_are_never_overwritten(make, small, copy, name):
    (copy / name).parent.mkdir(exist_ok=True)
    (copy / name).write_text("mine")
    before = {file: file.read_bytes() for file in copy.rglob("*.*")}
    with pytest.raises(OutputError, match="holds answers" if name == "study.sqlite" else "is your own file"):
        make(small, "copy", whole=True)
    assert {file: file.read_bytes() for file in copy.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade mien"),
        ({"from_world": [1, 2]}, "not a manifest"),
        ({"stimuli": [{"id": "a"}]}, "not a manifest"),
        ({"files": {"../elsewhere": ""}}, "not a manifest"),
    ],
)
def test_a_bad_manifest_is_refused(copy, change, message):
    (copy / MANIFEST).write_text(json.dumps(json.loads((copy / MANIFEST).read_text()) | change))
    with pytest.raises(InputError, match=message):
        open_stimuli(copy)


@pytest.mark.parametrize("spoil", [lambda a: a + 10**6, lambda a: a.astype(object), lambda a: a[:, :2]])
def test_a_bad_change_is_refused(stimuli, copy, spoil):
    entry, buffer = stimuli.entries[0], io.BytesIO()
    arrays = dict(np.load(copy / entry.file))
    np.savez(buffer, **arrays | {"edit/0/triangles": spoil(arrays["edit/0/triangles"])})
    (copy / entry.file).write_bytes(buffer.getvalue())
    with pytest.raises(InputError, match="has changed"):
        open_stimuli(copy)
    manifest = json.loads((copy / MANIFEST).read_text())
    manifest["files"][entry.file] = digest(buffer.getvalue())
    (copy / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="not a stimulus of this head"):
        open_stimuli(copy).asset(entry)


def test_the_command(cli, small_file, tmp_path):
    source, out, page = shutil.copy(small_file, tmp_path / "<b>.glb"), tmp_path / "out", tmp_path / "page.html"
    run = cli("study", "distort", source, "-o", out, "--points", "m2", "--levels", 1, "--json", "--report", page)
    assert (run.code, json.loads(run.out)["stimuli"]) == (0, 5)
    assert "&lt;b&gt;" in page.read_text()
    assert page.read_text().count("<img") == 6
    source.unlink()
    assert open_stimuli(out.rename(tmp_path / "moved")).name == "<b>"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--points nose", "did you mean"),
        ("--levels 3", "is not a level"),
        ("--distortions fog", "is not a distortion"),
        ("--distortions ,", "no distortion is named"),
        ("--random 0", "ask for 1 to"),
        ("--random 2 --points eye", "not both"),
        ("--seed -1", "from 0 up"),
        ("--report page.txt", "end the name in"),
    ],
)
def test_bad_options_get_one_line(cli, small_file, tmp_path, options, message):
    run = cli("study", "distort", small_file, "-o", tmp_path / "out", *options.split())
    assert (run.code, len(run.errors), list(tmp_path.iterdir())) == (1, 1, [])
    assert message in run.errors[0]


def test_a_real_scan(tmp_path):
    distort(shared("heads/perry-smith.glb"), tmp_path, points="nose_tip", levels=2)
    made = open_stimuli(tmp_path)
    assert len(made.entries) == 5
    for entry in made.entries:
        assert_local(made, entry)


@pytest.mark.parametrize("seed", range(4))
def test_splitting_and_flipping_keep_a_flat_mesh_whole(seed):
    random, (points, triangles) = np.random.default_rng(seed), grid(6)
    points = points * (1, 1, 0) + random.uniform(-0.02, 0.02, points.shape) * np.ptp(points) * (1, 1, 0)
    split = split_edges(points, triangles, np.arange(49), random.random(triangles.shape) < 0.3)
    finer = np.vstack([points, points[split.ends].mean(axis=1)])
    assert np.bincount(split.parents, areas(finer, split.triangles)) == pytest.approx(areas(points, triangles))
    flipped = delaunay(finer, finer, split.triangles, split.sites, triangles[:0])
    assert areas(finer, flipped).sum() == pytest.approx(areas(points, triangles).sum())
    angles = Counter()
    for a, b, c in np.vstack([np.roll(flipped, k, axis=1) for k in range(3)]):
        u, v = finer[a] - finer[c], finer[b] - finer[c]
        angles[frozenset((a, b))] += np.arctan2(np.linalg.norm(np.cross(u, v)), u @ v)
    assert max(angles.values()) < np.pi + 1e-3
    assert len(finer) - len(angles) + len(flipped) == 1  # Euler's formula, which a T-junction would break


def test_perlin_noise_is_smooth_centred_and_one_cycle_long():
    points = np.random.default_rng(0).uniform(-50, 50, (5000, 3))
    values = perlin(points, octaves=2)
    assert abs(values.mean()) < 0.02 < 0.15 < values.std() < np.abs(values).max() < 1.1
    assert np.abs(perlin(points + 1e-3, octaves=2) - values).max() < 0.01
    assert abs(np.corrcoef(values, perlin(points + np.array([2, 0, 0]), octaves=2))[0, 1]) < 0.05
