"""Tangent frames in glTF's convention: the bitangent, cross(normal, tangent) × w, points up the image."""

from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.asset.material import Material
from mien.asset.model import Part
from mien.geometry.measure import interpolate, normalised, sum_at, vertex_normals


def perpendicular(vectors: Array, normals: Array) -> Array:
    """Unit vectors at right angles to unit `normals`, as close to `vectors` as can be."""
    flat = vectors - normals * np.einsum("ij,ij->i", vectors, normals)[:, None]
    lost = np.linalg.norm(flat, axis=1) <= 1e-6 * np.linalg.norm(vectors, axis=1)
    flat[lost] = np.cross(normals[lost], np.eye(3)[np.abs(normals[lost]).argmin(axis=1)])
    return normalised(flat)


def tangents_of(positions: Array, normals: Array, uv: Array, triangles: Array) -> Array:
    """(V, 4) tangents along rising u, with their handedness."""
    edges, steps = (array[triangles[:, 1:]] - array[triangles[:, :1]] for array in (positions, uv))
    turn = np.sign(steps[:, 0, 0] * steps[:, 1, 1] - steps[:, 0, 1] * steps[:, 1, 0])
    along_u = (edges[:, 0] * steps[:, 1, 1:] - edges[:, 1] * steps[:, 0, 1:]) * turn[:, None]
    tangents = perpendicular(sum_at(triangles, normalised(along_u), len(positions)), normals)
    # v points down, so an unmirrored triangle turns clockwise in UV space.
    return np.c_[tangents, np.where(sum_at(triangles, turn, len(positions)) > 0, -1, 1)]


def normals_of(part: Part) -> Array:
    """The part's own normals, or smooth ones if it has none."""
    return part.attributes["NORMAL"] if "NORMAL" in part.attributes else vertex_normals(part.positions, part.triangles)


def with_tangents(part: Part, material: Material) -> Part:
    """A copy of the part with tangents for the material's UVs, and with normals if it had none."""
    normals = normals_of(part)
    uv = material.texture_uv(part.attributes[material.uv_name])
    tangents = tangents_of(part.positions.astype(float), normals.astype(float), uv, part.triangles)
    return replace(part, attributes={**part.attributes, "NORMAL": normals, "TANGENT": tangents.astype(np.float32)})


def frames_at(part: Part, at: tuple[Array, Array]) -> Array:
    """(N, 3, 3) tangent, bitangent and normal at barycentric points."""
    normals = normalised(interpolate(part.attributes["NORMAL"], *at))
    tangents = interpolate(part.attributes["TANGENT"], *at)
    along = perpendicular(tangents[:, :3], normals)
    return np.stack([along, np.cross(normals, along) * np.where(tangents[:, 3:] < 0, -1, 1), normals], axis=1)
