"""The figures of docs/evaluation.md: `python benchmarks/evaluation.py [conformance] [refit] [speed] [tables]`."""

import csv
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import DATA, run_mien, seconds, table

from mien import quality
from mien.quality.pose import iso_pose, iso_score, pose_model
from mien.quality.shots import plan_shots
from mien.tables import encode_csv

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


def speed(identities=40):
    """The whole command, storing its images."""
    row = table("Command", "Images", "Images a second", "Images a CPU second")
    with tempfile.TemporaryDirectory() as folder:
        run_mien("quality", "synth", "-o", Path(folder, "warm"), "-n", 1, "--grid", 1)
        for at, words in enumerate(((), ("--jobs", 1))):
            start, before = time.perf_counter(), sum(os.times()[2:4])
            run_mien("quality", "synth", "-o", Path(folder, str(at)), "-n", identities, *words)
            wall, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - before
            count = len(read(Path(folder, str(at), "labels.csv")))
            row(" ".join(map(str, ("synth", *words))), count, f"{count / wall:.0f}", f"{count / cpu:.0f}")


def tables(identities=1000):
    """`fit` and `edc` on made-up tables of the paper's size."""
    random, shots = np.random.default_rng(0), plan_shots(12, 55, 44, 0)
    expected = pose_model("cognitec").quality(*np.transpose([(shot.yaw, shot.pitch) for shot in shots])) / 50 - 1
    labels, pairs = [], []
    for person in range(identities):
        names = [f"{person}/{shot.name}.jpg" for shot in shots]
        labels += [{"file": name, "yaw": s.yaw, "pitch": s.pitch} for name, s in zip(names, shots, strict=True)]
        values = (expected - 0.2 * random.random(len(shots))).tolist()
        pairs += [{"a": names[0], "b": b, "similarity": value} for b, value in zip(names[1:], values[1:], strict=True)]
    row = table("Command", "Pairs", "Seconds")
    with tempfile.TemporaryDirectory() as folder:
        given = []
        for flag, rows in (("pairs", pairs), ("quality", labels)):
            (file := Path(folder, f"{flag}.csv")).write_bytes(encode_csv(list(rows[0]), rows))
            given += [f"--{flag}", file]
        for command, output in (("fit", "model.json"), ("edc", "curves.png")):
            taken = seconds(run_mien, "quality", command, *given, "-o", Path(folder, output), repeats=1)
            row(command, f"{len(pairs):,}", f"{taken:.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (conformance, refit, speed, tables)}
    for name in sys.argv[1:] or parts:
        parts[name]()
