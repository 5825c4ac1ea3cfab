"""Scaling against FaceMap's published tables, and active sampling: its time, and its gain with simulated observers."""

import csv
import sys

import numpy as np
from common import DATA, seconds, table

from mien import study
from mien.perception.facemap.table import FACEMAP
from mien.study.analysis.jods import read_jods
from mien.study.analysis.simulation import simulated_trials

FOLDER = DATA / "facemap"
TRIALS = sorted(FOLDER.glob("head?_Experiment_History.csv"))
PUBLISHED = {
    "part": "head-final-joint-jod.csv",
    "level,part": "head-final-level-location-jod.csv",
    "distortion,part": "head-final-perartifact-jod.csv",
    "level,distortion,part": "head-combined-jod-with-levels.csv",
}
PWCMP = {"method": "pwcmp", "outliers": "sum"}


def reproduction():
    row = table("Table", "Conditions", "Largest miss, JOD", "Intervals' mean miss", "Removed")
    for by, name in PUBLISHED.items():
        theirs = {line["condition"]: line for line in csv.DictReader((FOLDER / name).read_text().splitlines())}
        ours = study.scale(TRIALS, by=by, **PWCMP)
        misses = np.abs([[r[k] - float(theirs[r["condition"]][k]) for k in ours.columns[1:]] for r in ours.rows])
        row(by, len(misses), f"{misses[:, 0].max():.6f}", f"{misses[:, 1:].mean():.3f}", ", ".join(ours.removed))
    bundled = zip(csv.DictReader(FACEMAP.read_text().splitlines()), study.map(TRIALS, **PWCMP), strict=True)
    differing = [f"{ours[k]:.2f}" != theirs[k] for theirs, ours in bundled for k in list(ours)[1:]]
    print(
        f"\nCells of the map that differ from the bundled table at two decimals: {sum(differing)} of {len(differing)}"
    )
    print("p:", {line["factor"]: line["p"] for line in study.anova(TRIALS)})


def batches():
    row = table("Work", "Seconds")
    for count, observers in ((195, 31), (2000, 31)):
        random = np.random.default_rng(0)
        trials = simulated_trials(random.uniform(0, 4, count), observers, count - 1, random, active=count < 500)
        _, winners, losers = trials.conditions(["condition"])
        wins = np.zeros((count, count), int)
        np.add.at(wins, (winners, losers), 1)
        row(f"A batch for {count:,} conditions after {len(trials):,} trials", f"{seconds(study.next_batch, wins):.4f}")


def sampling():
    facemap = read_jods(FOLDER / PUBLISHED["level,distortion,part"])
    truths = {"FaceMap's": [*facemap.values(), *[facemap["0_ref_ref"]] * 4], "Even over 8 JODs": np.linspace(0, 8, 195)}
    row = table("True scores", "Error, JOD", "Random pairs'", "Ratio", "Slope", "Coverage")
    for name, truth in truths.items():
        (found,) = study.simulate(truth, observers=[31], runs=20)["results"]
        errors = found["error"], found["random_error"], found["error"] / found["random_error"], found["slope"]
        row(name, *(f"{value:.3f}" for value in errors), f"{found['coverage']:.1%}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("reproduction", "batches", "sampling"):
        globals()[part]()
