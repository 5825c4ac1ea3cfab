"""Changes of shape, shown as heat maps and as sliders."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mien.arrays import Array
from mien.geometry.measure import vertex_normals
from mien.io.images import to_bytes, to_linear
from mien.shape.display.pictures import CLAY, LIGHT, MeshRenderer
from mien.web.reports.pages import base64_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SCALE = "RdBu_r"
_BARS, _COLUMNS = 24, 5  # The most features that are drawn, and the heat maps in a row.


@dataclass(frozen=True, eq=False)
class Form:
    """What a shape's numbers are: a mesh (V, 3), landmarks (L, 2 or 3), or features (F,)."""

    unit: str
    triangles: Array | None = None
    names: tuple[str, ...] = ()  # of the landmarks or features
    spreads: Array | None = None  # (F,) of features, which are drawn in standard deviations
    y_down: bool = False  # as in images

    def upright(self, shapes: Array) -> Array:
        """(..., 3) points with +Y up."""
        solid = np.zeros((*shapes.shape[:-1], 3))
        solid[..., : shapes.shape[-1]] = shapes
        return solid * (1, -1 if self.y_down else 1, 1)


@dataclass(frozen=True, eq=False)
class Change:
    title: str
    caption: str
    frames: Array  # (2 or more, ...) shapes at even steps
    ends: tuple[float, float] | tuple[str, str]  # what the first and the last stand for

    @property
    def offsets(self) -> Array:
        return self.frames[-1] - self.frames[0]


class Gallery:
    """Draws several changes of one form, with a common colour scale."""

    def __init__(self, form: Form, changes: Sequence[Change]) -> None:
        self.form, self.changes = form, changes
        self.mean = np.mean([change.frames.mean(axis=0) for change in changes], axis=0)
        self._renderer = None if form.triangles is None else MeshRenderer(self.mean, form.triangles)
        self.values = self._measured(np.array([change.offsets for change in changes]))
        """For each change, the outward move of each vertex, the move of each landmark, or each feature's z-score."""
        self._top = float(np.quantile(np.abs(self.values), 0.99 if self._renderer else 1, axis=1).max()) or 1.0
        self._bars = np.sort(np.argsort(-np.abs(self.values).max(axis=0), kind="stable")[:_BARS])

    def _measured(self, offsets: Array) -> Array:
        if self._renderer:
            return np.einsum("nvc,vc->nv", offsets, vertex_normals(self.mean.astype(float), self._renderer.triangles))
        return np.linalg.norm(offsets, axis=2) if self.form.spreads is None else offsets / self.form.spreads

    def colours(self, values: Array) -> Array:
        """(V, 3) sRGB colours for the values. Red means outwards."""
        from matplotlib import colormaps

        return colormaps[_SCALE](values / (2 * self._top) + 0.5)[:, :3]

    def figure(self) -> "Figure":
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import Normalize

        from mien.web.reports.plots import new_figure

        columns = min(len(self.changes), _COLUMNS)
        rows = -(-len(self.changes) // columns)
        figure, axes = new_figure(
            2.6 * columns + 1, (4.6 if self._renderer else 3.6) * rows, rows=rows, columns=columns
        )
        draw = self._heat_map if self._renderer else self._arrows if self.form.spreads is None else self._bar_chart
        for at, (change, plot) in enumerate(zip(self.changes, axes, strict=False)):
            draw(at, plot)
            low, high = (end if isinstance(end, str) else f"{end:.4g}" for end in change.ends)
            plot.set_title(f"{change.title[:40]}\n{low[:20]} → {high[:20]}", fontsize=10)
        for plot in axes[len(self.changes) :]:
            plot.set_axis_off()
        if self._renderer:
            scale = ScalarMappable(Normalize(-self._top, self._top), _SCALE)
            figure.colorbar(scale, ax=axes, label=f"{self.form.unit} outwards", shrink=0.7 / rows, extend="both")
        return figure

    def _heat_map(self, at: int, plot: "Axes") -> None:
        assert self._renderer
        colours = self.colours(self.values[at])
        plot.imshow(np.vstack([self._renderer.pixels(self.mean, colours, yaw, background=1) for yaw in (0, 60)]))
        plot.set_axis_off()

    def _arrows(self, at: int, plot: "Axes") -> None:
        first, last = self.form.upright(self.changes[at].frames[[0, -1]])[..., :2]
        plot.plot(*np.stack([first, last]).transpose(2, 0, 1), color="C1", linewidth=0.9)
        plot.plot(*last.T, ".", color="black", markersize=2.5)
        plot.set_aspect("equal", "datalim")
        plot.set_axis_off()

    def _bar_chart(self, at: int, plot: "Axes") -> None:
        values = self.values[at, self._bars]
        plot.barh(np.arange(len(values)), values, color=self.colours(0.7 * self._top * np.sign(values)))
        names = [self.form.names[bar][:26] if at % _COLUMNS == 0 else "" for bar in self._bars]
        plot.set_yticks(np.arange(len(values)), names, fontsize=8)
        plot.set(xlim=(-self._top, self._top), xlabel="standard deviations")
        plot.invert_yaxis()

    def sliders(self) -> dict[str, Any]:
        """The data for the sliders in the report, in the form that web/viewer/sliders.js reads."""
        frames, page = [change.frames for change in self.changes], dict[str, Any]()
        if self.form.spreads is None:
            frames = list(map(self.form.upright, frames))
            low, high = np.vstack(frames).min(axis=(0, 1)), np.vstack(frames).max(axis=(0, 1))
            centre, width = (low + high) / 2, 1.1 * (high - low).max()
            page["turns"] = self.mean.shape[1] == 3
        else:
            frames = [((shapes - shapes.mean(axis=0)) / self.form.spreads)[:, self._bars] for shapes in frames]
            centre, width = np.zeros(3), self._top
            page |= {"names": [self.form.names[bar] for bar in self._bars], "turns": False}
        page |= {"view": {"centre": centre.tolist(), "width": float(width), "depth": 2 * float(width)}, "triangles": ""}
        page["panels"] = [
            {"title": change.title, "caption": change.caption, "ends": change.ends}
            | {"frames": [base64_text(frame.astype("<f4").tobytes()) for frame in shapes]}
            for change, shapes in zip(self.changes, frames, strict=True)
        ]
        if self._renderer:
            page |= {"light": asdict(LIGHT), "clay": [*to_linear(np.array(CLAY)).tolist(), 1]}
            page["triangles"] = base64_text(self._renderer.triangles.astype("<u4").tobytes())
            for panel, values in zip(page["panels"], self.values, strict=True):
                panel["heat"] = base64_text(to_bytes(self.colours(values)).tobytes())
        return page
