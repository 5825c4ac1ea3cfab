"""Figures that are made up for the tests: hands, layers, and several heads."""

from dataclasses import replace

import numpy as np
import trimesh

from mien.asset import Part, flatten
from mien.asset.formats.build import Builder
from mien.geometry.measure import smoothstep, vertex_normals
from mien.render import Camera, Scene, orbit

WRIST, FINGERS = 0.68, np.linspace(-0.036, 0.036, 5)  # metres: along the arm, and across the hand
ARM = (-0.32, -0.08)  # its y and z


def hand(side):
    """An arm that ends in five fingers, as one closed surface: a slab of cubes, smoothed."""
    x, y = np.meshgrid(np.arange(0.12, 0.87, 0.0045), np.arange(-0.0495, 0.05, 0.0045), indexing="ij")
    solid = np.where(
        x < 0.78, np.abs(y) < np.where(x < WRIST, 0.03, 0.043), np.abs(y[..., None] - FINGERS).min(axis=2) < 0.006
    )
    cells = np.pad(np.repeat(solid[..., None], 3, axis=2), 1)
    quads = []
    for axis in range(3):
        u, v = np.eye(3)[[(axis + 1) % 3, (axis + 2) % 3]] / 2
        for sign in (1, -1):
            middles = np.argwhere(cells & ~np.roll(cells, -sign, axis)) + sign * np.eye(3)[axis] / 2
            quads.append(middles[:, None] + np.array([-u - v, u - v, u + v, v - u])[::sign])
    points = (np.vstack(quads).reshape(-1, 3) - (1, 1, 2)) * 0.0045 + (x[0, 0], y[0, 0] + ARM[0], ARM[1])
    mesh = trimesh.Trimesh(points * (side, 1, 1), np.arange(len(points)).reshape(-1, 4)[:, ::side])
    trimesh.smoothing.filter_taubin(mesh, iterations=6)
    return np.array(mesh.vertices), np.array(mesh.faces)


def tube(radius, low, high, rings=60, sections=48):
    """An open, slightly wavy tube around the figure's spine."""
    y, angle = np.meshgrid(np.linspace(low, high, rings), np.arange(sections) * 2 * np.pi / sections, indexing="ij")
    reach = radius + 0.012 * np.sin(25 * y) + 0.008 * np.cos(3 * angle)
    a = np.arange((rings - 1) * sections)
    b = a - a % sections + (a + 1) % sections
    points = np.stack([reach * np.sin(angle), y, reach * np.cos(angle) - 0.08], axis=2).reshape(-1, 3)
    return points, np.c_[a, b, b + sections, a, b + sections, a + sections].reshape(-1, 3)


def with_parts(asset, **shapes):
    """Each shape is points, triangles and a colour, and becomes a part of that name."""
    parts, document = list(asset.parts), {**asset.document}
    for name, (points, triangles, colour) in shapes.items():
        attributes = {"POSITION": np.float32(points), "NORMAL": np.float32(vertex_normals(points, triangles))}
        mesh, material, node = (len(document[key]) for key in ("meshes", "materials", "nodes"))
        parts.append(Part(np.int32(triangles), attributes, mesh=mesh, material=material))
        paint = {"name": name, "pbrMetallicRoughness": {"baseColorFactor": [*colour, 1], "metallicFactor": 0}}
        document["meshes"] = [*document["meshes"], {"name": name, "primitives": []}]
        document["materials"] = [*document["materials"], paint]
        document["nodes"] = [*document["nodes"], {"name": name, "mesh": mesh}]
        document["scenes"] = [{"nodes": [*document["scenes"][0]["nodes"], node]}]
    return replace(asset, parts=tuple(parts), document=document)


def dressed_figure(head):
    """Without a rig. Its last parts are two arms, a trunk, and a shirt 2 mm above the trunk."""
    skin = (0.6, 0.4, 0.3)
    return with_parts(
        head, left=(*hand(1), skin), right=(*hand(-1), skin), trunk=(*tube(0.13, -1.55, -0.16), skin),
        shirt=(*tube(0.132, -0.8, -0.2, 41, 64), (0.05, 0.1, 0.5)),
    )  # fmt: skip


def fingers_across(surface, side):
    """How many separate fingers a line across the hand meets."""
    covered = Scene(surface).fragments(Camera(np.array([side * 0.82, *ARM]), orbit(), 0.0005, (1, 300))).covered.ravel()
    return int((np.diff(covered.astype(int), prepend=0) == 1).sum())


def side_by_side(head, scale=1.0):
    """The head twice: the second stands to its left, turned a little and scaled."""
    builder, turn = Builder(), trimesh.transformations.rotation_matrix(0.3, (0, 1, 0)) @ np.diag([scale] * 3 + [1])
    turn[0, 3] = 0.3
    for number, surface in enumerate((flatten(head), flatten(head).moved(turn))):
        for piece, shading in enumerate(surface.materials):
            vertices, triangles = surface.piece(piece)
            tables = {"POSITION": surface.positions, "NORMAL": surface.normals, "TEXCOORD_0": surface.uv}
            material = builder.material(f"{number}.{piece}", shading.colour, shading.image)
            builder.part(f"{number}.{piece}", {k: (v[vertices], triangles) for k, v in tables.items()}, material)
    return builder.asset()


def helmeted(character):
    """The rigged test character, with a smooth helmet in its head's place and its last joint named as a head."""
    ball = trimesh.creation.icosphere(4, 0.12)
    points = np.float32(ball.vertices * (1 + 0.1 * smoothstep(0.05, 0.1, ball.vertices[:, 1:2])) - (0, 0, 0.08))
    attributes = {
        "POSITION": points,
        "NORMAL": np.float32(vertex_normals(points, ball.faces)),
        "JOINTS_0": np.tile(np.uint8([2, 0, 0, 0]), (len(points), 1)),
        "WEIGHTS_0": np.tile(np.float32([1, 0, 0, 0]), (len(points), 1)),
    }
    nodes = [
        {**node, "name": "mixamorig:Head"} if node["name"] == "neck" else node for node in character.document["nodes"]
    ]
    parts = Part(np.int32(ball.faces), attributes, mesh=0, material=4), character.parts[-1]
    return replace(character, parts=parts, document={**character.document, "nodes": nodes})
