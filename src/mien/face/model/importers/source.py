"""What every head model reader returns: a mesh and its shapes, in the file's own units and axes."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface
from mien.errors import InputError
from mien.face.model.linear import Shapes
from mien.io.files import MAX_BYTES

# Transparent surfaces around the eyes. They are dropped, because a head model is drawn opaque.
_FILMS = re.compile(r"eye ?lash|\blash|lacrimal|\btear|occlusion|eye blend|eye ao\b")


@dataclass(frozen=True, eq=False)
class Source:
    surface: Surface  # as the file shows it, with the same triangles in the same order
    labels: tuple[str, ...]  # the words in the names of each of its pieces
    vertices: Array  # (V, 3) neutral
    triangles: Array  # (T, 3)
    identity: Shapes
    expression: Shapes
    spread: float = 1.0  # each identity slider's standard deviation

    def only(self, triangles: Array) -> "Source":
        """With the triangles that a mask picks, and all the vertices."""
        return replace(self, surface=self.surface.only(triangles), triangles=self.triangles[triangles])

    def remade(self, vertices: Array, numbers: Array) -> "Source":
        """Keep only the listed `vertices`. `numbers` gives each old vertex's new index."""
        identity, expression = (replace(s, offsets=s.offsets[:, vertices]) for s in (self.identity, self.expression))
        triangles = numbers[self.triangles]
        return replace(
            self, vertices=self.vertices[vertices], triangles=triangles, identity=identity, expression=expression
        )

    def without_films(self) -> "Source":
        pieces = zip(self.labels, self.surface.materials, strict=True)
        films = np.array(
            [bool(_FILMS.search(label)) or material.colour[3] < material.cutoff for label, material in pieces]
        )
        return self if films.all() else self.only(~films[self.surface.pieces])


def words_of(name: str) -> str:
    """Split a name into lower-case words: "M_EyeLashes2" gives "m eye lashes 2"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()


def labels_of(asset: Asset) -> tuple[str, ...]:
    """For each piece, the words in its material's name, and in its node's if that shows no other piece."""
    pieces = asset.instances()
    shown = Counter(node for _, node in pieces)
    labels = []
    for index, node in pieces:
        material = asset.parts[index].material
        named = [] if material is None else [asset.document["materials"][material]]
        named += [asset.document["nodes"][node]] * (shown[node] == 1)
        labels.append(words_of(" ".join(str(entry.get("name", "")) for entry in named)))
    return tuple(labels)


def check_size(shapes: int, vertices: int) -> None:
    if shapes * vertices * 12 > MAX_BYTES:
        raise InputError(f"{shapes:,} shapes of {vertices:,} vertices are over the limit of 4 GiB; use fewer")
