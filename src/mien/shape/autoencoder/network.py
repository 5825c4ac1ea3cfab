"""SpiralNet++, alone or with a linear path beside it."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from mien.arrays import Array
from mien.errors import InputError
from mien.shape.autoencoder.frame import Frame
from mien.shape.autoencoder.hierarchy import MeshLevel
from mien.shape.autoencoder.layers import Dense, Down, Out, Up

CHANNELS = (3, 32, 32, 32, 64)
# The CPU decodes shapes with about this many vertices in total at a time, so that they stay in its cache.
PIECE = 40_000
_AT_ONCE = 32  # The batch size outside training.


class SpiralNet(nn.Module):
    """The paper's network. Shapes are (batch, vertex, 3), and standardised."""

    def __init__(self, levels: Sequence[MeshLevel], latent: int) -> None:
        super().__init__()
        self._count, coarsest = len(levels[0].spirals), len(levels[-1].kept) * CHANNELS[-1]
        self.downs = nn.ModuleList(map(Down, levels, CHANNELS, CHANNELS[1:]))
        self.to_latent, self.from_latent = Dense(coarsest, latent), Dense(latent, coarsest)
        self.ups = nn.ModuleList(map(Up, levels[::-1], (CHANNELS[-1], *CHANNELS[:1:-1]), CHANNELS[:0:-1]))
        self.out = Out(levels[0], CHANNELS[1])

    def randomise(self, seed: int, *, silent: bool = False) -> None:
        """Initialise the weights as in the paper.

        If `silent`, the encoder and the decoder output zero at first, so that they do not disturb the linear path.
        """
        generator = torch.Generator().manual_seed(seed)
        for layer in self.modules():
            if isinstance(layer, Dense):
                nn.init.xavier_uniform_(layer.weight, generator=generator)
        if silent:
            nn.init.zeros_(self.to_latent.weight)
            nn.init.zeros_(self.out.weight)
            # With Xavier's small weights the ELUs would act linearly, but only the nonlinear part is left to learn.
            nn.init.kaiming_normal_(self.from_latent.weight, nonlinearity="linear", generator=generator)

    def encode(self, shapes: Tensor) -> Tensor:
        features = shapes.transpose(0, 1)
        for down in self.downs:
            features = elu(down(features))
        return self.to_latent(features.transpose(0, 1).flatten(1))

    def decode(self, latents: Tensor) -> Tensor:
        size = max(8, PIECE // self._count) if latents.is_cpu else len(latents)
        return torch.cat([self._decode(piece) for piece in torch.split(latents, size)])

    def _decode(self, latents: Tensor) -> Tensor:
        features = self.from_latent(latents).view(len(latents), -1, CHANNELS[-1]).transpose(0, 1)
        for up in self.ups:
            features = elu(up(features))
        return self.out(features)


class Autoencoder(nn.Module):
    """From millimetres to latents and back: the sum of the spiral network and the linear path.

    The (M, K) `mixing` is the initial map from the linear path's codes to the latents.
    """

    mean: Tensor
    spread: Tensor
    unit: Tensor
    readers: Tensor
    writers: Tensor

    def __init__(self, levels: Sequence[MeshLevel], frame: Frame, mixing: Array) -> None:
        super().__init__()
        self._levels, self.spirals = list(levels), SpiralNet(levels, mixing.shape[1])
        self.mix, self.unmix = nn.Parameter(self._tensor(mixing)), nn.Parameter(self._tensor(mixing.T))
        for name, array in frame._asdict().items():
            self.register_buffer(name, self._tensor(array))

    def encode(self, points: Tensor) -> Tensor:
        offsets = points - self.mean
        return offsets.flatten(1) @ self.readers.T @ self.mix + self.spirals.encode(offsets / self.spread)

    def decode(self, latents: Tensor) -> Tensor:
        linear = (latents @ self.unmix @ self.writers).view(len(latents), -1, 3)
        return self.mean + linear + self.unit * self.spirals.decode(latents)

    def latents_of(self, points: Array) -> Array:
        return self._in_batches(self.encode, points, self.mix.shape[1:])

    def shapes_of(self, latents: Array) -> Array:
        return self._in_batches(self.decode, latents, self.mean.shape)

    def stored(self) -> tuple[Frame, list[MeshLevel], Array]:
        """The arguments for `restored`. The mixing is folded into the frame, which then has a row for each latent."""
        size = min(self.mix.shape)
        tensors = self.mean, self.spread, self.unit, self.mix.T[:size] @ self.readers, self.unmix[:size] @ self.writers
        return (
            Frame(*(tensor.numpy(force=True) for tensor in tensors)),
            self._levels,
            vector_of(self.spirals.parameters()),
        )

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array, np.float32), device=self.spirals.out.bias.device)

    @torch.no_grad()
    def _in_batches(self, work: Callable[[Tensor], Tensor], rows: Array, shape: Sequence[int]) -> Array:
        result = np.empty((len(rows), *shape), np.float32)
        for first in range(0, len(rows), _AT_ONCE):
            result[first : first + _AT_ONCE] = work(self._tensor(rows[first : first + _AT_ONCE])).numpy(force=True)
        return result


def vector_of(tensors: Iterable[Tensor]) -> Array:
    return np.concatenate([tensor.numpy(force=True).ravel() for tensor in tensors])


@torch.no_grad()
def fill(tensors: Iterable[Tensor], vector: Array) -> None:
    """The reverse of `vector_of`."""
    tensors = list(tensors)
    sizes = [tensor.numel() for tensor in tensors]
    if vector.shape != (sum(sizes),):
        raise InputError("is damaged: its weights do not fit its network; train it again")
    for tensor, values in zip(tensors, torch.split(torch.tensor(vector.astype(np.float32)), sizes), strict=True):
        tensor.copy_(values.view(tensor.shape))


def restored(levels: Sequence[MeshLevel], frame: Frame, latent: int, parameters: Array) -> Autoencoder:
    network = Autoencoder(levels, frame, np.eye(len(frame.readers), latent))
    fill(network.spirals.parameters(), parameters)
    return network
