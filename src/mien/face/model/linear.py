"""Linear head models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.formats.build import PLAIN_GREY, Builder
from mien.errors import InputError
from mien.geometry.measure import vertex_normals
from mien.geometry.weld import distinct_rows

Weights = Mapping[str, float] | Array | None


class Anchors(NamedTuple):
    """Points that ride on a model's surface."""

    corners: Array  # (N, 3) vertices
    weights: Array  # (N, 3) barycentric

    def on(self, vertices: Array) -> Array:
        """(..., N, 3) the points on (..., V, 3) shapes or offsets."""
        return np.einsum("nk,...nkc->...nc", self.weights, vertices[..., self.corners, :])

    def take(self, chosen: Array) -> "Anchors":
        return Anchors(self.corners[chosen], self.weights[chosen])


@dataclass(frozen=True, eq=False)
class Shapes:
    """Named offsets that add to the neutral mesh."""

    names: tuple[str, ...]
    offsets: Array  # (K, V, 3) at weight 1
    signed: bool = False  # whether the weights are components, about standard normal, and not amounts from 0 to 1

    def blend(self, weights: Weights) -> Array:
        """(V, 3) for weights by name, or (K,) in order."""
        if weights is None or isinstance(weights, Mapping):
            if unknown := set(weights or ()) - set(self.names):
                raise InputError(f"the head model has no shape {min(unknown)!r}; it has {', '.join(self.names)}")
            weights = np.array([(weights or {}).get(name, 0) for name in self.names])
        return np.tensordot(weights.astype(self.offsets.dtype), self.offsets, 1)


@dataclass(frozen=True, eq=False)
class Prior:
    """Identity sliders are `mean + factor @ z`, with z standard normal."""

    mean: Array  # (K,)
    factor: Array  # (K, M)

    def sample(self, seed: int) -> Array:
        return self.mean + self.factor @ np.random.default_rng(seed).standard_normal(self.factor.shape[1])


@dataclass(frozen=True, eq=False)
class HeadModel:
    """A head in metres that faces +Z with +Y up, with sliders for who it is and what it does."""

    vertices: Array  # (V, 3) neutral
    triangles: Array  # (T, 3)
    uv: Array  # (T, 3, 2) at each corner
    parts: Array  # (T,) the name of each triangle's part
    shell: Array  # (S, 3) triangles of the outer skin as one sheet, closed over the eyes
    identity: Shapes
    prior: Prior
    expression: Shapes  # under ARKit's names, where the source has them
    landmarks: Anchors  # the 32 study points
    dense: Mapping[str, Anchors]  # where the landmarker puts its 468 points, in "colour" and on "clay"
    texture: bytes | None = None  # the colour image that `uv` reads, where the source has exactly one

    def shape(self, identity: Weights = None, expression: Weights = None) -> Array:
        """(V, 3) vertices. Sliders that are not given are zero."""
        return self.vertices + self.identity.blend(identity) + self.expression.blend(expression)

    def asset(self, vertices: Array | None = None, *, texture: bytes | None = None, rigged: bool = False) -> Asset:
        """A shape of this model as an asset; if `rigged`, with the expressions as morph targets."""
        vertices = self.vertices if vertices is None else vertices
        normals, uv = vertex_normals(vertices, self.triangles), self.uv.reshape(-1, 2)
        firsts, uv_at = distinct_rows(uv)
        builder, origins = Builder(), []
        for name in dict.fromkeys(self.parts.tolist()):
            at = self.triangles[self.parts == name]
            attributes = {"POSITION": (vertices, at), "NORMAL": (normals, at)}
            attributes["TEXCOORD_0"] = uv[firsts], uv_at.reshape(-1, 3)[self.parts == name]
            colour = (1, 1, 1, 1) if texture else PLAIN_GREY
            material = builder.material(name, colour, texture, roughness=0.6 if name == "skin" else 0.25)
            origins.append(at.ravel()[builder.part(name, attributes, material)])
        asset = builder.asset()
        if not rigged:
            return asset
        parts = tuple(
            replace(part, targets=tuple({"POSITION": offsets[origin]} for offsets in self.expression.offsets))
            for part, origin in zip(asset.parts, origins, strict=True)
        )
        meshes = [{**m, "extras": {"targetNames": list(self.expression.names)}} for m in asset.document["meshes"]]
        return replace(asset, parts=parts, document={**asset.document, "meshes": meshes})
