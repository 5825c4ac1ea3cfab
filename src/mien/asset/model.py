"""The types that every file format loads into. They follow glTF 2.0, which can hold all the others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.io.files import MAX_BYTES

Json = dict[str, Any]

MAX_TRIANGLES = 20_000_000
MAX_PIECES = 100_000
LARGEST = float(np.finfo(np.float32).max)
# Real files unpack to some dozens of times their size, and to more only by sparse morph targets.
_GROWTH, _ALWAYS_ALLOWED = 1000, 256 << 20


@dataclass(frozen=True, eq=False)
class Part:
    """Triangles with one material, in their mesh's own coordinates.

    Attributes have glTF's names and meanings: `POSITION`, `NORMAL`, `TEXCOORD_0` (v points down),
    `COLOR_0` (linear), `JOINTS_0`, ... Each is (V, K), and float32 unless it holds integers.
    """

    triangles: Array  # (T, 3) int32, anticlockwise from outside
    attributes: Mapping[str, Array]
    mesh: int = 0  # in the document's meshes
    material: int | None = None  # in the document's materials
    targets: tuple[Mapping[str, Array], ...] = ()  # morph targets: offsets to the attributes
    other: Json = field(default_factory=dict)  # the primitive's extensions and extras
    coarseness: Array | None = None  # (V,) how often the step of a quantised position is doubled there

    @property
    def positions(self) -> Array:
        return self.attributes["POSITION"]

    def remade(self, vertices: Array, triangles: Array) -> "Part":
        """A copy that has only the listed `vertices`, in that order, and new `triangles` that index them."""
        attributes, *targets = (
            {k: v[vertices] for k, v in named.items()} for named in (self.attributes, *self.targets)
        )
        coarseness = None if self.coarseness is None else self.coarseness[vertices]
        return replace(self, triangles=triangles, attributes=attributes, targets=tuple(targets), coarseness=coarseness)


@dataclass(frozen=True, eq=False)
class Accessor:
    """An array that the document refers to by number: key frames, bind matrices, an extension's data."""

    values: Array  # (N, K) as stored
    description: Json  # type, name, bounds and the like, without its place in a buffer


@dataclass(frozen=True)
class Precision:
    """How finely a quantised file holds its numbers."""

    position: float = 2**-17  # the step, as a share of the asset's longest side
    uv: float = 2**-14
    normal_bits: int = 8
    morph: float = 16  # the step of a morph target's offsets, in those of positions; a key frame's is half of it
    morph_normal: float = 2**-6
    rotation_bits: int = 12
    sparse: bool = False  # compress sparse targets too; web engines read that, and cgltf does not


@dataclass(frozen=True, eq=False)
class Asset:
    """The parts of a file, with all else that it held.

    `document` is glTF's JSON without buffers, accessors and triangle primitives. Accessors and buffer
    views keep their numbers, so extensions that we do not know still find theirs.
    """

    parts: tuple[Part, ...]
    document: Json
    images: tuple[bytes, ...] = ()  # encoded; one for each of the document's images
    accessors: Mapping[int, Accessor] = field(default_factory=dict)
    views: Mapping[int, bytes] = field(default_factory=dict)
    sources: tuple[Path, ...] = ()  # the files that were read, the main one first
    storage: str = "plain"  # how glTF is written: "plain", "quantized" or "meshopt". It follows the file that was read
    precision: Precision = field(default_factory=Precision)  # unless the storage is plain
    shares_images: bool = False  # write them as files of their own, named for their content

    @property
    def file(self) -> Path | None:
        return self.sources[0] if self.sources else None

    @property
    def triangle_count(self) -> int:
        """Triangles drawn: a mesh counts once for each node that shows it."""
        return sum(len(self.parts[part].triangles) for part, _ in self.instances())

    @property
    def is_rigged(self) -> bool:
        return bool(self.document.get("skins")) or any(part.targets for part in self.parts)

    def parents(self) -> dict[int, int]:
        """Each child node's parent."""
        nodes = self.document.get("nodes", [])
        return {child: index for index, node in enumerate(nodes) for child in node.get("children", [])}

    def _showing(self) -> dict[int, list[int]]:
        """For each mesh of the default scene, the nodes that show it."""
        nodes, scenes = self.document.get("nodes", []), self.document.get("scenes")
        roots = set(range(len(nodes))) - set(self.parents())
        pending = list(scenes[self.document.get("scene", 0)].get("nodes", []) if scenes else roots)
        seen: set[int] = set()
        shown: dict[int, list[int]] = {}
        while pending:
            if (node := pending.pop()) not in seen:
                seen.add(node)
                pending += nodes[node].get("children", [])
                shown.setdefault(nodes[node].get("mesh", -1), []).append(node)
        return shown

    def instances(self) -> list[tuple[int, int]]:
        """(part, node) for each part that the default scene draws, in the nodes' order."""
        shown = self._showing()
        if sum(len(shown.get(part.mesh, [])) for part in self.parts) > MAX_PIECES:
            raise InputError(f"draws over {MAX_PIECES:,} separate parts, which is the limit; join or remove some")
        pairs = [(index, node) for index, part in enumerate(self.parts) for node in shown.get(part.mesh, [])]
        return sorted(pairs, key=lambda pair: pair[1])

    def target_names(self, part: Part) -> list[str]:
        """The names of a part's morph targets; one without a name goes by its number."""
        extras = self.document["meshes"][part.mesh].get("extras") or part.other.get("extras")
        names = extras.get("targetNames") if isinstance(extras, dict) else None
        names = names if isinstance(names, list) else []  # extras may hold anything
        return [str(names[i] if i < len(names) else i) for i in range(len(part.targets))]

    def compressed(self, compress: str | None) -> "Asset":
        """A copy that will be written with "meshopt" compression or with "none". None keeps its file's storage."""
        storages = {None: self.storage, "none": "plain", "meshopt": "meshopt"}
        if (choice := compress and compress.lower()) not in storages:
            raise InputError(f"there is no compression {compress!r}; choose none or meshopt")
        return self if storages[choice] == self.storage else replace(self, storage=storages[choice])

    def without_animations(self) -> "Asset":
        clips = self.document.get("animations", [])
        keys = {sampler[end] for clip in clips for sampler in clip["samplers"] for end in ("input", "output")}
        accessors = {index: accessor for index, accessor in self.accessors.items() if index not in keys}
        return replace(self, document={**self.document, "animations": []}, accessors=accessors)

    def unshared(self) -> "Asset":
        """The same scene with a mesh of its own for every node, so that each can change alone."""
        nodes = [dict(node) for node in self.document["nodes"]]
        meshes, parts, used = list(self.document["meshes"]), list(self.parts), set()
        for node in (nodes[i] for i in sorted({node for _, node in self.instances()})):
            if node["mesh"] in used:
                parts += [replace(part, mesh=len(meshes)) for part in self.parts if part.mesh == node["mesh"]]
                meshes.append(meshes[node["mesh"]])
                node["mesh"] = len(meshes) - 1
            used.add(node["mesh"])
        return replace(self, parts=tuple(parts), document={**self.document, "nodes": nodes, "meshes": meshes})


def check_triangle_count(count: int) -> None:
    if count > MAX_TRIANGLES:
        raise InputError(f"has over {MAX_TRIANGLES:,} triangles, which is the limit; split or reduce it")


def check_vertex_count(count: int) -> None:
    if count > 3 * MAX_TRIANGLES:
        raise InputError(f"has over {3 * MAX_TRIANGLES:,} vertices, which is the limit; split or reduce it")


def check_decoded(size: int, stored: int) -> None:
    """Refuse a file of `stored` bytes that would decode to an unreasonable `size` in bytes."""
    if size > MAX_BYTES:
        raise InputError("its data would be over the limit of 4 GiB when decoded; split or reduce it")
    if size > max(_ALWAYS_ALLOWED, _GROWTH * stored):
        raise InputError(f"would decode to over the limit of {_GROWTH:,} times its size; export it uncompressed")


def check_finite(values: Array, what: str, largest: float = LARGEST) -> float:
    """Refuse values that are not finite, or are above `largest`. Returns the greatest magnitude."""
    reach = max(-float(values.min(initial=0)), float(values.max(initial=0)))
    if not reach <= LARGEST:
        raise InputError(f"has {what} that are not finite numbers (NaN or infinity); mend or export it again")
    if reach > largest:
        raise InputError(
            f"has {what} of {reach:.2g}, which is over the limit of {largest:.2g}; mend or export it again"
        )
    return reach


def check_indices(indices: Array, count: int, what: str = "vertex") -> None:
    if indices.size and not ((indices.dtype.kind == "u" or indices.min() >= 0) and indices.max() < count):
        raise InputError(f"a face uses a {what} that the file does not have; it may be cut short")
