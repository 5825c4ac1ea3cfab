"""Renders a surface, finds 2D landmarks in the picture, and projects them back onto the surface."""

from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Array
from mien.asset import Surface
from mien.face.landmarks.points import Head
from mien.face.photo_fit.networks import Crop, mark
from mien.geometry.measure import vertex_normals
from mien.geometry.weld import compact, distinct_rows
from mien.render import Camera, Light, Scene, orbit

PORTRAIT_LIGHT = Light(lamps=((0.0, 0.55, 0.8, 0.9),), ambient=0.06, gloss=0.05)
BACKGROUND = 0.1
CLAY = (0.62, 0.45, 0.36)
FACE_CENTRE, FACE_WIDTH = (0.0, -0.45, 0.0), 4.1  # the landmarker's crop, in the face's frame
PIXELS = 192  # the side of the landmarker's input
DRAFT_TRIANGLES = 60_000  # a denser surface is simplified by vertex clustering, so that it draws faster


@dataclass(frozen=True, eq=False)
class BackProjection:
    points: Array  # (468, 3) on the surface; NaN where the ray through a landmark misses it
    guessed: Array  # (468, 3) at the depth that the network estimates
    presence: float  # log-odds that the picture shows a face


def draft(surface: Surface, centre: Array, radius: float) -> Surface:
    """The surface within a ball, with no more detail than a picture of that ball can show."""
    inside = np.linalg.norm(surface.positions - centre, axis=1) < radius
    near = surface.only(inside[surface.triangles].any(axis=1))
    triangles, pieces = near.triangles, near.pieces
    if len(triangles) > DRAFT_TRIANGLES:
        cells = np.floor(np.clip((surface.positions - centre) / radius, -8, 8) * 160).astype(np.int32)
        firsts, groups = distinct_rows(cells, surface.vertex_pieces(), np.floor(np.clip(surface.uv, -99, 99) * 16))
        a, b, c = distinct_rows(cells)[1][triangles].T
        whole = (a != b) & (b != c) & (c != a)
        triangles, pieces = firsts[groups][triangles[whole]], pieces[whole]
    return replace(surface, triangles=triangles, pieces=pieces).of_vertices(*compact(triangles, len(inside)))


def scenes_of(surface: Surface) -> dict[str, Scene]:
    """Scenes of a surface in its own "colour", if it has any, and as untextured "clay"."""
    surface = replace(surface.matte(), normals=vertex_normals(surface.positions, surface.triangles))
    clay = surface.painted(CLAY)
    scenes = {
        "clay": Scene(replace(clay, materials=tuple(replace(material, two_sided=True) for material in clay.materials)))
    }
    if any(material.image for material in surface.materials) or np.ptp(surface.colours[:, :3], axis=0).max() > 0.1:
        return {"colour": Scene(surface), **scenes}
    return scenes


def photograph(scene: Scene, camera: Camera) -> tuple[Array, Array]:
    """Render for the landmark networks. Returns the picture, and a depth map at twice its resolution."""
    _, picture, seen = scene.draw(camera, light=PORTRAIT_LIGHT, samples=2, background=BACKGROUND)
    return picture.colour, seen.depth


def face_camera(frame: Array, yaw: float = 0, pitch: float = 0) -> Camera:
    """The view that fills the landmarker's input with the face whose frame is given."""
    return Head(frame).in_world(Camera(np.array(FACE_CENTRE), orbit(yaw, pitch), FACE_WIDTH, (PIXELS, PIXELS)))


def back_project(scene: Scene, camera: Camera) -> BackProjection:
    """Find the landmarks of a face that fills `camera`'s picture, and project them onto the surface."""
    image, depths = photograph(scene, camera)
    marks = mark(image, Crop(PIXELS / 2, PIXELS / 2, PIXELS))
    column, line = np.clip(marks.points[:, :2] * 2, 0, 2 * PIXELS - 1).astype(int).T
    depth = depths[line, column]
    hit = np.isfinite(depth)
    guess = marks.points[:, 2] * camera.pixel
    guess += np.median((depth - guess)[hit]) if hit.any() else 0
    lifted, guessed = (camera.unproject(np.c_[marks.points[:, :2], z]) for z in (np.where(hit, depth, np.nan), guess))
    return BackProjection(lifted, guessed, marks.presence)
