"""Where on a surface a face might be, whatever its axes, units and extent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.spatial.distance import cdist

from mien.arrays import Array
from mien.asset import Surface
from mien.face.landmarks.back_projection import PIXELS, BackProjection, draft, face_camera, photograph, scenes_of, sight
from mien.face.landmarks.mesh_fitting import Template
from mien.face.landmarks.points import HEAD_WIDTH
from mien.face.photo_fit.networks import Crop, detect
from mien.geometry.align import scale_of, similarity
from mien.geometry.measure import areas, transform
from mien.render import Camera, Scene, orbit

SEARCH_PIXELS = 128
DETECTION = 0.55
PRESENCE = 3.0  # log-odds
LAYERS = 100  # times that the triangles may cover a picture; a head's cover it about four times
ZOOMS = ((2.5, 6), (6, 8), (15, 4))  # how much smaller than the whole a region is, and how many to try
PLACES_BESIDE, FEWEST_BESIDE = 6, 200  # where a further face is looked for, and the triangles that a place must have
# Yaw and pitch: the six axes, likeliest first, then the cube's corners and edges.
VIEWS = (
    (0, 0), (0, 90), (180, 0), (0, -90), (90, 0), (-90, 0),
    *product((45, -45, 135, -135), (35, -35)),
    *product((45, -45, 135, -135), (0,)), *product((0, 90, 180, -90), (45, -45)),
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Candidate:
    frame: Array  # (4, 4) the face's frame, roughly
    miss: float  # the lifted landmarks' mean distance from an average face's, in eye distances


def candidates(surface: Surface, template: Template) -> Iterator[Candidate]:
    """Places that the networks take for a face, from the likeliest views and regions on. Lazy."""
    for centre, radius in _regions(surface):
        near = _untangled(draft(surface, centre, 1.5 * radius), (2 * radius) ** 2)
        if not len(near.triangles):
            continue
        scenes = scenes_of(near)
        for (yaw, pitch), (look, scene) in product(VIEWS, scenes.items()):
            camera = Camera(centre, orbit(yaw, pitch), 2 * radius, (SEARCH_PIXELS, SEARCH_PIXELS))
            for close_up in _detections(photograph(scene, camera)[0], camera):
                if found := _settle(scene, close_up, template.model.dense[look].on(template.mean)):
                    yield found


def candidates_beside(rest: Surface, template: Template) -> Iterator[Candidate]:
    """Further faces that stand upright, and are of about the same size, in the frame of one that was found.

    `rest` is the asset without the heads that are known. It is mostly a body, so this search is kept short.
    """
    points = _centres(rest)
    least = min(len(points) // 20, int(FEWEST_BESIDE * len(points) / len(rest.triangles)))
    for centre in _densest(points, HEAD_WIDTH / 2, PLACES_BESIDE, max(least, 20)):
        scenes = scenes_of(_untangled(draft(rest, centre, 2 * HEAD_WIDTH), (1.5 * HEAD_WIDTH) ** 2))
        for yaw, (look, scene) in product((0, 180, 90, -90), scenes.items()):
            camera = Camera(centre, orbit(yaw), 1.5 * HEAD_WIDTH, (SEARCH_PIXELS, SEARCH_PIXELS), reach=HEAD_WIDTH)
            for close_up in _detections(photograph(scene, camera)[0], camera, quarters=1):
                if found := _settle(scene, close_up, template.model.dense[look].on(template.mean)):
                    yield found


def _untangled(surface: Surface, picture: float) -> Surface:
    """Without the largest triangles of a tangle, which would take minutes to draw. `picture` is a view's area."""
    layers = np.minimum(areas(surface.positions, surface.triangles) / picture, 1)
    if layers.sum() <= LAYERS:
        return surface
    order = np.argsort(layers, kind="stable")
    return surface.only(np.sort(order[np.cumsum(layers[order]) <= LAYERS]))


def _regions(surface: Surface) -> Iterator[tuple[Array, float]]:
    """Balls to look into: the whole, then ever smaller ones where the mesh is densest."""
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
    """Of up to 5,000 triangles."""
    return surface.positions[surface.triangles[:: 1 + len(surface.triangles) // 5000]].mean(axis=1)


def _densest(points: Array, radius: float, count: int, fewest: int) -> Iterator[Array]:
    """The middles of up to `count` balls, each of which holds the most points that are left."""
    near, left = cdist(points[:: 1 + len(points) // 400], points) < radius, np.ones(len(points), bool)
    for _ in range(count):
        best = near[(near & left).sum(axis=1).argmax()] & left
        if best.sum() < fewest:
            return
        yield points[best].mean(axis=0)
        left &= ~best


def _detections(image: Array, camera: Camera, quarters: int = 4) -> list[Camera]:
    """Upright close-ups of what the detector sees in the picture, turned four ways; best first."""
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


def _settle(scene: Scene, camera: Camera, average: Array) -> Candidate | None:
    """Turn the camera to face what the landmarker sees, until it looks straight at it."""
    for step in range(3):
        seen = sight(scene, camera)
        if seen.presence < (PRESENCE if step else 0) or np.isfinite(seen.points[:, 0]).mean() < 0.7:
            return None
        candidate = _align(seen, average)
        camera = face_camera(candidate.frame)
    return candidate


def _align(seen: BackProjection, average: Array) -> Candidate:
    """Start from the network's own depth, then lean on the surface where it agrees."""
    frame = similarity(average, seen.guessed)
    points = np.where(np.isfinite(seen.points), seen.points, seen.guessed)
    for _ in range(4):
        misses = np.linalg.norm(transform(frame, average) - points, axis=1) / scale_of(frame)
        frame = similarity(average, points, 1 / (1 + (misses / 0.15) ** 2) ** 2)
    return Candidate(frame, float(np.minimum(misses, 0.4).mean()))
