"""Resamples images by least squares, so that bilinear sampling of the result comes closest to the source.

Averaging would blur twice: once here and once on the GPU. Only the texels that triangles use are fitted, so unused
colours do not bleed into a seam. Colours are fitted in linear light, because GPUs blend them there.
"""

import math

import cv2
import numpy as np

from mien.arrays import Array, floats
from mien.asset.material import REPEAT
from mien.io.images import filled, shrunk, to_bytes, to_linear, to_srgb
from mien.optimizer.textures.uv_scatter import columns, corner, rows
from mien.render.texture import Colour, wrapped
from mien.runtime.jit import helper, kernel

Size = tuple[int, int]  # width and height

_PLAIN = np.arange(256) / 255
_STEPS = 16383  # intervals in the table that converts linear values to bytes
_SRGB = to_bytes(to_srgb(np.linspace(0, 1, _STEPS + 1)))
_SWEEPS = 5  # of Gauss–Seidel; more come closer to the least-squares solution, and take longer
_DAMPING = 0.01  # keeps a texel that has few samples near their mean; a higher value blurs more
# A texel's row of the normal equations: its product with itself, with its right and lower neighbours, and across
# the cell between those; then the right-hand side for each channel.
_SELF, _RIGHT, _BELOW, _ACROSS, _VALUES = range(5)


def resampled(pixels: Array, used: Array, size: Size, *, colour: bool, wrap: tuple[int, int]) -> Array:
    """(H, W, 4) uint8 `pixels` at a smaller size. `used` (H, W) uint8 is 0 where they do not matter."""
    finer = min(3 * size[0], pixels.shape[1]), min(3 * size[1], pixels.shape[0])
    system = np.zeros((size[1], size[0], 8), np.float32)
    repeats = wrap[0] == REPEAT, wrap[1] == REPEAT
    _add_image(shrunk(pixels, finer), shrunk(used, finer), _levels(colour), *repeats, system)
    return _solved(system, colour)


def transferred(
    pixels: Array, old: Array, new: Array, weights: Array, size: Size, *, colour: bool, wrap: tuple[int, int],
    turns: Array | None = None,
) -> Array:  # fmt: skip
    """An image that shows at the `new` corners (T, 3, 2) what `pixels` shows at the `old`.

    `weights` (T,) decide between triangles that share a texel. `turns` (T, 3, 3) are, for each corner, the cosine and
    sine by which a normal map's vectors turn, and the sign that their y takes first.
    """
    system = np.zeros((size[1], size[0], 8), np.float32)
    corners = (
        floats(old * pixels.shape[1::-1]),
        floats(new * size),
        floats(np.zeros((0, 3, 3)) if turns is None else turns),
    )
    _add_triangles(pixels, _levels(colour), *wrap, *corners, floats(weights / weights.max()), system)
    return _solved(system, colour)


def read_at(pixels: Array, uv: Array, wrap: tuple[int, int]) -> Array:
    """(N, 4) bilinear values from 0 to 1 at (N, 2) UVs."""
    return _read_at(pixels, _PLAIN, *wrap, floats(uv * pixels.shape[1::-1] - 0.5))


def _levels(colour: bool) -> Array:
    return to_linear(_PLAIN) if colour else _PLAIN


def _solved(system: Array, colour: bool) -> Array:
    mass, start = _averages(system)
    start = filled(start, mass > 0)
    texels = start.copy()
    _relax(system, start, cv2.dilate(mass, np.ones((3, 3), np.uint8)) * np.float32(_DAMPING), texels)
    return _stored(texels, _SRGB if colour else to_bytes(np.linspace(0, 1, _STEPS + 1)))


@helper
def _add(system: Array, x: float, y: float, weight: float, value: Colour) -> None:
    """One sample at (x, y), where texel centres lie on integers."""
    height, width = system.shape[:2]
    left, top = math.floor(x), math.floor(y)
    s, t = x - left, y - top
    left, right = wrapped(left, width, REPEAT), wrapped(left + 1, width, REPEAT)
    top, bottom = wrapped(top, height, REPEAT), wrapped(top + 1, height, REPEAT)
    a, b, c, d = (1 - s) * (1 - t), s * (1 - t), (1 - s) * t, s * t
    for j, i, share in ((top, left, a), (top, right, b), (bottom, left, c), (bottom, right, d)):
        system[j, i, _SELF] += weight * share * share
        for k in range(4):
            system[j, i, _VALUES + k] += weight * share * value[k]
    system[top, left, _RIGHT] += weight * a * b
    system[bottom, left, _RIGHT] += weight * c * d
    system[top, left, _BELOW] += weight * a * c
    system[top, right, _BELOW] += weight * b * d
    system[top, left, _ACROSS] += weight * a * d


@helper
def _texel(pixels: Array, levels: Array, j: int, i: int) -> Colour:
    return levels[pixels[j, i, 0]], levels[pixels[j, i, 1]], levels[pixels[j, i, 2]], _PLAIN[pixels[j, i, 3]]


@kernel
def _add_image(pixels: Array, used: Array, levels: Array, repeat_u: bool, repeat_v: bool, system: Array) -> None:
    height, width = system.shape[:2]
    across, down = width / pixels.shape[1], height / pixels.shape[0]
    for j in range(pixels.shape[0]):
        y = (j + 0.5) * down - 0.5
        y = y if repeat_v else min(max(y, 0.0), height - 1.0)
        for i in range(pixels.shape[1]):
            if used[j, i]:
                x = (i + 0.5) * across - 0.5
                x = x if repeat_u else min(max(x, 0.0), width - 1.0)
                _add(system, x, y, _PLAIN[used[j, i]], _texel(pixels, levels, j, i))


@helper
def _mix(a: Colour, b: Colour, t: float) -> Colour:
    return a[0] + t * (b[0] - a[0]), a[1] + t * (b[1] - a[1]), a[2] + t * (b[2] - a[2]), a[3] + t * (b[3] - a[3])


@helper
def _bilinear(pixels: Array, levels: Array, wrap_u: int, wrap_v: int, x: float, y: float) -> Colour:
    height, width = pixels.shape[:2]
    i, j = math.floor(x), math.floor(y)
    left, right = wrapped(i, width, wrap_u), wrapped(i + 1, width, wrap_u)
    top, bottom = wrapped(j, height, wrap_v), wrapped(j + 1, height, wrap_v)
    upper = _mix(_texel(pixels, levels, top, left), _texel(pixels, levels, top, right), x - i)
    return _mix(upper, _mix(_texel(pixels, levels, bottom, left), _texel(pixels, levels, bottom, right), x - i), y - j)


@kernel
def _read_at(pixels: Array, levels: Array, wrap_u: int, wrap_v: int, points: Array) -> Array:
    values = np.empty((len(points), 4))
    for n in range(len(points)):
        value = _bilinear(pixels, levels, wrap_u, wrap_v, points[n, 0], points[n, 1])
        for k in range(4):
            values[n, k] = value[k]
    return values


@helper
def _between(values: Array, t: int, p: float, q: float) -> tuple[float, float]:
    """A pair of values at barycentrics (1 − p − q, p, q)."""
    r = 1 - p - q
    return (
        r * values[t, 0, 0] + p * values[t, 1, 0] + q * values[t, 2, 0],
        r * values[t, 0, 1] + p * values[t, 1, 1] + q * values[t, 2, 1],
    )


@kernel
def _add_triangles(
    pixels: Array, levels: Array, wrap_u: int, wrap_v: int, old: Array, new: Array, turns: Array, weights: Array,
    system: Array,
) -> None:  # fmt: skip
    for t in range(len(new)):
        x0, y0 = new[t, 0, 0], new[t, 0, 1]
        x1, y1, x2, y2 = new[t, 1, 0] - x0, new[t, 1, 1] - y0, new[t, 2, 0] - x0, new[t, 2, 1] - y0
        twice, (u0, v0) = x1 * y2 - x2 * y1, _between(old, t, 0.0, 0.0)
        if abs(twice) < 1e-6:  # the triangle is a point in UV space, so it shows one colour
            u, v = _between(old, t, 1 / 3, 1 / 3)
            value = _bilinear(pixels, levels, wrap_u, wrap_v, u - 0.5, v - 0.5)
            _add(system, x0 + (x1 + x2) / 3 - 0.5, y0 + (y1 + y2) / 3 - 0.5, 0.1 * weights[t], value)
            continue
        # Samples are at least as dense as the source's texels and twice as dense as the new ones. Even a small triangle
        # gets several.
        px, qx, py, qy, least = y2 / twice, -y1 / twice, -x2 / twice, x1 / twice, max(2.0, math.sqrt(4 / abs(twice)))
        (ux, vx), (uy, vy) = _between(old, t, px, qx), _between(old, t, py, qy)
        across = float(math.ceil(min(max(math.hypot(ux - u0, vx - v0), least), 32.0)))
        down = float(math.ceil(min(max(math.hypot(uy - u0, vy - v0), least), 32.0)))
        a, b, c = corner(new, t, 0, across, down), corner(new, t, 1, across, down), corner(new, t, 2, across, down)
        top, bottom = rows(a, b, c)
        for j in range(top, bottom):
            (left, right), y = columns(a, b, c, j), (j + 0.5) / down
            for i in range(left, right):
                x = (i + 0.5) / across
                p, q = px * (x - x0) + py * (y - y0), qx * (x - x0) + qy * (y - y0)
                u, v = _between(old, t, p, q)
                value = _bilinear(pixels, levels, wrap_u, wrap_v, u - 0.5, v - 0.5)
                if len(turns):
                    cos, sin = _between(turns, t, p, q)
                    scale, red, green = (
                        1 / (math.hypot(cos, sin) + 1e-12),
                        value[0] - 0.5,
                        (value[1] - 0.5) * turns[t, 0, 2],
                    )
                    red, green = (cos * red - sin * green) * scale, (sin * red + cos * green) * scale
                    value = red + 0.5, green + 0.5, value[2], value[3]
                _add(system, x - 0.5, y - 0.5, weights[t] / (across * down), value)


@helper
def _neighbours(system: Array, j: int, i: int) -> tuple[tuple[int, int, float], ...]:
    """The eight texels around one, each with its factor in that one's equation."""
    height, width = system.shape[:2]
    up, down = j - 1 if j else height - 1, j + 1 if j + 1 < height else 0
    left, right = i - 1 if i else width - 1, i + 1 if i + 1 < width else 0
    return (
        (j, right, system[j, i, _RIGHT]), (j, left, system[j, left, _RIGHT]),
        (down, i, system[j, i, _BELOW]), (up, i, system[up, i, _BELOW]),
        (down, right, system[j, i, _ACROSS]), (down, left, system[j, left, _ACROSS]),
        (up, right, system[up, i, _ACROSS]), (up, left, system[up, left, _ACROSS]),
    )  # fmt: skip


@kernel
def _averages(system: Array) -> tuple[Array, Array]:
    """The weight of each texel's samples, and their mean."""
    height, width = system.shape[:2]
    mass, means = np.zeros((height, width), np.float32), np.zeros((height, width, 4), np.float32)
    for j in range(height):
        for i in range(width):
            total = system[j, i, _SELF]
            if total > 0:
                for _, _, factor in _neighbours(system, j, i):
                    total += factor
                mass[j, i] = total
                for k in range(4):
                    means[j, i, k] = system[j, i, _VALUES + k] / total
    return mass, means


@kernel
def _relax(system: Array, start: Array, damping: Array, texels: Array) -> None:
    """Run Gauss–Seidel sweeps on `texels`, clamping them between 0 and 1."""
    for _ in range(_SWEEPS):
        for j in range(system.shape[0]):
            for i in range(system.shape[1]):
                if system[j, i, _SELF] > 0:
                    around, scale = _neighbours(system, j, i), np.float32(1) / (system[j, i, _SELF] + damping[j, i])
                    for k in range(4):
                        rest = system[j, i, _VALUES + k] + damping[j, i] * start[j, i, k]
                        for n in range(8):
                            rest -= around[n][2] * texels[around[n][0], around[n][1], k]
                        texels[j, i, k] = min(max(rest * scale, np.float32(0)), np.float32(1))


@kernel
def _stored(texels: Array, table: Array) -> Array:
    result = np.empty(texels.shape, np.uint8)
    for j in range(texels.shape[0]):
        for i in range(texels.shape[1]):
            for k in range(3):
                result[j, i, k] = table[int(min(max(texels[j, i, k], 0.0), 1.0) * _STEPS + 0.5)]
            result[j, i, 3] = int(min(max(texels[j, i, 3], 0.0), 1.0) * 255 + 0.5)
    return result
