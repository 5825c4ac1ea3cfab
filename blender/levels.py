"""Puts the levels into the scene.

A skinned mesh bends wrongly once it is moved away from its armature. So each level lies exactly on its source, in a
collection that is excluded from the view layer, and an instance of that collection shows it beside the source.
"""

from itertools import count
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Object

from .character import LEVEL_MARK, root_of
from .export import Exported
from .glb import read_pieces
from .level_mesh import level_object

GAP = 1.15  # the distance between the levels, in widths of the character


def add_levels(context: Context, records: dict[str, Exported], rows: list[dict[str, Any]], folder: Path) -> None:
    """Add the levels that mien's `rows` describe. They are numbered on from those that the character already has."""
    sources = [record.source() for record in records.values()]
    name, step = root_of(sources[0]).name, GAP * _width(sources)
    numbers = (number for number in count(1) if _level_name(name, number) not in bpy.data.collections)
    for row, number in zip(rows, numbers, strict=False):
        pieces = read_pieces(folder / row["file"])
        made = {records[node].source(): level_object(records[node], piece) for node, piece in pieces.items()}
        collection = bpy.data.collections.new(_level_name(name, number))
        collection["triangles"], collection["screen_height"] = row["triangles"], row["screen_height"] or 0
        for source, level in made.items():
            level.name = level.data.name = _level_name(source.name, number)
            level[LEVEL_MARK] = number
            collection.objects.link(level)
        context.scene.collection.children.link(collection)
        for layer in context.scene.view_layers:
            layer.layer_collection.children[collection.name].exclude = True
        preview = bpy.data.objects.new(f"{collection.name} preview", None)
        preview.instance_type, preview.instance_collection = "COLLECTION", collection
        preview.location.x, preview.empty_display_size = number * step, step / 10
        context.scene.collection.objects.link(preview)


def _level_name(name: str, number: int) -> str:
    return f"{name.removesuffix('_LOD0')}_LOD{number}"


def _width(items: list[Object]) -> float:
    sides = [np.c_[np.array(item.bound_box), np.ones(8)] @ np.array(item.matrix_world)[0] for item in items]
    return float(np.ptp(sides))
