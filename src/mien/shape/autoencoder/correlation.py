"""The loss of projection-wise disentangling (Liu et al. 2021): 1 − r(z·P, target) + η Σ |r(z·P, bias)|.

P is solved for at each step, as the best direction with no correlation with any bias, so the last term is zero.
Learning P by descent makes that term's sign swing, which drowns the other gradients.
"""

import numpy as np
import torch
from torch import Tensor

from mien.arrays import Array
from mien.shape.autoencoder.start import Guide, Split
from mien.shape.disentangling.directions import bias_free

_LEAD = 0.05  # How far the training correlation may be pushed above the validation correlation.
_RIDGE = 1e-6  # Keeps the systems solvable if latents or biases are collinear.


class CorrelationLoss:
    """The loss over the latest latents of all training meshes, because within one batch it is mostly noise."""

    def __init__(self, guide: Guide, split: Split, device: torch.device) -> None:
        known = np.isfinite(guide.values[:, 0])
        self._training, self._validation = (torch.tensor(rows[known[rows]], device=device) for rows in split[:2])
        self._values = self._latest = torch.tensor(guide.values, dtype=torch.float64, device=device)
        self._count, self._assured, self._ceiling = len(split.training), guide.correlation, guide.correlation

    def refresh(self, latents: Array) -> float:
        """Store the (N, K) latents of all meshes, and return the loss on the validation meshes."""
        self._latest = self._values.new_tensor(latents)
        if len(self._validation) < 3:
            return 0
        found = float(self._correlation(self._latest, self._validation))
        # A network can memorise a few hundred labels, so the loss stops where it no longer generalises.
        self._ceiling = max(self._assured, found + _LEAD)
        return 1 - found

    def __call__(self, rows: Array, latents: Tensor) -> Tensor:
        """The loss for a batch, scaled so that its gradient is as large as that of the whole set."""
        now = self._latest.index_copy(0, self._training.new_tensor(rows), latents.double())
        self._latest = now.detach()
        return (1 - self._correlation(now, self._training).clamp(max=self._ceiling)) * self._count / len(rows)

    def projections(self, latents: Array) -> Array:
        """(N,) z·P for everyone's latents."""
        given = self._values.new_tensor(latents)
        return (given @ self._direction(given)).numpy(force=True)

    def _correlation(self, latents: Tensor, rows: Tensor) -> Tensor:
        return _standardised(latents[rows] @ self._direction(latents)) @ _standardised(self._values[rows, 0])

    def _direction(self, latents: Tensor) -> Tensor:
        centred = latents[self._training] - latents[self._training].mean(dim=0)
        products = centred.T @ _standardised(self._values[self._training])
        return bias_free(_solve(centred.T @ centred, products), products[:, 1:].T, _solve)


def _standardised(columns: Tensor) -> Tensor:
    return torch.nn.functional.normalize(columns - columns.mean(dim=0), dim=0)


def _solve(products: Tensor, right: Tensor) -> Tensor:
    ridge = _RIDGE * products.diagonal().detach() + 1e-12
    return torch.linalg.solve(products + torch.diag(ridge), right)
