"""An asset as it stands in the world: node transforms, morph targets and skins applied."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Array
from mien.asset.material import Material, material_of
from mien.asset.model import Asset, Json, Part
from mien.errors import InputError
from mien.geometry.measure import normalised, transform, vertex_normals


@dataclass(frozen=True, eq=False)
class Surface:
    """All that an asset draws, as one mesh. Its pieces are `Asset.instances()`, in that order."""

    positions: Array  # (V, 3) float64
    normals: Array  # (V, 3) unit; smooth ones where the file has none
    uv: Array  # (V, 2) in the colour texture
    colours: Array  # (V, 4) linear
    triangles: Array  # (T, 3) int32, anticlockwise from outside even under a mirroring node
    pieces: Array  # (T,) int32 each triangle's piece, in ascending order
    starts: Array  # (pieces + 1,) each piece's first vertex
    materials: tuple[Material, ...]  # one for each piece
    normal_uv: Array | None = None  # (V, 2) in the normal map; None if those are `uv`
    tangents: Array | None = None  # (V, 4) as in glTF; zero for a piece without any, and None if no piece has any

    def piece(self, index: int) -> tuple[slice, Array]:
        """One piece's vertices, and its triangles numbered within them."""
        first, last = np.searchsorted(self.pieces, np.array([index, index + 1], self.pieces.dtype))
        return slice(*self.starts[index : index + 2]), self.triangles[first:last] - self.starts[index]

    def vertex_pieces(self) -> Array:
        """(V,) int32 each vertex's piece."""
        return np.repeat(np.arange(len(self.materials), dtype=np.int32), np.diff(self.starts))

    def moved(self, matrix: Array) -> "Surface":
        """A copy moved by a 4×4 similarity transform: a rotation, a uniform scale and a shift."""
        normals = normalised(self.normals @ matrix[:3, :3].T)
        tangents = self.tangents
        if tangents is not None:
            tangents = np.c_[normalised(tangents[:, :3] @ matrix[:3, :3].T), tangents[:, 3]]
        return replace(self, positions=transform(matrix, self.positions), normals=normals, tangents=tangents)

    def only(self, triangles: Array) -> "Surface":
        """A copy with only the selected triangles, but all the vertices."""
        return replace(self, triangles=self.triangles[triangles], pieces=self.pieces[triangles])

    def of_vertices(self, used: Array, numbers: Array) -> "Surface":
        """A copy with only the `used` vertices. Both arguments are results of `compact`."""
        names = ("positions", "normals", "uv", "colours", "normal_uv", "tangents")
        kept = {name: values[used] for name in names if (values := getattr(self, name)) is not None}
        return replace(self, **kept, triangles=numbers[self.triangles], starts=np.searchsorted(used, self.starts))

    def matte(self) -> "Surface":
        """A copy in which every piece is lit, has no normal map, and uses an alpha mask instead of blending."""
        materials = tuple(replace(material, blended=False, unlit=False, normal_map=None) for material in self.materials)
        return replace(self, materials=materials, normal_uv=None, tangents=None)

    def painted(self, colours: Array | tuple[float, ...]) -> "Surface":
        """A copy with these linear RGB colours: one in all, or one for each vertex. Alpha masks still cut holes."""
        rgba = np.c_[np.broadcast_to(colours, self.positions.shape), self.colours[:, 3]]
        materials = tuple(
            replace(
                material,
                colour=(1, 1, 1, material.colour[3]),
                image=material.image if material.cutoff else None,
                tinted=False,
            )
            for material in self.matte().materials
        )
        return replace(self, colours=rgba, materials=materials)


def flatten(asset: Asset, morphs: Mapping[str, float] | None = None) -> Surface:
    """Pose an asset. `morphs` gives weights by target name; other targets keep the file's weights."""
    worlds = world_matrices(asset)
    rows, materials, triangles, starts = [], [], [], [0]
    normal_uv, tangents = {}, {}
    for index, node in asset.instances():
        part = asset.parts[index]
        material = material_of(asset, part.material)
        if part.material is None and "COLOR_0" in part.attributes:
            material = replace(material, colour=(1, 1, 1, 1))
        matrices = placement(asset, part, node, worlds)
        positions, normals = _morphed(asset, part, node, morphs or {})
        colours = np.ones((len(positions), 4))
        if "COLOR_0" in part.attributes:
            colours[:, : part.attributes["COLOR_0"].shape[1]] = part.attributes["COLOR_0"].clip(0, 1)
        uv = material.texture_uv(part.attributes.get(material.uv_name, np.zeros((len(positions), 2))))
        if (normal_map := material.normal_map) and normal_map.uv_name not in part.attributes:
            material = replace(material, normal_map=None)
        elif normal_map:
            if normal_map.layout != material.layout:
                normal_uv[starts[-1]] = normal_map.texture_uv(part.attributes[normal_map.uv_name])
            if {"TANGENT", "NORMAL"} <= set(part.attributes):  # glTF ignores tangents that come without normals
                tangents[starts[-1]] = moved_tangents(matrices, part.attributes["TANGENT"])
        rows.append((move_points(matrices, positions), move_normals(matrices, normals), uv, colours))
        triangles.append(starts[-1] + (part.triangles[:, ::-1] if mirrors(matrices) else part.triangles))
        starts.append(starts[-1] + len(positions))
        materials.append(material)
    positions, normals, uv, colours = (np.ascontiguousarray(np.vstack(c), float) for c in zip(*rows, strict=True))
    pieces = np.repeat(np.arange(len(materials), dtype=np.int32), [len(t) for t in triangles])
    joined = np.ascontiguousarray(np.vstack(triangles), np.int32)
    if (missing := ~normals.any(axis=1)).any():
        normals[missing] = vertex_normals(positions, joined)[missing]
    optional = _patched(uv, normal_uv), _patched(np.broadcast_to(0.0, (len(uv), 4)), tangents)
    return Surface(positions, normals, uv, colours, joined, pieces, np.array(starts), tuple(materials), *optional)


def _patched(base: Array, patches: Mapping[int, Array]) -> Array | None:
    """A copy of `base` with each patch written from its first row on, or None if there are no patches."""
    if not patches:
        return None
    result = base.copy()
    for first, rows in patches.items():
        result[first : first + len(rows)] = rows
    return result


def moved_tangents(matrices: Array, tangents: Array) -> Array:
    """(V, 4) glTF tangents transformed by (1, 4, 4) or (V, 4, 4) matrices. Mirroring flips their handedness."""
    handedness = np.where((tangents[:, -1] < 0) == mirrors(matrices), 1, -1)
    return np.c_[normalised(move_vectors(matrices[:, :3, :3], tangents[:, :3].astype(float))), handedness]


def _morphed(asset: Asset, part: Part, node: int, morphs: Mapping[str, float]) -> tuple[Array, Array]:
    """Positions and normals in the mesh's coordinates; normals are zero if the part has none."""
    positions = part.positions.astype(float)
    normals = part.attributes.get("NORMAL", np.zeros_like(positions)).astype(float)
    defaults = default_weights(asset, part, node)
    for name, default, target in zip(asset.target_names(part), defaults, part.targets, strict=True):
        if weight := morphs.get(name, default):
            positions += weight * target.get("POSITION", 0)
            normals += weight * target.get("NORMAL", 0)
    return positions, normals


def default_weights(asset: Asset, part: Part, node: int) -> list[float]:
    """The weights of a part's morph targets as the file shows it."""
    given = asset.document["nodes"][node].get("weights") or asset.document["meshes"][part.mesh].get("weights")
    return [*map(float, given or []), *[0.0] * len(part.targets)][: len(part.targets)]


def world_matrices(asset: Asset) -> Array:
    """(nodes, 4, 4), each from a node's coordinates to the world's."""
    nodes, parents = asset.document["nodes"], asset.parents()
    worlds = local_matrices(nodes)
    order = [index for index in range(len(nodes)) if index not in parents]
    for index in order:
        for child in dict.fromkeys(nodes[index].get("children", [])):
            if parents[child] == index:
                worlds[child] = worlds[index] @ worlds[child]
                order.append(child)
    if len(order) != len(nodes):
        raise InputError("its nodes form a cycle; export it again")
    return worlds


def local_matrices(nodes: list[Json]) -> Array:
    def column(key: str, *default: float) -> Array:
        return np.array([node.get(key, default) for node in nodes], float).reshape(len(nodes), len(default))

    x, y, z, w = normalised(column("rotation", 0, 0, 0, 1)).T
    turns = np.array([[0 * x, -z, y], [z, 0 * x, -x], [-y, x, 0 * x]]).transpose(2, 0, 1)
    matrices = np.tile(np.eye(4), (len(nodes), 1, 1))
    rotations = np.eye(3) + 2 * w[:, None, None] * turns + 2 * turns @ turns
    matrices[:, :3, :3] = rotations * column("scale", 1, 1, 1)[:, None]
    matrices[:, :3, 3] = column("translation", 0, 0, 0)
    for matrix, node in zip(matrices, nodes, strict=True):
        if "matrix" in node:
            matrix[:] = np.reshape(node["matrix"], (4, 4)).T
    return matrices


def influences(part: Part) -> tuple[Array, Array]:
    """(V, K) joints and their weights, over all of a skinned part's sets."""
    sets = sorted(name.removeprefix("JOINTS_") for name in part.attributes if name.startswith("JOINTS_"))
    joints = np.hstack([part.attributes[f"JOINTS_{k}"] for k in sets])
    weights = np.hstack([part.attributes[f"WEIGHTS_{k}"] for k in sets]).astype(float)
    weights[~weights.any(axis=1), 0] = 1
    return np.where(weights > 0, joints, joints[:, :1]), weights / weights.sum(axis=1, keepdims=True)


def placement(asset: Asset, part: Part, node: int, worlds: Array) -> Array:
    """From a part's coordinates to the world's: (1, 4, 4), or (V, 4, 4) under a skin."""
    if "skin" not in asset.document["nodes"][node] or "JOINTS_0" not in part.attributes:
        return worlds[[node]]
    skin = asset.document["skins"][asset.document["nodes"][node]["skin"]]
    matrices = worlds[skin["joints"]]
    if "inverseBindMatrices" in skin:
        binds = asset.accessors[skin["inverseBindMatrices"]].values[: len(matrices)]
        matrices = matrices @ binds.reshape(-1, 4, 4).transpose(0, 2, 1)
    joints, weights = influences(part)
    return sum(weights[:, k, None, None] * matrices[joints[:, k]] for k in range(joints.shape[1]))  # type: ignore[return-value]


def move_vectors(linear: Array, vectors: Array) -> Array:
    """Apply (1, 3, 3) or (V, 3, 3) matrices to (V, 3) vectors."""
    return vectors @ linear[0].T if len(linear) == 1 else np.einsum("vij,vj->vi", linear, vectors)


def move_points(matrices: Array, points: Array) -> Array:
    return move_vectors(matrices[:, :3, :3], points) + matrices[:, :3, 3]


def move_normals(matrices: Array, normals: Array) -> Array:
    rows = matrices[:, :3, :3]
    cofactors = np.cross(np.roll(rows, -1, axis=1), np.roll(rows, -2, axis=1))
    return normalised(move_vectors(cofactors, normals)) * (-1 if mirrors(matrices) else 1)


def mirrors(matrices: Array) -> bool:
    return bool(np.linalg.det(matrices[0, :3, :3]) < 0)
