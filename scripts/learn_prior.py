"""Rebuild src/mien/face/model/prior.npz: how the bundled head's sliders vary together.

ICT-FaceKit's identity modes, which come from scans, are carried onto the bundled head and fitted by its sliders.
Both are linear, so fitting the modes fits every sample. MakeHuman's sex, age, weight and ancestry then get
directions of their own, as the scans' population is narrower. Usage: learn_prior.py ICT.npz
"""

import sys
from pathlib import Path

import numpy as np

import mien
from mien.asset.formats.build import mesh_asset
from mien.face.landmarks.mesh_fitting import Template
from mien.face.model import bundled as head
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import interpolate, normalised, transform

SLIDER_LIMIT = 0.5  # the spread that the fit expects of a slider
ERROR = 0.0012  # the expected error, in metres, at each of about 150 independent places on the head
SLIDING = 0.4  # the weight of an error along the surface
SCANS = 0.8
MACROS = {"sex": 0.35, "age": 0.3, "weight": 0.3, "african": 0.45, "asian": 0.45, "caucasian": 0.35}
OWN = 0.06  # each slider's spread by itself, for details finer than the scans' modes
FIXED = ("head-angle-out", "neck-trans-forward", "neck-trans-up", "neck-height")  # posture, and the cut


def main(path):
    ict = np.load(path)
    skin = ict["faces"][np.isin(ict["face_material"], ("M_Face", "M_BackHead"))]
    face = mien.landmarks(mesh_asset(ict["vertices"], ict["faces"]))
    model = head.head_model()
    template = Template(model)
    found = TriangleTree(ict["vertices"], skin).closest(face.fitted[template.used])
    scale = np.ptp(model.vertices[:, 0]) / np.ptp(template.mean[:, 0])
    turn = face.from_world[:3, :3] * scale
    modes = np.array([interpolate(m.astype(float), found.corners, found.weights) @ turn.T for m in ict["identity"]])
    mean = transform(face.from_world, face.fitted[template.used]) * scale - model.vertices[template.used]

    normals = normalised(template.normals(template.mean[template.used]))
    weights = template.trust * (found.distance < 0.05 * face.eye_distance)
    weights = np.sqrt(150 * weights / weights.sum())[:, None] / ERROR

    def rows(offsets):
        along = (offsets * normals).sum(axis=-1, keepdims=True) * normals
        return (weights * (along + SLIDING * (offsets - along))).reshape(len(offsets), -1)

    names, points = np.array(model.identity.names), model.vertices[template.used]
    rigid = [*(np.broadcast_to(axis, points.shape) for axis in np.eye(3)), np.cross((1, 0, 0), points)]
    design = rows(np.vstack([model.identity.offsets[:, template.used], rigid]))
    stiffness = np.r_[np.where(np.isin(names, FIXED), 1e6, SLIDER_LIMIT**-2), np.full(len(rigid), 1e-6)]
    wanted = rows(np.vstack([mean[None], modes]))
    sliders = np.linalg.solve(design @ design.T + np.diag(stiffness), design @ wanted.T)
    print(f"The sliders reach {1 - ((wanted - sliders.T @ design)[1:] ** 2).sum() / (wanted[1:] ** 2).sum():.0%}")
    sliders, macro = sliders[: len(names)], np.isin(names, list(MACROS))
    own = np.diag([MACROS.get(name, 0 if name in FIXED else OWN) for name in names])
    axes, spreads, _ = np.linalg.svd(np.hstack([SCANS * sliders[:, 1:], own]), full_matrices=False)
    centre = np.where(macro, 0.15 * (names == "age"), sliders[:, 0] / 2)  # halfway between the two models' averages
    np.savez_compressed(head.PRIOR, mean=centre.astype(np.float32), factor=(axes * spreads).astype(np.float16))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
