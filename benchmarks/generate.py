"""How long heads with 256² portraits take, and how far apart they are. Usage: generate.py [HEADS]"""

import sys
import tempfile

import numpy as np
from common import run_mien, seconds, table
from scipy.spatial import KDTree

from mien.curate import generate
from mien.curate.gen_sampling import draw_sliders, visible_axes
from mien.face.head import head_model
from mien.jit import threads


def main(count):
    with tempfile.TemporaryDirectory() as folder:
        generate(f"{folder}/warm", count=1)  # compiles the kernels, if this machine has not yet
        library = seconds(generate, f"{folder}/library", count=count, jobs=threads(), repeats=1)
        whole = seconds(run_mien, "curate", "generate", "-n", count, "-o", f"{folder}/command", repeats=1)
    table("Heads", "Cores", "Library, s", "Whole command, s")(f"{count:,}", threads(), f"{library:.1f}", f"{whole:.1f}")

    model = head_model()
    prior, axes = model.prior, 1000 * visible_axes(model, model.prior)
    row = table("Sliders", "Closest pair, mm", "Median to nearest, mm", "Mean from average, mm", "Farthest, mm")
    plain = np.array([prior.sample(seed) for seed in range(count)])
    for name, sliders in (("Plain draws", plain), ("Generated", draw_sliders(model, prior, count))):
        points = (sliders - prior.mean) @ axes
        nearest, radii = KDTree(points).query(points, 2)[0][:, 1], np.linalg.norm(points, axis=1)
        row(name, *(f"{value:.2f}" for value in (nearest.min(), np.median(nearest), radii.mean(), radii.max())))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
