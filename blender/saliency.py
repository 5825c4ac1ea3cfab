"""Turns mien's saliency array into a vertex group on each mesh, and the painted groups back into such an array."""

from pathlib import Path

import numpy as np

from .character import assign_weights, group_weights
from .export import VERTEX, Exported
from .glb import Array, read_pieces
from .program import FULL_WEIGHT, MAP, SOURCE, Failure

GROUP_NAME = "mien saliency"


def show_map(records: dict[str, Exported], folder: Path) -> None:
    """Write the groups, and make them the active ones."""
    for record in records.values():
        item = record.source()
        if len(item.data.vertices) != record.vertex_count:
            raise Failure(f"{item.name} was edited while mien was running; show the saliency again")
    values, start = np.load(folder / MAP) / FULL_WEIGHT, 0
    for record, vertices in _vertex_order(records, folder):
        item, weights = record.source(), np.zeros(record.vertex_count)
        weights[vertices] = values[start : start + len(vertices)]
        start += len(vertices)
        assign_weights(item, GROUP_NAME, weights)
        item.vertex_groups.active_index = item.vertex_groups[GROUP_NAME].index


def write_map(records: dict[str, Exported], folder: Path) -> None:
    """Write the painted array. A mesh without the group gets NaN, for which mien uses its own values."""
    values = [
        group_weights(record.source(), [GROUP_NAME])[GROUP_NAME][vertices]
        if GROUP_NAME in record.groups
        else np.full(len(vertices), np.nan)
        for record, vertices in _vertex_order(records, folder)
    ]
    np.save(folder / MAP, FULL_WEIGHT * np.concatenate(values))


def _vertex_order(records: dict[str, Exported], folder: Path) -> list[tuple[Exported, Array]]:
    """Each mesh in the file, with Blender's index for each of its vertices there."""
    pieces = read_pieces(folder / SOURCE)
    return [(records[node], piece.attributes[VERTEX][:, 0].astype(int)) for node, piece in pieces.items()]
