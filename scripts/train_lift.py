"""Rebuild the lifting model of iBUG's 68 points from ICT-FaceKit: python scripts/train_lift.py ICT.npz"""

import sys
from dataclasses import replace

import numpy as np

from mien.face.synthesis.portraits import random_expression
from mien.shape.lifting.bundled import IBUG, face_model, numbered

SAMPLES = 4000


def main(path):
    ict, random = np.load(path), np.random.default_rng(0)
    at = ict["landmarks68"]
    names = [name.replace("_L", "Left").replace("_R", "Right") for name in ict["expression_names"].tolist()]
    expressions = np.array([random_expression(random, names) for _ in range(SAMPLES)])
    expressions[::3] = 0
    identities = random.standard_normal((SAMPLES, len(ict["identity"])))
    shapes = ict["vertices"][at] + np.tensordot(identities, ict["identity"][:, at], 1)
    shapes += np.tensordot(expressions, ict["expression"][:, at], 1)
    model = face_model(numbered(68), shapes)
    replace(model, modes=model.modes.astype(np.float32)).save(IBUG)


if __name__ == "__main__":
    main(sys.argv[1])
