"""Synthetic portraits of a head model, varied in identity, skin, pose and light."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset import Surface
from mien.asset.material import Material
from mien.face.landmarks.points import EYES
from mien.face.model.bundled import head_arrays, head_model
from mien.face.model.linear import HeadModel, Weights
from mien.face.photo_fit.angles import LEVEL, rotation_of
from mien.face.synthesis.skin import Complexion, paint_skin
from mien.geometry.measure import area_vectors, normalised, sum_at
from mien.geometry.weld import distinct_rows
from mien.io.images import encode_image, to_bytes, to_linear
from mien.render import Camera, Light, Scene

TEXTURE = 512
SOFT_LIGHT = Light(lamps=((0.25, 0.45, 0.85, 0.7), (-0.5, 0.1, 0.85, 0.25)), ambient=0.14, gloss=0.06)
_SKINS = np.array([(0.93, 0.78, 0.70), (0.82, 0.62, 0.51), (0.64, 0.44, 0.32), (0.44, 0.29, 0.21), (0.30, 0.20, 0.16)])
_HAIRS = np.array([(0.06, 0.05, 0.05), (0.17, 0.11, 0.08), (0.33, 0.21, 0.13), (0.60, 0.47, 0.30)])
_IRISES = ((0.20, 0.12, 0.07), (0.33, 0.21, 0.10), (0.30, 0.40, 0.33), (0.36, 0.47, 0.58))
_MIDDLE = (0, -0.25, -0.9)  # of the head, in eye distances from between the eyes


@dataclass(frozen=True, eq=False)
class Sitter:
    identity: Array  # (K,) sliders
    complexion: Complexion


@dataclass(frozen=True)
class Setting:
    """Angles are the head's, in degrees; lengths are in eye distances."""

    yaw: float = 0
    pitch: float = 0
    roll: float = 0
    light: Light = SOFT_LIGHT
    background: tuple[float, ...] = (0.55, 0.57, 0.6)  # sRGB
    width: float = 5.0
    distance: float = 20


def sitter(seed: int, model: HeadModel | None = None) -> Sitter:
    """Draw a person from the model's prior.

    Colours are independent of shape, so that no network learns to link them.
    """
    model, random = model or head_model(), np.random.default_rng([seed, 1])
    identity, tone = model.prior.sample(seed), random.random()
    fair = random.random() ** 2 * (1 - tone)
    male = dict(zip(model.identity.names, identity, strict=True)).get("sex", 0) > 0.1
    hair = np.full(3, random.uniform(0.4, 0.75)) if random.random() < 0.08 else _between(_HAIRS, fair)
    complexion = Complexion(
        skin=tuple(_between(_SKINS, tone) * random.normal(1, 0.015, 3)),
        hair=tuple(hair),
        iris=_IRISES[int(len(_IRISES) * random.random() * (1 - tone))],
        brows=random.uniform(0.6, 1.35),
        brow_height=random.normal(0, 1.3),
        lips=random.uniform(0.35, 1.25),
        beard=random.uniform(0.15, 0.9) * (male and random.random() < 0.5),
        hairline=random.normal(-4, 7),
    )
    return Sitter(identity, complexion)


def _between(colours: Array, share: float) -> Array:
    return np.array([np.interp(share, np.linspace(0, 1, len(colours)), channel) for channel in colours.T])


def random_setting(random: np.random.Generator, *, yaw: float = 0, pitch: float = 0, roll: float = 0) -> Setting:
    """A setting with these angles, and a random light, backdrop and lens."""
    key = (random.normal(0, 0.45), random.uniform(0, 0.9), 0.85, random.uniform(0.4, 0.95))
    fill = (random.normal(-key[0], 0.3), random.normal(0, 0.25), 0.85, random.uniform(0, 0.35))
    light = Light((key, fill), ambient=random.uniform(0.04, 0.3), gloss=random.uniform(0.01, 0.14))
    backdrop = tuple(np.clip(random.uniform(0.1, 0.95) + random.normal(0, 0.07, 3), 0, 1))
    return Setting(yaw, pitch, roll, light, backdrop, random.uniform(4.7, 5.4), 9 * 5 ** random.random())


class Studio:
    """A head model prepared for rendering many portraits.

    Only the bundled one gets painted skin; another keeps its texture, or has a plain colour.
    """

    def __init__(self, model: HeadModel | None = None) -> None:
        self.model = model = model or head_model()
        self._painted = any(np.array_equal(model.uv, head_arrays(smooth)["uv"]) for smooth in (False, True))
        corners, uv = model.triangles.ravel(), model.uv.reshape(-1, 2)
        firsts, split = distinct_rows(corners, uv)
        self._origins, count = corners[firsts], len(firsts)
        self._surface = Surface(
            np.zeros((count, 3)), np.zeros((count, 3)), uv[firsts].astype(float), np.ones((count, 4)),
            split.reshape(-1, 3), np.zeros(len(model.triangles), np.int32), np.array([0, count]), (Material(),),
        )  # fmt: skip
        eyes = model.landmarks.on(model.vertices)[EYES]
        self._unit = float(np.linalg.norm(eyes[1] - eyes[0]))
        self._middle = eyes.mean(axis=0) + np.multiply(_MIDDLE, self._unit)

    def scene(self, who: Sitter, expression: Weights = None, *, colours: Array | None = None) -> Scene:
        """The scene of a person with an expression. (V, 3) linear `colours`, if given, replace the skin texture."""
        vertices = self.model.shape(who.identity, expression)
        if colours is not None:
            return Scene(self.surface(vertices, Material()).painted(colours[self._origins]))
        image = _texture(who.complexion) if self._painted else self.model.texture
        material = Material((1, 1, 1, 1), image) if image else Material((*to_linear(np.array(who.complexion.skin)), 1))
        return Scene(self.surface(vertices, material))

    def surface(self, vertices: Array, material: Material) -> Surface:
        """Any (V, 3) shape of the model, smoothly shaded."""
        triangles = self.model.triangles
        normals = normalised(sum_at(triangles, area_vectors(vertices, triangles), len(vertices)))
        return replace(
            self._surface, positions=vertices[self._origins], normals=normals[self._origins], materials=(material,)
        )

    def camera(self, setting: Setting, pixels: int) -> Camera:
        rotation = rotation_of(setting.yaw, setting.pitch, setting.roll) @ rotation_of(pitch=LEVEL * self._painted)
        return Camera(
            self._middle, rotation, setting.width * self._unit, (pixels, pixels), setting.distance * self._unit
        )

    def photograph(self, scene: Scene, setting: Setting, pixels: int = 256) -> Array:
        """(pixels, pixels, 3) uint8, from about two samples to a pixel."""
        picture = scene.render(self.camera(setting, pixels * 3 // 2), light=setting.light, samples=1, background=0)
        colour, coverage = (
            cv2.resize(v, (pixels, pixels), interpolation=cv2.INTER_AREA) for v in (picture.colour, picture.coverage)
        )
        return to_bytes(colour + (1 - coverage[..., None]) * np.array(setting.background, np.float32))


@lru_cache(maxsize=4)
def _texture(complexion: Complexion) -> bytes:
    return encode_image(paint_skin(TEXTURE, complexion), "BMP")


def random_expression(random: np.random.Generator, names: Sequence[str]) -> Array:
    """(K,) weights of ARKit's shapes: a few movements, mostly the same on both sides, and often a smile."""
    movements = dict.fromkeys(re.sub("(?<!jaw)(?<!mouth)(Left|Right)$", "", name) for name in names)
    usual = [name for name in movements if not name.startswith(("eyeLook", "tongue", "mouthClose"))]
    chosen = {str(name): random.uniform(0.2, 1) for name in random.choice(usual, random.integers(1, 5))}
    if random.random() < 0.3:
        smile, teeth = random.uniform(0.15, 1.1), random.random() * (random.random() < 0.6)
        chosen = dict(list(chosen.items())[: random.integers(2)]) | {
            "mouthSmile": smile,
            "jawOpen": 0.25 * teeth * random.random(),
        }
        chosen |= {name: smile * teeth * random.random() for name in ("mouthUpperUp", "mouthLowerDown")}
        chosen |= {name: 0.7 * smile * random.random() for name in ("cheekSquint", "eyeSquint", "mouthDimple")}
    elif random.random() < 0.25:
        chosen["jawOpen"] = random.random() ** 2
    lean = random.choice([0, 1, -1], p=[0.86, 0.07, 0.07]) + random.normal(0, 0.1)
    sides = {"Left": 1 - max(lean, 0), "Right": 1 - max(-lean, 0), "": 1}
    weights = {name + side: value * max(share, 0) for name, value in chosen.items() for side, share in sides.items()}
    return np.array([weights.get(name, 0) for name in names])


def as_photographed(image: Array, random: np.random.Generator) -> Array:
    """Add a real camera's blur, exposure error, colour cast and noise."""
    soft = cv2.GaussianBlur(image.astype(np.float32) / 255, (0, 0), 0.3 + 1.3 * random.random() ** 2)
    toned = (soft * random.normal(random.uniform(0.8, 1.2), 0.03, 3).astype(np.float32)) ** np.float32(
        random.uniform(0.7, 1.25)
    )
    return to_bytes(toned + 0.025 * random.random() * random.standard_normal(image.shape[:2], np.float32)[..., None])
