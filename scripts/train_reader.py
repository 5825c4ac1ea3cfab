"""Rebuild src/mien/face/photo_fit/reader.npz, NeutrEx's anchor included. Needs torch and the benchmarks' data.

Usage: train_reader.py DATA [FOLDS]. With FOLDS, nothing is written but benchmarks/held-out/, which gets a network
for each fold of the real people that has not seen them. Renders are kept in the system's temporary folder.

The labels come from renders of the bundled head. Real faces differ from those in ways that a network would take
for expression, so photos of London's and Pointing'04's people take part: as neutral faces, as neutral faces with
a render's change added, and as smiles, whose only label is that they smile.
"""

import csv
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation
from training_data import EXPRESSIONS, gathered, landmarks_in, rendered

import mien
from mien.face.photo_fit import regressor as reader
from mien.face.photo_fit.angles import rotation_of

SITTERS = 2000
COMPONENTS, WIDTH, STEPS, BATCH = 96, 192, 2500, 256
HELD_OUT = Path(__file__).parents[1] / "benchmarks" / "held-out"
MODEL = mien.head_model()
NAMES = MODEL.expression.names
SMILE = [NAMES.index(f"mouthSmile{side}") for side in ("Left", "Right")]
WITH_A_SMILE = (
    "mouthSmile",
    "mouthUpperUp",
    "mouthLowerDown",
    "mouthDimple",
    "mouthStretch",
    "jawOpen",
    "cheekSq",
    "eyeSq",
)


def photographed(path):
    return [landmarks_in(path)]


def photos(folder):
    rows = list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))
    return rows, gathered(f"reader-{folder.name}", photographed, [folder / row["file"] for row in rows])[0]


def frame(seen, angles, expression):
    """The landmarks' mirror images, the mean face, and how little each point moves with expression and view."""
    plain = np.isfinite(seen[:, 0, 0, 0]) & (np.abs(angles[:, :2]) < 20).all(axis=1)
    gaping = seen[plain & (expression[:, NAMES.index("jawOpen")] > 0.1)]
    mirror = linear_sum_assignment(sum(np.linalg.norm(a[:, None] - b, axis=2) for a, b in gaping))[1]
    shapes = np.array(
        [
            (s[0] - s[0].mean(axis=0)) * (1, -1, -1) @ rotation_of(*a)
            for s, a in zip(seen[plain], angles[plain], strict=True)
        ]
    )
    shapes /= np.linalg.norm(shapes[:, 33] - shapes[:, 263], axis=1)[:, None, None] / 1.45
    mean = shapes[~expression[plain].any(axis=1)].mean(axis=0)
    known = {"mirror": mirror, "mean": (mean + mean[mirror] * (-1, 1, 1)) / 2, "steadiness": np.ones(468)}
    for _ in range(2):
        spread = np.mean([(reader.straightened(s, known)[1] ** 2).sum(axis=1) for s in seen[plain][:1500]], axis=0)
        known["steadiness"] = 1 / (spread + spread[mirror] + np.median(spread))
    return known


def measured(seen, known):
    """(N, ...) what `straightened` gives, and NaN where no face was found."""
    blank = np.eye(3), np.full((468, 3), np.nan), np.nan
    return [
        np.array(c)
        for c in zip(*(reader.straightened(s, known) if np.isfinite(s).all() else blank for s in seen), strict=True)
    ]


def visible_modes():
    """(K, IDENTITY_MODES) the prior's directions that most change the landmarks' shape, at one deviation each."""
    anchors = MODEL.dense["colour"]
    points, moves = (
        anchors.on(MODEL.vertices),
        MODEL.prior.factor.T @ anchors.on(MODEL.identity.offsets).reshape(-1, 1404),
    )
    rigid = [points, *(np.cross(axis, points) for axis in np.eye(3)), *(axis + 0 * points for axis in np.eye(3))]
    rigid = np.linalg.qr(np.reshape(rigid, (7, -1)).T)[0]
    return (
        MODEL.prior.factor
        @ np.linalg.svd(moves - moves @ rigid @ rigid.T, full_matrices=False)[0][:, : reader.IDENTITY_MODES]
    )


def prepare(data):
    seen, _, angles, identity, expression = gathered("reader-renders", rendered, range(SITTERS))
    known = frame(seen, angles, expression)
    (london, london_seen), (pointing, pointing_seen) = photos(data / "london"), photos(data / "pointing04")
    sets = [measured(s, known) for s in (seen, london_seen, pointing_seen)]
    offsets = sets[0][1][(np.abs(angles[:, :2]) < (50, 35)).all(axis=1) & np.isfinite(sets[0][2])]
    offsets = np.vstack([offsets, offsets[:, known["mirror"]] * (-1, 1, 1)]).reshape(-1, 1404)
    variances, axes = (a[..., ::-1][..., :COMPONENTS] for a in np.linalg.eigh(offsets.T @ offsets / len(offsets)))
    known["basis"] = axes / np.sqrt(variances + 3 * variances[-1])
    # Each axis is even or odd under a mirror, which is how the training mirrors its features.
    parity = np.sign((axes.T.reshape(-1, 468, 3)[:, known["mirror"]] * (-1, 1, 1)).reshape(-1, 1404) @ axes).diagonal()
    renders, london_x, pointing_x = (reader.features(*s, known) for s in sets)
    known["modes"] = visible_modes()
    normal = np.linalg.lstsq(MODEL.prior.factor, np.c_[known["modes"], (identity - MODEL.prior.mean).T], rcond=1e-4)[0]
    code = normal[:, reader.IDENTITY_MODES :].T @ normal[:, : reader.IDENTITY_MODES]
    turns = Rotation.from_matrix([seen.T @ rotation_of(*true) for seen, true in zip(sets[0][0], angles, strict=True)])
    targets = np.c_[turns.as_rotvec(degrees=True) / reader.DEGREES, code, expression]
    return known, np.r_[-1, 1, 1, parity], (renders, targets), (london, london_x), (pointing, pointing_x)


def batches(parity, renders, london, pointing, left_out, random):
    """Features, targets, and the weight of each target. Smiles' expressions are lower bounds."""
    (x, y), start = renders, 3 + reader.IDENTITY_MODES
    neutral_of = np.arange(len(x)) // (1 + EXPRESSIONS) * (1 + EXPRESSIONS)
    found = np.flatnonzero(np.isfinite(x[:, 2]) & (np.abs(y[:, :3]) < 8).all(axis=1))
    paired = found[np.isin(neutral_of[found], found) & (np.abs(x[found, 1]) < 1.2)]
    paired = paired[np.argsort(x[paired, 0])]
    (london, london_x), (pointing, pointing_x) = london, pointing
    files = {
        (r["identity"], r["view"], r["expression"]): k for k, r in enumerate(london) if r["identity"] not in left_out
    }
    neutral, smiling = (
        london_x[[files[*key[:2], kind] for key in files if key[2] == "neutral"]] for kind in ("neutral", "smiling")
    )
    pointing_x = pointing_x[
        (np.abs(pointing_x[:, :3]) < (1.9, 1.2, 9)).all(axis=1) & [r["identity"] not in left_out for r in pointing]
    ]
    swap = [NAMES.index(n.replace("Left", "_").replace("Right", "Left").replace("_", "Right")) for n in NAMES]
    free = np.char.startswith(np.array(NAMES)[:, None], WITH_A_SMILE).any(axis=1)
    shape = np.r_[0, 0, 0, np.ones(len(parity) - 3)]
    while True:
        own, k = random.choice(found, BATCH), random.integers(len(neutral), size=BATCH // 2)
        # New people are made by going between and beyond two of one view.
        other = np.array([random.choice(np.flatnonzero(np.abs(neutral[:, 0] - neutral[i, 0]) < 0.6)) for i in k])
        bases = neutral[k] + random.normal(0, 0.65, (len(k), 1)) * (neutral[other] - neutral[k])
        bases[: BATCH // 8] = random.choice(pointing_x, BATCH // 8)
        near = paired[
            np.clip(np.searchsorted(x[paired, 0], bases[:, 0]) + random.integers(-150, 150, len(k)), 0, len(paired) - 1)
        ]
        k = k[-BATCH // 8 :]
        smiles = bases[-BATCH // 8 :] + (smiling[k] - neutral[k]) * random.uniform(0.8, 1.2, (len(k), 1))
        inputs = np.vstack([x[own], bases, bases + (x[near] - x[neutral_of[near]]) * shape, smiles])
        wanted = np.vstack([y[own], 0 * y[near], y[near], 0 * y[: len(k)]])
        counts = np.ones(wanted.shape)
        counts[BATCH:, :start], counts[-len(k) :, start:] = 0, ~free
        flipped = random.random(len(inputs)) < 0.5
        inputs[flipped] *= parity
        wanted[flipped, :3] *= (1, -1, -1)
        wanted[flipped, start:] = wanted[flipped][:, start:][:, swap]
        yield [
            torch.tensor(a, dtype=torch.float32)
            for a in (inputs + random.normal(0, 0.15, inputs.shape) * shape, wanted, counts)
        ]


def trained(source, seed=0):
    torch.manual_seed(seed)
    sizes = [COMPONENTS + 3, WIDTH, WIDTH, 4 + reader.IDENTITY_MODES + len(NAMES)]
    layers = [torch.nn.Linear(a, b) for a, b in pairwise(sizes)]
    network = torch.nn.Sequential(layers[0], torch.nn.SiLU(), layers[1], torch.nn.SiLU(), layers[2])
    adam = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 6e-3, total_steps=STEPS)
    for _, (inputs, wanted, counts) in zip(range(STEPS), source, strict=False):
        turn, uncertainty, code, expression = network(inputs).split([3, 1, reader.IDENTITY_MODES, len(NAMES)], dim=1)
        angles, identity, weights = wanted.split([3, reader.IDENTITY_MODES, len(NAMES)], dim=1)
        errors = (turn - angles).abs()[:BATCH]
        loss = (
            errors.mean()
            + 0.1 * (errors.mean(1).detach() * (-uncertainty[:BATCH, 0]).exp() + uncertainty[:BATCH, 0]).mean()
        )
        loss = loss + ((code - identity)[:BATCH] ** 2 / torch.arange(3, 3 + reader.IDENTITY_MODES)).sum(1).mean() / 2
        # Anything under zero counts as zero, so that a face at rest reads as exactly that.
        errors = torch.where(weights > 0, expression - weights, expression.relu())
        loss = loss + 0.5 * ((errors**2 + 0.1 * errors.abs()) * counts[:, -len(NAMES) :]).sum(1).mean()
        loss = loss + 0.3 * (0.4 - expression[-BATCH // 8 :, SMILE]).relu().mean()
        adam.zero_grad()
        loss.backward()
        adam.step()
        schedule.step()
    arrays = {f"matrix{k}": layer.weight.detach().numpy().T for k, layer in enumerate(layers)}
    return arrays | {f"bias{k}": layer.bias.detach().numpy() for k, layer in enumerate(layers)}


def built(prepared, left_out=()):
    known, parity, renders, london, pointing = prepared
    known = known | trained(batches(parity, renders, london, pointing, left_out, np.random.default_rng(0)))
    seen = photos(Path(sys.argv[1], "london"))[1]
    neutral = [
        s
        for s, row in zip(seen, london[0], strict=True)
        if row["expression"] == "neutral" and row["identity"] not in left_out
    ]
    known["rest"] = np.mean([reader.read(s, known).expression for s in neutral], axis=0)
    return {
        name: values.astype(np.float16) if name.startswith(("basis", "matrix")) else values
        for name, values in known.items()
    }


def main(data, folds=0):
    prepared = prepare(Path(data))
    people = sorted({(r["ethnicity"], r["gender"], r["identity"]) for r in prepared[3][0]})
    everyone = [person[2] for person in people] + sorted({r["identity"] for r in prepared[4][0]})
    for fold in range(int(folds)):
        left_out = everyone[fold :: int(folds)]
        HELD_OUT.mkdir(exist_ok=True)
        np.savez(HELD_OUT / f"{fold}.npz", left_out=left_out, **built(prepared, left_out))
    if not folds:
        np.savez_compressed(reader.WEIGHTS, **built(prepared))


if __name__ == "__main__":
    main(*sys.argv[1:])
