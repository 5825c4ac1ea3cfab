"""Plots of a scale: the FaceMap paper's Figures 5 and 6, and a plain one for any conditions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mien.errors import collected_warnings
from mien.study.analysis.codes import DISTORTIONS, PARTS, REFERENCE
from mien.study.analysis.mapping import visibility
from mien.study.analysis.scaling import Scale, fit_scale
from mien.web.reports.plots import new_figure

MOST_LABELS = 200


def scale_figure(result: Scale) -> Figure:
    """Draw Figure 5 for a FaceMap study by part and level, Figure 6 for one by part and distortion, or both.

    Any other study gets the plain plot.
    """
    panels = facemap_panels(result)
    if not panels:
        return conditions_figure(result)
    figure, axes = new_figure(11, 4.2 * len(panels), rows=len(panels))
    for panel, own in zip(panels, axes, strict=True):
        (_levels if "level" in panel.by else _kinds)(own, panel.rows)
    return figure


def facemap_panels(result: Scale) -> list[Scale]:
    parts = set(np.unique(result.trials.factors.get("part", ())).tolist())
    if REFERENCE not in parts or not parts <= {*PARTS, REFERENCE} or result.columns[0] != "condition":
        return []
    if "distortion" in result.by and not set(np.unique(result.trials.factors["distortion"])) <= {
        *DISTORTIONS,
        REFERENCE,
    }:
        return []
    wanted = [[name, "part"] for name in ("level", "distortion") if {name, "part"} <= set(result.by)]
    with collected_warnings():  # the main fit has already given these warnings
        return [
            result if by == result.by else fit_scale(result.trials, by=by, method=result.method, outliers="none")
            for by in wanted
        ]


def _bars(rows: list[dict[str, Any]]) -> tuple[np.ndarray, np.ndarray]:
    """The JODs, and how far their intervals reach below and above."""
    jods, low, high = np.array([[row[name] for row in rows] for name in ("jod", "jod_low", "jod_high")], float)
    return jods, np.maximum(np.nan_to_num([jods - low, high - jods]), 0)


def _name_landmarks(axes: Axes) -> None:
    names = [name.replace("_", " ") for name in PARTS.values()]
    axes.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")


def _levels(axes: Axes, rows: list[dict[str, Any]]) -> None:
    named = {tuple(row["condition"].rsplit("_", 1)): row for row in rows}
    (zero,), reach = _bars([named.pop(("0", REFERENCE))])
    levels = sorted({level for level, _ in named})
    for k, level in enumerate(levels):
        places = [at for at, part in enumerate(PARTS) if (level, part) in named]
        jods, bars = _bars([named[level, part] for part in PARTS if (level, part) in named])
        shift = 0.25 * (k - (len(levels) - 1) / 2)
        axes.errorbar(np.add(places, shift), zero - jods, bars[::-1], fmt="o", capsize=2, label=f"level {level}")
    axes.axhline(0, color="grey", linewidth=1)
    for limit in (reach[0, 0], -reach[1, 0]):
        axes.axhline(limit, color="grey", linewidth=1, linestyle="--")
    axes.set(ylabel="JOD below the reference", title="Visibility by place and level, with 95% intervals")
    axes.legend()
    _name_landmarks(axes)


def _kinds(axes: Axes, rows: list[dict[str, Any]]) -> None:
    columns = visibility({row["condition"]: row["jod"] for row in rows})
    table = np.array([[values.get(name, np.nan) for name in PARTS.values()] for values in columns.values()])
    axes.imshow(table, cmap="magma", vmin=0, vmax=(top := max(np.nanmax(table), 0.1)), aspect="auto")
    for y, x in np.argwhere(np.isfinite(table)):
        ink = "black" if table[y, x] > 0.6 * top else "white"
        axes.text(x, y, f"{table[y, x]:.2f}", ha="center", va="center", fontsize=9, color=ink)
    axes.set_yticks(range(len(columns)), list(columns))
    axes.set_title("Visibility by place and distortion, in JODs below the reference")
    axes.grid(False)
    _name_landmarks(axes)


def conditions_figure(result: Scale) -> Figure:
    """Conditions from worst to best, with a colour for each group of `per`."""
    group, totals = result.columns[0], dict[str, list[float]]()
    for row in result.rows:
        totals.setdefault(row["condition"], []).append(row["jod"])
    places = {name: at for at, name in enumerate(sorted(totals, key=lambda name: float(np.mean(totals[name]))))}
    groups = list(dict.fromkeys(row[group] for row in result.rows)) if group != "condition" else [""]
    figure, (axes,) = new_figure(8, 1.5 + 0.2 * min(len(places), MOST_LABELS) * min(len(groups), 3) ** 0.5)
    for k, name in enumerate(groups):
        rows = [row for row in result.rows if len(groups) == 1 or row[group] == name]
        (jods, bars), shift = _bars(rows), 0.7 * ((k + 0.5) / len(groups) - 0.5)
        axes.errorbar(
            jods, [places[row["condition"]] + shift for row in rows], xerr=bars, fmt="o", ms=4, label=f" {name[:40]}"
        )
    if len(places) <= MOST_LABELS:
        axes.set_yticks(range(len(places)), [name[:40] for name in places], fontsize=9)
    if 1 < len(groups) <= 20:
        axes.legend(title=group)
    axes.set(xlabel="JOD, with 95% intervals; higher is better", ylim=(-1, len(places)))
    return figure
