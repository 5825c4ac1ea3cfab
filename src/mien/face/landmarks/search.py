"""Searches a surface for places that may be faces, whatever its axes, units and extent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from mien.arrays import Array
from mien.asset import Surface
from mien.face.landmarks.back_projection import (
    PIXELS,
    BackProjection,
    back_project,
    draft,
    face_camera,
    photograph,
    scenes_of,
)
from mien.face.landmarks.mesh_fitting import Template
from mien.face.landmarks.points import HEAD_WIDTH
from mien.face.photo_fit.networks import Crop, detect
from mien.geometry.align import scale_of, similarity
from mien.geometry.measure import areas, transform
from mien.render import Camera, Scene, orbit

SEARCH_PIXELS = 128  # the side of the detector's input
DETECTION = 0.55  # the lowest detector score that is followed up; a lower one finds more faces, but takes longer
PRESENCE = 3.0  # the landmarker's log-odds above which a picture counts as a face
LAYERS = 100  # the most overdraw that is rendered; a head's triangles cover its picture about four times
ZOOMS = ((2.5, 6), (6, 8), (15, 4))  # how much smaller than the whole a region is, and how many to try
PLACES_BESIDE = 6  # how many places are searched for a further face
FEWEST_BESIDE = 200  # the triangles that such a place must have
# Yaw and pitch: the six axes, likeliest first, then the cube's corners and edges.
VIEWS = (
    (0, 0), (0, 90), (180, 0), (0, -90), (90, 0), (-90, 0),
    *product((45, -45, 135, -135), (35, -35)),
    *product((45, -45, 135, -135), (0,)), *product((0, 90, 180, -90), (45, -45)),
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Candidate:
    frame: Array  # (4, 4) the face's frame, roughly
    residual: float  # the mean distance of the back-projected landmarks from an average face's, in eye distances


def candidates(surface: Surface, template: Template) -> Iterator[Candidate]:
    """Lazily yield the places that the networks take for a face, trying the likeliest regions and views first."""
    for centre, radius in _regions(surface):
        near = _untangled(draft(surface, centre, 1.5 * radius), (2 * radius) ** 2)
        if not len(near.triangles):
            continue
        size = (SEARCH_PIXELS, SEARCH_PIXELS)
        cameras = [Camera(centre, orbit(yaw, pitch), 2 * radius, size) for yaw, pitch in VIEWS]
        yield from _candidates_in_views(near, cameras, template, quarters=4)


def candidates_beside(rest: Surface, template: Template) -> Iterator[Candidate]:
    """Search for further faces that are upright and of about the same size as one that was found.

    `rest` is the asset without its known heads, in the frame of the first. It is mostly a body, so the search is kept
    short.
    """
    points = _centres(rest)
    least = min(len(points) // 20, int(FEWEST_BESIDE * len(points) / len(rest.triangles)))
    for centre in _densest(points, HEAD_WIDTH / 2, PLACES_BESIDE, max(least, 20)):
        near = _untangled(draft(rest, centre, 2 * HEAD_WIDTH), (1.5 * HEAD_WIDTH) ** 2)
        size = (SEARCH_PIXELS, SEARCH_PIXELS)
        cameras = [Camera(centre, orbit(yaw), 1.5 * HEAD_WIDTH, size, reach=HEAD_WIDTH) for yaw in (0, 180, 90, -90)]
        yield from _candidates_in_views(near, cameras, template, quarters=1)


def _candidates_in_views(
    surface: Surface, cameras: list[Camera], template: Template, *, quarters: int
) -> Iterator[Candidate]:
    """Run the detector on each camera's picture, in colour and as clay, and refine each detection."""
    for camera, (style, scene) in product(cameras, scenes_of(surface).items()):
        for close_up in _detections(photograph(scene, camera)[0], camera, quarters):
            if found := _refine(scene, close_up, template.model.dense[style].on(template.mean)):
                yield found


def _untangled(surface: Surface, picture: float) -> Surface:
    """Drop the largest triangles if they overlap so much that drawing would take minutes.

    `picture` is the area of a view.
    """
    layers = np.minimum(areas(surface.positions, surface.triangles) / picture, 1)
    if layers.sum() <= LAYERS:
        return surface
    order = np.argsort(layers, kind="stable")
    return surface.only(np.sort(order[np.cumsum(layers[order]) <= LAYERS]))


def _regions(surface: Surface) -> Iterator[tuple[Array, float]]:
    """The balls to search: first the whole surface, then smaller and smaller ones where the mesh is densest."""
    points = _centres(surface)
    # Centres of triangles follow the detail, so a floor or a stray point does not set the scale.
    low, high = np.quantile(points, [0.005, 0.995], axis=0)
    centre = (low + high) / 2
    radius = float(np.quantile(np.linalg.norm(points - centre, axis=1), 0.99))
    if radius <= 0:
        return
    yield centre, radius
    for zoom, count in ZOOMS:
        for middle in _densest(points, 0.8 * radius / zoom, count, max(20, len(points) // 100)):
            yield middle, radius / zoom


def _centres(surface: Surface) -> Array:
    """The centres of up to 5,000 of the triangles."""
    return surface.positions[surface.triangles[:: 1 + len(surface.triangles) // 5000]].mean(axis=1)


def _densest(points: Array, radius: float, count: int, fewest: int) -> Iterator[Array]:
    """The centres of up to `count` balls, each chosen to hold the most points that no earlier one holds."""
    near = cdist(points[:: 1 + len(points) // 400], points) < radius
    left = np.ones(len(points), bool)
    for _ in range(count):
        best = near[(near & left).sum(axis=1).argmax()] & left
        if best.sum() < fewest:
            return
        yield points[best].mean(axis=0)
        left &= ~best


def _detections(image: Array, camera: Camera, quarters: int) -> list[Camera]:
    """Upright close-up cameras for the faces detected in `quarters` quarter turns of the picture, best first."""
    found = []
    for quarter in range(quarters):
        turned = replace(camera, rotation=orbit(roll=-90 * quarter) @ camera.rotation)
        found += [
            (d.score, _close_up(turned, d.crop)) for d in detect(np.rot90(image, quarter), threshold=DETECTION)[:1]
        ]
    return [close_up for _, close_up in sorted(found, key=lambda pair: -pair[0])]


def _close_up(camera: Camera, crop: Crop) -> Camera:
    centre = camera.unproject(np.array([[crop.x, crop.y, 0]]))[0]
    rotation = orbit(roll=-np.degrees(crop.angle)) @ camera.rotation
    return Camera(centre, rotation, crop.side * camera.pixel, (PIXELS, PIXELS))


def _refine(scene: Scene, camera: Camera, average: Array) -> Candidate | None:
    """Move the camera in three steps until it looks straight at the face. Returns None if the face is lost."""
    for step in range(3):
        seen = back_project(scene, camera)
        if seen.presence < (PRESENCE if step else 0) or np.isfinite(seen.points[:, 0]).mean() < 0.7:
            return None
        candidate = _align(seen, average)
        camera = face_camera(candidate.frame)
    return candidate


def _align(seen: BackProjection, average: Array) -> Candidate:
    """Align the average face to the network's own 3D points, then robustly to the points on the surface."""
    frame = similarity(average, seen.guessed)
    points = np.where(np.isfinite(seen.points), seen.points, seen.guessed)
    for _ in range(4):
        residuals = np.linalg.norm(transform(frame, average) - points, axis=1) / scale_of(frame)
        frame = similarity(average, points, 1 / (1 + (residuals / 0.15) ** 2) ** 2)
    return Candidate(frame, float(np.minimum(residuals, 0.4).mean()))
