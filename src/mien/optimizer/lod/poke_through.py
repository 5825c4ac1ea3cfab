"""Removes poke-through, so that a scalp stays under hair, an eyeball under its lid, and skin under cloth.

Each layer is simplified by itself, so a coarse cover can dip below what it hid. Wherever a picture of the result
shows a layer that the source hid there, the two are pushed apart, and the one that matters less moves more.
A layer is a connected surface, and its cover is the layer that hides it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset import Surface
from mien.geometry.adjacency import components
from mien.geometry.closest import Closest, TriangleTree
from mien.geometry.decimate import Decimated
from mien.geometry.measure import area_vectors, areas, interpolate, lengths, normalised, sum_at, transform
from mien.geometry.vectors import add, dot, put, row, scale
from mien.geometry.weld import distinct_rows
from mien.optimizer.importance.visibility import AHEAD, EVENLY, head_view
from mien.optimizer.importance.visibility import View as Angle
from mien.optimizer.lod.posed_source import PosedSource
from mien.optimizer.metrics.views import body_cameras
from mien.render import Camera, Scene
from mien.render.scene import UNLIT
from mien.runtime.jit import kernel, side_by_side

# Each round draws the mesh and solves its contacts in several sweeps. More of either leave less poke-through, and take
# longer. benchmarks/whole_characters.py shows the effect of these constants.
ROUNDS, SWEEPS = 3, 8
PIXELS = 640  # along the longest side of a whole figure
# Lengths are in eye distances.
DEEPEST = 0.2  # a surface further in front of its cover than this is not poking through; also the longest push
LOOSEST = 0.5  # the furthest that a cover is looked for from where a pixel shows it
MARGIN = 0.4  # pixels of room left between two layers, since what pokes through may lie between the pixels
UNSEEN = 0.02  # up to this visibility, a place counts as never seen
HIDDEN, SHOWN = 0.1, 0.2  # the stiffness of a hidden place against a visible one, and the visibility of full stiffness
FORCE = 0.1  # the cost of a wrong pixel for each unit of its squared contrast, against that of a wrong normal there
FAINT, PLAIN = 0.003, 10.0  # added to the squared contrast between layers of the same material, and of different ones
SQUARELY = 0.4  # the least cosine at which a view can tell what lies in front of a cover from what lies beside it


class View(NamedTuple):
    camera: Camera
    layers: Array  # (H, W) the source's layer at each pixel; -1 where it has none
    depth: Array  # (H, W)


Views = list[tuple[Surface, list[View]]]  # by pose of the source


class Contacts(NamedTuple):
    """Points of the mesh that lie in front of their covers."""

    sites: Array  # (N, 6) the corners around the point, and around its cover's
    shares: Array  # (N, 6) how much moving each of those along the normal separates the two
    normals: Array  # (N, 3) of the cover, at rest
    overlaps: Array  # (N,) how far the two must move apart
    forces: Array  # (N,) the greatest force of each: the cost of its wrong pixel, divided by its overlap


class Layers:
    """Finds the closest point on a given layer. One tree holds them all, each moved well apart from the others."""

    def __init__(self, surface: Surface, layers: Array) -> None:
        self._step = np.array([3 * lengths(np.ptp(surface.positions, axis=0)), 0, 0])
        self._tree = TriangleTree(surface.positions + layers[:, None] * self._step, surface.triangles)

    def closest(self, points: Array, layers: Array) -> Closest:
        return self._tree.closest(points + layers[:, None] * self._step)


class PokeThroughSolver:
    """Keeps pictures of a source's layers, and is called on each simplified mesh to separate its layers."""

    def __init__(self, posed_source: PosedSource, visible: Array, weights: Array, fixed: Array) -> None:
        """The arrays hold each source vertex's visibility, its weights in the problem, and whether it is locked."""
        self._posed, self._visible, self._weights, self._fixed = posed_source, visible, weights, fixed
        rest, self._unit = posed_source.rest, posed_source.anatomy.subjects[0].eye_distance
        _, sites = distinct_rows(rest.positions, rest.vertex_pieces())
        self._layers = np.unique(components(sites[rest.triangles], len(sites))[sites], return_inverse=True)[1]

    @cached_property
    def _source(self) -> Layers:
        return Layers(self._posed.rest, self._layers)

    @cached_property
    def _solid(self) -> Scene:
        return Scene(self._posed.rest.matte())

    @cached_property
    def views(self) -> Views:
        posed_source = self._posed
        angles = [(posed_source.rest, EVENLY), *((posed, EVENLY[k::2]) for k, posed in enumerate(posed_source.bent))]
        views = [(posed, list(self._draw_views(posed, own, whole=posed_source.is_whole))) for posed, own in angles]
        close = posed_source.expressions if posed_source.anatomy.heads else []
        return views + [(posed, list(self._draw_views(posed, AHEAD[:3], whole=False))) for posed in close]

    def _draw_views(self, posed: Surface, angles: Sequence[Angle], *, whole: bool) -> Iterator[View]:
        anatomy, scene = self._posed.anatomy, Scene(posed.matte())
        layers = np.append(self._layers[posed.triangles[:, 0]], -1).astype(np.int32)
        cameras = [head.in_world(head_view(angle)) for head in anatomy.heads for angle in angles]
        for camera in (*cameras, *body_cameras(anatomy, posed, [own[:2] for own in angles if whole], PIXELS)):
            seen = scene.fragments(camera)
            yield View(camera, layers[seen.triangle], seen.depth.astype(np.float32))

    def __call__(self, mesh: Decimated) -> Decimated:
        layers = self._layers[mesh.nearest()]
        at = mesh.corners, mesh.weights
        count = mesh.sites.max() + 1
        mesh = self._drawn_in(mesh)
        if layers.min() == layers.max():
            return mesh
        around = sum_at(mesh.triangles, areas(mesh.positions, mesh.triangles) / 3, len(layers))
        shown = np.clip(interpolate(self._visible, *at) / SHOWN, HIDDEN, 1)
        compliance = 1 / (
            np.bincount(mesh.sites, around * shown * interpolate(self._weights[:, 0], *at), count) + 1e-12
        )
        compliance[mesh.sites[self._fixed[mesh.corners].any(axis=1)]] = 0
        views = self.views
        for _ in range(ROUNDS):
            contacts, views = self._contacts(mesh, layers, views)
            if not len(contacts.overlaps):
                break
            pushes = np.zeros((count, 3))
            _separate(contacts, compliance, pushes)
            pushes *= np.minimum(DEEPEST / (lengths(pushes) + 1e-30), 1)[:, None]
            mesh = replace(mesh, positions=_without_flips(mesh, pushes))
        return mesh

    def _drawn_in(self, mesh: Decimated) -> Decimated:
        """Move the vertices that no view shows back onto the source's surface.

        Their weights are low, so they may have drifted out through their covers. Unlike the pushes, this move does not
        go through `_without_flips`, so it can flip a triangle that has a hidden corner.
        """
        places = interpolate(self._posed.rest.positions, mesh.corners, mesh.weights)
        moved = np.zeros((mesh.sites.max() + 1, 3))
        moved[mesh.sites] = transform(self._posed.anatomy.from_world, places)
        held = (self._visible[mesh.nearest()] > UNSEEN) | self._fixed[mesh.corners].any(axis=1)
        hidden = np.bincount(mesh.sites, held)[mesh.sites] == 0
        return replace(mesh, positions=np.where(hidden[:, None], moved[mesh.sites], mesh.positions))

    def _contacts(self, mesh: Decimated, layers: Array, views: Views) -> tuple[Contacts, Views]:
        """Return all contacts that the views show, and the views that showed any."""
        rest, source = self._posed.following(mesh, self._posed.rest).matte(), self._source
        importance = interpolate(self._weights[:, 1], mesh.corners, mesh.weights)
        covers, normals = Layers(rest, layers), normalised(area_vectors(mesh.positions, mesh.triangles))

        def shown_in(posed: Surface, scene: Scene, view: View) -> Contacts:
            triangles, weights, wanted = self._uncovered(source, scene, rest, posed, layers, view)
            corners, camera, moved = mesh.triangles[triangles], view.camera, scene.surface
            cover = covers.closest(interpolate(rest.positions, corners, weights), wanted)
            heights, sides = self._heights(interpolate(moved.positions, corners, weights), cover, moved, camera)
            change = scene.colours_at(triangles, weights, camera, UNLIT)
            change -= scene.colours_at(cover.triangle, cover.weights, camera, UNLIT)
            alike, pixel = rest.pieces[triangles] == rest.pieces[cover.triangle], camera.pixel / self._unit
            costs = FORCE * (lengths(change) ** 2 + np.where(alike, FAINT, PLAIN)) * pixel**2 * cover.blend(importance)
            overlaps, shares = np.abs(heights) + MARGIN * pixel, np.c_[-weights, cover.weights]
            sites, ways = mesh.sites[np.c_[corners, cover.corners]], normals[cover.triangle] * sides[:, None]
            poking = (heights > 0) & (heights < DEEPEST) & (layers[cover.corners[:, 0]] == wanted)
            return Contacts(*(column[poking] for column in (sites, shares, ways, overlaps, costs / overlaps)))

        found, left = list[Contacts](), []
        for posed, own in views:
            scene = Scene(self._posed.following(mesh, posed).matte())
            found += (shown := side_by_side(partial(shown_in, posed, scene), own))
            left.append((posed, [view for view, contacts in zip(own, shown, strict=True) if len(contacts.overlaps)]))
        return Contacts(*map(np.concatenate, zip(*found, strict=True))), left

    def _heights(self, points: Array, cover: Closest, posed: Surface, camera: Camera) -> tuple[Array, Array]:
        """Return how far points lie in front of their covers, and which side of those the camera sees, as 1 or −1.

        The height is 0 for a point that is far off, or beside its cover, as where the cover's edge has receded.
        """
        facets = normalised(area_vectors(posed.positions, cover.corners))
        facing, gaps = facets @ camera.rotation[2], (points - cover.blend(posed.positions)) / self._unit
        heights = np.einsum("ij,ij->i", gaps, facets) * np.sign(facing)
        plain = (np.abs(facing) > SQUARELY) & (np.abs(heights) > 0.7 * lengths(gaps))
        return heights * plain, np.sign(facing)

    def _uncovered(
        self, source: Layers, scene: Scene, rest: Surface, posed: Surface, layers: Array, view: View
    ) -> tuple[Array, Array, Array]:
        """Find the points that the mesh shows and the source hid. Return their triangles, weights and covers."""
        seen = scene.fragments(view.camera)
        own = np.append(layers[rest.triangles[:, 0]], -1)[seen.triangle]
        differ = (own != view.layers) & (own >= 0) & (view.layers >= 0)
        for shift in ((0, 1), (0, -1), (1, 0), (-1, 0)):  # where two layers meet, as lid and eye do, the line may shift
            differ &= own != np.roll(view.layers, shift, axis=(0, 1))
        corners, weights, wanted = rest.triangles[seen.triangle[differ]], seen.weights[differ], view.layers[differ]
        theirs = source.closest(interpolate(rest.positions, corners, weights), own[differ])
        cover = source.closest(theirs.blend(self._posed.rest.positions), wanted)
        heights = self._heights(theirs.blend(posed.positions), cover, posed, view.camera)[0]
        behind = view.camera.project(cover.blend(posed.positions))[:, 2] - view.depth[differ]
        masked = ~self._solid.is_solid(theirs.triangle, theirs.weights)  # as skin under clothes often is
        hidden = ((heights < 0) | masked) & (np.abs(behind) < LOOSEST * self._unit)
        return seen.triangle[differ][hidden], weights[hidden], wanted[hidden]


@kernel
def _separate(contacts: Contacts, compliance: Array, pushes: Array) -> None:
    """Add to `pushes` until each contact is separated or has reached its greatest force.

    The contacts are solved one after another, as in position-based dynamics (Müller et al. 2007).
    """
    sites, shares, normals, overlaps, forces = contacts
    exerted = np.zeros(len(overlaps))
    for _ in range(SWEEPS):
        for n in range(len(overlaps)):
            normal, left, total = row(normals, n), overlaps[n], 1e-300
            for k in range(6):
                left -= shares[n, k] * dot(normal, row(pushes, sites[n, k]))
                total += shares[n, k] ** 2 * compliance[sites[n, k]]
            more = min(max(left / total, -exerted[n]), forces[n] - exerted[n])
            exerted[n] += more
            for k in range(6):
                site = sites[n, k]
                put(pushes, site, add(row(pushes, site), scale(normal, more * shares[n, k] * compliance[site])))


def _without_flips(mesh: Decimated, pushes: Array) -> Array:
    """Return the pushed positions. Pushes that would flip a triangle are halved twice, and then dropped."""
    before = normalised(area_vectors(mesh.positions, mesh.triangles))
    for share in (0.5, 0.5, *[0.0] * len(pushes)):
        moved = mesh.positions + pushes[mesh.sites]
        turned = np.einsum("ij,ij->i", before, normalised(area_vectors(moved, mesh.triangles))) < 0.2
        flipping = mesh.sites[mesh.triangles[turned]]
        if not pushes[flipping].any():
            break
        pushes[flipping] *= share
    return moved
