"""The bundled head model: MakeHuman's head, which the package build extracts, with our landmarks."""

import json
from functools import cache
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.face.landmarks.points import EYES
from mien.face.model.linear import Anchors, HeadModel, Prior, Shapes
from mien.face.photo_fit.networks import BUNDLED
from mien.geometry.adjacency import border_edges
from mien.geometry.subdivide import catmull_clark, split_corner_values

ANCHORS = Path(__file__).with_name("anchors.json")
PRIOR = Path(__file__).with_name("prior.npz")

_PARTS = {"eye": "eyes", "teeth": "teeth", "tongue": "tongue"}


@cache
def head_arrays(smooth: bool = False) -> dict[str, Array]:
    """The build's arrays, subdivided once if `smooth`, with triangles in place of quads."""
    with np.load(BUNDLED / "head.npz") as file:
        head = {name: file[name] for name in file.files}
    for name in ("vertices", "identity", "expression"):
        head[name] = head[name].astype(np.float32)
    if smooth:
        matrix, head["quads"] = catmull_clark(head["quads"], len(head["vertices"]))
        head["vertices"] = (matrix @ head["vertices"]).astype(np.float32)
        for name in ("identity", "expression"):
            head[name] = np.array([matrix @ offsets for offsets in head[name]], np.float32)
        head |= {name: split_corner_values(head[name]) for name in ("uv", "mask_uv")}
        head["regions"] = head["regions"].repeat(4)
    # Diagonals mirror across the centre line, so that the triangles are as symmetric as the quads.
    turned = head["vertices"][head["quads"], 0].mean(axis=1) < 0
    order = np.where(turned[:, None] & (not smooth), [1, 2, 3, 1, 3, 0], [0, 1, 2, 0, 2, 3])
    for name, key in (("triangles", "quads"), ("uv", "uv"), ("mask_uv", "mask_uv")):
        picked = head[key][np.arange(len(order))[:, None], order]
        head[name] = picked.reshape(-1, 3, *picked.shape[2:])
    head["regions"] = head["regions"].repeat(2)
    return head


@cache
def head_model(*, smooth: bool = False) -> HeadModel:
    """Return the bundled head model, which has identity sliders and ARKit's 52 expressions.

    Parameters
    ----------
    smooth : bool, default False
        Subdivide the mesh once, from about 10,000 triangles to four times as many.

    Returns
    -------
    HeadModel
        The model, in metres. It is shared between calls, so do not change its arrays.
    """
    head = head_arrays(smooth)
    anchors = {
        name: Anchors(np.array(rows)[:, :3].astype(np.int32), np.array(rows)[:, 3:])
        for name, rows in json.loads(ANCHORS.read_text()).items()
    }
    landmarks = anchors.pop("study")
    with np.load(PRIOR) as learned:
        prior = Prior(learned["mean"].astype(float), learned["factor"].astype(float))
    return HeadModel(
        vertices=head["vertices"].astype(float),
        triangles=head["triangles"],
        uv=head["uv"],
        parts=np.array([_PARTS.get(region.partition("_")[0], "skin") for region in head["regions"].tolist()]),
        shell=_shell(head, landmarks),
        identity=Shapes(tuple(head["identity_names"].tolist()), head["identity"]),
        prior=prior,
        expression=Shapes(tuple(head["expression_names"].tolist()), head["expression"]),
        landmarks=landmarks,
        dense=anchors,
    )


def _shell(head: dict[str, Array], landmarks: Anchors) -> Array:
    """The triangles of the face and neck, with each eye closed by a fan from its lids to its pupil."""
    skin = head["triangles"][np.isin(head["regions"], ("face", "neck"))]
    rim = border_edges(skin)
    fans = []
    for eye, side in zip(EYES, ("right", "left"), strict=True):
        lids = rim[np.isin(rim, head["triangles"][head["regions"] == f"socket_{side}"]).all(axis=1)]
        pupil = landmarks.corners[eye, landmarks.weights[eye].argmax()]
        fans.append(np.c_[lids[:, ::-1], np.full(len(lids), pupil)])
    return np.vstack([skin, *fans]).astype(np.int32)
