"""Spiral convolutions, each fused with the sampling next to it. Features are (vertex, batch, channel).

All gathering is a product with a sparse matrix whose transpose is stored. Gradients then need no scatter, so sums
come in the same order each time, on any device.
"""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from mien.arrays import Array
from mien.shape.autoencoder.hierarchy import LENGTH, MeshLevel


class _Rows(nn.Module):
    """A sparse matrix, to multiply dense ones by."""

    columns: Tensor
    starts: Tensor
    values: Tensor

    def __init__(self, matrix: sparse.csr_array) -> None:
        super().__init__()
        self.register_buffer("columns", torch.tensor(matrix.indices, dtype=torch.int64))
        self.register_buffer("starts", torch.tensor(matrix.indptr[:-1], dtype=torch.int64))
        self.register_buffer("values", torch.tensor(matrix.data, dtype=torch.float32))

    def forward(self, dense: Tensor) -> Tensor:
        # With a tensor that wants gradients, torch would take a slower path that prepares for them.
        table = dense.detach().contiguous()
        return embedding_bag(self.columns, table, self.starts, mode="sum", per_sample_weights=self.values)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dense: Tensor, matrix: _Rows, transpose: _Rows) -> Tensor:
        context.transpose = transpose
        return matrix(dense)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.transpose(gradient), None, None


class _Gather(nn.Module):
    """Row i of the result is the sum of `weights[i]` times the rows `sources[i]`."""

    def __init__(self, sources: Array, weights: Array | float, count: int) -> None:
        super().__init__()
        rows, values = np.indices(sources.shape)[0], np.broadcast_to(weights, sources.shape)
        matrix = sparse.csr_array((values.ravel(), (rows.ravel(), sources.ravel())), (len(sources), count))
        matrix.eliminate_zeros()
        self.matrix, self.transpose = _Rows(matrix), _Rows(matrix.T.tocsr())

    def forward(self, dense: Tensor) -> Tensor:
        return _Product.apply(dense, self.matrix, self.transpose)  # type: ignore[no-untyped-call]


class _Taps(torch.autograd.Function):
    """(LENGTH, R, O) for (R, I) rows and (LENGTH, I, O) weights. Autograd would copy the rows for each tap."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(rows, weights)
        taps = rows.new_empty(LENGTH, len(rows), len(bias))
        for weight, tap in zip(weights, taps, strict=True):
            torch.mm(rows, weight, out=tap)
        taps[0] += bias  # Barycentric weights sum to one, so the bias can be added at the coarse level.
        return taps

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows, weights = context.saved_tensors
        of_rows = torch.zeros_like(rows)
        for weight, tap in zip(weights, gradient, strict=True):
            of_rows.addmm_(tap, weight.T)
        return of_rows, torch.stack([rows.T @ tap for tap in gradient]), gradient[0].sum(0)


class Dense(nn.Module):
    """A linear layer whose weights start at zero, so that it does not use torch's global random generator."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.zeros(outputs, inputs)), nn.Parameter(torch.zeros(outputs))

    def forward(self, rows: Tensor) -> Tensor:
        return torch.addmm(self.bias, rows, self.weight.T)


class Down(Dense):
    """Convolve, then downsample. Only the vertices that are kept are computed."""

    def __init__(self, level: MeshLevel, inputs: int, outputs: int) -> None:
        super().__init__(LENGTH * inputs, outputs)
        self.gather = _Gather(level.spirals[level.kept].reshape(-1, 1), 1, len(level.spirals))

    def forward(self, features: Tensor) -> Tensor:
        _, batch, channels = features.shape
        spirals = self.gather(features.flatten(1)).view(-1, LENGTH, batch, channels).transpose(1, 2)
        return super().forward(spirals.reshape(-1, LENGTH * channels)).view(-1, batch, len(self.bias))


class Up(Dense):
    """Upsample, then convolve. The products are taken at the coarse level, which has a quarter of the vertices."""

    def __init__(self, level: MeshLevel, inputs: int, outputs: int) -> None:
        super().__init__(LENGTH * inputs, outputs)
        count, coarse = len(level.spirals), len(level.kept)
        sources = level.corners[level.spirals] + coarse * np.arange(LENGTH)[:, None]
        weights = level.weights[level.spirals]
        self.gather = _Gather(sources.reshape(count, -1), weights.reshape(count, -1), LENGTH * coarse)

    def forward(self, features: Tensor) -> Tensor:
        coarse, batch, channels = features.shape
        weights = self.weight.view(-1, LENGTH, channels).permute(1, 2, 0).contiguous()
        taps = _Taps.apply(features.reshape(-1, channels), weights, self.bias)  # type: ignore[no-untyped-call]
        return self.gather(taps.view(LENGTH * coarse, -1)).view(-1, batch, len(self.bias))


class Out(Dense):
    """Convolve to (batch, vertex, 3). Multiplying first leaves three channels to gather."""

    def __init__(self, level: MeshLevel, inputs: int) -> None:
        super().__init__(LENGTH * inputs, 3)
        count = len(level.spirals)
        sources = level.spirals[:, None] + count * np.arange(3 * LENGTH).reshape(3, LENGTH)
        self.gather = _Gather(sources.reshape(-1, LENGTH), 1, 3 * LENGTH * count)

    def forward(self, features: Tensor) -> Tensor:
        count, batch, channels = features.shape
        taps = self.weight.view(-1, channels) @ features.view(-1, channels).T
        return self.gather(taps.view(-1, batch)).T.reshape(batch, count, 3) + self.bias
