"""Draws a comparison as one self-contained HTML page, or encodes it as JSON, CSV or PNG."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, flatten
from mien.face.landmarks.back_projection import FACE_CENTRE
from mien.face.landmarks.points import head_camera
from mien.face.landmarks.preview import preview
from mien.io.files import output_format
from mien.io.images import encode_image, heat_colours, to_linear
from mien.io.tables import encode_csv
from mien.optimizer.comparison import Comparison, Entry, amount, texture_cost
from mien.optimizer.report.viewer_data import Viewer
from mien.render import Camera, Light, Scene, orbit
from mien.web.reports.pages import data_url, render_page

ENDINGS = (".json", ".csv", ".html", ".htm", ".png")
HOTTEST = 0.4  # FLIP error at the top of the heat scale
SOFT_LIGHT = Light(lamps=((0.3, 0.4, 0.85, 0.65),), ambient=0.35, gloss=0)


def encode_comparison(comparison: Comparison, path: Path) -> bytes:
    """The results as JSON or CSV, a row of heat maps for each candidate as PNG, or the page."""
    ending, results = output_format(path, ENDINGS), comparison.results
    if ending == ".json":
        return json.dumps({"results": results}, indent=1).encode()
    if ending == ".csv":
        return encode_csv(comparison.columns, results)
    if ending == ".png":
        errors = np.block([[entry.errors.images[yaw] for yaw in (60, 0, -60, 180)] for entry in comparison.entries])
        return encode_image(heat_colours(errors / HOTTEST))
    return report(comparison)


def report(comparison: Comparison) -> bytes:
    maps, entries = comparison.reference, comparison.entries
    viewer = Viewer(maps)
    source = viewer.add(maps.asset, "Source")
    panels = [[source, *(viewer.add(shown.asset, name) for shown, name in _side_by_side(e))] for e in entries]
    table = _table(comparison)
    levels = [
        {"label": label, "cells": cells, "heat": _heat(entry)}
        for entry, label, *cells in zip(entries, _labels(entries), *table.values(), strict=True)
    ]
    return render_page(
        "optimizer/report/report.html",
        title=maps.asset.file.name if maps.asset.file else "Head",
        summary=_summary(comparison),
        columns=list(table),
        levels=levels,
        hottest=HOTTEST,
        peak=f"{maps.peak:.2f} JOD ({maps.kind})",
        scale=data_url(encode_image(heat_colours(np.linspace(0, 1, 256)[None])), "png"),
        saliency=_saliency_pictures(comparison),
        expressions=_expression_rows(comparison),
        viewer=viewer.data(panels or [[source]], len(panels) - 1),
    )


def _summary(comparison: Comparison) -> str:
    maps, textures = comparison.reference, ""
    if "texture_bytes" in comparison.columns and maps.asset.images:
        textures = "; textures of {texture_bytes:,} bytes, up to {texture_size:,} px".format(**texture_cost(maps.asset))
    confidences = ", ".join(f"{face.confidence:.2f}" for face in maps.anatomy.faces)
    found = f"Face confidence: {confidences}" if confidences else "No face was found"
    faults = "".join(f" {entry.fault.capitalize()}." for entry in comparison.entries if entry.fault)
    return f"{maps.asset.triangle_count:,} triangles{textures}. {found}.{faults}"


def _labels(entries: Sequence[Entry]) -> list[str]:
    """Label the levels of a chain by their counts, and other candidates by their names."""
    counts = [f"{amount(entry.asset)[1]:,}" for entry in entries]
    chain = len(set(counts)) == len(counts) > 1 and all(entry.uniform for entry in entries)
    return counts if chain else [Path(entry.name).name for entry in entries]


def _side_by_side(entry: Entry) -> list[tuple[Entry, str]]:
    return [(entry, Path(entry.name).name), *([(entry.uniform, "Uniform")] if entry.uniform else [])]


def _picture(pixels: Array, caption: str) -> dict[str, str]:
    return {"url": data_url(encode_image(pixels, "JPEG", quality=88), "jpeg"), "caption": caption}


def _table(comparison: Comparison) -> dict[str, list[str]]:
    """Return each column's cells, by the column's title."""

    def cell(value: str | float | None) -> str:
        if isinstance(value, str):
            return Path(value).name
        return "–" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.4f}"

    entries, results = comparison.entries, comparison.results
    table = {
        name.replace("_", " ").capitalize(): [cell(row.get(name)) for row in results] for name in comparison.columns
    }
    if any(entry.uniform for entry in entries) and "face" in comparison.columns:
        pairs = [(entry.errors.face, entry.uniform.errors.face if entry.uniform else None) for entry in entries]
        table["Uniform: face"] = [cell(theirs) for _, theirs in pairs]
        table["Face error saved"] = [
            f"{1 - ours / theirs:.0%}" if ours is not None and theirs else "–" for ours, theirs in pairs
        ]
    if any(entry.screen_height is not None for entry in entries):
        table["Safe below"] = ["any size" if e.screen_height is None else f"{e.screen_height:,} px" for e in entries]
    return table


def _heat(entry: Entry) -> list[dict[str, str]]:
    views = ((0, "front"), (60, "side")) if entry.uniform else ((0, "front"), (60, "side"), (180, "back"))
    return [
        _picture(heat_colours(e.errors.images[yaw] / HOTTEST), f"{name}, {view}")
        for yaw, view in views
        for e, name in _side_by_side(entry)
    ]


def _saliency_pictures(comparison: Comparison) -> list[dict[str, str]]:
    maps = comparison.reference
    scene = Scene(maps.surface.moved(maps.anatomy.from_world).painted(to_linear(heat_colours(maps.values / maps.peak))))
    heat = [_picture(scene.render(head_camera(yaw), light=SOFT_LIGHT).colour, "Saliency") for yaw in (0, 60)]
    views = [(face, yaw) for face in maps.anatomy.faces for yaw in (0, 60)]
    return heat + [_picture(preview(maps.surface, face, (yaw,)), "Landmarks") for face, yaw in views]


def _expression_rows(comparison: Comparison) -> list[list[dict[str, str]]]:
    maps = comparison.reference
    camera = Camera(np.array(FACE_CENTRE) - (0, 0.15, 0), orbit(15), 3.2, (320, 320))

    def posed(asset: Asset, morphs: dict[str, float]) -> Array:
        return Scene(flatten(asset, morphs).moved(maps.anatomy.from_world)).render(camera).colour

    named = zip(_labels(comparison.entries), comparison.entries, strict=True)
    meshes = [(label, entry.asset) for label, entry in named if isinstance(entry.asset, Asset)]
    return [
        [_picture(posed(asset, morphs), f"{expression}: {name}") for name, asset in (("source", maps.asset), *meshes)]
        for expression, morphs in (maps.anatomy.expressions if meshes else {}).items()
    ]
