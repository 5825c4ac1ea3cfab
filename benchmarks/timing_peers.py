"""What timing.py sets beside our commands. Most do only the core of the job, and their names say which part."""

import csv
import io
import os
import shutil
import subprocess
import sys
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from peers import GLTFPACK
from PIL import Image

import mien
from mien.asset import flatten
from mien.face.landmarks.points import head_camera
from mien.optimizer.metrics.head_metric import BACK_YAWS, FRONT_YAWS
from mien.render import Scene

PYTHON = shutil.which(os.environ.get("MIEN_PEERS", sys.executable))
PYTHON = PYTHON and Path(PYTHON).absolute()


@dataclass(frozen=True)
class Peer:
    name: str
    prepare: Callable  # imports and sets up, and gives what is to be timed
    program: bool = False

    def ready(self):
        """None if it is not installed."""
        try:
            return self.prepare()
        except ImportError:
            return None


def function(name):
    return lambda prepare: lambda *arguments: Peer(name, partial(prepare, *arguments))


def run(*words):
    subprocess.run(list(map(str, words)), check=True, capture_output=True)


def program(name, job, *arguments):
    """A job of peer_programs.py. The name's first word is the package that it needs."""

    def prepare():
        if PYTHON and not subprocess.run([PYTHON, "-c", f"import {name.split()[0]}"], capture_output=True).returncode:
            return partial(run, PYTHON, Path(__file__).with_name("peer_programs.py"), job, *arguments)

    return Peer(name, prepare, program=True)


def gltfpack(file, *ratios):
    def work():
        for ratio in ratios:
            run("node", GLTFPACK, "-i", file, "-o", "packed.glb", "-noq", "-sv", "-si", ratio)

    name = "gltfpack" if len(ratios) == 1 else "gltfpack for each level, with no judging"
    return Peer(name, lambda: work if shutil.which("node") and GLTFPACK.exists() else None, program=True)


@function("trimesh")
def reading(file):
    import trimesh

    return partial(trimesh.load, file, process=False)


@function("Pillow's Lanczos, and its best JPEG that fits")
def jpeg(file, side, budget):
    (image,) = mien.load(file).images

    def work():
        pixels = Image.open(io.BytesIO(image)).resize((side, side), Image.Resampling.LANCZOS)

        def size(quality):
            pixels.save(buffer := io.BytesIO(), "JPEG", quality=quality, optimize=True)
            return buffer.tell()

        return bisect_right(range(1, 101), budget, key=size)

    return work


@function("flip-evaluator on the finished pictures")
def flip(*files):
    import flip_evaluator

    frame = mien.landmarks(files[0]).from_world
    scenes = [Scene(flatten(mien.load(file)).moved(frame)) for file in files]
    pairs = [[scene.render(head_camera(yaw)).colour for scene in scenes] for yaw in FRONT_YAWS + BACK_YAWS]
    return lambda: [flip_evaluator.evaluate(*pair, "LDR", applyMagma=False) for pair in pairs]


@function("scikit-learn's Bradley-Terry, with no outlier test")
def scaling(file, samples=100):
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression

    def work():
        rows, random = list(csv.DictReader(file.read_text().splitlines())), np.random.default_rng(0)
        names = [[row[f"part_{side}"] + row[f"distortion_{side}"] for side in "AB"] for row in rows]
        sides = np.unique(names, return_inverse=True)[1].reshape(-1, 2)
        who, won = np.array([[row["observer"], row["is_A_selected"]] for row in rows], int).T
        kinds, which = np.unique(np.c_[sides, won], axis=0, return_inverse=True)
        design = sparse.csr_array(
            (np.tile((1.0, -1), len(kinds)), (np.arange(len(kinds)).repeat(2), kinds[:, :2].ravel()))
        )
        for _ in range(samples + 1):
            drawn = np.bincount(random.integers(who.max(), size=who.max()), minlength=who.max())
            LogisticRegression(fit_intercept=False).fit(design, kinds[:, 2], np.bincount(which, drawn[who - 1]))

    return work


def sliders(folder):
    return np.loadtxt(folder / "heads.csv", delimiter=",", skiprows=1, usecols=range(1, 61))


def classifier(folder):
    from sklearn.gaussian_process import GaussianProcessClassifier
    from sklearn.gaussian_process.kernels import Matern

    rows = csv.DictReader((folder / "ratings.csv").read_text().splitlines())
    answers = [int(row["accept"]) for row in rows if row["rater"] == "expert"]
    return GaussianProcessClassifier(1.0 * Matern(8, nu=0.5)).fit(sliders(folder)[: len(answers)], answers)


@function("scikit-learn's Gaussian process, on the expert alone, with no folds")
def learning(folder):
    import sklearn.gaussian_process  # noqa: F401

    return partial(classifier, folder)


@function("scikit-learn's Gaussian process, on the expert alone")
def judging(taught, folder):
    model = classifier(taught)
    return lambda: model.predict_proba(sliders(folder))


@function("trimesh's reader and Procrustes, and scikit-learn's PCA")
def components(folder):
    import trimesh
    from sklearn.decomposition import PCA

    def work():
        shapes = [trimesh.load(file, process=False).vertices for file in sorted(folder.iterdir())]
        aligned = [trimesh.registration.procrustes(shape, shapes[0], reflection=False)[1].ravel() for shape in shapes]
        return PCA(50).fit_transform(np.array(aligned, np.float32))

    return work


@function("scikit-learn's kernel ridge, fitted before on 1,000 shapes")
def lifting(folder):
    from lift import kernel_ridge

    def read(name, axes):
        return np.loadtxt(folder / name, delimiter=",", skiprows=1)[:, 1:].reshape(-1, 32, axes)

    depth = kernel_ridge(read("solid.csv", 3))
    return lambda: depth(read("flat.csv", 2))
