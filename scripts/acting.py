"""The bundled head acting out action units, as differently as people do, with the features of each picture.

One rig has one way of doing each unit and makes no wrinkles, so every sitter gets strengths, side effects
and wrinkles of their own.
"""

from dataclasses import replace

import cv2
import numpy as np

from mien.asset.material import Material
from mien.errors import NoFaceError
from mien.expression.action_units import UNITS, shapes_of
from mien.expression.categories import CATEGORIES
from mien.expression.reading.features import features_of
from mien.face.photo_fit.networks import mark
from mien.face.photo_fit.photos import follow
from mien.face.synthesis.portraits import TEXTURE, Studio, as_photographed, random_setting, sitter
from mien.face.synthesis.skin import canvas_of, paint_skin
from mien.io.images import encode_image
from mien.render import Scene

SETTINGS, TAKES = 2, 6  # for each sitter, and in each setting; the first take is neutral
ORDER = list(UNITS)
# The most of another shape that comes with a unit.
SIDE_EFFECTS = {
    4: {"eyeBlink": 0.12},
    6: {"eyeBlink": 0.1},
    7: {"eyeBlink": 0.25},
    9: {"mouthUpperUp": 0.9, "noseSneer": 1, "browDown": 0.2},
    10: {"noseSneer": 0.5, "mouthUpperUp": 0.6},
    14: {"mouthSmile": 0.15, "mouthPress": 0.3},
    17: {"mouthFrown": 0.25, "mouthShrugUpper": 0.8, "mouthShrugLower": 0.6, "mouthPucker": 0.2},
    20: {"mouthLowerDown": 0.25, "mouthDimple": 0.2},
    24: {"mouthPucker": 0.6, "mouthRollUpper": 0.35, "mouthRollLower": 0.35},
}


def wrinkles(random):
    """For some units, (TEXTURE, TEXTURE) ripples of brightness. Places are in millimetres, as the skin is painted."""
    canvas = canvas_of(TEXTURE)
    (x, y, _), patch, n = canvas.half.T, canvas.patch, random.normal

    def fold(distance, width):
        return -(np.sign(n(1)) * 0.6 * distance / width + 0.7) * np.exp(-((distance / width) ** 2))

    wave, phase = random.uniform(0.6, 1.1), random.uniform(0, 7)
    cheek = fold(x - n(19, 1.5) - n(0.55, 0.1) * (-36 - y) + 0.007 * (y + 36) ** 2, 2.2) * patch(
        (26, -52, 10), (30, 22, 40)
    )
    ripples = {
        1: np.sin(wave * (y + 0.008 * x**2) + phase) * patch((0, 42, 15), (24, 17, 40)),
        2: np.sin(wave * (y + 0.012 * (x - 36) ** 2) + phase) * patch((38, 39, 5), (17, 15, 40)),
        4: fold(x - n(5, 1.5) - 0.15 * (y - 14), 1.8) * patch((5, 15, 18), (14, 10, 30)),
        6: fold(y + n(14, 1.5) - 0.015 * (x - 30) ** 2, 2) * patch((35, -12, 5), (16, 12, 30)),
        9: np.sin(1.3 * (y - 0.8 * x) + phase) * patch((7, -9, 20), (7, 9, 30)) + 0.5 * cheek,
        10: cheek * (y > -62),
        12: cheek,
        14: fold(x - n(30, 1.5) + 0.04 * (y + 66) ** 2, 2) * patch((29, -66, 5), (12, 9, 30)),
        17: (fold(y + n(84, 1.5) + 0.015 * x**2, 2) + 0.4 * canvas.noise.solid(canvas.points, 3))
        * patch((0, -90, 15), (20, 13, 30)),
    }
    spread = np.zeros((len(ripples), len(canvas.outer)), np.float32)
    spread[:, canvas.outer] = list(ripples.values())
    return list(ripples), spread[:, canvas.nearest]


def random_units(random):
    if random.random() < 0.55:
        core, variants = list(CATEGORIES.values())[random.integers(1, len(CATEGORIES))]
        share = random.choice([0, 0.01])
        units = [
            *core,
            *(unit for unit, percent in variants.items() if unit in UNITS and random.random() < share * percent),
        ]
    else:
        units = random.choice(ORDER, random.integers(1, 4), replace=False).tolist()
    whole = random.uniform(0.55, 1.15)
    chosen = {unit: float(np.clip(whole + random.normal(0, 0.13), 0.45, 1)) for unit in units}
    return {unit: value for unit, value in chosen.items() if not (45 in chosen and unit in (5, 7))}


def acted(seed):
    """Rows of features, NaN where no face was found, and the units' intensities."""
    studio, who, random, rows = Studio(), sitter(100_000 + seed), np.random.default_rng([seed, 4]), []
    model, skin = studio.model, paint_skin(TEXTURE, who.complexion)
    who = replace(who, identity=who.identity * random.choice([0.2, 1, 1.15], p=[0.1, 0.6, 0.3]))
    if (style := random.random()) < 0.5:  # unpainted, as many 3D heads are
        plain = np.full(
            skin.shape, 255 * np.array(who.complexion.skin if style < 0.2 else random.uniform(0.5, 0.85)), np.uint8
        )
        skin = np.where(
            (np.arange(TEXTURE) > 0.65 * TEXTURE)[:, None, None]
            & (np.arange(TEXTURE) > 0.51 * TEXTURE)[:, None]
            & (style < 0.2),
            skin,
            plain,
        )
    neutral, teeth = model.shape(who.identity), np.unique(model.triangles[model.parts == "teeth"])
    neutral[teeth] += (0, random.uniform(0, 0.003), random.uniform(0, 0.003))
    own = {}
    for unit in ORDER:
        extra = {
            name: most * random.random() * (random.random() < 0.75) for name, most in SIDE_EFFECTS.get(unit, {}).items()
        }
        others = {
            full: extra.get(full.removesuffix("Left").removesuffix("Right"), 0) for full in model.expression.names
        }
        gain = 1 if unit in (25, 26, 45) else random.lognormal(0.05, 0.17)
        own[unit] = gain * model.expression.blend(shapes_of({unit: 1})) + model.expression.blend(others)
    creased, ripples = wrinkles(random)
    depth, aged = random.uniform(0, 0.2, len(creased)) * (random.random() < 0.8), 0.3 * random.random(len(creased)) ** 3
    lips = model.dense["colour"].take([13, 14])
    for _ in range(SETTINGS):
        yaw, pitch, roll = random.normal(0, 1, 3) * (18, 9, 5) * random.choice([0.3, 1, 1.3])
        setting, last = replace(random_setting(random, yaw=yaw, pitch=pitch, roll=roll), width=4.3), None
        for take in range(TAKES):
            units = random_units(random) if take else {}
            offsets = sum(
                (value * own[unit] for unit, value in units.items() if unit != 25 or 26 not in units), 0 * neutral
            )
            shade = 1 + np.tensordot(
                (depth * (aged + [units.get(unit, 0) for unit in creased])).astype(np.float32), ripples, 1
            )
            texture = encode_image(cv2.multiply(skin, cv2.merge([shade] * 3), dtype=cv2.CV_8U), "BMP")
            photo = studio.photograph(
                Scene(studio.surface(neutral + offsets, Material((1, 1, 1, 1), texture))), setting, 224
            )
            photo = as_photographed(photo, random) if random.random() < 0.6 else photo
            gap = -np.diff(lips.on(offsets)[:, 1])[0]
            units[25] = min(0.5 + 50 * gap, 1) * (gap > 0.002)
            try:
                last = follow(photo, last)
                found = features_of(photo, np.array([last.points, mark(photo, last.crop, mirrored=True).points]))
            except NoFaceError:
                found = features_of(photo, np.random.default_rng(0).random((2, 468, 3))) * np.nan
            rows.append((found.astype(np.float16), [units.get(unit, 0) for unit in ORDER]))
    return rows
