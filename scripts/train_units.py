"""Rebuild src/mien/expression/reading/units.npz. Needs torch and the benchmarks' data.

Usage: train_units.py DATA [held-out]. With `held-out`, it writes only into benchmarks/held-out/: networks that have not
seen some of London's people, and ones that see only shape or only shading.

The labels come from renders of the bundled head. As in train_reader.py, London's and Pointing'04's photos take part as
neutral faces, with and without a render's change added, and as smiles.
"""

import csv
import sys
from pathlib import Path

import numpy as np
import torch
from acting import ORDER, SETTINGS, TAKES, acted
from train_reader import HELD_OUT
from training_data import gathered

from mien import MienError, fit_photo
from mien.expression.reading import network
from mien.expression.reading.features import features_of, shape_count

SITTERS, STEPS, BATCH = 2200, 3500, 192
NARROW, WIDTH = 96, 256
DROPPED, UNSHADED = 0.45, 0.4  # dropout rates: of single features, and of all the shading features of a face
EAGER = 3.0  # the weight of a missed unit against a false one
WITH_A_SMILE = np.isin(ORDER, (6, 7, 10, 14, 16, 25))


def photographed(path):
    try:
        fit = fit_photo(path)
    except MienError:
        return []
    return [(features_of(fit.found.image, fit.seen), path.name)] * (fit.turn < 48)


def real(data):
    """Features of neutral photos, of the same view smiling or else NaN, and whose they are."""
    rows = []
    for folder in (data / "london", data / "pointing04"):
        labels = list(csv.DictReader((folder / "labels.csv").read_text().splitlines()))
        labels = [r for r in labels if abs(float(r.get("tilt_deg", 0))) <= 15 and abs(float(r.get("pan_deg", 0))) <= 30]
        features, names = gathered(f"units-{folder.name}", photographed, [folder / r["file"] for r in labels])
        found = dict(zip(names.tolist(), features, strict=True))
        for row in (r for r in labels if Path(r["file"]).name in found and r.get("expression") != "smiling"):
            name = Path(row["file"]).name
            rows.append(
                (
                    found[name],
                    found.get(name.replace("neutral", "smiling")) if "neutral" in name else None,
                    row["identity"],
                )
            )
    return rows


def batches(x, y, people, random):
    """Features, baselines, whether there is one, the targets, and which targets are known."""
    neutral_of = np.arange(len(x)) // TAKES * TAKES
    found = np.isfinite(x[:, 0, 0])
    sitter = neutral_of // (SETTINGS * TAKES) * SETTINGS * TAKES
    usable = np.flatnonzero(found & found[sitter] & found[sitter + TAKES])
    calm, who = np.array([row[0] for row in people]), np.array([row[2] for row in people])
    smiles, k = np.array([i for i, row in enumerate(people) if row[1] is not None]), BATCH // 8
    grins = np.array([people[i][1] - people[i][0] for i in smiles])
    shares = 1 / (who[:, None] == who).sum(axis=1)
    while True:
        own, moved, grin = random.choice(usable, BATCH), random.choice(usable, k), random.integers(len(smiles), size=k)
        first, second = random.choice(len(calm), (2, 3 * k), p=shares / shares.sum())
        first[2 * k :] = np.where(random.random(k) < 0.6, smiles[grin], first[2 * k :])
        bases = calm[first] + random.normal(0, 0.4, (3 * k, 1, 1)) * (calm[second] - calm[first])
        changes = [
            0 * bases[:k],
            x[moved].astype(np.float32) - x[neutral_of[moved]],
            grins[grin] * random.uniform(0.8, 1.2, (k, 1, 1)),
        ]
        again = calm[[random.choice(np.flatnonzero(who == who[i])) for i in first]] + bases - calm[first]
        elsewhere = np.where(
            random.random(BATCH) < 0.6, neutral_of[own], sitter[own] + TAKES * random.integers(SETTINGS, size=BATCH)
        )
        wanted = np.vstack([y[own], 0 * y[moved], y[moved], np.tile(0.7 * np.equal(ORDER, 12), (k, 1))])
        known = np.ones(wanted.shape)
        known[-k:] = ~WITH_A_SMILE
        arrays = (
            np.vstack([x[own], bases + np.vstack(changes)]),
            np.vstack([x[elsewhere], again]),
            random.random(len(wanted)) < 0.5,
        )
        yield [torch.tensor(a, dtype=torch.float32) for a in (*arrays, wanted, known)]


def trained(x, y, people, used=slice(None)):
    torch.manual_seed(0)
    sample = x[np.isfinite(x[:, 0, 0])][:4000].astype(np.float32).reshape(-1, x.shape[2])
    spread = np.full(x.shape[2], np.inf, np.float32)
    spread[used] = (sample.std(axis=0) + 1e-3)[used]
    spread[3 + 96 : shape_count()] *= 2  # the distances are highly redundant, so they get less weight
    mean, scale = torch.tensor(sample.mean(axis=0)), torch.tensor(spread)
    plain = ((torch.arange(x.shape[2]) < shape_count()) | (used != slice(None))).float()
    project = torch.nn.Linear(x.shape[2], NARROW, bias=False)
    layers = [torch.nn.Linear(a, b) for a, b in ((2 * NARROW + 1, WIDTH), (WIDTH, WIDTH), (WIDTH, 2 * len(ORDER)))]
    adam = torch.optim.AdamW(
        [p for layer in (project, *layers) for p in layer.parameters()], weight_decay=0.15, fused=True
    )
    schedule, f = torch.optim.lr_scheduler.OneCycleLR(adam, 3e-3, total_steps=STEPS), torch.nn.functional
    for _, (features, baseline, has, wanted, known) in zip(
        range(STEPS), batches(x, y, people, np.random.default_rng(0)), strict=False
    ):
        # The same features are dropped from a face and from its baseline.
        kept = (torch.rand(len(features), 1, x.shape[2]) > DROPPED) / (1 - DROPPED) / scale
        kept = kept * torch.maximum(plain, torch.rand(len(features), 1, 1) > UNSHADED)
        own, theirs = project((features - mean) * kept), project((baseline - mean) * kept)
        has = has[:, None, None].expand(-1, 2, 1)
        values = f.silu(layers[0](torch.cat([own, (own - theirs) * has, has], dim=2))).mean(dim=1)
        odds, intensities = layers[2](f.silu(layers[1](f.dropout(values, 0.1)))).chunk(2, dim=1)
        present = (wanted > 0).float()
        loss = f.binary_cross_entropy_with_logits(odds, present, known, pos_weight=torch.tensor(EAGER))
        loss = loss + (present * (intensities.sigmoid() - wanted) ** 2)[:BATCH].mean() * 3
        adam.zero_grad()
        loss.backward()
        adam.step()
        schedule.step()
    arrays = {f"matrix{k}": layer.weight.T for k, layer in enumerate(layers)} | {"project": project.weight.T}
    arrays = {name: values.detach().numpy().astype(np.float16) for name, values in arrays.items()}
    arrays |= {f"bias{k}": layer.bias.detach().numpy() for k, layer in enumerate(layers)}
    return arrays | {"mean": mean.numpy(), "spread": spread, "units": np.array(ORDER), "plain": plain.numpy()}


def main(data, held_out=None):
    (x, y), people = gathered("units-renders", acted, range(SITTERS)), real(Path(data))
    if not held_out:
        return np.savez_compressed(network.WEIGHTS, **trained(x, y, people))
    HELD_OUT.mkdir(exist_ok=True)
    names = sorted({row[2] for row in people})
    for fold in range(3):
        others = [row for row in people if row[2] not in names[fold::3]]
        np.savez(HELD_OUT / f"units-{fold}.npz", left_out=names[fold::3], **trained(x, y, others))
    for name, used in (("shape", slice(shape_count())), ("shading", slice(shape_count(), None))):
        np.savez(HELD_OUT / f"{name}.npz", **trained(x, y, people, used))


if __name__ == "__main__":
    main(*sys.argv[1:])
