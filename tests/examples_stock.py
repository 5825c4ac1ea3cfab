"""The files that the docs' examples name, all small and made from the bundled head."""

import shutil

import numpy as np
from clips import write_clip
from photo_sets import shoot, write_transforms
from PIL import Image
from test_evaluation_sets import network_file
from test_serve import pictures

import mien
from mien.asset.formats.build import mesh_asset
from mien.face.landmarks.points import NAMES
from mien.face.synthesis.portraits import Setting, Studio, sitter

SMILE = {"mouthSmileLeft": 1, "mouthSmileRight": 1}


def stock(folder, head):
    """Fill `folder` with the files. `head` is the bundled head with its texture."""
    model = mien.head_model()
    _meshes(folder, head, model)
    _photos(folder)
    _cohort(folder)
    _landmarks(folder, model)
    network_file(folder / "arcface.onnx")
    pictures(folder / "lods")
    mien.curate.generate(folder / "heads", count=12, pixels=64)
    return folder


def _meshes(folder, head, model):
    for name in ("head.glb", "scan.obj", "other-tool.glb", "characters/anna.glb", "scans/000.ply", "our-elves/a.glb"):
        mien.save(head, folder / name)
    mien.save(model.asset(rigged=True), folder / "rig.glb")
    mien.save(mien.splat(head, count=500, steps=0, saliency="uniform"), folder / "head.ply")
    write_transforms(folder / "capture", shoot(head))
    shapes = {"generic_neutral_mesh": model.shape(), "identity000": model.shape({"age": 1})}
    for name, vertices in (shapes | {name: model.shape(None, {name: 1}) for name in SMILE}).items():
        mien.save(model.asset(vertices), folder / "ICT-FaceKit" / f"{name}.obj")


def _photos(folder):
    """Twelve people at rest in cast/, and six of them with smiles and turns in photos/."""
    studio, lines = Studio(), ["file,identity,category"]
    (folder / "cast").mkdir()
    for person in range(12):
        who = sitter(person)
        neutral = studio.scene(who)
        Image.fromarray(studio.photograph(neutral, Setting(), 160)).save(folder / "cast" / f"{person}.jpg")
        if person < 6:
            (folder / "photos" / str(person)).mkdir(parents=True)
            turns = [("neutral", neutral, angles) for angles in ((0, 0), (25, 10), (-35, -10), (15, -20), (-20, 20))]
            for number, (category, scene, angles) in enumerate([*turns, ("happy", studio.scene(who, SMILE), ())]):
                name = f"photos/{person}/{number}.jpg"
                Image.fromarray(studio.photograph(scene, Setting(*angles), 160)).save(folder / name)
                lines.append(f"{name},{person},{category}")
    (folder / "labels.csv").write_text("\n".join(lines))
    for name, number in (("photo", 1), ("neutral", 0), ("smile", 5)):
        shutil.copy(folder / "photos" / "0" / f"{number}.jpg", folder / f"{name}.jpg")
    write_clip(folder / "talk.mp4", [np.asarray(Image.open(folder / f"{name}.jpg")) for name in ("neutral", "smile")])


def _cohort(folder, count=36):
    """Registering every person would take a minute, so register one and make the others by bending that result."""
    mien.shape.register(folder / "scans", folder / "registered")
    (part,), random = mien.load(folder / "registered" / "000.ply").parts, np.random.default_rng(0)
    points, lines = part.attributes["POSITION"], ["id,bmi,height,sex"]
    waves = np.sin(points @ random.normal(0, 25, (3, 8)))
    for person, weights in enumerate(random.normal(0, 1, (count, 8, 3))):
        if person:
            bent = mesh_asset(points + 0.0005 * waves @ weights, part.triangles)
            mien.save(bent, folder / "registered" / f"{person:03}.ply")
        lines.append(f"{person:03},{25 + 3 * weights[0, 0]:.2f},{170 + 8 * weights[1, 1]:.1f},{'fm'[person % 2]}")
    (folder / "people.csv").write_text("\n".join(lines))


def _landmarks(folder, model):
    shapes = np.array([model.landmarks.on(model.shape(model.prior.sample(seed))) for seed in range(12)])
    for name, axes in (("scans.csv", "xyz"), ("points.csv", "xy")):
        header = ",".join(f"{point}_{axis}" for point in NAMES for axis in axes)
        rows = 1000 * shapes[..., : len(axes)].reshape(len(shapes), -1)
        np.savetxt(folder / name, rows, "%.2f", ",", header=header, comments="")
