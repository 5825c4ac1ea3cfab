"""Rate control for packed files: divides the bytes among triangles, precision and textures.

A few quick versions of the asset, the probes, are rendered to learn how each of the three errors falls as it gets more
bytes. The errors have separate causes, so the total is taken to be the root of the sum of their squares. The split with
the least predicted total is chosen.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.formats.gltf.read import read_gltf
from mien.asset.formats.gltf.write import file_of
from mien.asset.formats.linked import texture_sides
from mien.face.landmarks.back_projection import FACE_CENTRE
from mien.io.images import encode_image
from mien.optimizer.lod.posed_source import is_whole
from mien.optimizer.lod.simplifier import Simplifier
from mien.optimizer.metrics.figure_metric import Photo, error_between, photographed
from mien.optimizer.metrics.views import Stance, body_cameras, hand_cameras
from mien.optimizer.packing.precision import GRADES, at_grade
from mien.optimizer.textures.codecs.weighted_image import scaled
from mien.optimizer.textures.images import decoded, with_images
from mien.optimizer.textures.uses import uses_of
from mien.render import Camera, orbit
from mien.runtime.jit import side_by_side, together

# The constants below affect benchmarks/small_files.py.
# How much it counts to lower each region's error by the same percentage. A higher weight draws bytes to that region.
REGION_WEIGHTS = {"face": 10.0, "hands": 0.5, "body": 1.0}
FAINT = 0.004  # about the least visible error; it is added to each error, so that lowering a smaller one gains little
# The image sizes of the two texture probes. Larger ones predict large budgets better, but are slower.
PROBED_SIDES = (1024, 256)
# The probes use plain edge collapses and plain WebP. The real encoders reach the same error with these shares of their
# bytes.
GEOMETRY_GAIN, TEXTURE_GAIN = 0.6, 0.4


class Split(NamedTuple):
    triangles: int
    grade: int
    bare_size: float  # the predicted bytes without the images
    error: float  # the predicted error of the worst region


def as_read(asset: Asset) -> Asset:
    """The asset as it would be read back from its file, with the rounding that this causes."""
    return read_gltf(asset.file or Path(), file_of(asset))


def bare_size(asset: Asset) -> int:
    """The bytes of the asset's file, without those of its images."""
    return len(file_of(asset)) - sum(map(len, asset.images))


def _log_interpolate(x: Array, xs: Sequence[float], ys: Array) -> Array:
    """(len(x), columns of ys) linear interpolation on log–log axes, which extrapolates beyond the ends."""
    order = np.argsort(xs)
    known, logs = np.log(np.array(xs, float)[order]), np.log(ys[order] + 1e-5)
    after = np.clip(np.searchsorted(known, np.log(x)), 1, len(known) - 1)
    along = (np.log(x) - known[after - 1]) / (known[after] - known[after - 1] + 1e-9)
    return np.exp(logs[after - 1] + along[:, None] * (logs[after] - logs[after - 1]))


class RateModel:
    """Predicts the error and the size of a packed file from its triangle count, grade of precision and image bytes."""

    def __init__(self, simplifier: Simplifier) -> None:
        self._source, maps = simplifier.original, simplifier.reference
        total, self.fewest = self._source.triangle_count, simplifier.fewest
        wanted = sorted({max(min(total, 60_000) // share, self.fewest) for share in (3, 10)}, reverse=True)
        drafts, _ = together(partial(simplifier.drafts, wanted), partial(self._probe_textures, simplifier))
        self._counts = [draft.triangle_count for draft in drafts]
        pictures, files = together(
            lambda: list(map(self._render, drafts)),
            lambda: [file_of(at_grade(drafts[0], grade, maps)) for grade in range(len(GRADES))],
        )
        self._shape_errors = np.array([list(map(error_between, self._source_renders, own)) for own in pictures])
        graded = np.array([len(file) for file in files], float) - sum(map(len, self._source.images))
        self._sizes = np.array([graded[0], *(bare_size(at_grade(own, 0, maps)) for own in drafts[1:])])
        self._savings = graded / graded[0]
        self._grade_errors, _ = together(
            lambda: np.array([self._errors(read_gltf(Path(), file), pictures[0]) for file in files]), simplifier.prepare
        )

    def _set_up_views(self, simplifier: Simplifier) -> None:
        anatomy, moving = simplifier.reference.anatomy, simplifier.anatomy.expressions
        close = [Camera(np.array(FACE_CENTRE), orbit(yaw), 2.8, (256, 256), reach=3) for yaw in (-25, 25)]
        faces = [[("face", head.in_world(camera)) for head in anatomy.heads] for camera in close]
        hands = [("hands", camera) for camera in hand_cameras(anatomy, anatomy.surface, 160)][:2]
        views = body_cameras(anatomy, anatomy.surface, ((20, 0), (160, 0)), 448 if is_whole(anatomy) else 160)
        morphs = {name: 1.0 for expression in ("blink", "jaw open") for name in moving.get(expression, {})}
        self._shots = [
            (Stance(), [*faces[0], *hands, *(("body", camera) for camera in views)]),
            (Stance(morphs), faces[1]),
        ]
        self._regions = np.array([region for _, own in self._shots for region, _ in own])
        self._view_weights = np.array(
            [REGION_WEIGHTS[region] / (self._regions == region).sum() for region in self._regions]
        )
        self._source_renders = self._render(self._source)

    def _render(self, asset: Asset) -> list[Photo]:
        shots = ((stance.of(asset), [camera for _, camera in own]) for stance, own in self._shots if own)
        return [photo for posed, cameras in shots for photo in photographed(posed, cameras)]

    def _errors(self, asset: Asset, reference: list[Photo] | None = None) -> Array:
        """The error in each view, against `reference` or else against the source."""
        return np.array(list(map(error_between, reference or self._source_renders, self._render(asset))))

    def _probe_textures(self, simplifier: Simplifier) -> None:
        self._set_up_views(simplifier)
        source = self._source
        images, self._image_sizes, errors = decoded(source, *uses_of(source), at_most=PROBED_SIDES[0]), [], []
        longest = min(max((max(texture_sides(source.images[number])) for number in images), default=0), PROBED_SIDES[0])

        def plain(pixels: Array, side: float) -> bytes:
            small = cv2.resize(pixels, scaled(pixels.shape[1::-1], side), interpolation=cv2.INTER_AREA)
            return encode_image(small, "WEBP", quality=75, method=0)

        for side in PROBED_SIDES if images else ():
            files = side_by_side(partial(plain, side=side * longest / PROBED_SIDES[0]), images.values())
            probe = with_images(source, dict(zip(images, files, strict=True)))
            self._image_sizes.append(TEXTURE_GAIN * sum(map(len, files)))
            errors.append(self._errors(probe))
        self._image_errors = np.array(errors)
        self._whole_images = sum(map(len, source.images))
        self._fixed_images = self._whole_images - sum(len(source.images[number]) for number in images)

    def sizes(self, counts: Array) -> Array:
        """Estimate the `bare_size` at the finest grade for triangle `counts`: a constant plus a power of the count."""
        slope = max((self._sizes[0] - self._sizes[-1]) / max(self._counts[0] ** 0.85 - self._counts[-1] ** 0.85, 1), 1)
        return self._sizes[0] + slope * (counts**0.85 - self._counts[0] ** 0.85)

    def split(self, budget: float) -> Split:
        """The triangle count and grade with the least predicted error in `budget` bytes. Images get the rest."""
        total = self._source.triangle_count
        counts = np.geomspace(self.fewest, total, 200)
        known = self._counts if len(set(self._counts)) > 1 else [self._counts[0], self._counts[0] / 2]
        shape = _log_interpolate(
            counts / GEOMETRY_GAIN, known, np.resize(self._shape_errors, (2, len(self._view_weights)))
        )
        # The source has no error, which a power law cannot express.
        shape *= np.sqrt(1 - counts / total + 1e-9)[:, None]
        left = budget - self._savings[:, None] * self.sizes(counts) - self._fixed_images
        images = np.zeros((*left.shape, len(self._view_weights)))
        if self._image_sizes:
            images = _log_interpolate(np.maximum(left, 1).ravel(), self._image_sizes, self._image_errors).reshape(
                images.shape
            )
            images *= np.sqrt(np.clip(1 - left / (self._whole_images - self._fixed_images), 0, 1))[..., None]
        errors = np.sqrt(shape**2 + self._grade_errors[:, None] ** 2 + images**2)
        costs = np.where(left > 0, np.log(errors + FAINT) @ self._view_weights, 1e9 - left)
        grade, step = np.unravel_index(costs.argmin(), costs.shape)
        worst = max(errors[grade, step, self._regions == region].mean() for region in set(self._regions))
        return Split(int(counts[step] + 0.5), int(grade), budget - self._fixed_images - left[grade, step], float(worst))
