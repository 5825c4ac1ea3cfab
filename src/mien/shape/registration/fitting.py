"""Fits the template to one scan, and measures the fit."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mien.arrays import Array
from mien.asset import Surface
from mien.errors import InputError
from mien.face.landmarks.detection import GIVEN_TRUST, LandmarksLike, face_of
from mien.face.landmarks.landmark_file import read_landmarks
from mien.face.landmarks.mesh_fitting import Evidence
from mien.face.landmarks.points import NAMES, Face
from mien.face.model.linear import Anchors
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import areas, transform
from mien.runtime.blas import one_thread
from mien.shape.data.units import millimetres
from mien.shape.registration.nonrigid_icp import warp
from mien.shape.registration.scan import Scan
from mien.shape.registration.sliders import fit_sliders
from mien.shape.registration.template import region_of, skin_template

ON_SCAN = 1.0  # A triangle within this many millimetres of the scan counts as covered.
LEAST_COVERAGE = 0.2
# The total weight of the detected landmarks. It is low beside that of the surface, because they are off by millimetres.
DETECTED_WEIGHT = 1000


@dataclass(frozen=True, eq=False)
class Registered:
    points: Array  # (V, 3) in the scan's world coordinates
    triangles: Array  # (T, 3)
    smooth: Array  # (V, 3) the fit before it took on the scan's fine detail
    unit: float  # millimetres in one of the scan's units
    distance: float  # the mean distance from the face to the scan in millimetres, leaving out the scan's holes
    coverage: float  # the share of the region's area that lies on the scan; the model supplied the rest
    folds: int  # the number of folded triangles


def fit_scan(
    surface: Surface, *, region: str = "face", units: str | None = None, landmarks: LandmarksLike = None
) -> Registered:
    face, part = face_of(surface, landmarks), region_of(region)
    # One thread is faster on these small systems, and gives the same bits on any number of cores.
    with one_thread():
        rough, evidence = transform(face.from_world, face.fitted), _evidence(face, landmarks)
        guide = TriangleTree(rough, skin_template().template.model.shell)
        scan = Scan(transform(face.from_world, surface.positions), surface.triangles, guide)
        points, smooth = warp(scan, fit_sliders(scan, rough, evidence), evidence, part)
    unit, triangles = millimetres(face.eye_distance, units), part.mesh.triangles
    # Measure at the triangles' centres. The vertices are pulled onto the scan, so they would understate the error.
    distance, inside = scan.gaps(points[triangles].mean(axis=1))
    distance *= face.eye_distance * unit
    sizes, on_scan = areas(points, triangles), inside & (distance < ON_SCAN)
    if np.average(on_scan, weights=sizes * part.in_face) < LEAST_COVERAGE:
        raise InputError("too little of a face lies on it; check it with `mien landmarks --preview`, and --units")
    return Registered(
        points=transform(face.frame, points),
        triangles=triangles,
        smooth=transform(face.frame, smooth),
        unit=unit,
        distance=float(np.average(distance, weights=sizes * part.in_face * inside)),
        coverage=float(np.average(on_scan, weights=sizes)),
        folds=int(part.mesh.folded(points, part.mesh.face_normals(smooth)).sum()),
    )


def _evidence(face: Face, given: LandmarksLike) -> Evidence:
    model = skin_template().template.model
    anchors, points = model.dense["colour"], face.dense
    trust = np.full(len(face.dense), DETECTED_WEIGHT / len(face.dense))
    if given is not None and isinstance(given, Mapping | str | os.PathLike):
        chosen = np.array([NAMES.index(name) for name in read_landmarks(given)[0]])
        anchors = Anchors(*map(np.vstack, zip(anchors, model.landmarks.take(chosen), strict=True)))
        points, trust = np.r_[points, face.points[chosen]], np.r_[trust, np.full(len(chosen), GIVEN_TRUST)]
    return Evidence(anchors, transform(face.from_world, points), trust)
