"""Reads a USD stage with Pixar's own code, and compares it with the asset that it was written from."""

from dataclasses import replace

import numpy as np
from pxr import Usd, UsdGeom, UsdSkel, UsdValidation

from mien.asset.keyframes import tracks_of
from mien.asset.pose import flatten


def complaints(stage):
    """What all of USD's validators say, warnings too."""
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    return [error.GetErrorAsString() for error in UsdValidation.ValidationContext(validators).Validate(stage)]


def prims(stage, kind):
    return [prim for prim in stage.Traverse() if prim.GetTypeName() == kind]


def points(stage, seconds=None, morphs=None):
    """Every mesh's points in the world, as UsdSkel morphs and skins them. `morphs` has weights by original name."""
    time = Usd.TimeCode.Default() if seconds is None else Usd.TimeCode(seconds * stage.GetTimeCodesPerSecond())
    cache, root, result = UsdSkel.Cache(), UsdSkel.Root(stage.GetDefaultPrim()), []
    if root:
        cache.Populate(root, Usd.PrimDefaultPredicate)
    for prim in prims(stage, "Mesh"):
        own, placed = UsdGeom.Mesh(prim).GetPointsAttr().Get(), prim
        if root:
            binding, skinning = UsdSkel.BindingAPI(prim), cache.GetSkinningQuery(prim)
            skeleton, placed = cache.GetSkelQuery(binding.GetSkeleton()), binding.GetSkeleton()
            if skinning.HasBlendShapes():
                given = skeleton.GetAnimQuery().ComputeBlendShapeWeights(time)
                weights, shapes = skinning.GetBlendShapeMapper().Remap(given), UsdSkel.BlendShapeQuery(binding)
                for index, shape in enumerate(prim.GetChildren()):
                    weights[index] = (morphs or {}).get(original_name(shape), weights[index])
                indices, offsets = shapes.ComputeBlendShapePointIndices(), shapes.ComputeSubShapePointOffsets()
                assert shapes.ComputeDeformedPoints(*shapes.ComputeSubShapeWeights(weights), indices, offsets, own)
            assert skinning.ComputeSkinnedPoints(skeleton.ComputeSkinningTransforms(time), own, time)
        world = np.array(UsdGeom.Xformable(placed).ComputeLocalToWorldTransform(time))
        result.append(np.array(own) @ world[:3, :3] + world[3, :3])
    return np.vstack(result)


def original_name(prim):
    return prim.GetMetadata("displayName") or prim.GetName()


def playing(asset, clip, seconds):
    """The asset with its nodes as a clip has them at that time."""
    nodes = [dict(node) for node in asset.document["nodes"]]
    for (node, path), track in tracks_of(asset, asset.document["animations"][clip]).items():
        nodes[node][path] = track.at(np.array([seconds]))[0].tolist()
    return replace(asset, document={**asset.document, "nodes": nodes})


def distance(stage, asset, seconds=None, morphs=None):
    """The farthest that a point of the stage lies from its vertex in the asset."""
    return np.linalg.norm(points(stage, seconds, morphs) - flatten(asset, morphs).positions, axis=1).max()
