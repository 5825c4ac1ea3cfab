"""The splat renderer and its loss, slowly and in double precision: the twin of the kernels."""

import numpy as np
from scipy.signal import convolve2d
from scipy.spatial.transform import Rotation
from scipy.special import expit, sph_harm_y

from mien.optimizer.splats.loss import Loss
from mien.render import Camera, orbit
from mien.render.splats import Rasteriser
from mien.render.splats.layout import lens_of


def harmonics(directions):
    """From SciPy's complex ones, which carry the Condon–Shortley sign as splat files do."""
    angles = np.arccos(directions[:, 2]), np.arctan2(directions[:, 1], directions[:, 0])
    pairs = [(sph_harm_y(n, abs(m), *angles), m) for n in range(4) for m in range(-n, n + 1)]
    return np.stack([(y.imag if m < 0 else y.real) * (2**0.5 if m else 1) for y, m in pairs], axis=1)


def picture(parameters, camera, backdrop):
    points, step = parameters[:, :3], 1e-4
    places = camera.project(points)
    slopes = np.stack([camera.project(points + d) - camera.project(points - d) for d in np.eye(3) * step], axis=2)
    axes = slopes[:, :2] / (2 * step) @ Rotation.from_quat(parameters[:, 6:10]).as_matrix()
    axes *= np.exp(parameters[:, None, 3:6])
    inverses = np.linalg.inv(axes @ axes.transpose(0, 2, 1) + 0.3 * np.eye(2))
    rays = points - camera.centre - camera.rotation[2] * (camera.distance or 1e12)
    coefficients = parameters[:, 11:].reshape(len(points), -1, 3)
    shares = harmonics(rays / np.linalg.norm(rays, axis=1, keepdims=True))[:, : coefficients.shape[1]]
    colours = np.maximum(0.5 + np.einsum("nk,nkc->nc", shares, coefficients), 0)
    pixels = np.dstack(np.meshgrid(*map(np.arange, camera.size))) + 0.5
    result, clear = np.zeros((*pixels.shape[:2], 3)), np.ones(pixels.shape[:2])
    for i in np.argsort(places[:, 2]):
        offsets = pixels - places[i, :2]
        alpha = np.minimum(
            0.99, expit(parameters[i, 10]) * np.exp(-0.5 * (offsets @ inverses[i] * offsets).sum(axis=2))
        )
        alpha *= (alpha >= 1 / 255) & (clear > 1e-4)
        result += (alpha * clear)[..., None] * colours[i]
        clear *= 1 - alpha
    return result + clear[..., None] * backdrop


def loss(drawn, image, backdrop, share):
    wanted = backdrop + image[..., 3:] / 255 * (image[..., :3] / 255 - backdrop)
    bell = np.exp(-0.5 * (np.arange(-5, 6) / 1.5) ** 2)
    total = (1 - share) * np.abs(drawn - wanted).sum()
    for a, b in zip(drawn.T, wanted.T, strict=True):
        ma, mb, aa, bb, ab = (
            convolve2d(x, np.outer(bell, bell) / bell.sum() ** 2, "valid") for x in (a, b, a * a, b * b, a * b)
        )
        light = (2 * ma * mb + 0.01**2) / (ma**2 + mb**2 + 0.01**2)
        total += share * (1 - light * (2 * (ab - ma * mb) + 0.03**2) / (aa + bb - ma**2 - mb**2 + 0.03**2)).sum()
    return total


def random_case(seed, count, size, degree=3, distance=3.0):
    """Parameters, a camera, an RGBA image and a backdrop. Some splats are opaque, faint, dark or off the picture."""
    random = np.random.default_rng(seed)
    columns = [
        random.normal(0, 0.4, (count, 3)),
        random.normal(-1.8, 0.6, (count, 3)),
        random.normal(0, 1, (count, 4)),
        random.normal(2, 4, (count, 1)),
        random.normal(0, 0.4, (count, 3 * (degree + 1) ** 2)),
    ]
    camera = Camera(random.normal(0, 0.1, 3), orbit(*random.uniform(-180, 180, 3)), 1.5, size, distance)
    image = random.integers(0, 256, (*size[::-1], 4), np.uint8)
    return np.hstack(columns, dtype=np.float32), camera, image, random.random(3)


def by_kernels(device, parameters, camera, image, backdrop, share):
    """The picture, and the loss's gradient."""
    rasteriser = Rasteriser(device, parameters, camera.size)
    measure = Loss(rasteriser, share)
    rasteriser.draw(device.upload(lens_of(camera)), camera.size, backdrop)
    measure.measure(device.upload(image.view(np.uint32)[..., 0]), backdrop)
    rasteriser.draw_back(measure.gradient)
    drawn = device.download(rasteriser.picture)[:3, : camera.size[1], : camera.size[0]]
    return np.moveaxis(drawn, 0, 2), device.download(rasteriser.gradient)
