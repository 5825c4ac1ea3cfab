"""`shape disentangle` on ANSUR II's real measurements, and on generated heads with planted changes."""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import DATA, table

import mien

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from cohorts import people

ATTRIBUTES = ("bmi", "height", "sex")


def ansur(folder):
    source = DATA / "shapes" / "ansur2-heads.csv"
    lines = [
        f"{float(row['weightkg']) * 1e5 / float(row['stature']) ** 2},{row['stature']},{row['Gender']}"
        for row in csv.DictReader(source.read_text().splitlines())
    ]
    (folder / "ansur.csv").write_text("\n".join([",".join(ATTRIBUTES), *lines]))
    row = table(
        "ANSUR II: target", "P: target r", "P: worst bias r", "Regression: target r", "Regression: worst bias r"
    )
    for target in ATTRIBUTES:
        options = {"attributes": folder / "ansur.csv", "exclude": "age,stature,weightkg,neckcircumference"}
        found = mien.shape.disentangle(source, target=target, bias=[a for a in ATTRIBUTES if a != target], **options)
        row(target, *(f"{r:.3f}" for one in found.results for r in (one["target_r"], max(one["bias_r"].values()))))


def planted(folder):
    """Each change's share of what was planted for BMI, and how much of the change planted for height it holds."""
    row = table(
        "1,000 generated heads", "Vector", "BMI's change, recovered", "Height's change, in cm for each BMI point"
    )
    for seed in (1, 2, 3):
        crowd = people(1000, seed)
        heads, attributes = crowd.write(folder / str(seed))
        found = mien.shape.disentangle(heads, attributes=attributes, target="bmi", bias="height,sex")
        for name in "PT":
            change = found.changes[name].offsets / np.diff(found.changes[name].ends)
            shares = (np.vdot(change, crowd.planted[a]) / np.square(crowd.planted[a]).sum() for a in ATTRIBUTES[:2])
            row(f"seed {seed}", name, *(f"{share:.2f}" for share in shares))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        ansur(Path(scratch))
        planted(Path(scratch))
