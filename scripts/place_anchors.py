"""Rebuild src/mien/face/model/anchors.json: where landmarks lie on the bundled head.

The 32 study points are model-labelled: each is a ray cast onto the neutral head, chosen to match
the anatomy that FaceMap's authors marked on their scan. The 468 dense points are the median of where
the landmarker puts them on renders of varied heads.
"""

import json

import numpy as np

from mien.asset import flatten
from mien.asset.formats.build import mesh_asset
from mien.face.landmarks.back_projection import back_project, face_camera, scenes_of
from mien.face.landmarks.mesh_fitting import Template
from mien.face.model import bundled as head
from mien.face.synthesis.skin import Complexion, paint_skin
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import interpolate
from mien.io.images import encode_image
from mien.names import CENTRAL, PAIRED
from mien.render import Camera, Scene, orbit

# Millimetres from between the eyeballs' centres: (x, y) seen from the front, for the left side.
FRONT = {
    "lip_bottom": (0, -77.5), "lip_top": (0, -58.5), "nose_tip": (0, -34.5), "nose_bridge": (0, -1),
    "glabella": (0, 14), "forehead": (0, 40), "eyebrow_start": (14.5, 14.5), "inner_eye": (16, -3.3),
    "mouth_corner": (22.5, -67.5), "eyebrow_center": (32, 18), "lower_jaw": (37, -85),
    "outer_eye": (43.5, -2), "lower_cheek": (47, -53), "upper_cheek": (49, -27), "eyebrow_end": (52.5, 11),
}  # fmt: skip
SIDE = {"nose_side": (20, -40), "upper_jaw": (-26, -61), "jaw_joint": (-63, -27)}  # (z, y) seen from the left
LOWER_LIP = [14, 87, 178, 88, 95, 317, 402, 318, 324, 15, 86, 179, 89, 96, 316, 403, 319, 325]  # MediaPipe's numbers
UPPER_LIP = [13, 82, 81, 80, 312, 311, 310]
HEADS = 24
SKINS = ((0.80, 0.60, 0.49), (0.90, 0.74, 0.66), (0.52, 0.35, 0.26))


def study_points(vertices, triangles, regions):
    scene = Scene(flatten(mesh_asset(vertices, triangles)))
    points = {}
    for name, (a, y) in (FRONT | SIDE).items():
        centre, yaw = ((a, y, 0), 0) if name in FRONT else ((0, y, a), 90)
        camera = Camera(np.array(centre) / 1000, orbit(yaw), 1e-4, (1, 1))
        points[name] = camera.unproject(np.array([[0.5, 0.5, scene.fragments(camera).depth[0, 0]]]))[0]
    eyeball = vertices[np.unique(triangles[regions == "eye_left"])]
    points["eye"] = eyeball[0]  # the pole
    left = np.array([points[name] for name in PAIRED])
    return np.vstack([[points[name] for name in CENTRAL], left * (-1, 1, 1), left])


def dense_points():
    """In colour and on clay, the landmarker's points carried back to the neutral head."""
    coarse, smooth = head.head_model(), head.head_model(smooth=True)
    template = Template(coarse)
    unit = np.ptp(coarse.vertices[:, 0]) / np.ptp(template.mean[:, 0])
    shift = (coarse.vertices / unit - template.mean)[0]
    textures = [encode_image(paint_skin(1024, Complexion(skin=skin))) for skin in SKINS]
    seen = {"colour": [], "clay": []}
    for seed in range(HEADS):
        shape = (
            smooth.shape(np.random.default_rng(seed // 2).normal(0, 0.25, len(smooth.identity.names)) * (-1) ** seed)
            / unit
            - shift
        )
        scenes = scenes_of(flatten(smooth.asset(shape, texture=textures[seed % len(textures)])))
        tree = TriangleTree(shape, smooth.triangles)
        for style, scene in scenes.items():
            for yaw in (0, 20, -20):
                points = back_project(scene, face_camera(np.eye(4), yaw)).points
                found = tree.closest(np.nan_to_num(points))
                seen[style].append(np.where(np.isnan(points), np.nan, interpolate(smooth.vertices, *found[1:3])))
    return {style: np.nanmedian(points, axis=0) for style, points in seen.items()}


def closest(points, vertices, triangles):
    """Closed lips touch, so inner lip points are matched to their own lip. The lower is the one that the jaw moves."""
    found, arrays = TriangleTree(vertices, triangles).closest(points), head.head_arrays()
    drop = -arrays["expression"][arrays["expression_names"] == "jawOpen"][0, :, 1][triangles] / 0.03
    for numbers, lip in ((LOWER_LIP, drop.min(axis=1) > 0.4), (UPPER_LIP, drop.max(axis=1) < 0.4))[
        : 2 * (len(points) == 468)
    ]:
        own = TriangleTree(vertices, triangles[lip]).closest(points[numbers])
        found.corners[numbers], found.weights[numbers] = own.corners, own.weights
    return found


def write(sets, vertices, triangles):
    blocks = []
    for name, points in sets.items():
        found = closest(points, vertices, triangles)
        weights = found.weights.round(3) + 0.0
        weights[:, 0] = (1 - weights[:, 1:].sum(axis=1)).round(3)
        rows = [json.dumps([*c, *w]) for c, w in zip(found.corners.tolist(), weights.tolist(), strict=True)]
        blocks.append(f'"{name}": [\n' + ",\n".join(rows) + "\n]")
    head.ANCHORS.write_text("{\n" + ",\n".join(blocks) + "\n}\n")


def main():
    arrays = head.head_arrays()
    vertices, triangles, regions = arrays["vertices"].astype(float), arrays["triangles"], arrays["regions"]
    outer = triangles[np.isin(regions, ("face", "neck", "eye_left", "eye_right"))]
    study = {"study": study_points(vertices, triangles, regions)}
    write(study, vertices, outer)  # the model needs these to load
    write(study | dense_points(), vertices, outer)


if __name__ == "__main__":
    main()
