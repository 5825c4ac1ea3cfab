"""Plots and pages of an evaluation: discard curves, the pose-impact map, and a synthetic set."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mien.io.files import read_bytes
from mien.quality.evaluation.discard import DiscardCurves
from mien.quality.evaluation.impact import FALSE_MATCH_RATE
from mien.web.reports.document import Section, document
from mien.web.reports.plots import encode_figure, new_figure

if TYPE_CHECKING:
    from mien.quality.evaluation.pose_fitting import PoseFit
    from mien.quality.recognition.synthetic_set import SyntheticSet

MOST_CURVES = 10  # as many as there are colours
_MOST_NUMBERED = 15  # in a map with more columns than this, the values do not fit in the cells
_MOST_PICTURES = 200
_MAPS = {
    "similarity": ("Mean mated similarity", 1, "magma", ".2f"),
    "eer": ("Equal error rate, %", 100, "magma_r", ".0f"),
    "fnmr": (f"False non-matches at {FALSE_MATCH_RATE:.0%} false matches, %", 100, "magma_r", ".0f"),
}


def discard_figure(result: DiscardCurves) -> Figure:
    figure, (axes,) = new_figure(9, 4.8)
    start, reach = result.starting_error, min(2 * result.limit, 1)
    for row in result.rows[:MOST_CURVES]:
        curve = result.curves[row["score"]]
        shown = curve.discarded < reach
        x, y = np.r_[curve.discarded[shown], reach], np.r_[curve.error[shown], curve.error[shown][-1]]
        axes.step(x, y, where="post", label=f" {row['score'][:40]}: {row['pauc']:.4f}")
    x = np.linspace(0, start, 20)
    axes.plot(x, (start - x) / (1 - x), ":", color="grey", label=f" ideal: {result.ideal:.4f}")
    axes.axhline(start, linestyle="--", color="grey", linewidth=1, label=f" at random: {start * result.limit:.4f}")
    axes.axvspan(0, result.limit, color="grey", alpha=0.08)
    axes.set(xlim=(0, reach), ylim=(0, None), xlabel="Pairs discarded", ylabel="False non-matches among the rest")
    axes.set_title("Error versus discard" + f": the best {MOST_CURVES} scores" * (len(result.curves) > MOST_CURVES))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right upper", title="pAUC over the shaded part", frameon=False)
    return figure


def discard_report(result: DiscardCurves, figure: Figure) -> bytes:
    section = Section("Scores", figures=[encode_figure(figure, ".png")], rows=result.rows)
    return document("Error versus discard", result.summary(), [section])


def impact_figure(result: "PoseFit") -> Figure:
    """The measured maps, and the fitted model over the same cells."""
    names = list(_MAPS) if result.non_mated else ["similarity"]
    rows = (len(names) + 1) // 2
    figure, axes = new_figure(13, 5 * rows, rows=rows, columns=2)
    yaws, across = np.unique([cell["yaw"] for cell in result.cells], return_inverse=True)
    pitches, up = np.unique([cell["pitch"] for cell in result.cells], return_inverse=True)
    for name, own in zip(names, [axes[0], *axes[2:]], strict=True):
        title, factor, colours, form = _MAPS[name]
        values = np.full((len(pitches), len(yaws)), np.nan)
        values[up, across] = [factor * cell[name] for cell in result.cells]
        _map(own, yaws, pitches, values, title, colours, form)
    fitted = np.full((len(pitches), len(yaws)), np.nan)
    fitted[up, across] = result.model.quality(yaws[across], pitches[up])
    _map(axes[1], yaws, pitches, fitted, "Quality by the fitted model", "magma", ".0f")
    return figure


def _map(axes: Axes, yaws: np.ndarray, pitches: np.ndarray, values: np.ndarray, *style: str) -> None:
    title, colours, form = style
    picture = axes.imshow(values, cmap=colours, origin="lower", aspect="auto")
    if len(yaws) > _MOST_NUMBERED:
        axes.figure.colorbar(picture, ax=axes)
    else:
        for y, x in np.argwhere(np.isfinite(values)):
            ink = "black" if np.mean(picture.to_rgba(values[y, x])[:3]) > 0.55 else "white"
            axes.text(x, y, format(values[y, x], form), ha="center", va="center", fontsize=8, color=ink)
    axes.set_xticks(range(len(yaws)), [f"{yaw:.3g}" for yaw in yaws], fontsize=8)
    axes.set_yticks(range(len(pitches)), [f"{pitch:.3g}" for pitch in pitches], fontsize=8)
    axes.set(title=title, xlabel="Yaw in degrees; positive is nose to image left", ylabel="Pitch; positive is up")
    axes.grid(False)


def pose_fit_report(result: "PoseFit", figure: Figure) -> bytes:
    rates = f"Error rates are against {result.non_mated:,} non-mated pairs."
    text = rates if result.non_mated else "Error rates need non-mated pairs, and there were none."
    sections = [Section("Pose impact", text, figures=[encode_figure(figure, ".png")])]
    if held_out := result.held_out:
        curves = encode_figure(discard_figure(held_out), ".png")
        sections.append(Section("On people left out of the fit", held_out.summary(), [curves], rows=held_out.rows))
    return document("Pose model", result.summary(), [*sections, Section("Cells", rows=result.cells)])


def synth_report(made: "SyntheticSet") -> bytes:
    """The references and the first person's pictures, if the images were stored."""

    def gallery(rows: list[dict[str, Any]], caption: str) -> list[tuple[bytes, str]]:
        files = [(made.files[0].parent / row["file"], row) for row in rows[:_MOST_PICTURES]]
        return [(read_bytes(file), caption.format(**row)) for file, row in files if file.is_file()]

    own = [row for row in made.labels if row["identity"] == made.labels[0]["identity"]]
    sections = [
        Section("References", gallery=gallery([row for row in made.labels if row["reference"]], "{identity}")),
        Section("The first person", gallery=gallery(own, "yaw {yaw:g}°, pitch {pitch:g}°, {expression}"), rows=own),
    ]
    return document("Synthetic poses", made.summary(), [part for part in sections if part.gallery or part.rows])
