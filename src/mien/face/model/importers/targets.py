"""Sorts a file's named shapes into identity and expression, and gives the expressions ARKit's names."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from mien.arrays import Array
from mien.errors import warn
from mien.face.model.bundled import head_model
from mien.face.model.importers.source import words_of
from mien.face.model.linear import Shapes
from mien.geometry.measure import lengths

_MOVEMENT = re.compile(
    r"\b(viseme|phoneme|vrc|fcl|expr|blink|wink|smil|frown|grin|laugh|open|clos|look|squint|sneer|puff|pucker|funnel"
    r"|kiss|pout|rais|dilat|stretch|press|suck|blow|roll|shrug|dimple|tongue|angry|anger|happy|joy|sorrow|surpris"
    r"|fear|disgust|relax|neutral|correct)"
    r"|^(v|au)\b|\b(sad|fun|sil|up|down)\b"
    r"|^(a|e|i|o|u|aa|ah|ae|ee|er|ih|oh|oo|ou|ch|th|ff|pp|dd|kk|nn|rr|ss)$|^([a-z]{1,2} )+[a-z]{1,2}$"
    r"|^((morph|target|shape|key|blend|blendshape) ?)*[\d ]*$"  # nameless
)
_SIDEWAYS = ("jaw", "mouth")  # their Left and Right say which way they move, and not where


@cache
def _spellings() -> dict[str, tuple[str, str]]:
    """Map each spelling, in lower case without separators, to ARKit's name and a half: "left", "right" or ""."""
    table = {}
    for name in head_model().expression.names:
        table[name.lower()] = name, ""
        for side in ("left", "right"):
            if name.lower().endswith(side):
                table[name.lower().removesuffix(side) + side[0]] = name, ""
            elif name in ("browInnerUp", "cheekPuff"):
                table |= dict.fromkeys((name.lower() + side, name.lower() + side[0]), (name, side))
    return table


def arkit_name(name: str) -> tuple[str, str] | None:
    """The ARKit shape that `name` ends in, and "left" or "right" if it is only that half of it."""
    words = words_of(name).split()
    endings = ("".join(words[start:]) for start in range(len(words)))
    return next((_spellings()[ending] for ending in endings if ending in _spellings()), None)


def is_identity(name: str) -> bool:
    """Whether a rig's target is an identity slider: it has a name, which is not that of a movement or a viseme."""
    return not arkit_name(name) and not _MOVEMENT.search(words_of(name.rpartition(".")[2]))


def shapes_of(offsets: Mapping[str, Array], count: int) -> Shapes:
    """Those of the (count, 3) offsets that move anything."""
    moving = {name: values for name, values in offsets.items() if values.any()}
    return Shapes(tuple(moving), np.array(list(moving.values()), np.float32).reshape(len(moving), count, 3))


def expression_of(offsets: Mapping[str, Array], count: int) -> Shapes:
    """ARKit's shapes in its order. If fewer than half are present, the other movements follow under their own names."""
    found: dict[tuple[str, str], Array] = {}
    others = {}
    for name, values in offsets.items():
        if key := arkit_name(name):
            # Meshes may each spell a shape their own way, and one mesh may hold it twice.
            found[key] = np.where(found[key].any(axis=1, keepdims=True), found[key], values) if key in found else values
        else:
            others[name] = values
    names, shapes = head_model().expression.names, {}
    for name in names:
        if (name, "") in found:
            shapes[name] = found[name, ""]
        elif halves := [found[name, side] for side in ("left", "right") if (name, side) in found]:
            shapes[name] = np.sum(halves, axis=0)
    return shapes_of(shapes if 2 * len(shapes) >= len(names) else shapes | others, count)


def on_own_sides(expression: Shapes, vertices: Array) -> Shapes:
    """Swap each Left and Right pair whose names are mirrored. The subject's left is +X."""
    names, order, swapped = expression.names, np.arange(len(expression.names)), []
    for left, name in enumerate(names):
        stem = name.removesuffix("Left")
        if stem != name and f"{stem}Right" in names:
            pair = [left, names.index(f"{stem}Right")]
            offsets = expression.offsets[pair]
            sizes = lengths(offsets)
            leftward = offsets[..., 0].sum(axis=1) if stem in _SIDEWAYS else sizes @ vertices[:, 0]
            if leftward[0] < 0 < leftward[1]:
                order[pair] = pair[::-1]
                swapped.append(stem)
    if not swapped:
        return expression
    warn(f"the head model's Left and Right were not the subject's own, and are swapped for {', '.join(swapped)}")
    return replace(expression, offsets=expression.offsets[order])
