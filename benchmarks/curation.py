"""Curation on London's real ratings, its promise with simulated raters, and how far apart generated heads are."""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import DATA, table
from scipy.spatial import KDTree

from mien import curate
from mien.curate.acceptability.comparison import measured, stratified, without
from mien.curate.acceptability.ensembles import Crowd
from mien.curate.acceptability.features import Features, Scaler
from mien.curate.acceptability.gaussian_process import GaussianProcess
from mien.curate.acceptability.ratings import agreement
from mien.curate.generation.sampling import draw_sliders, visible_axes
from mien.face.model.bundled import head_model
from mien.runtime.batch import run_batch
from mien.runtime.jit import threads

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from panels import simulated_panel


def each(function, items):
    outcomes = [outcome for _, outcome in run_batch(function, items, jobs=threads())]
    assert not any(outcome.error for outcome in outcomes), {outcome.error for outcome in outcomes}
    return np.array([outcome.value for outcome in outcomes])


def london_data():
    """20 half-whitened components of the aligned landmarks, and the raters whose best cut accepts 30% to 70%."""
    marks, scores = (
        list(csv.reader((DATA / "london" / f"{n}.csv").read_text().splitlines()))
        for n in ("landmarks_neutral", "ratings")
    )
    shapes = {row[0]: np.array(row[1:], float).reshape(-1, 2) @ (1, 1j) for row in marks[1:]}
    shapes = np.array([shapes[name] - shapes[name].mean() for name in scores[0][1:]])
    mean = shapes[0]
    for _ in range(3):
        shapes *= (shapes.conj() @ mean / (np.abs(shapes) ** 2).sum(axis=1))[:, None]
        mean = shapes.mean(axis=0)
    axes, sizes, _ = np.linalg.svd(np.c_[(shapes - mean).real, (shapes - mean).imag], full_matrices=False)
    cuts = np.array([row[1:] for row in scores[1:]], float)[:, None] > np.arange(1, 7)[:, None]
    votes = cuts[np.arange(len(cuts)), np.abs(cuts.mean(axis=2) - 0.5).argmin(axis=1)]
    return axes[:, :20] * np.sqrt(sizes[:20]), votes[np.abs(votes.mean(axis=1) - 0.5) <= 0.2] * 1.0


def panel(seed, splits=8):
    """(2, 3) mean AUCs with 20 and 81 expert labels: the stacked SVC, the default, and the default with ratings."""
    (values, raters), random, found = london_data(), np.random.default_rng(seed), []
    votes, features = (
        raters[random.choice(len(raters), 8, replace=False)],
        Features([], tuple(map(str, range(20))), values),
    )
    scaled = Scaler.of(features)(features)
    for _ in range(splits):
        test = stratified(votes[0], 21 / 102, random)
        told = without(votes, test, slice(1))
        few = without(told, np.setdiff1d(np.arange(102), stratified(told[0], 20 / 81, random)), slice(1))
        for given in (few, told):
            known = without(given, test)
            best_five, process = agreement(known)[0].argsort().argsort() >= 2, GaussianProcess.learned(scaled, known)
            scores = (
                Crowd("svc", values, known, best_five).scores("ensemble", test),
                *(process.predict(scaled, v, test) for v in (known, given)),
            )
            found.append([measured(own, votes[0, test] == 1)[-1] for own in scores])
    return np.reshape(found, (splits, 2, 3)).mean(axis=0)


def london():
    found, row = (
        each(panel, range(1000, 1240)),
        table("Expert labels", "Paper's ensemble", "Default", "Gain", "Default, proxies rated the faces"),
    )
    for k, labels in enumerate((20, 81)):
        (theirs, ours, told), gains = found[:, k].mean(axis=0), found[:, k, 1] - found[:, k, 0]
        row(
            labels,
            f"{theirs:.3f}",
            f"{ours:.3f}",
            f"{gains.mean():.3f} ± {gains.std() / len(gains) ** 0.5:.3f}",
            f"{told:.3f} ± {found[:, k, 2].std() / len(gains) ** 0.5:.3f}",
        )


def promised(seed):
    with tempfile.TemporaryDirectory() as folder:
        good = simulated_panel(Path(folder), seed, heads=2300, rated=300, proxies=0)[300:]
        curate.train(f"{folder}/heads.csv", f"{folder}/ratings.csv", f"{folder}/model", splits=0)
        accepted = np.array([row["verdict"] == "accept" for row in curate.apply(f"{folder}/model", folder)[300:]])
    return accepted[~good].mean(), accepted[good].mean()


def promise():
    false, true = each(promised, range(1000, 1200)).T
    print(
        f"\n200 runs at a stated 2%: false accepts {false.mean():.2%} "
        f"(90th percentile {np.quantile(false, 0.9):.1%}); good heads accepted {true.mean():.0%}"
    )


def spacing(count=10_000):
    model = head_model()
    prior, axes = model.prior, 1000 * visible_axes(model, model.prior)
    row = table("Sliders", "Closest pair, mm", "Median to nearest, mm", "Mean from average, mm", "Farthest, mm")
    plain = np.array([prior.sample(seed) for seed in range(count)])
    for name, sliders in (("Plain draws", plain), ("Generated", draw_sliders(model, prior, count))):
        points = (sliders - prior.mean) @ axes
        nearest, radii = KDTree(points).query(points, 2)[0][:, 1], np.linalg.norm(points, axis=1)
        row(name, *(f"{value:.2f}" for value in (nearest.min(), np.median(nearest), radii.mean(), radii.max())))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("london", "promise", "spacing"):
        globals()[part]()
