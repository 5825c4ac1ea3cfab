"""Renders of ICT-FaceKit's heads in their own axes: plain grey, or with a flat colour for each material."""

from dataclasses import replace
from functools import cache

import numpy as np
from common import DATA

from mien.asset import flatten
from mien.asset.formats.build import mesh_asset
from mien.face.photo_fit.angles import rotation_of
from mien.face.synthesis.portraits import random_setting, sitter
from mien.geometry.measure import area_vectors, normalised, sum_at
from mien.io.images import to_bytes, to_linear
from mien.render import Camera, Scene

COLOURS = {
    "M_Gums": (0.6, 0.3, 0.3),
    "M_Iris": (0.2, 0.14, 0.1),
    "M_Scle": (0.85, 0.83, 0.8),
    "M_Teet": (0.85, 0.83, 0.76),
}


@cache
def ict():
    model = dict(np.load(DATA / "ict" / "ict.npz"))
    model |= {name: model[name].astype(np.float32) for name in ("identity", "expression")}
    return model, flatten(mesh_asset(model["vertices"], model["faces"]))


def ict_portrait(seed, *, yaw=0, pitch=0, roll=0, expression=None, grey=False, pixels=256):
    """`expression` has weights by ICT's names without `_L` and `_R`."""
    (model, surface), random = ict(), np.random.default_rng([seed, 3])
    weights = [(expression or {}).get(name.partition("_")[0], 0) for name in model["expression_names"]]
    vertices = model["vertices"] + np.tensordot(random.standard_normal(100, np.float32), model["identity"], 1)
    vertices = (vertices + np.tensordot(np.float32(weights), model["expression"], 1)).astype(float)
    colours = np.tile((0.75,) * 3 if grey else sitter(seed).complexion.skin, (len(vertices), 1))
    for start, colour in {} if grey else COLOURS.items():
        colours[model["faces"][np.char.startswith(model["face_material"], start)]] = colour
    normals = normalised(sum_at(model["faces"], area_vectors(vertices, model["faces"]), len(vertices)))
    scene = Scene(replace(surface, positions=vertices, normals=normals).painted(to_linear(colours)))
    setting = random_setting(random)
    camera = Camera(np.array([0, 1.5, 3]), rotation_of(yaw, pitch, roll), 31, (pixels, pixels), 6.3 * setting.distance)
    return to_bytes(scene.render(camera, light=setting.light, background=random.uniform(0.02, 0.8)).colour)
