"""Trains a constant number of splats with Adam (Kingma and Ba 2015), on one view in each step."""

import math
from dataclasses import dataclass

import numpy as np

from mien.arrays import Array
from mien.asset.splats.model import Splats
from mien.optimizer.splats.loss import SSIM_SHARE, Loss
from mien.optimizer.splats.views import VIEWS, Views
from mien.render.splats import Device, Rasteriser
from mien.render.splats.device import Cell
from mien.render.splats.layout import HARMONICS, OPACITY, ROTATION, SCALE, lens_of, parameters_of
from mien.runtime.jit import portable
from mien.runtime.jit import single as f

# Adam's learning rates. Higher ones converge sooner and less steadily; benchmarks/splat_seeding.py shows the error
# after training. The position's rate is a share of the splat's first width.
RATES = {"position": 0.03, "scale": 0.02, "rotation": 0.01, "opacity": 0.05, "colour": 0.01, "harmonics": 0.007}
LAST_SPEED = 0.01  # the rates fall linearly, down to this share
WARM_UP = 30  # the steps over which the rates first rise from 0
BETAS = 0.9, 0.999  # β₁ and β₂, as Kingma and Ba recommend


@dataclass(frozen=True, eq=False)
class State:
    """All that training needs in order to go on."""

    step: int
    parameters: Array  # (N, P)
    moments: Array  # (2, N, P)
    widths: Array  # (N,) as seeded

    @classmethod
    def first(cls, splats: Splats) -> "State":
        parameters = parameters_of(splats)
        return cls(0, parameters, np.zeros((2, *parameters.shape), np.float32), splats.scales.max(axis=1))


class Trainer:
    def __init__(
        self, device: Device, state: State, views: Views, *, steps: int, seed: int, ssim_share: float = SSIM_SHARE
    ) -> None:
        self.done, self._steps, self._seed, self._device = state.step, steps, seed, device
        self._sizes = [(image.shape[1], image.shape[0]) for image in views.images]
        self._rasteriser = Rasteriser(device, state.parameters, tuple(np.max(self._sizes, axis=0).tolist()))
        self._loss = Loss(self._rasteriser, ssim_share)
        self._lenses = [device.upload(lens_of(camera)) for camera in views.cameras]
        self._images = [device.upload(image.view(np.uint32)[..., 0]) for image in views.images]
        columns = np.diff([0, SCALE, ROTATION, OPACITY, HARMONICS, HARMONICS + 3, state.parameters.shape[1]])
        rates = np.repeat(list(RATES.values()), columns).astype(np.float32)
        rates[HARMONICS + 3 :] *= min(len(views.images) / VIEWS, 1) ** 0.5  # or they would overfit a few views
        self._adam = tuple(map(device.upload, (state.moments, rates, state.widths)))

    def step(self) -> None:
        """Train on one view. Each epoch uses every view once.

        The backdrop has a random colour, so that the splats must match the view's alpha as well as its colours.
        """
        epoch, place = divmod(self.done, len(self._images))
        random = np.random.default_rng([self._seed, epoch])
        view = random.permutation(len(self._images))[place]
        backdrop = random.random((place + 1, 3))[place].tolist()
        rasteriser = self._rasteriser
        rasteriser.draw(self._lenses[view], self._sizes[view], backdrop)
        self._loss.measure(self._images[view], backdrop)
        rasteriser.draw_back(self._loss.gradient)
        self.done += 1
        speed = min(self.done / WARM_UP, 1) * max(1 - self.done / self._steps, LAST_SPEED)
        speed *= math.sqrt(1 - BETAS[1] ** self.done) / (1 - BETAS[0] ** self.done)
        count, columns = rasteriser.parameters.shape
        arrays = rasteriser.parameters, rasteriser.gradient, *self._adam
        self._device.each(_descend, (1, count, columns), *arrays, f(speed), (f(BETAS[0]), f(BETAS[1])))

    def state(self) -> State:
        moments, _, widths = map(self._device.download, self._adam)
        return State(self.done, self._device.download(self._rasteriser.parameters), moments, widths)


@portable
def _descend(
    cell: Cell, parameters: Array, gradient: Array, moments: Array, rates: Array, widths: Array, speed: float,
    betas: tuple[float, float],
) -> None:  # fmt: skip
    _, i, column = cell
    # The small term keeps an unseen splat's moments from fading into subnormal numbers, which are slow.
    slope = gradient[i, column] + f(1e-15)
    mean = moments[0, i, column] = slope + betas[0] * (moments[0, i, column] - slope)
    square = moments[1, i, column] = slope * slope + betas[1] * (moments[1, i, column] - slope * slope)
    width = widths[i]
    rate = speed * rates[column] * (width if column < SCALE else f(1))
    parameters[i, column] -= rate * mean / (math.sqrt(square) + f(1e-6))
