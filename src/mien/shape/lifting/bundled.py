"""The bundled models, and the matching of a table's points to those of a model."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, warn
from mien.names import NAMES
from mien.shape.lifting.learning import Recipe, learn
from mien.shape.lifting.model import LiftModel, load_lift_model

IBUG = Path(__file__).with_name("ibug68.npz")
DENSE, WITH_IRISES = 468, 478

_SAMPLES, _MODES = 800, 48
_BENDING = 0.2  # Real faces and their markings vary in more ways than a head model does.
_REST = 0.01
_DENSE_REST = 0.06  # Neighbouring points have correlated errors, so the 468 must not count as independent.
_PERSPECTIVE = (0.05, 0.04)  # a face's RMS radius is about 6 cm, so the camera is at 0.4 m or more, and usually 1.2 m


def numbered(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def face_model(names: tuple[str, ...], shapes: Array, *, rest: float = _REST) -> LiftModel:
    """Learn a model for real photos from synthetic faces that look along +Z with +Y up."""
    model = learn(names, shapes, Recipe(mirror=True, bending=_BENDING), most_modes=_MODES)
    return replace(model, rest=max(model.rest, rest), perspective=np.array(_PERSPECTIVE), bundled=True)


def bundled_model(names: tuple[str, ...]) -> LiftModel:
    if set(names) & set(NAMES) and len(names) not in (68, DENSE, WITH_IRISES):
        return _from_head(dense=False)
    if _numbers(names) and len(names) in (68, DENSE, WITH_IRISES):
        return replace(load_lift_model(IBUG), bundled=True) if len(names) == 68 else _from_head(dense=True)
    raise InputError(
        f"no bundled model has these {len(names)} points; give the study's by name, iBUG's 68 or MediaPipe's 468, "
        "or learn a model from 3D ones with --train"
    )


@cache
def _from_head(*, dense: bool) -> LiftModel:
    from mien.face.model.bundled import head_model
    from mien.face.synthesis.portraits import random_expression

    head, random = head_model(), np.random.default_rng(0)
    anchors = head.dense["colour"] if dense else head.landmarks
    identities = np.array([head.prior.sample(seed) for seed in range(_SAMPLES)])
    expressions = np.array([random_expression(random, head.expression.names) for _ in range(_SAMPLES)])
    expressions[::3] = 0
    shapes = anchors.on(head.vertices) + np.tensordot(identities, anchors.on(head.identity.offsets), 1)
    shapes += np.tensordot(expressions, anchors.on(head.expression.offsets), 1)
    return face_model(numbered(DENSE), shapes, rest=_DENSE_REST) if dense else face_model(NAMES, shapes)


def _numbers(names: tuple[str, ...]) -> list[int]:
    """The numbers in names such as 7 or landmark_7, if all are of one such form."""
    found = [match for name in names if (match := re.fullmatch(r"(\D*)(\d{1,9})", name))]
    alike = len(found) == len(names) and len({match[1] for match in found}) == 1
    return [int(match[2]) for match in found] if alike else []


def columns_for(model: LiftModel, names: tuple[str, ...]) -> Array:
    """(L,) the place in `names` of each of the model's points, or -1.

    Consecutively numbered points are matched in order, since some programs count from 0 and others from 1.
    """
    numbers, count = _numbers(names), len(model.names)
    if set(names) != set(model.names) and numbers and max(numbers) - min(numbers) < len(names) and min(numbers) < 2:
        if len(names) != count and (len(names), count) != (WITH_IRISES, DENSE):
            raise InputError(f"has {len(names)} points and the model has {count}; give all, with missing ones empty")
        if len(names) > count:
            warn("the 10 points of the irises are left out")
        return np.argsort(numbers)[:count]
    places, known = {name: at for at, name in enumerate(names)}, set(model.names)
    if len(unknown := [name for name in names if name not in known]) == len(names):
        raise InputError(f"has none of the model's points, which are {', '.join(model.names[:6])}, ...; rename them")
    if unknown:
        warn(f"points that the model lacks are left out: {', '.join(unknown[:10])}{', ...' * (len(unknown) > 10)}")
    return np.array([places.get(name, -1) for name in model.names])
