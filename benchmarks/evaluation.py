"""The figures of docs/figures.md: `python benchmarks/evaluation.py [conformance] [refit]`."""

import csv
import sys
from pathlib import Path

import numpy as np
from common import DATA, table

from mien import quality
from mien.quality.pose_neutrality.pose import iso_pose, iso_score, pose_model

SCORES, POINTING = DATA / "scores", DATA / "pointing04"


def read(path, **options):
    return list(csv.DictReader(path.read_text().splitlines(), **options))


def conformance():
    """Against what da/sec's code and OFIQ give."""
    gaps = []
    for row in read(SCORES / "edc-expected.csv"):
        settings = {"starting_error": float(row["target_starting_error"]), "limit": float(row["discard_limit"])}
        found = quality.edc(SCORES / "edc-pairs.csv", SCORES / "edc-quality.csv", **settings)
        gaps.append(abs(found.pauc[row["algorithm"]] - float(row["pauc"])))
    same = [
        iso_score(float(row[f"HeadPose{angle}"])) == int(row[f"HeadPose{angle}.scalar"])
        for row in read(SCORES / "ofiq-conformance.csv", delimiter=";")
        for angle in ("Yaw", "Pitch", "Roll")
    ]
    row = table("Check", "Result")
    row(f"{len(gaps)} pAUCs, largest difference", f"{max(gaps):.0e}")
    row("ISO pose scores that agree", f"{sum(same)} of {len(same)}")


def refit():
    """Pointing'04 with dlib's recogniser; each person is scored by a model fitted to the others."""
    labels, pairs = read(POINTING / "labels.csv"), read(POINTING / "pairs.csv")
    person = {Path(label["file"]).name: label["identity"] for label in labels}
    estimated = list(quality.score([POINTING / "images"]))
    instructed = [{"file": label["file"], "yaw": label["pan_deg"], "pitch": label["tilt_deg"]} for label in labels]
    row = table("Angles", "Folds pooled by", "Pairs", "Refitted", "ISO", "ArcFace's model", "Refitted / ISO")
    for name, angles in (("estimated", estimated), ("instructed", instructed)):
        models = {
            own: quality.fit([pair for pair in pairs if person[Path(pair["b"]).name] != own], angles).model
            for own in set(person.values())
        }
        scores = [pose_scores(sample, models[person[Path(sample["file"]).name]]) for sample in angles]
        raw = quality.edc(pairs, scores, starting_error=0.1)  # photos without angles are discarded first
        for pooled, found in (("rank", quality.fit(pairs, angles).held_out), ("raw score", raw)):
            areas = [100 * found.pauc[score] for score in ("refitted", "iso", "arcface")]
            row(name, pooled, found.pairs, *(f"{area:.2f}" for area in areas), f"{areas[0] / areas[1]:.2f}")


def pose_scores(sample, model):
    angles = np.array([sample.get("yaw"), sample.get("pitch")], float)
    scores = {"refitted": model.quality(*angles), "iso": iso_pose(*angles), "arcface": pose_model().quality(*angles)}
    return {"file": sample["file"], **scores}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (conformance, refit)}
    for name in sys.argv[1:] or parts:
        parts[name]()
