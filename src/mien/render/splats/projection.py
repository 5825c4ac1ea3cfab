"""Projects one splat's parameters to its footprint on the screen, and backpropagates the gradients."""

import math
from typing import Any

from mien.arrays import Array
from mien.asset.splats import harmonics
from mien.geometry.vectors import Vector, add, blend, cross, dot, scale, sub
from mien.render.splats import layout as at
from mien.render.splats.device import Cell
from mien.runtime.jit import portable
from mien.runtime.jit import single as f

BLUR = f(0.3)  # pixels², added to every footprint's variance
NEAR = f(0.01)  # the near plane, as a value of the camera's w

basis = portable(harmonics.basis)


@portable
def _vector(table: Array, row: int, column: int) -> Vector:
    return table[row, column], table[row, column + 1], table[row, column + 2]


@portable
def _put(table: Array, row: int, column: int, vector: Vector) -> None:
    table[row, column], table[row, column + 1], table[row, column + 2] = vector


@portable
def _place(lens: Array, point: Vector) -> tuple[float, float, float, Vector, Vector]:
    """A point's pixel coordinates and w, and the gradients of both coordinates with respect to the point."""
    to_x, to_y, to_w = _vector(lens, 0, 0), _vector(lens, 1, 0), _vector(lens, 2, 0)
    w = dot(to_w, point) + lens[2, 3]
    shrink = f(1) / max(w, NEAR)
    x, y = (dot(to_x, point) + lens[0, 3]) * shrink, (dot(to_y, point) + lens[1, 3]) * shrink
    return x, y, w, scale(sub(to_x, scale(to_w, x)), shrink), scale(sub(to_y, scale(to_w, y)), shrink)


@portable
def _quaternion(parameters: Array, i: int) -> tuple[Vector, float, float]:
    """The normalised quaternion's vector and scalar parts, and 1 / its original length."""
    vector, w = _vector(parameters, i, at.ROTATION), parameters[i, at.ROTATION + 3]
    shrink = f(1) / math.sqrt(dot(vector, vector) + w * w + f(1e-30))
    return scale(vector, shrink), w * shrink, shrink


@portable
def _axes(parameters: Array, i: int) -> tuple[Vector, Vector, Vector]:
    """The ellipsoid's three axes, each one standard deviation long."""
    (x, y, z), w, _ = _quaternion(parameters, i)
    a, b, c = _vector(parameters, i, at.SCALE)
    return (
        scale((f(0.5) - y * y - z * z, x * y + w * z, x * z - w * y), f(2) * math.exp(a)),
        scale((x * y - w * z, f(0.5) - x * x - z * z, y * z + w * x), f(2) * math.exp(b)),
        scale((x * z + w * y, y * z - w * x, f(0.5) - x * x - y * y), f(2) * math.exp(c)),
    )


@portable
def _along(axes: tuple[Vector, Vector, Vector], direction: Vector) -> Vector:
    return dot(axes[0], direction), dot(axes[1], direction), dot(axes[2], direction)


@portable
def _view_direction(lens: Array, point: Vector) -> tuple[Vector, float]:
    """The unit direction from the eye, and the inverse of the distance: 0 if the view is orthographic."""
    ray = sub(scale(point, lens[at.EYE, 3]), _vector(lens, at.EYE, 0))
    shrink = f(1) / math.sqrt(dot(ray, ray))
    return scale(ray, shrink), shrink * lens[at.EYE, 3]


@portable
def project(cell: Cell, parameters: Array, lens: Array, size: tuple[int, int], footprints: Array) -> None:
    """Fill a splat's row of `footprints`. An invisible splat gets a bounding box of size 0."""
    i = cell[1]
    point = _vector(parameters, i, at.POSITION)
    x, y, w, to_x, to_y = _place(lens, point)
    opacity = f(1) / (f(1) + math.exp(min(-parameters[i, at.OPACITY], f(80))))
    axes = _axes(parameters, i)
    u, v = _along(axes, to_x), _along(axes, to_y)
    xx, xy, yy, area = dot(u, u) + BLUR, dot(u, v), dot(v, v) + BLUR, cross(u, v)
    determinant = dot(area, area) + BLUR * (xx + yy - BLUR)  # this form avoids cancellation
    # Far outside the picture the linearised projection is badly wrong, and would smear a splat across the picture.
    aside = abs(x / f(size[0]) - f(0.5)) + abs(y / f(size[1]) - f(0.5)) > f(3)
    footprints[i, at.REACH_X] = footprints[i, at.DEPTH] = f(0)
    if aside or not (w > NEAR and opacity * f(255) > f(1) and determinant < f(1e30)):
        return
    colour, shares = (f(0.5), f(0.5), f(0.5)), basis(*_view_direction(lens, point)[0])
    for k in range(16):
        if at.HARMONICS + 3 * k < parameters.shape[1]:
            colour = add(colour, scale(_vector(parameters, i, at.HARMONICS + 3 * k), shares[k]))
    level = f(2) * math.log(opacity * f(255))  # the squared Mahalanobis distance at which it fades out
    footprints[i, at.X], footprints[i, at.Y], footprints[i, at.ALPHA] = x, y, opacity
    _put(footprints, i, at.XX, scale((yy, -xy, xx), f(1) / determinant))
    _put(footprints, i, at.RED, (max(colour[0], f(0)), max(colour[1], f(0)), max(colour[2], f(0))))
    depth = dot(_vector(lens, 3, 0), point) + lens[3, 3]
    _put(footprints, i, at.DEPTH, (depth, math.sqrt(level * xx), math.sqrt(level * yy)))


@portable
def project_back(cell: Cell, parameters: Array, lens: Array, footprints: Array, sums: Array, out: Array) -> None:
    """Fill a splat's row of `out` with the gradient with respect to its parameters, and clear its `sums`."""
    i = cell[1]
    if sums[i, at.ALPHA] == 0 and sums[i, at.RED] == 0 and sums[i, at.GREEN] == 0 and sums[i, at.BLUE] == 0:
        for column in range(out.shape[1]):
            out[i, column] = f(0)
    else:
        moved = add(
            _shape_back(i, parameters, lens, footprints, sums, out),
            _colour_back(i, parameters, lens, footprints, sums, out),
        )
        _put(out, i, at.POSITION, moved)
        out[i, at.OPACITY] = sums[i, at.ALPHA] * (f(1) - footprints[i, at.ALPHA])
    for column in range(at.GRADIENTS):
        sums[i, column] = f(0)


@portable
def _shape_back(i: int, parameters: Array, lens: Array, footprints: Array, sums: Array, out: Array) -> Vector:
    """Write the gradients for scale and rotation, and return the gradient for position."""
    _, _, w, to_x, to_y = _place(lens, _vector(parameters, i, at.POSITION))
    axes, (xx, xy, yy), moments = _axes(parameters, i), _vector(footprints, i, at.XX), _vector(sums, i, at.XX)
    u, v = _along(axes, to_x), _along(axes, to_y)
    # The covariance is A·Aᵀ with rows u and v. With Q its inverse, the gradient by A is Q·moments·Q·A.
    gxx = dot(moments, (xx * xx, f(2) * xx * xy, xy * xy))
    gxy = dot(moments, (xx * xy, xx * yy + xy * xy, xy * yy))
    gyy = dot(moments, (xy * xy, f(2) * xy * yy, yy * yy))
    by_u, by_v = add(scale(u, gxx), scale(v, gxy)), add(scale(u, gxy), scale(v, gyy))
    for k in range(3):
        out[i, at.SCALE + k] = by_u[k] * u[k] + by_v[k] * v[k]
    by_to_x, by_to_y = blend(*axes, by_u), blend(*axes, by_v)
    # A small turn of the splat moves its footprint as the opposite turn of the camera does.
    torque = add(cross(by_to_x, to_x), cross(by_to_y, to_y))
    vector, scalar, shrink = _quaternion(parameters, i)
    _put(out, i, at.ROTATION, scale(add(scale(torque, scalar), cross(torque, vector)), f(2) * shrink))
    out[i, at.ROTATION + 3] = f(-2) * shrink * dot(torque, vector)
    to_w = scale(_vector(lens, 2, 0), f(1) / w)
    by_x = xx * sums[i, at.X] + xy * sums[i, at.Y] - dot(by_to_x, to_w)
    by_y = xy * sums[i, at.X] + yy * sums[i, at.Y] - dot(by_to_y, to_w)
    return blend(to_x, to_y, to_w, (by_x, by_y, -dot(by_to_x, to_x) - dot(by_to_y, to_y)))


@portable
def _colour_back(i: int, parameters: Array, lens: Array, footprints: Array, sums: Array, out: Array) -> Vector:
    """Write the gradients for the harmonics, and return the gradient for position."""
    pull = (
        sums[i, at.RED] if footprints[i, at.RED] > 0 else f(0),
        sums[i, at.GREEN] if footprints[i, at.GREEN] > 0 else f(0),
        sums[i, at.BLUE] if footprints[i, at.BLUE] > 0 else f(0),
    )
    direction, nearness = _view_direction(lens, _vector(parameters, i, at.POSITION))
    shares, slopes, turn = basis(*direction), _basis_slopes(*direction), (f(0), f(0), f(0))
    for k in range(16):
        if at.HARMONICS + 3 * k < parameters.shape[1]:
            _put(out, i, at.HARMONICS + 3 * k, scale(pull, shares[k]))
            turn = add(turn, scale(slopes[k], dot(pull, _vector(parameters, i, at.HARMONICS + 3 * k))))
    return scale(sub(turn, scale(direction, dot(turn, direction))), nearness)


@portable
def _basis_slopes(x: float, y: float, z: float) -> tuple[Any, ...]:
    """The gradient of each function of `basis`."""
    xx, yy, zz, xy, yz, xz, zero, two = x * x, y * y, z * z, x * y, y * z, x * z, f(0), f(2)
    return (
        (zero, zero, zero),
        (zero, f(-0.48860251), zero),
        (zero, zero, f(0.48860251)),
        (f(-0.48860251), zero, zero),
        scale((y, x, zero), f(1.09254843)),
        scale((zero, z, y), f(-1.09254843)),
        scale((-x, -y, two * z), f(2 * 0.31539157)),
        scale((z, zero, x), f(-1.09254843)),
        scale((x, -y, zero), f(2 * 0.54627422)),
        scale((two * xy, xx - yy, zero), f(3 * -0.59004359)),
        scale((yz, xz, xy), f(2.89061144)),
        scale((-two * xy, f(4) * zz - xx - f(3) * yy, f(8) * yz), f(-0.45704580)),
        scale((-two * xz, -two * yz, two * zz - xx - yy), f(3 * 0.37317633)),
        scale((f(4) * zz - f(3) * xx - yy, -two * xy, f(8) * xz), f(-0.45704580)),
        scale((two * xz, -two * yz, xx - yy), f(1.44530572)),
        scale((xx - yy, -two * xy, zero), f(3 * -0.59004359)),
    )
