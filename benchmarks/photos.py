"""Pose and neutrality on real photos and on renders.

Real people are read by networks that have not seen them: run `scripts/train_reader.py DATA 4` first.
"""

import csv
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from common import DATA, table
from ict import ict_portrait
from scipy.stats import mannwhitneyu

import mien
from mien.face.photo_fit import regressor as reader
from mien.quality.pose_neutrality.neutrality import neutrality


@contextmanager
def network(path):
    bundled, reader.WEIGHTS = reader.WEIGHTS, path
    reader.weights.cache_clear()
    yield set(reader.weights()["left_out"])
    reader.WEIGHTS = bundled
    reader.weights.cache_clear()


def measures(photo):
    try:
        fit = mien.fit_photo(photo)
    except mien.MienError:
        return [np.nan] * 4
    return fit.yaw, fit.pitch, fit.roll, neutrality(fit.expression)


def held_out(name, measure=measures):
    """A set's labels by column, and each photo's measures."""
    rows, found = list(csv.DictReader((DATA / name / "labels.csv").read_text().splitlines())), {}
    for path in sorted(Path(__file__).with_name("held-out").glob("?.npz")):
        with network(path) as people:
            found |= {row["file"]: measure(DATA / name / row["file"]) for row in rows if row["identity"] in people}
    assert len(found) == len(rows), __doc__
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}, np.array(
        [found[row["file"]] for row in rows]
    )


def auc(higher, lower):
    return mannwhitneyu(higher, lower).statistic / len(higher) / len(lower)


def pose():
    labels, found = held_out("pointing04")
    told, seen = np.c_[labels["pan_deg"], labels["tilt_deg"]].astype(float), np.isfinite(found[:, 0])
    near = (np.abs(told) <= (45, 30)).all(axis=1) & seen
    people = [near & (labels["identity"] == person) for person in set(labels["identity"])]
    print(
        f"Pointing'04: found {seen.mean():.1%}; yaw error {np.abs(found[near, 0] - told[near, 0]).mean():.1f}°; ",
        end="",
    )
    print(f"pitch correlation {np.mean([np.corrcoef(found[own, 1], told[own, 1])[0, 1] for own in people]):.3f}")
    random, row = np.random.default_rng(1), table("ICT renders", "Scored", "Yaw error", "Pitch error", "Roll error")
    for low, high, count in ((0, 45, 300), (45, 60, 80), (60, 75, 80), (75, 100, 80)):
        true = random.uniform((low, -30, -10), (high, 30, 10), (count, 3))
        true[::2, 0] *= -1
        photos = (ict_portrait(1000 + k, yaw=y, pitch=p, roll=r, grey=k % 4 < 2) for k, (y, p, r) in enumerate(true))
        misses = np.abs(np.array(list(map(measures, photos)))[:, :3] - true)
        misses = misses[np.isfinite(misses[:, 0])]
        row(
            f"yaw {low}° to {high}°",
            f"{len(misses) / count:.0%}",
            *(f"{m.mean():.1f}°" if len(m) else "" for m in misses.T),
        )


def expression():
    labels, found = held_out("london")
    score, calm, front = found[:, 3], labels["expression"] == "neutral", labels["view"] == "front"
    gap = score[calm].mean() - score[~calm].mean()
    print(f"\nLondon: AUC {auc(score[calm & front], score[~calm & front]):.3f} in front, ", end="")
    print(f"{auc(score[calm & ~front], score[~calm & ~front]):.3f} at three quarters; neutral minus smiling {gap:.1f}")
    row = table(
        "Group", "Neutral photos", "Neutral", "Smiling", "Under the highest group of five people or more, of the gap"
    )
    for column in ("gender", "ethnicity", "view"):
        groups = {name: labels[column] == name for name in sorted(set(labels[column]))}
        best = max(score[calm & own].mean() for own in groups.values() if len(set(labels["identity"][own])) >= 5)
        for name, own in groups.items():
            means = score[calm & own].mean(), score[~calm & own].mean()
            row(name, (calm & own).sum(), *(f"{mean:.1f}" for mean in means), f"{(best - means[0]) / gap:.0%}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("pose", "expression"):
        globals()[part]()
