"""Computes the weight of each kind of error at each vertex, for the decimator.

All weights are relative to that of an error in the normal, and lengths are in eye distances. Each constant trades
triangles between the places or the errors that it names and all others. benchmarks/saving.py shows the effect on
heads, benchmarks/rigs.py on poses, and benchmarks/whole_characters.py on bodies and hands.
"""

from typing import NamedTuple

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset import Surface
from mien.face.landmarks.points import Face
from mien.face.model.bundled import head_model
from mien.geometry.adjacency import border_edges
from mien.geometry.measure import areas, lengths, smoothstep, sum_at, transform
from mien.geometry.weld import distinct_rows
from mien.optimizer.importance.visibility import Visibility
from mien.render import Camera, Scene, orbit
from mien.render.scene import UNLIT as FLAT
from mien.render.texture import pack_materials


class BodyScales(NamedTuple):
    """How much a body counts against its head, because a whole figure is seen from further off than a face.

    Each factor enters a different formula, so they cannot be compared with each other. A lower one moves budget from
    the body to the head, which improves the `face` error and worsens the `body` error.
    """

    triangles: float  # multiplies the weight of shading errors in simplification
    shape: float  # multiplies the weight of errors of position in simplification
    splats: float  # multiplies the saliency that sets the density of splats
    texels: float  # the size at which a body's texture is seen


BODY_SCALES = BodyScales(triangles=0.4, shape=0.15, splats=0.5, texels=0.35)
CONTRAST = 1.5  # saliency is raised to this power; a higher one gives the eyes and mouth more
HIDDEN = 0.02  # added to all visibility, so that what no view shows still keeps some triangles
HANDS, HANDS_SHAPE = 11, 21  # multiply the weights of shading and of shape on hands, which are seen closer than a body
EARS = 0.3  # the least saliency of an ear, in JODs
HEADLESS = 0.3  # the saliency everywhere on an asset without a head, in JODs
EDGES = 1.5  # the weight of moving an outline, against that of moving a surface
DISTANCE = 18.0  # the weight of an error of position
OUTLINE = 0.012  # added to the weight of shape everywhere, to keep the silhouette
MOTION = 0.2  # the weight of an error in a pose, against the same error at rest
UNLIT = 0.1  # scales the normal's weight in an unlit material; it is not 0, as toon shaders are stored as unlit
LINE = 5.0  # the weight of moving a seam or a border, for each unit of its squared contrast
BORDER_CONTRAST, FAINT = 0.3, 0.005  # the squared contrast that is added on borders, and on all seams and borders
LEAST = 0.0003  # the least weight that any place is taken to have when edges are ranked
BORDER = 3.0  # the weight that holds a border in place, whatever the saliency there
COLOUR = 12.0  # the weight of a change of colour from 0 to 1
PLAIN_TEXTURE = 0.2  # the least change of colour per eye distance that a texture is taken to have
DETAIL = 0.02  # the size of the finest texture detail that counts


def with_ears(saliency: Array, points: Array, face: Face) -> Array:
    """Raise the saliency of the ears. `points` are in the face's frame.

    FaceMap's study measured no point on the ears, and at the lowest saliency they collapse into sharp fragments.
    """
    model = head_model()
    shares = lengths(model.identity.blend({"ear-trans-up": 1})) ** 4
    for side in (model.vertices[:, 0] > 0, model.vertices[:, 0] < 0):
        centre = transform(face.from_world, np.average(face.fitted, axis=0, weights=shares * side))
        saliency = np.maximum(saliency, EARS * smoothstep(0.75, 0.5, lengths(points - centre)))
    return saliency


def error_weights(
    saliency: Array, seen: Visibility, body: Array, hands: Array, zoom: Array, strength: float
) -> tuple[Array, Array]:
    """Return (V,) weights for errors of shading and for errors of shape, from saliency in JODs and visibility.

    `body` and `hands` are 1 on those regions and 0 elsewhere, and `zoom` is the magnification at each vertex. At
    strength 0 all weights are equal.
    """
    looked_at = saliency**CONTRAST
    shading = looked_at * (HIDDEN + seen.area) * BODY_SCALES.triangles**body * HANDS**hands * zoom**2
    shape = (
        (looked_at * (HIDDEN + seen.area + EDGES * seen.edges) + OUTLINE)
        * BODY_SCALES.shape**body
        * HANDS_SHAPE**hands
        * zoom**4
    )
    return shading**strength, shape**strength


def channel_weights(local: Surface, shading: Array, shape: Array, *, colours: int, motions: int) -> Array:
    """Return (V, 1 + C) weights for the distance, the normal, the UVs, and the channels of colour and of motion."""
    uv, distance = shading * COLOUR * _texture_slope(local), DISTANCE * shape
    columns = [distance, shading, shading, shading, uv, uv]
    columns += [shading * COLOUR] * colours + [distance * MOTION] * motions
    weights = np.stack(columns, axis=1, dtype=np.float32)
    # Collapses are ranked by their cost times the normal's weight, so the other weights must rise as that one falls.
    unlit = _is_unlit(local)
    weights[unlit] /= np.sqrt(UNLIT)
    weights[unlit, 1:4] *= UNLIT
    return weights


def line_contrast(local: Surface) -> Array:
    """(V,) how clearly a seam or a border shows at each vertex: the squared jump in colour and in the normal."""
    firsts, sites = distinct_rows(local.positions)
    rim = np.zeros(len(firsts), bool)
    rim[border_edges(sites[local.triangles])] = True
    on_line = (np.bincount(sites) > 1)[sites]
    triangle, corner = np.nonzero(on_line[local.triangles])
    vertices, inside = local.triangles[triangle, corner], 0.7 * np.eye(3)[corner] + 0.1
    colours = Scene(local.matte()).colours_at(triangle, inside, Camera(np.zeros(3), orbit(), DETAIL, (1, 1)), FLAT)
    unlit = _is_unlit(local)
    tones = np.c_[
        np.sqrt(COLOUR / 3) * colours, local.normals[vertices] * ~unlit[vertices, None], np.ones(len(vertices))
    ]
    tones = sum_at(vertices[:, None], tones, len(sites))
    tones /= np.maximum(tones[:, -1:], 1)
    sums = sum_at(sites[:, None], np.c_[tones, lengths(tones[:, :-1]) ** 2], len(firsts))
    sums /= np.maximum(sums[:, -2:-1], 1)
    jumps = 4 * np.maximum(sums[:, -1] - lengths(sums[:, :-2]) ** 2, 0)  # two values differ by twice their deviation
    return LINE * (jumps + BORDER_CONTRAST * rim + FAINT)[sites] / np.where(unlit, UNLIT, 1)


def _is_unlit(local: Surface) -> Array:
    return np.array([material.unlit for material in local.materials])[local.vertex_pieces()]


def _texture_slope(local: Surface) -> Array:
    """(V,) the mean squared change of colour per unit of UV, along one axis, around each vertex."""
    count = len(local.positions)
    surface_area = sum_at(local.triangles, areas(local.positions, local.triangles), count)
    uv_area = sum_at(local.triangles, areas(np.c_[local.uv, np.zeros(count)], local.triangles), count)
    materials, slope = pack_materials(local.materials), np.zeros(count)
    for piece, material in enumerate(local.materials):
        vertices, _ = local.piece(piece)
        if not uv_area[vertices].sum() > 0:
            continue
        stretch = surface_area[vertices].sum() / uv_area[vertices].sum()  # squared length per unit of UV
        own = surface_area[vertices] / (uv_area[vertices] + 1e-30)
        slope[vertices] = PLAIN_TEXTURE**2 * np.clip(own, stretch / 16, stretch * 16)
        if levels := materials.mip_maps(piece):
            image = min(levels, key=lambda level: abs(np.log(level.shape[1] * DETAIL / np.sqrt(stretch) + 1e-30)))
            height, width = image.shape[:2]
            column, line = (local.uv[vertices] % 1 * (width, height)).astype(int).T % [[width], [height]]
            slope[vertices] += _squared_gradient(image, masked=material.cutoff > 0)[line, column]
    return slope


def _squared_gradient(image: Array, masked: bool) -> Array:
    colours = image.astype(np.float32) / 255 * np.array([1, 1, 1, masked], np.float32)
    height, width = image.shape[:2]
    across, down = (cv2.Sobel(colours, -1, dx, 1 - dx, ksize=1) / 2 for dx in (1, 0))
    return cv2.GaussianBlur(((across * width) ** 2 + (down * height) ** 2).sum(axis=2) / 6, (0, 0), 1.5)
