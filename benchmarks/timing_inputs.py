"""The inputs of timing.py, from the bundled head and seeded generators. Delete `.timing_cache` to make them anew."""

import http.client
import json
import shutil
import sys
from contextlib import closing
from functools import wraps
from itertools import product
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
from common import subdivided
from scipy.special import ndtr

import mien
from mien.curate import server as curate_live
from mien.expression.action_units import shapes_of
from mien.expression.categories import CATEGORIES
from mien.face.photo_fit.angles import rotation_of
from mien.face.synthesis.portraits import Setting, Studio, sitter
from mien.io.images import encode_image
from mien.io.tables import encode_csv
from mien.names import NAMES
from mien.quality.pose_neutrality.pose import pose_model
from mien.quality.recognition.pose_grid import plan_shots
from mien.shape.data.landmark_tables import LandmarkTable, encode_landmark_table
from mien.study.analysis.codes import DISTORTIONS, PARTS, REFERENCE

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from clips import write_clip
from cohorts import people
from panels import simulated_panel

CACHE = Path(__file__).resolve().with_name(".timing_cache")


def kept(make):
    """`make(folder, ...)` fills a folder. The result takes the other arguments, and gives that folder."""

    @wraps(make)
    def folder_for(*arguments):
        folder = CACHE / "-".join(map(str, (make.__name__, *arguments)))
        if not folder.exists():
            shutil.rmtree(partial := folder.with_name(f"{folder.name}.partial"), ignore_errors=True)
            partial.mkdir(parents=True)
            make(partial, *arguments)
            partial.rename(folder)
        return folder

    return folder_for


def write_table(path, rows):
    path.write_bytes(encode_csv(list(rows[0]), rows))


@kept
def heads(folder, triangles):
    """head.glb, .obj and .ply with about so many triangles, and lod.glb with a twentieth."""
    head = mien.demo_head()
    while head.triangle_count < 0.9 * triangles:
        head = subdivided(head)
    if head.triangle_count > 1.1 * triangles:
        head = mien.lod(head, triangles=triangles, saliency="uniform")
    for ending in ("glb", "obj", "ply"):
        mien.save(head, folder / f"head.{ending}")
    mien.save(mien.lod(head, ratio=0.05), folder / "lod.glb")


@kept
def textured(folder, side):
    mien.save(mien.demo_head(texture_size=side), folder / "head.glb")


@kept
def rigs(folder, rounds):
    rig = mien.head_model().asset(texture=mien.demo_head(texture_size=512).images[0], rigged=True)
    for _ in range(rounds):
        rig = subdivided(rig)
    mien.save(rig, folder / "rig.glb")


@kept
def stimuli(folder, points):
    mien.study.distort(heads(40_000) / "head.glb", folder, points=",".join(list(PARTS.values())[:points]))


def answer_trials(url, people, each, *, named=False, media=True):
    """As the pages do: join, and then fetch each trial's media and answer it. Without `media`, only fill the store."""
    random = np.random.default_rng(0)
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:

        def call(path, body=None):
            headers = {"Authorization": f"Bearer {person:032}", "Content-Type": "application/json"}
            connection.request(*(("GET", path, None) if body is None else ("POST", path, json.dumps(body))), headers)
            data = (response := connection.getresponse()).read()
            assert response.status == 200, data
            if not media:
                connection.close()
            return data if body is None else json.loads(data)

        for person in range(people):
            state = call("/api/join", {"name": f"proxy {person}" if person else "expert"} if named else {})
            for _ in range(each):
                ticket, slots = (state["next"][0], 1) if named else map(state["next"][0].get, ("ticket", "slots"))
                for slot in range(slots * media):
                    call(f"/media/{ticket}/{slot}")
                state = call("/api/answer", {"ticket": ticket, "answer": int(random.integers(2)), "milliseconds": 900})


@kept
def observed(folder, observers):
    """A study of twenty pictures, with 50 answers by each observer."""
    for grey in range(20):
        (folder / f"grey{grey}.png").write_bytes(encode_image(np.full((16, 16, 3), grey / 20)))
    with mien.study.serving(folder, port=0, trials=50, training=0, sampler="random") as address:
        answer_trials(address.url, observers, 50, media=False)


@kept
def generated(folder, count):
    mien.curate.generate(folder, count=count, pixels=64)


@kept
def rated(folder, raters):
    shutil.copytree(generated(200) / "portraits", folder / "portraits")
    with curate_live.serving(folder, port=0) as address:
        answer_trials(address.url, raters, 50, named=True, media=False)


@kept
def trials(folder, observers):
    """FaceMap's design: each observer judges 250 pairs among its 191 conditions."""
    random, factors = np.random.default_rng(0), ("part", "distortion", "level")
    conditions = [(REFERENCE, REFERENCE, 0), *product(PARTS, DISTORTIONS, (1, 2))]
    jods, rows = -random.random(len(conditions)) * [level for *_, level in conditions], []
    for observer in np.arange(observers).repeat(250):
        pair = random.choice(len(conditions), 2, replace=False)
        sides = {
            f"{f}_{s}": v for s, k in zip("AB", pair, strict=True) for f, v in zip(factors, conditions[k], strict=True)
        }
        chosen = random.random() < ndtr(np.subtract(*jods[pair]) / 1.4826)
        rows.append({"observer": int(observer) + 1, **sides, "is_A_selected": int(chosen)})
    write_table(folder / "trials.csv", rows)


@kept
def photos(folder, count, calm):
    """Ten 512² photos of each person, with labels. Unless `calm`, heads turn and half smile. Five people repeat."""
    studio, random, files, rows = Studio(), np.random.default_rng(0), [], []
    smile = shapes_of(dict.fromkeys(CATEGORIES["happy"][0], 0.9))
    for k in range(count):
        smiling = k % 2 and not calm
        if k < 50:
            scene = studio.scene(sitter(k // 10), smile if smiling else None)
            picture = studio.photograph(scene, Setting(*random.uniform(-1, 1, 2) * ((5, 3) if calm else (25, 12))), 512)
            files.append(encode_image(picture, "JPEG", quality=90))
        rows.append({"file": f"{k}.jpg", "identity": f"p{k // 10}", "category": "happy" if smiling else "neutral"})
        (folder / f"{k}.jpg").write_bytes(files[k % 50] + str(k).encode())  # so that no two files are the same
    write_table(folder / "labels.csv", rows)


@kept
def videos(folder, frames):
    faces = [cv2.imread(str(photos(50, False) / f"{k}.jpg"))[..., ::-1] for k in (0, 1)]

    def frame(k):
        place = cv2.getRotationMatrix2D((0, 0), 5 * np.sin(k / 20), 720 / 512)
        place[0, 2] += 300 + 40 * np.sin(k / 30)
        return cv2.warpAffine(faces[k // 45 % 2], place, (1280, 720))

    write_clip(folder / "clip.mp4", map(frame, range(frames)))


@kept
def scores(folder, identities):
    """pairs.csv and quality.csv over the paper's grid of poses."""
    random, shots = np.random.default_rng(0), plan_shots(12, 55, 44, 0)
    expected = pose_model("cognitec").quality(*np.transpose([(shot.yaw, shot.pitch) for shot in shots])) / 50 - 1
    labels, pairs = [], []
    for person in range(identities):
        names = [f"{person}/{shot.name}.jpg" for shot in shots]
        labels += [{"file": name, "yaw": s.yaw, "pitch": s.pitch} for name, s in zip(names, shots, strict=True)]
        values = (expected - 0.2 * random.random(len(shots))).tolist()
        pairs += [{"a": names[0], "b": b, "similarity": value} for b, value in zip(names[1:], values[1:], strict=True)]
    write_table(folder / "pairs.csv", pairs)
    write_table(folder / "quality.csv", labels)


@kept
def panel(folder, heads, rated):
    simulated_panel(folder, 0, heads=heads, rated=rated, proxies=7, sliders=60)


@kept
def curator(folder):
    mien.curate.train(panel(1000, 200), panel(1000, 200) / "ratings.csv", folder / "model", splits=0)


@kept
def cohort(folder, count):
    """heads/ of one topology, and people.csv."""
    people(count).write(folder)


@kept
def landmarks(folder, count):
    """The 32 points of random heads in random poses: solid.csv, and flat.csv of other heads, without depth."""
    model, random = mien.head_model(), np.random.default_rng(0)
    modes = np.array([model.landmarks.on(offsets) for offsets in model.identity.offsets])
    for name, many, axes in (("solid", 1000, 3), ("flat", count, 2)):
        sliders = np.array([model.prior.sample(seed) for seed in random.integers(2**31, size=many)])
        turns = np.array([rotation_of(*angles) for angles in random.uniform(-1, 1, (many, 3)) * (45, 20, 20)])
        points = 1000 * (model.landmarks.on(model.vertices) + np.tensordot(sliders, modes, 1)) @ turns.mT
        found = LandmarkTable(list(map(str, range(many))), NAMES, points[..., :axes])
        (folder / f"{name}.csv").write_bytes(encode_landmark_table(found))
