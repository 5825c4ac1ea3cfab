"""Trains the autoencoder by gradient descent, one epoch at a time."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from mien.arrays import Array
from mien.errors import InputError, MienError
from mien.runtime.jit import threads
from mien.shape.autoencoder.checkpoint import State
from mien.shape.autoencoder.correlation import CorrelationLoss
from mien.shape.autoencoder.frame import Frame
from mien.shape.autoencoder.hierarchy import MeshLevel
from mien.shape.autoencoder.network import Autoencoder, fill, vector_of
from mien.shape.autoencoder.start import Guide, Split

PAPER_RATE, PAPER_DECAY = 1e-3, 0.99  # The plain network's learning rate, and its decay in each epoch.
# With a linear path, the learning rate rises over the first WARM_UP of the steps, and falls to zero along a cosine.
RATE, WARM_UP = 3e-3, 0.05
LINEAR_RATE_SHARE = 0.2  # The linear path learns at this share of the rate, because it starts near its optimum.
WEIGHT_DECAY = 1.0  # The weight decay of the spiral layers beside a linear path. Without it they overfit.
_BETAS = 0.9, 0.999
# The weight of the correlation loss. It trades the attribute's correlation against the reconstruction loss, which
# starts near 1. benchmarks/autoencoder.py measures both.
CORRELATION_WEIGHT = 0.5


def device_of(name: str) -> torch.device:
    if name not in ("cpu", "cuda"):
        raise InputError(f"there is no device {name!r}; use cpu or cuda")
    if name == "cuda" and not torch.cuda.is_available():
        cause = "no CUDA card was found" if torch.version.cuda else "this torch is built without CUDA"
        raise MienError(f"{cause}; use --device cpu, or install an NVIDIA driver and a CUDA build of torch")
    return torch.device(name)


@contextmanager
def resource_limits() -> Iterator[None]:
    """Limit torch to mien's number of threads, and explain what to do if the GPU runs out of memory."""
    before = torch.get_num_threads()
    torch.set_num_threads(min(before, threads()))
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MienError("the card is out of memory; use a smaller --batch, or --device cpu") from error
    finally:
        torch.set_num_threads(before)


class Trainer:
    """The meshes stay in main memory, and each batch goes to the device."""

    def __init__(
        self, points: Array, split: Split, levels: list[MeshLevel], frame: Frame, mixing: Array, guide: Guide | None, *,
        epochs: int, batch: int, seed: int, device: torch.device,
    ) -> None:  # fmt: skip
        self._points, self._split, self._seed, self._device = points, split, seed, device
        self._plain = not len(mixing)
        self.epochs, self.batches = epochs, math.ceil(len(split.training) / batch)
        self.network = Autoencoder(levels, frame, mixing)
        self.network.spirals.randomise(seed, silent=not self._plain)
        self._parameters = list(self.network.to(device).parameters())
        self.correlation = CorrelationLoss(guide, split, device) if guide else None
        self._spiral = set(self.network.spirals.parameters())
        self._moments = [[torch.zeros_like(parameter) for parameter in self._parameters] for _ in range(2)]
        # If the linear path leaves almost no error, the lower bound stops the loss from magnifying rounding.
        self._error_scale = max(float(np.linalg.norm(frame.unit, axis=1).mean()), 0.02 * float(frame.spread.mean()))
        self._best = vector_of(self._parameters)
        self.history = [(math.nan, *self._validate())]

    @property
    def done(self) -> int:
        return len(self.history) - 1

    @property
    def best_epoch(self) -> int:
        return int(np.nanargmin(np.array(self.history)[:, 2]))

    def state(self) -> State:
        moments = np.stack([vector_of(moment) for moment in self._moments])
        return State(vector_of(self._parameters), moments, self._best, np.array(self.history))

    def restore(self, state: State) -> None:
        fill(self._parameters, state.parameters)
        for tensors, vector in zip(self._moments, state.moments, strict=True):
            fill(tensors, vector)
        self._best, self.history = state.best, list(map(tuple, state.history.tolist()))
        self._validate()

    def epoch(self, progress: Callable[[int, int], None] | None = None) -> None:
        order = np.random.default_rng([self._seed, self.done]).permutation(self._split.training)
        error = 0.0
        for step, rows in enumerate(np.array_split(order, self.batches), self.done * self.batches):
            error += self.step(rows, step) * len(rows) / len(order)
            if progress:
                progress(step + 1, self.epochs * self.batches)
        self.history.append((error, *self._validate()))
        if self.best_epoch == self.done:
            self._best = vector_of(self._parameters)

    def finish(self) -> Autoencoder:
        """The network as it was after the best epoch."""
        fill(self._parameters, self._best)
        return self.network

    def step(self, rows: Array, number: int) -> float:
        """Take one step of descent, and return the batch's error in millimetres."""
        points = torch.tensor(self._points[rows], device=self._device)
        latents = self.network.encode(points)
        gaps = self.network.decode(latents) - points
        error = torch.linalg.vector_norm(gaps, dim=2).mean()
        loss = (gaps / self.network.spread).abs().mean() if self._plain else error / self._error_scale
        if self.correlation:
            loss = loss + CORRELATION_WEIGHT * self.correlation(rows, latents)
        self._adam(torch.autograd.grad(loss, self._parameters), number)
        return error.item()

    @torch.no_grad()
    def _adam(self, gradients: tuple[Tensor, ...], number: int) -> None:
        """AdamW, written out so that its whole state is two vectors for the checkpoint."""
        rate = self._rate(number)
        first, second = (1 - beta ** (number + 1) for beta in _BETAS)
        for parameter, gradient, mean, square in zip(self._parameters, gradients, *self._moments, strict=True):
            mean.lerp_(gradient, 1 - _BETAS[0])
            square.lerp_(gradient**2, 1 - _BETAS[1])
            share, decay = self._rate_and_decay(parameter)
            parameter.mul_(1 - rate * decay).addcdiv_(
                mean, (square / second).sqrt() + 1e-8, value=-rate * share / first
            )

    def _rate_and_decay(self, parameter: Tensor) -> tuple[float, float]:
        """A parameter's share of the learning rate, and its weight decay."""
        if self._plain:
            return 1, 0
        # This layer has so many inputs that the full rate would make the latents jump at each step.
        if parameter is self.network.spirals.to_latent.weight:
            return 32 / parameter.shape[1], 0
        return (1, WEIGHT_DECAY) if parameter in self._spiral else (LINEAR_RATE_SHARE, 0)

    def _rate(self, number: int) -> float:
        if self._plain:
            return PAPER_RATE * PAPER_DECAY**self.done
        share = (number + 0.5) / (self.epochs * self.batches)
        return RATE * min(1, share / WARM_UP) * (1 + math.cos(math.pi * share)) / 2

    def _validate(self) -> tuple[float, float]:
        """The error on the validation meshes in millimetres, and the loss that chooses the best epoch."""
        points = self._points[self._split.validation]
        error = float(np.linalg.norm(self.network.shapes_of(self.network.latents_of(points)) - points, axis=2).mean())
        rest = self.correlation.refresh(self.network.latents_of(self._points)) if self.correlation else 0
        return error, error / self._error_scale + CORRELATION_WEIGHT * rest
