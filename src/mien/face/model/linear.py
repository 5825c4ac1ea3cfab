"""Linear head models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.formats.build import Builder
from mien.asset.material import PLAIN_GREY
from mien.errors import InputError
from mien.geometry.measure import vertex_normals
from mien.geometry.weld import distinct_rows

Weights = Mapping[str, float] | Array | None


class Anchors(NamedTuple):
    """Points on a model's surface, in barycentric coordinates, so that they follow any of its shapes."""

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
    signed: bool = False  # if so, the weights are about standard normal; if not, they run from 0 to 1

    def blend(self, weights: Weights) -> Array:
        """(V, 3) the weighted sum of the offsets. `weights` is a mapping by name, or (K,) in the order of `names`."""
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
    """A linear model of a head, with sliders for identity and expression. It is in metres, and faces +Z with +Y up.

    Attributes
    ----------
    vertices : (V, 3) float
        The neutral shape.
    triangles : (T, 3) int
        The vertex indices of each triangle.
    uv : (T, 3, 2) float
        The texture coordinates of each corner.
    parts : (T,) str
        The part that each triangle belongs to, such as "skin", "eyes" or "teeth".
    shell : (S, 3) int
        The triangles of the outer skin as one connected surface, closed over the eyes.
    identity, expression : Shapes
        The sliders, with their `names` and (K, V, 3) `offsets`. Expressions have ARKit's names where possible.
    prior : Prior
        The normal distribution of the identity sliders. `prior.sample(seed)` draws a person.
    landmarks : Anchors
        The 32 points of the FaceMap study.
    dense : mapping of str to Anchors
        Where the landmarker puts its 468 points on a render in "colour", and on one in untextured "clay".
    texture : bytes or None
        The encoded colour image, if the model's file has exactly one.
    """

    vertices: Array
    triangles: Array
    uv: Array
    parts: Array
    shell: Array
    identity: Shapes
    prior: Prior
    expression: Shapes
    landmarks: Anchors
    dense: Mapping[str, Anchors]
    texture: bytes | None = None

    def shape(self, identity: Weights = None, expression: Weights = None) -> Array:
        """Return the (V, 3) vertices, in metres, for the given slider weights.

        Give each set of weights as a mapping by name, or as an array in the order of its `names`. Sliders that are not
        given are zero. An unknown name raises `InputError`.
        """
        return self.vertices + self.identity.blend(identity) + self.expression.blend(expression)

    def asset(self, vertices: Array | None = None, *, texture: bytes | None = None, rigged: bool = False) -> Asset:
        """Make an `Asset` from (V, 3) `vertices`, which are the neutral shape by default.

        `texture` is an encoded colour image; without one the head is grey. If `rigged`, the expressions become morph
        targets.
        """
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
