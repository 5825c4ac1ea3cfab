"""Pages that show lifted shapes, and what training measured."""

import numpy as np

from mien.arrays import Array
from mien.shape.lifting.model import LiftModel
from mien.shape.lifting.result import Lifted, surface_of
from mien.web.reports.document import Section, document
from mien.web.reports.plots import encode_figure, new_figure

_SHOWN = 6


def lift_page(lifted: Lifted) -> bytes:
    triangles, good = surface_of(lifted.model), [at for at, error in enumerate(lifted.errors) if not error]
    # Only a bundled model is known to have y up. Other shapes are drawn with y down, as in an image.
    downwards = lifted.mirrored | (not lifted.model.bundled)
    figures = [_views(lifted.points[at], triangles, lifted.labels[at], downwards[at]) for at in good[:_SHOWN]]
    text = "Misfit is how far the given points lie from the fitted shape, as a share of its size."
    sections = [Section("The first shapes", "Colour is depth.", figures), Section("All", text, rows=lifted.rows())]
    return document("Lifted shapes", lifted.summary(), sections)


def training_page(model: LiftModel) -> bytes:
    text = "Depth RMSE on held-out shapes, as a share of their size. The settings with the lowest sum are kept."
    sections = [
        Section("Settings that were tried", text, rows=model.training["tried"]),
        Section("The mean shape", figures=[_views(model.mean, surface_of(model), "", downwards=True)]),
    ]
    return document("A model for lifting", model.summary(), sections)


def _views(points: Array, triangles: Array, title: str, downwards: bool) -> bytes:
    figure, panels = new_figure(10, 3.4, columns=3)
    edges = np.unique(np.sort(triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)), axis=0)
    for panel, (across, up) in zip(panels, ((0, 1), (2, 1), (0, 2)), strict=True):
        lines = np.concatenate([points[edges], np.full((len(edges), 1, 3), np.nan)], axis=1).reshape(-1, 3)
        panel.plot(lines[:, across], lines[:, up], color="0.8", linewidth=0.4, zorder=1)
        panel.scatter(points[:, across], points[:, up], c=points[:, 2], s=np.clip(1500 / len(points), 4, 20), zorder=2)
        panel.set(xlabel="xyz"[across], ylabel="xyz"[up], aspect="equal")
        if downwards and up == 1:
            panel.invert_yaxis()
    figure.suptitle(title[:80])
    return encode_figure(figure, ".png")
