"""`mien shape register`: the distance to scans, folds, and how far vertices slide. Usage: register.py [face|head]

Nothing here uses the fit's own weights or regions. A scan's face is what shows from the front, within the outline
of its reference landmarks: the shared ones, ICT's 68, or those that `mien landmarks` finds on the avatar.
The avatar is measured without its hair and glasses, and a spoilt ICT head against the whole, clean one.
"""

import sys
import time

import numpy as np
from common import DATA, SCANS, ict_heads, table
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

import mien
from mien.asset import flatten
from mien.asset.formats.build import mesh_asset
from mien.errors import NoFaceError
from mien.face.landmarks.landmark_file import read_landmarks
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import (
    area_vectors,
    areas,
    interpolate,
    lengths,
    smoothstep,
    sum_at,
    transform,
    vertex_normals,
)
from mien.render import Camera, Scene
from mien.shape.registration.fitting import fit_scan
from mien.shape.registration.template import region_of, skin_template

REGION = sys.argv[1] if len(sys.argv) > 1 else "face"
ICT = dict(np.load(DATA / "ict" / "ict.npz"))
HEADS, SEED = 20, 2024
EXPRESSIONS = {
    "eyes closed": {"eyeBlink_L": 1, "eyeBlink_R": 1},
    "mouth open": {"jawOpen": 0.6},
    "smiling": {"mouthSmile_L": 0.8, "mouthSmile_R": 0.8, "jawOpen": 0.15},
}
CORNERS = {
    "outer_eye_right": 36,
    "outer_eye_left": 45,
    "nose_tip": 30,
    "mouth_corner_right": 48,
    "mouth_corner_left": 54,
}


def front_of(surface, face, marks):
    """Points 0.3 mm apart that show from the front within the landmarks' outline."""
    local = surface.moved(face.from_world)
    seen = Scene(local).fragments(Camera(np.array((0, -0.6, 0)), np.eye(3), 3.4, (700, 700)))
    triangle, weights = seen.triangle[seen.covered], seen.weights[seen.covered].astype(float)
    points = interpolate(surface.positions, surface.triangles[triangle], weights)
    flat, outline = (transform(face.from_world, each) for each in (points, marks))
    within = (Delaunay(outline[:, :2]).find_simplex(flat[:, :2]) >= 0) & (flat[:, 2] > outline[:, 2].min())
    return points[within]


def creases(points, triangles):
    """Edges whose two triangles are turned by more than a right angle."""
    normals, owner, count = area_vectors(points, triangles), {}, 0
    for number, (a, b, c) in enumerate(triangles.tolist()):
        for edge in ((a, b), (b, c), (c, a)):
            count += edge[::-1] in owner and normals[owner[edge[::-1]]] @ normals[number] <= 0
            owner[edge] = number
    return count


def measured(fit, truth, face, marks):
    """Both mean distances and the second's 99th percentile in mm; creases; flips against the fit and the scan."""
    scan, triangles = TriangleTree(truth.positions, truth.triangles), fit.triangles
    inner = np.random.default_rng(0).dirichlet(np.ones(3), len(triangles))
    out = scan.closest(interpolate(fit.points, triangles, inner))
    sizes, normals = areas(fit.points, triangles), area_vectors(fit.points, triangles)
    front = front_of(truth, face, marks)
    back = TriangleTree(fit.points, triangles).closest(front).distance * fit.unit
    flipped = (normals * area_vectors(fit.smooth, triangles)).sum(axis=1) <= 0
    against = (normals * area_vectors(truth.positions, out.corners)).sum(axis=1) <= 0
    return (
        np.average(out.distance, weights=sizes) * fit.unit,
        back.mean(),
        np.percentile(back, 99),
        creases(fit.points, triangles),
        flipped.sum(),
        100 * np.average(against, weights=sizes),
    )


def print_row(row, name, results):
    out, back, tail, creased, flipped, against = np.transpose(results)
    means = (f"{values.mean():.2f}" for values in (out, back, tail))
    row(name, *means, int(creased.sum()), int(flipped.sum()), f"{against.mean():.2f}%")


def registered(asset, given=None):
    """The fit, the face, and the seconds that the fit took."""
    face, surface = mien.landmarks(asset, landmarks=given), flatten(asset)
    start = time.perf_counter()
    return fit_scan(surface, region=REGION, landmarks=face), face, time.perf_counter() - start


def spoilt(points, marks, random):
    """An ICT head as scanners give it: (name, the true surface's points, the scan's points, its triangles)."""
    faces, names = ICT["faces"], ICT["expression_names"].tolist()
    centres, skin = points[faces].mean(axis=1), np.isin(ICT["face_material"], ("M_Face", "M_BackHead"))
    yield "as they are", points, points, faces
    yield "0.3 mm of noise", points, points + random.normal(0, 0.3, points.shape), faces
    holes = np.min([lengths(centres - mark) for mark in marks[random.choice(68, 6, replace=False)]], axis=0) < 8
    yield "six holes of 16 mm, no eyeballs", points, points, faces[~holes & skin]
    yield "only 85 mm about the nose tip", points, points, faces[lengths(centres - marks[30]) < 85]
    above = smoothstep(12, 18, points[:, 1:2] - marks[17:27, 1].max())
    yield "under a cap of 12 mm", points, points + 12 * above * vertex_normals(points, faces), faces
    for name, weights in EXPRESSIONS.items():
        posed = points + sum(10 * w * ICT["expression"][names.index(key)].astype(float) for key, w in weights.items())
        yield name, posed, posed, faces


def landing(points, head):
    """Where points lie on ICT's mean head, by way of the nearest skin of one of its heads."""
    skin = ICT["faces"][np.isin(ICT["face_material"], ("M_Face", "M_BackHead"))]
    return TriangleTree(head, skin).closest(points).blend(10 * ICT["vertices"].astype(float))


def averages(values, mean, triangles):
    """By area: over all the vertices, and over the inner face's."""
    sizes = sum_at(triangles, areas(mean, triangles), len(mean))
    inner = lengths(mean - 10 * ICT["vertices"][ICT["landmarks68"][30]]) < 70
    return [f"{np.average(values, weights=weights):.2f}" for weights in (sizes, sizes * inner)]


def spreads(landings, triangles):
    """The root mean square distance from each vertex's mean landing."""
    return averages(np.sqrt(landings.var(axis=0, ddof=1).sum(axis=1)), landings.mean(axis=0), triangles)


def real(row):
    for file in (*SCANS, DATA / "heads" / "avatar.glb"):
        fit, face, _ = registered(asset := mien.load(file))
        given = file.with_suffix(".landmarks.json")
        marks = np.array(list(read_landmarks(given)[0].values())) if given.exists() else face.points
        surface = flatten(asset)
        worn = [
            index
            for index, (_, node) in enumerate(asset.instances())
            if asset.document["nodes"][node].get("name", "").endswith(("Hair", "Glasses"))
        ]
        print_row(row, file.name, [measured(fit, surface.only(~np.isin(surface.pieces, worn)), face, marks)])


def synthetic(row):
    random, results, landings, first, times, unfound = np.random.default_rng(SEED), {}, {}, [], [], []
    for asset, marks in ict_heads(HEADS, SEED):
        for name, truth, points, faces in spoilt(flatten(asset).positions, marks, random):
            turn = np.eye(4)
            turn[:3, :3] = Rotation.random(rng=random).as_matrix()
            truth = transform(turn, truth)
            if name != "as they are" and len(results.get(name, ())) >= HEADS // 4:
                continue
            scan, corners = mesh_asset(transform(turn, points), faces), truth[ICT["landmarks68"]]
            try:
                fit, face, seconds = registered(scan)
            except NoFaceError:
                unfound.append(name)
                fit, face, seconds = registered(scan, {key: corners[k] for key, k in CORNERS.items()})
            whole = flatten(mesh_asset(truth, ICT["faces"]))
            results.setdefault(name, []).append(measured(fit, whole, face, corners))
            landings.setdefault(name, []).append(landing(fit.points, truth))
            if name == "as they are":
                times.append(seconds)
                first.append(
                    landing(
                        skin_template().subdivision[region_of(REGION).used] @ face.fitted[skin_template().used], truth
                    )
                )
    for name, each in results.items():
        print_row(row, f"{len(each)} ICT heads, {name}", each)
    sliding(landings, np.array(first), fit.triangles)
    print(f"\nNo face was found, and five landmarks were given: {unfound}")
    print(f"Median time beyond finding the face: {np.median(times):.2f} s")


def sliding(landings, first, triangles):
    plain = np.array(landings.pop("as they are"))
    row = table("Sliding on ICT heads, mm", "Whole region", "Within 70 mm of the nose tip")
    row("Spread over people: the fit of `mien landmarks`", *spreads(first, triangles))
    row("Spread over people: registered", *spreads(plain, triangles))
    for name, each in landings.items():
        shift = lengths(each - plain[: len(each)]).mean(axis=0)
        row(f"Shift within a person: {name}", *averages(shift, plain.mean(axis=0), triangles))


def main():
    row = table(
        "Scan", "Result to scan, mm", "Scan's face to result, mm", "Its 99th percentile",
        "Creases", "Flips against the smooth fit", "Area that opposes the nearest scan triangle",
    )  # fmt: skip
    real(row)
    synthetic(row)


if __name__ == "__main__":
    main()
