"""Simulated raters of heads that are only sliders."""

import numpy as np


def simulated_panel(folder, seed, *, heads, rated, proxies, sliders=12, proxies_rate=None):
    """Writes heads.csv and ratings.csv, and gives the expert's verdict on every head.

    A head is good if its first three sliders lie near a point, give or take the rater's noise; about half are.
    """
    random = np.random.default_rng(seed)
    values = random.standard_normal((heads, sliders))
    distance = np.linalg.norm(values[:, :3] - random.normal(0, 0.3, 3), axis=1)
    verdicts = [distance + random.normal(0, noise, heads) < 1.6 for noise in (0.15, *[0.5] * proxies)]
    table = [",".join(["id", *(f"s{k}" for k in range(sliders))])] + [
        f"h{k}," + ",".join(f"{v:.4f}" for v in row) for k, row in enumerate(values)
    ]
    (folder / "heads.csv").write_text("\n".join(table))
    lines = [
        f"{f'proxy{r}' if r else 'expert'},h{k},{int(own[k])}"
        for r, own in enumerate(verdicts)
        for k in range(proxies_rate or rated if r else rated)
    ]
    (folder / "ratings.csv").write_text("\n".join(["rater,id,accept", *lines]))
    return verdicts[0]
