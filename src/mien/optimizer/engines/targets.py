"""The files for each engine, and the values at which it is to switch between the levels."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from jinja2 import Template

from mien.asset import Asset, encode, flatten
from mien.asset.formats.linked import plain_name
from mien.asset.screen_size import SCREEN_HEIGHT, switch_distance
from mien.errors import InputError, check_extra
from mien.optimizer.engines.combined_gltf import combined
from mien.optimizer.lod.levels import Level

# The endings of each engine's files. The first holds the character.
ENGINES = {"unity": (".fbx",), "unreal": (".fbx",), "godot": (".glb",), "web": (".glb", ".js"), "usd": (".usdz",)}


def engine_named(name: str | None, compress: str | None) -> str | None:
    """The engine's name in lower case. Refuses one that is unknown, or that cannot be written as asked."""
    if name is None:
        return None
    if (engine := name.lower()) not in ENGINES:
        raise InputError(f"there is no engine {name!r}; choose from {', '.join(ENGINES)}")
    if engine != "web" and (compress or "").lower() == "meshopt":
        raise InputError(f"{engine} does not read meshopt compression; leave --compress out")
    if engine == "usd":
        check_extra("usd", "pxr")
    return engine


def file_names(engine: str, stem: str) -> list[str]:
    return [f"{stem}-lods{ending}" for ending in ENGINES[engine]]


def switching(source: Asset, levels: Sequence[Level]) -> list[dict[str, Any]]:
    """For each level: the `distance` in metres from which to show it, and its screen height as a `screen_percent`.

    A level that is the source itself may be shown at any size.
    """
    side = float(np.ptp(flatten(source).positions, axis=0).max())
    return [
        {
            "distance": float(f"{switch_distance(side, level.screen_height):.4g}") if level.screen_height else 0.0,
            "screen_percent": round(100 * level.screen_height / SCREEN_HEIGHT, 1) if level.screen_height else None,
        }
        for level in levels
    ]


def engine_files(engine: str, source: Asset, levels: Sequence[Level], path: Path) -> dict[Path, bytes]:
    """The files that hold `source` as level 0, and then `levels`, which must grow ever coarser."""
    assets = [source, *(level.asset for level in levels)]
    heights = [None, *(level.screen_height for level in levels)]
    if engine in ("unity", "unreal"):
        from mien.asset.formats.fbx.write import encode_fbx_levels

        return encode_fbx_levels(assets, path, screen_heights=heights, lod_group=engine == "unreal")
    if engine == "usd":
        from mien.asset.formats.usd.write import encode_usd_levels

        return encode_usd_levels(assets, path, screen_heights=heights)
    # Godot takes 0 for a range that has no beginning, or no end.
    bounds = [0.0, *(row["distance"] for row in switching(source, levels)), 0.0]
    facts = [
        {"lod": k, "visibility_range_begin": bounds[k], "visibility_range_end": bounds[k + 1]}
        for k in range(len(assets))
    ]
    files = encode(replace(combined(assets, facts), shares_images=False), path)
    return files | ({path.with_suffix(".js"): _loader(source, levels, path)} if engine == "web" else {})


def _loader(source: Asset, levels: Sequence[Level], path: Path) -> bytes:
    """A module that loads the file in three.js, and switches between its levels."""
    points = flatten(source).positions
    values = {
        "centre": ((points.min(axis=0) + points.max(axis=0)) / 2).round(6).tolist(),
        "side": round(float(np.ptp(points, axis=0).max()), 6),
        "heights": [level.screen_height for level in levels],
        "file": f"./{quote(path.name)}",
    }
    template = Template(Path(__file__).with_name("three_loader.js").read_text("utf-8"), keep_trailing_newline=True)
    return template.render(name=plain_name(path.name), **{k: json.dumps(v) for k, v in values.items()}).encode()
