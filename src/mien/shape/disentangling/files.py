"""What `shape disentangle` writes: its report, and a folder with the heat maps and the numbers behind them."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mien.asset.formats.build import Builder
from mien.asset.formats.dispatch import encode
from mien.asset.formats.linked import plain_name
from mien.io.images import to_linear
from mien.io.tables import csv_line, encode_csv
from mien.shape.disentangling.result import Disentangled
from mien.shape.display.changes import Gallery
from mien.web.reports.document import Section, document

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN = 12  # changes


def score_table(found: Disentangled) -> bytes:
    rows = [
        {"id": name, "score": round(float(score), 5) if np.isfinite(score) else None}
        for name, score in zip(found.codes.ids, found.scores, strict=True)
    ]
    return encode_csv(["id", "score"], rows)


def gallery_of(found: Disentangled) -> Gallery:
    return Gallery(found.codes.form, list(found.changes.values())[:_SHOWN])


def disentangled_files(found: Disentangled, folder: Path) -> dict[Path, bytes]:
    from mien.web.reports.plots import encode_figure

    gallery, form = gallery_of(found), found.codes.form
    heat_maps = encode_figure(gallery.figure(), ".png")
    files = {
        folder / "report.html": _page(found, gallery, heat_maps),
        folder / "heat-maps.png": heat_maps,
        folder / "scores.csv": score_table(found),
        folder / "changes.csv": _change_table(found),
    }
    if form.triangles is not None:
        for at, (name, values) in enumerate(zip(found.changes, gallery.values, strict=False)):
            tables = {
                "POSITION": gallery.mean,
                "COLOR_0": to_linear(gallery.colours(values)),
                "_OUTWARDS": values[:, None],
            }
            builder = Builder()
            builder.part(name, {key: (table, form.triangles) for key, table in tables.items()}, builder.material(name))
            path = folder / f"{plain_name(name)}.ply"
            files |= encode(builder.asset(), path.with_stem(f"{path.stem}-{at}") if path in files else path)
    return files


def _change_table(found: Disentangled) -> bytes:
    """A row for each vertex, landmark or feature, with its offsets under each change."""
    offsets, form = np.stack([change.offsets for change in found.changes.values()], axis=1), found.codes.form
    axes = [f"_{axis}" for axis in "xyz"[: offsets.shape[2]]] if offsets.ndim == 3 else [""]
    kind = "feature" if offsets.ndim == 2 else "landmark" if form.names else "vertex"
    rows = offsets.reshape(len(offsets), -1).astype(float).round(6).tolist()
    lines = (csv_line([name, *row]) for name, row in zip(form.names or range(len(rows)), rows, strict=True))
    return b"".join([csv_line([kind, *(name + axis for name in found.changes for axis in axes)]), *lines])


def disentangled_report(found: Disentangled) -> bytes:
    from mien.web.reports.plots import encode_figure

    gallery = gallery_of(found)
    return _page(found, gallery, encode_figure(gallery.figure(), ".png"))


def _page(found: Disentangled, gallery: Gallery, heat_maps: bytes) -> bytes:
    from mien.web.reports.plots import encode_figure

    target = found.attributes.target.name
    sections = [
        Section("Heat maps", "The change from one end of each slider to the other.", [heat_maps]),
        Section(
            "Held-out correlations",
            "P should follow the target and no bias. Zero correlation is not independence, and shows no cause.",
            [encode_figure(_scatter(found), ".png")],
            rows=found.correlation_rows,
        ),
    ]
    return document(f"What changes with {target}", found.summary(), sections, sliders=gallery.sliders())


def _scatter(found: Disentangled) -> "Figure":
    from mien.web.reports.plots import new_figure

    shown = [found.attributes.target, *found.attributes.biases][:4]
    figure, axes = new_figure(2.8 * len(shown) + 0.5, 3, columns=len(shown))
    tested = np.flatnonzero(np.isfinite(found.scores))[:3000]
    for attribute, plot in zip(shown, axes, strict=True):
        values = attribute.values[tested]
        x = values[:, 0] if values.shape[1] == 1 else values.argmax(axis=1)
        if attribute.labels:
            x = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x))
            plot.set_xticks(range(len(attribute.labels)), [label[:12] for label in attribute.labels])
        plot.scatter(x, found.scores[tested], 6, alpha=min(0.8, 15 / np.sqrt(len(x))), linewidths=0)
        plot.set_xlabel(attribute.name[:40])
    axes[0].set_ylabel("projection on P")
    return figure
