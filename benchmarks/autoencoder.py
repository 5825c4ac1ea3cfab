"""The mesh autoencoder: `python benchmarks/autoencoder.py [speed] [errors] [plain] [attributes] [sizes]`.

The heads are ICT-FaceKit's. Each part but the first takes some minutes on one core.
"""

import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import torch
from common import DATA, seconds, table
from scipy.spatial.transform import Rotation
from sklearn.linear_model import LinearRegression

from mien.geometry.measure import smoothstep, vertex_normals
from mien.shape import train
from mien.shape.autoencoder.hierarchy import coarser, hierarchy
from mien.shape.autoencoder.network import SpiralNet
from mien.shape.data.meshes import Meshes
from mien.shape.data.procrustes import centroid_sizes, onto

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from plain_spirals import PlainSpirals, disagreement, outputs_and_gradients

# Whether the necks turn, and how many people there are. CoMA, the paper's set, has twelve.
SETS = {"expressions": (False, None), "and turned necks": (True, None), "the same of 12 people": (True, 12)}


@cache
def ict(full):
    """In millimetres, and unless `full` with about 5,000 of its vertices."""
    model = np.load(DATA / "ict" / "ict.npz")
    kept, triangles = (slice(None), model["faces"]) if full else coarser(model["vertices"], model["faces"], 9750)
    shapes = {
        name: 10 * model[name][..., kept, :].astype(np.float32) for name in ("vertices", "identity", "expression")
    }
    return shapes | {"triangles": triangles, "landmarks": 10 * model["vertices"][model["landmarks68"]]}


def heads(count, random, full=False, people=None):
    """Each is another person, or one of so many `people`, with about a sixth of the expressions at some strength."""
    model = ict(full)
    identity = random.standard_normal((count, len(model["identity"])), np.float32)
    identity = identity[np.arange(count) % (people or count)]
    strengths = random.random((2, count, len(model["expression"])), np.float32)
    faces = np.tensordot(strengths[0] * (strengths[1] < 1 / 6), model["expression"], 1)
    return model["vertices"] + np.tensordot(identity, model["identity"], 1) + faces


def turned(points, random):
    """The neck bends by up to 45° of yaw, 25° of pitch and 15° of roll, and the shoulders stay."""
    rest, chin = ict(False)["vertices"], ict(False)["landmarks"][8]
    pivot = np.array([0, chin[1], chin[2] - 100])
    share = smoothstep(-50, 10, (rest - pivot) @ (0, 1, 0.5))[:, None]
    turns = Rotation.from_euler("yxz", random.uniform(-1, 1, (len(points), 3)) * (45, 25, 15), degrees=True)
    for shape, turn in zip(points, turns.as_rotvec(), strict=True):
        shape[:] = Rotation.from_rotvec(share * turn).apply(shape - pivot) + pivot
    return points


def as_meshes(points, full=False):
    points = onto(points, points.mean(axis=0), scale=False)
    return Meshes(list(map(str, range(len(points)))), [], points, ict(full)["triangles"], centroid_sizes(points), {})


def speed():
    points, triangles = ict(False)["vertices"], ict(False)["triangles"]
    network = SpiralNet(levels := hierarchy(points, triangles), 16)
    network.randomise(0)
    forms, adam = (PlainSpirals(network, levels), network), torch.optim.Adam(network.parameters(), 1e-4)
    shapes = torch.randn(32, len(points), 3, generator=torch.Generator().manual_seed(0))
    plain, fused = (outputs_and_gradients(form, network, shapes) for form in forms)

    def step(form):
        outputs_and_gradients(form, network, shapes)
        adam.step()

    slow, fast = np.median([[seconds(step, form, repeats=3) for form in forms] for _ in range(3)], axis=0)
    row = table("Vertices", "Threads", "Plain step, s", "Fused step, s", "Faster", "Outputs differ", "Gradients differ")
    gaps = (f"{disagreement(fused[part], plain[part]):.0e}" for part in (slice(1), slice(1, None)))
    row(len(points), torch.get_num_threads(), f"{slow:.3f}", f"{fast:.3f}", f"{slow / fast:.1f}×", *gaps)


def compare(cases, **options):
    row = table("Heads", "Meshes", "Vertices", "Network", "Best epoch", "CPU seconds", "Error, mm", "PCA, mm", "Ratio")
    for name, count, full in cases:
        bent, people = SETS[name]
        points = heads(count, random := np.random.default_rng(1), full, people)
        meshes, start = as_meshes(turned(points, random) if bent else points, full), time.process_time()
        found = train(meshes, **options)
        ours, theirs = found["error_mm"], found["pca_error_mm"]
        row(
            name, count, found["vertices"], found["network"],
            f"{found['best_epoch']} of {found['epochs']}", f"{time.process_time() - start:.0f}", f"{ours:.3f}",
            f"{theirs:.3f}", f"{ours / theirs:.2f}",
        )  # fmt: skip


def errors():
    compare([(name, 1000, False) for name in SETS])


def plain():
    compare([(name, 1000, False) for name in SETS], plain=True, epochs=50)


def sizes():
    compare([*((name, 50, False) for name in SETS), ("expressions", 500, True)])


def planted(count, random):
    """Heads whose `target` shows only as a swelling of the cheeks, and goes with a `bias` that widens the head."""
    model, points = ict(False), heads(count, random)
    bias, own, noise = random.standard_normal((3, count))
    target, rest = 0.5 * bias + np.sqrt(0.75) * own, model["vertices"]
    cheeks = model["landmarks"][[[2, 31, 41], [14, 35, 46]]].mean(axis=1)
    swelling = np.exp(-((rest - cheeks[:, None]) ** 2).sum(axis=2) / (2 * 15**2)).sum(axis=0)
    points += np.multiply.outer(target + 0.5 * noise, swelling[:, None] * vertex_normals(rest, model["triangles"]))
    points += np.multiply.outer(bias, rest * (0.03, 0, 0))
    return as_meshes(points), target, bias


def attributes(count=1000, epochs=10):
    """The best linear reading of the latents that ignores the bias, fitted without the held-out heads."""
    meshes, target, bias = planted(count, random := np.random.default_rng(2))
    row = table("Trained with", "Target's r", "Bias's r", "Error, mm", "PCA, mm")
    for name, values in (
        ("no attributes", None),
        ("the target", target),
        ("a shuffled target", random.permutation(target)),
    ):
        with tempfile.TemporaryDirectory() as folder:
            given = {} if values is None else {"attributes": Path(folder) / "a.csv", "target": "t", "bias": "s"}
            if given:
                columns = np.c_[np.arange(count), values, bias]
                np.savetxt(given["attributes"], columns, "%d,%f,%f", header="id,t,s", comments="")
            found = train(meshes, hold_out=0.2, epochs=epochs, **given)
        latents, held, values = found.model.latents, found.model.held_out, target if values is None else values
        read = LinearRegression().fit(latents[~held], np.c_[values, bias][~held]).predict(latents)
        reading = read[:, 0] - LinearRegression().fit(read[~held, 1:], read[~held, 0]).predict(read[:, 1:])
        figures = (
            *np.corrcoef([reading[held], values[held], bias[held]])[0, 1:],
            found.errors.mean(),
            found.pca_errors.mean(),
        )
        row(name, *(f"{figure:.3f}" for figure in figures))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("speed", "errors", "attributes"):
        {work.__name__: work for work in (speed, errors, plain, attributes, sizes)}[part]()
