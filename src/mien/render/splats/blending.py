"""Alpha blending of one splat at one pixel, and its gradient.

Both passes go from front to back. The backward pass starts from the pixel's final colour, weighted by the loss's
gradient, and subtracts each splat's contribution. What remains is the contribution of the splats behind it.
"""

from mien.arrays import Array
from mien.render.splats.layout import ALPHA, BLUE, GREEN, REACH_X, REACH_Y, RED, TILE, XX, XY, YY, X, Y
from mien.runtime.jit import portable
from mien.runtime.jit import single as f

FAINTEST, DENSEST = f(1 / 255), f(0.99)
OPAQUE = f(1e-4)  # the transmittance below which a pixel takes no more splats

Colour = tuple[float, float, float]
Shape = tuple[float, float, float, float]
Sums = tuple[float, float, float, float, float, float, float, float, float]


@portable
def footprint(footprints: Array, i: int, left: int, top: int) -> tuple[float, float, Shape, Colour]:
    """A splat's centre relative to the centre of pixel (left, top), its inverse covariance and opacity, and its RGB."""
    x, y = footprints[i, X] - f(left) - f(0.5), footprints[i, Y] - f(top) - f(0.5)
    shape = footprints[i, XX], footprints[i, XY], footprints[i, YY], footprints[i, ALPHA]
    return x, y, shape, (footprints[i, RED], footprints[i, GREEN], footprints[i, BLUE])


@portable
def tiles_under(footprints: Array, i: int, across: int, down: int) -> tuple[int, int, int, int]:
    """The ranges of tile columns and rows that hold a pixel centre of a splat's bounding box."""
    if not footprints[i, REACH_X] > 0:
        return 0, 0, 0, 0
    left, right = _tile_range(footprints[i, X], footprints[i, REACH_X], across)
    top, bottom = _tile_range(footprints[i, Y], footprints[i, REACH_Y], down)
    return left, right, top, bottom


@portable
def _tile_range(centre: float, reach: float, count: int) -> tuple[int, int]:
    first, last = (centre - reach + f(0.5)) / f(TILE), (centre + reach - f(0.5)) / f(TILE) + f(1)
    return int(min(max(first, f(0)), f(count))), int(min(max(last, f(0)), f(count)))


@portable
def _decay(x: float) -> float:
    """exp(−x) for x from 0 to 6, within 2e-6 of its value. Unlike `math.exp`, it runs on vector instructions."""
    root = (
        (((f(-1.7376528e-07) * x + f(9.6466833e-06)) * x + f(-0.00032386662)) * x + f(0.0078100813)) * x
        + f(-0.12499867)
    ) * x + f(0.99999988)
    root *= root
    root *= root
    return root * root


@portable
def alpha_at(dx: float, dy: float, shape: Shape, transmittance: float) -> float:
    power = f(0.5) * (shape[0] * dx * dx + shape[2] * dy * dy) + shape[1] * dx * dy
    alpha = min(shape[3] * _decay(min(max(power, f(0)), f(6))), DENSEST)
    return alpha if (alpha >= FAINTEST) & (transmittance > OPAQUE) else f(0)


@portable
def blend(alpha: float, colour: Colour, pixel: Shape) -> Shape:
    """A pixel's red, green, blue and transmittance after one more splat."""
    share = alpha * pixel[3]
    return pixel[0] + share * colour[0], pixel[1] + share * colour[1], pixel[2] + share * colour[2], pixel[3] - share


@portable
def unblend(alpha: float, colour: Colour, pull: Colour, transmittance: float, behind: float) -> Shape:
    """The backward step of `blend`.

    `pull` is the loss's gradient with respect to the pixel's colour, and `behind` is its dot product with the colour
    that is still to be drawn. Returns the splat's share of the pixel, the gradient with respect to its log alpha, and
    the next values of `transmittance` and `behind`.
    """
    share = alpha * transmittance
    own = share * (pull[0] * colour[0] + pull[1] * colour[1] + pull[2] * colour[2])
    behind -= own
    slope = own - behind * alpha / (f(1) - alpha)
    return share, slope if alpha < DENSEST else f(0), transmittance - share, behind


@portable
def no_sums() -> Sums:
    return f(0), f(0), f(0), f(0), f(0), f(0), f(0), f(0), f(0)


@portable
def summed(sums: Sums, dx: float, dy: float, share: float, slope: float, pull: Colour) -> Sums:
    """Add one pixel's contribution to a footprint's gradients."""
    by_x, by_y = slope * dx, slope * dy
    return (
        sums[0] + by_x, sums[1] + by_y, sums[2] + by_x * dx, sums[3] + by_x * dy, sums[4] + by_y * dy, sums[5] + slope,
        sums[6] + share * pull[0], sums[7] + share * pull[1], sums[8] + share * pull[2],
    )  # fmt: skip


@portable
def store(picture: Array, x: int, y: int, pixel: Shape, backdrop: Colour) -> None:
    for channel in range(3):
        picture[channel, y, x] = pixel[channel] + pixel[3] * backdrop[channel]
    picture[3, y, x] = pixel[3]


@portable
def pull_at(picture: Array, pulls: Array, x: int, y: int, size: tuple[int, int]) -> tuple[Colour, float]:
    """The `pull` and the initial `behind` that `unblend` takes for a pixel."""
    if x >= size[0] or y >= size[1]:
        return (f(0), f(0), f(0)), f(0)
    pull = pulls[0, y, x], pulls[1, y, x], pulls[2, y, x]
    return pull, pull[0] * picture[0, y, x] + pull[1] * picture[1, y, x] + pull[2] * picture[2, y, x]
