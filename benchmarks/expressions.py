"""Action units and categories on ICT's renders and on London's photos.

Run `scripts/train_units.py DATA held-out` first.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from common import DATA, table
from ict import ict, ict_portrait
from photos import auc

import mien
from mien.expression.action_units import UNITS, shapes_of
from mien.expression.categories import CATEGORIES, category_chances
from mien.expression.reading import network
from mien.expression.reading.features import features_of
from mien.io.stored import network_weights

HELD_OUT, NAMES = Path(__file__).with_name("held-out"), np.array(list(CATEGORIES))


def features(photo):
    fit = mien.fit_photo(photo)
    return features_of(fit.found.image, fit.seen)


def loaded(name):
    return network_weights(HELD_OUT / f"{name}.npz")


def ict_takes(seeds):
    """For each person: the neutral face's features, and rows of features, units and category.

    Each shows the 24 prototypes and 16 random sets of units, at 0.6 to 1, within 15° of yaw and 8° of pitch.
    """
    model, _ = ict()
    lips = model["expression"][:, model["landmarks68"][[62, 66]], 1] @ (1, -1)
    for seed in seeds:
        random, rows = np.random.default_rng([seed, 5]), []

        def take(weights, seed=seed, random=random):
            yaw, pitch = random.uniform(-1, 1, 2) * (15, 8)
            return features(ict_portrait(seed, yaw=yaw, pitch=pitch, expression=weights, grey=seed % 2, pixels=320))

        sets = [(core, name) for name, (core, _) in CATEGORIES.items()]
        for units, name in sets + [(random.choice(list(UNITS), 2, replace=False).tolist(), "") for _ in range(16)]:
            weights = {
                k.removesuffix("Left"): v for k, v in shapes_of({u: random.uniform(0.6, 1) for u in units}).items()
            }
            gap = lips @ [weights.get(name.partition("_")[0], 0) for name in model["expression_names"]]
            rows.append((take(weights), [gap > 0.2 if unit == 25 else unit in units for unit in UNITS], name))
        yield take({}), *map(np.array, zip(*rows, strict=True))


def judged(takes, known, with_baseline):
    """F1 by unit, and the share of categories that are right."""
    found = [network.classify(x, neutral if with_baseline else None, known) for neutral, x, _, _ in takes]
    numbers, chances = found[0].numbers, np.vstack([units.chances for units in found])
    truth = np.vstack([take[2] for take in takes])[:, np.isin(list(UNITS), numbers)]
    f1 = 2 * (truth & (chances > 0.5)).sum(axis=0) / (truth.sum(axis=0) + (chances > 0.5).sum(axis=0))
    names = np.concatenate([take[3] for take in takes])
    return dict(zip(numbers, f1, strict=True)), (NAMES[category_chances(numbers, chances).argmax(axis=1)] == names)[
        names != ""
    ].mean()


def renders():
    takes = list(ict_takes(range(2000, 2024)))
    columns = [judged(takes, known, True) for known in (loaded("shape"), loaded("shading"), None)] + [
        judged(takes, None, False)
    ]
    row = table("Unit", "Shape", "Shading", "Both", "Both, no baseline")
    for unit in columns[0][0]:
        row(
            f"{unit} {UNITS[unit][0]}" + " (not reported)" * (unit in network.UNREADABLE),
            *(f"{f1[unit]:.2f}" for f1, _ in columns),
        )
    for name, left_out in (("Mean of the units reported", network.UNREADABLE), ("Mean of all", ())):
        row(name, *(f"{np.mean([v for unit, v in f1.items() if unit not in left_out]):.2f}" for f1, _ in columns))
    row("Categories right", *(f"{right:.0%}" for _, right in columns))


def london():
    rows = list(csv.DictReader((DATA / "london" / "labels.csv").read_text().splitlines()))
    folds = {person: known for known in (loaded(f"units-{k}") for k in range(3)) for person in known["left_out"]}
    found = [network.classify(features(DATA / "london" / r["file"])[None], None, folds[r["identity"]]) for r in rows]
    numbers, chances = found[0].numbers, np.vstack([units.chances for units in found])
    names, labels = (
        NAMES[category_chances(numbers, chances).argmax(axis=1)],
        {k: np.array([r[k] for r in rows]) for k in rows[0]},
    )
    calm, smile = labels["expression"] == "neutral", chances[:, numbers.index(12)]
    groups = {"all": calm | ~calm} | {
        v: labels[k] == v for k in ("view", "gender", "ethnicity") for v in sorted(set(labels[k]))
    }
    row = table("Group", "Photos", "AU12's AUC", "Neutral read as neutral", "Smiles read as happy")
    for name, own in groups.items():
        shares = (names[own & calm] == "neutral").mean(), np.char.startswith(names[own & ~calm], "happ").mean()
        row(name, own.sum(), f"{auc(smile[own & ~calm], smile[own & calm]):.3f}", *(f"{share:.0%}" for share in shares))


def heads():
    rigs = {
        "Bundled": None,
        "Bundled, seed 3": mien.demo_head(seed=3, rigged=True),
        "avatar.glb": DATA / "heads" / "avatar.glb",
    }
    row = table("3D head", "Posed as", "Right of 24")
    for name, rig in rigs.items():
        face = mien.landmarks(mien.expression.pose(rig))
        for form, baseline in (
            ("a rig", None),
            ("a mesh", None),
            ("a mesh, with a baseline", mien.expression.pose(rig)),
        ):
            found = {
                c: mien.expression.read(
                    mien.expression.pose(rig, c, bake=form != "a rig"), baseline=baseline, landmarks=face
                )[0]["category"]
                for c in CATEGORIES
            }
            wrong = [f"{posed} as {read}" for posed, read in found.items() if posed != read]
            row(name, form, 24 - len(wrong))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("renders", "london", "heads"):
        globals()[part]()
