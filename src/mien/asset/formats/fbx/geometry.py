"""The parts of one node as an FBX mesh: control points, per-corner layers and blend shapes."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from mien.arrays import Array
from mien.asset.formats.fbx.document import Document, Names, animatable, properties
from mien.asset.formats.fbx.phong import Written, uv_set_name
from mien.asset.formats.fbx.records import Long, Record, fields
from mien.asset.material import Material
from mien.asset.model import Part
from mien.asset.pose import influences, mirrors, move_normals, move_points, moved_tangents
from mien.asset.tangents import normals_of
from mien.geometry.weld import distinct_rows
from mien.io.images import to_srgb

Layer = tuple[str, list[Record]]  # the type of a layer element, and its content


class Geometry:
    """Parts joined into one mesh, and moved by a (4, 4) `matrix`.

    Vertices that lie and move together share a control point, so that the surface is not cut along its UV seams.
    """

    def __init__(self, parts: Sequence[Part], matrix: Array, *, skinned: bool) -> None:
        self._parts, self._matrix = parts, matrix[None]
        starts = np.cumsum([0, *(len(part.positions) for part in parts)])
        triangles = np.vstack([part.triangles + start for part, start in zip(parts, starts, strict=False)])
        self._triangles = (triangles[:, ::-1] if mirrors(self._matrix) else triangles).astype(np.int32)
        self._positions = np.vstack([part.positions for part in parts]).astype(float)
        self._normals = np.vstack([normals_of(part) for part in parts]).astype(float)
        self._targets = range(max(len(part.targets) for part in parts))
        pairs = [influences(part) if skinned else _rigid(part) for part in parts]
        width = max(joints.shape[1] for joints, _ in pairs)
        self._influences = [
            np.vstack([np.pad(own, ((0, 0), (0, width - own.shape[1]))) for own in column])
            for column in zip(*pairs, strict=True)
        ]
        self._firsts, self._points = self._welded()

    @property
    def influences(self) -> list[Array]:
        """The control points' (V, K) joints and weights. A mesh that is not skinned follows joint 0."""
        return [own[self._firsts] for own in self._influences]

    def _offsets(self, target: int, name: str) -> Array:
        own = [part.targets[target] if target < len(part.targets) else {} for part in self._parts]
        return np.vstack([a.get(name, np.zeros_like(b.positions)) for a, b in zip(own, self._parts, strict=True)])

    def _welded(self) -> tuple[Array, Array]:
        """A vertex for each control point, and each vertex's control point."""
        random, motion = np.random.default_rng(0), np.zeros_like(self._positions)
        for target in self._targets:  # a random mix of the targets tells apart the vertices that any of them does
            for name in ("POSITION", "NORMAL"):
                motion += random.uniform(1, 2) * self._offsets(target, name)
        _, points = distinct_rows(np.column_stack([self._positions, motion, *self._influences]).astype(np.float32))
        # Blender deletes a face that repeats a point or another face, such as the back of a two-sided card.
        corners = np.sort(points[self._triangles], axis=1)
        firsts, faces = distinct_rows(corners)
        unsafe = (firsts[faces] != np.arange(len(faces))) | (np.diff(corners, axis=1) == 0).any(axis=1)
        apart = np.unique(self._triangles[unsafe])
        points[apart] = len(points) + np.arange(len(apart))
        _, firsts, points = np.unique(points, return_index=True, return_inverse=True)
        return firsts, points

    def write(self, document: Document, name: str, model: Long, materials: Sequence[Written]) -> Long:
        """Add the mesh to a model, with a material for each part."""
        slots = list(dict.fromkeys(own.material for own in materials))
        sizes = [len(part.triangles) for part in self._parts]
        of_faces = np.repeat([slots.index(own.material) for own in materials], sizes).astype(np.int32)
        mapping, of_faces = ("ByPolygon", of_faces) if len(slots) > 1 else ("AllSame", of_faces[:1])
        layers = [*self._frames(), *self._colours(), *self._uv_sets(materials)]
        layers.append(("LayerElementMaterial", _layer("", mapping, "IndexToDirect", Materials=of_faces)))
        corners = self._points[self._triangles].astype(np.int32)
        corners[:, 2] = ~corners[:, 2]  # this marks a polygon's last corner
        positions = move_points(self._matrix, self._positions[self._firsts])
        records = fields(GeometryVersion=124, Vertices=positions, PolygonVertexIndex=corners)
        geometry = document.add("Geometry", name, "Mesh", [*records, *_stacked(layers)])
        for own in (geometry, *slots):
            document.connect(own, model)
        return geometry

    def _frames(self) -> list[Layer]:
        normals = move_normals(self._matrix, self._normals)
        vectors = {"Normal": normals}
        if all({"TANGENT", "NORMAL"} <= set(part.attributes) for part in self._parts):
            tangents = moved_tangents(self._matrix, np.vstack([part.attributes["TANGENT"] for part in self._parts]))
            vectors |= {"Binormal": np.cross(normals, tangents[:, :3]) * tangents[:, 3:], "Tangent": tangents[:, :3]}
        return [
            (
                f"LayerElement{kind}",
                _layer("", "ByPolygonVertex", "Direct", **{f"{kind}s": _short(own)[self._triangles]}),
            )
            for kind, own in vectors.items()
        ]

    def _colours(self) -> list[Layer]:
        layers = []
        for name in sorted({name for part in self._parts for name in part.attributes if name.startswith("COLOR_")}):
            given = [part.attributes.get(name, np.ones_like(part.positions)) for part in self._parts]
            rgba = np.vstack([np.c_[own, np.ones(len(own))][:, :4] for own in given]).clip(0, 1)
            values, indices = self._indexed(np.c_[to_srgb(rgba[:, :3]), rgba[:, 3]])
            content = _layer(name, "ByPolygonVertex", "IndexToDirect", Colors=values, ColorIndex=indices)
            layers.append(("LayerElementColor", content))
        return layers

    def _uv_sets(self, materials: Sequence[Written]) -> list[Layer]:
        sets = [_uv_sets(part, material) for part, material in zip(self._parts, materials, strict=True)]
        layers = []
        for number in range(max(map(len, sets))):
            pairs = zip(sets, self._parts, strict=True)
            uv = np.vstack([own[number] if number < len(own) else part.positions[:, :2] * 0 for own, part in pairs])
            values, indices = self._indexed(uv * (1, -1) + (0, 1))
            content = _layer(uv_set_name(number), "ByPolygonVertex", "IndexToDirect", UV=values, UVIndex=indices)
            layers.append(("LayerElementUV", content))
        return layers

    def _indexed(self, values: Array) -> tuple[Array, Array]:
        """The vertices' distinct values, and the corners' indices. Only those of one control point are shared."""
        firsts, groups = distinct_rows(np.c_[values, self._points])
        return _short(values[firsts]), groups[self._triangles].astype(np.int32)

    def write_shapes(
        self, document: Document, geometry: Long, names: Sequence[str], weights: Sequence[float]
    ) -> list[Long]:
        """Add a blend shape channel for each morph target, and return them."""
        if not names:
            return []
        deformer, channels, distinct = document.add("Deformer", "", "BlendShape", fields(Version=100)), [], Names()
        document.connect(deformer, geometry)
        for target, (name, weight) in enumerate(zip(map(distinct, names), weights, strict=True)):
            shape = document.add("Geometry", name, "Shape", self._shape(target))
            records = [*fields(Version=100), properties(animatable("DeformPercent", "Number", 100 * weight))]
            records += fields(DeformPercent=100.0 * weight, FullWeights=np.array([100.0]))
            channels.append(document.add("Deformer", name, "BlendShapeChannel", records, label="SubDeformer"))
            document.connect(channels[-1], deformer)
            document.connect(shape, channels[-1])
        return channels

    def _shape(self, target: int) -> list[Record]:
        offsets, turns = (self._offsets(target, name)[self._firsts] for name in ("POSITION", "NORMAL"))
        moved = np.asarray(np.c_[offsets, turns].any(axis=1))
        moved[0] |= not moved.any()  # importers drop an empty shape
        normals = self._normals[self._firsts[moved]]
        turns = move_normals(self._matrix, normals + turns[moved]) - move_normals(self._matrix, normals)
        offsets, points = offsets[moved] @ self._matrix[0, :3, :3].T, np.flatnonzero(moved).astype(np.int32)
        return fields(Version=100, Indexes=points, Vertices=_short(offsets), Normals=_short(turns))


def _short(values: Array) -> Array:
    """Doubles, as FBX wants, but with the digits of floats, which compress to about half."""
    return values.astype(np.float32).astype(float)


def _rigid(part: Part) -> tuple[Array, Array]:
    return np.zeros((len(part.positions), 1), int), np.ones((len(part.positions), 1))


def _uv_sets(part: Part, material: Written) -> list[Array]:
    """The UVs of the material's textures, and then the part's other sets."""
    zeros = np.zeros((len(part.positions), 2))
    used = [
        Material(uv_transform=moved).texture_uv(part.attributes.get(name, zeros)) for name, moved in material.layouts
    ]
    others = {name for name in part.attributes if name.startswith("TEXCOORD_")} - dict(material.layouts).keys()
    return used + [part.attributes[name] for name in sorted(others)]


def _layer(name: str, mapping: str, reference: str, **arrays: Array) -> list[Record]:
    return fields(Version=101, Name=name, MappingInformationType=mapping, ReferenceInformationType=reference, **arrays)


def _stacked(layers: Sequence[Layer]) -> list[Record]:
    """The layer elements, numbered within their types, and the layers that list those of each number."""
    counters = {kind: count() for kind, _ in layers}
    elements, listed = [], dict[int, list[Record]]()
    for kind, content in layers:
        elements.append(Record(kind, [number := next(counters[kind])], content))
        entry = Record("LayerElement", children=fields(Type=kind, TypedIndex=number))
        listed.setdefault(number, fields(Version=100)).append(entry)
    return [*elements, *(Record("Layer", [number], own) for number, own in listed.items())]
