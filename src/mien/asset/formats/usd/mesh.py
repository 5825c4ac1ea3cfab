"""A part as a Mesh prim, with its skin weights and blend shapes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset.formats.usd.materials import uv_primvar
from mien.asset.formats.usd.names import define
from mien.asset.formats.usd.skeleton import Binding
from mien.asset.material import Material
from mien.asset.model import Part
from mien.asset.pose import mirrors, move_points


def moved(part: Part, matrix: Array) -> Part:
    """A part transformed by a 4×4 matrix, with its normals and morph targets."""
    linear, attributes = matrix[:3, :3], {**part.attributes, "POSITION": move_points(matrix[None], part.positions)}
    targets = [{"POSITION": own["POSITION"] @ linear.T} if "POSITION" in own else {} for own in part.targets]
    if "NORMAL" in attributes:
        inverse = np.linalg.pinv(linear)
        sizes = np.linalg.norm(attributes["NORMAL"] @ inverse, axis=1, keepdims=True).clip(1e-30)
        for old, new in zip((part.attributes, *part.targets), (attributes, *targets), strict=True):
            if "NORMAL" in old:
                new["NORMAL"] = old["NORMAL"] @ inverse / sizes
    triangles = part.triangles[:, ::-1] if mirrors(matrix[None]) else part.triangles
    return replace(part, triangles=triangles, attributes=attributes, targets=tuple(targets))


def write_mesh(prim: Any, part: Part, material: Material) -> None:
    from pxr import Sdf, UsdGeom, Vt

    mesh, points = UsdGeom.Mesh(prim), _vectors(part.positions)
    mesh.CreateSubdivisionSchemeAttr("none")
    mesh.CreateDoubleSidedAttr(material.two_sided)
    mesh.CreatePointsAttr(points)
    mesh.CreateExtentAttr(UsdGeom.PointBased.ComputeExtent(points))
    # Blender takes a mesh for damaged if a face uses a vertex twice.
    triangles = part.triangles[(part.triangles != np.roll(part.triangles, 1, axis=1)).all(axis=1)]
    mesh.CreateFaceVertexCountsAttr(_integers(np.full(len(triangles), 3)))
    mesh.CreateFaceVertexIndicesAttr(_integers(triangles))
    if "NORMAL" in part.attributes:
        mesh.CreateNormalsAttr(_vectors(part.attributes["NORMAL"]))
        mesh.SetNormalsInterpolation("vertex")
    for name, uv in part.attributes.items():
        if re.fullmatch("TEXCOORD_[0-9]+", name):
            st = UsdGeom.PrimvarsAPI(prim).CreatePrimvar(uv_primvar(name), Sdf.ValueTypeNames.TexCoord2fArray, "vertex")
            st.Set(Vt.Vec2fArray.FromNumpy(np.c_[uv[:, 0], 1 - uv[:, 1]].astype(np.float32)))
    if "COLOR_0" in part.attributes:
        colours = part.attributes["COLOR_0"].clip(0, 1)
        if not material.image:  # the surface reads them in place of its factor
            colours = colours * material.colour[: colours.shape[1]]
        mesh.CreateDisplayColorPrimvar("vertex").Set(_vectors(colours[:, :3]))
        if colours.shape[1] == 4 and material.cutoff > 0:
            mesh.CreateDisplayOpacityPrimvar("vertex").Set(_floats(colours[:, 3]))


def write_skin(prim: Any, binding: Binding, skeleton: Any) -> None:
    """Bind a mesh, which must be in the bind pose, to the skeleton at this path."""
    from pxr import Gf, UsdSkel

    api, is_rigid, width = UsdSkel.BindingAPI.Apply(prim), len(binding.joints) == 1, binding.joints.shape[1]
    api.CreateSkeletonRel().SetTargets([skeleton])
    api.CreateGeomBindTransformAttr(Gf.Matrix4d(1))
    api.CreateJointIndicesPrimvar(is_rigid, width).Set(_integers(binding.joints))
    api.CreateJointWeightsPrimvar(is_rigid, width).Set(_floats(binding.weights))


def write_shapes(prim: Any, part: Part, names: Sequence[str], channels: Sequence[str]) -> None:
    """Add a sparse blend shape for each morph target."""
    from pxr import UsdSkel

    paths, zeros = [], np.zeros_like(part.positions)
    for target, name, channel in zip(part.targets, names, channels, strict=True):
        offsets, normals = target.get("POSITION", zeros), target.get("NORMAL", zeros)
        rows = np.flatnonzero(offsets.any(axis=1) | normals.any(axis=1))
        rows = rows if len(rows) else np.zeros(1, int)  # a shape without indices would need an offset for every point
        shape = UsdSkel.BlendShape(define(prim, "BlendShape", channel, name))
        shape.CreatePointIndicesAttr(_integers(rows))
        shape.CreateOffsetsAttr(_vectors(offsets[rows]))
        if "NORMAL" in target:
            shape.CreateNormalOffsetsAttr(_vectors(normals[rows]))
        paths.append(shape.GetPath())
    api = UsdSkel.BindingAPI.Apply(prim)
    api.CreateBlendShapesAttr(list(channels))
    api.CreateBlendShapeTargetsRel().SetTargets(paths)


def _vectors(values: Array) -> Any:
    from pxr import Vt

    return Vt.Vec3fArray.FromNumpy(np.ascontiguousarray(values, np.float32))


def _floats(values: Array) -> Any:
    from pxr import Vt

    return Vt.FloatArray.FromNumpy(np.ascontiguousarray(values, np.float32).ravel())


def _integers(values: Array) -> Any:
    from pxr import Vt

    return Vt.IntArray.FromNumpy(np.ascontiguousarray(values, np.int32).ravel())
