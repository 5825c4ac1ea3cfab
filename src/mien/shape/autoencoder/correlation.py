"""The loss of projection-wise disentangling (Liu et al. 2021): 1 − r(z·P, target) + η Σ |r(z·P, bias)|."""

import numpy as np
import torch
from torch import Tensor, nn

from mien.arrays import Array
from mien.shape.autoencoder.start import Guide, Split

ETA = 2.0
_SOFT = 0.05  # a bias's correlation counts as a square below this, or its sign would flip at every step
_LEAD = 0.05  # how far the target's correlation is pushed beyond that on the validation meshes


class CorrelationLoss(nn.Module):
    """Correlations within one batch are mostly noise. These run over the latest latents of all training meshes."""

    values: Tensor
    latest: Tensor
    counted: Tensor

    def __init__(self, guide: Guide, split: Split, direction: Array) -> None:
        super().__init__()
        known = np.isfinite(guide.values[:, 0])
        self._validation, self._assured = split.validation[known[split.validation]], guide.correlation
        self._ceiling, rows = guide.correlation, split.training[known[split.training]]
        self._training = len(split.training)
        values = (guide.values - guide.values[rows].mean(axis=0)) / (guide.values[known].std(axis=0) + 1e-30)
        self.direction = nn.Parameter(torch.tensor(direction, dtype=torch.float32))
        self.register_buffer("values", torch.tensor(values, dtype=torch.float32))
        self.register_buffer("latest", torch.zeros(len(known), len(direction)))
        self.register_buffer("counted", torch.tensor(rows))

    @torch.no_grad()
    def refresh(self, latents: Array) -> float:
        """Take everyone's (N, K) latents, and return the loss that the best epoch is chosen by."""
        self.latest.copy_(torch.tensor(latents))
        if len(self._validation) < 3:
            return 0
        target = float(self._correlations(self.latest, self.counted.new_tensor(self._validation))[0])
        # Any network can learn a few hundred labels by heart, so the push ends where it stops carrying over.
        self._ceiling = max(self._assured, target + _LEAD)
        # A bias's correlation on a few validation meshes is all chance.
        return 1 - target + float(self._leak(self._correlations(self.latest, self.counted)))

    def forward(self, rows: Array, latents: Tensor) -> Tensor:
        """For a batch, scaled so that its gradient is as large as the whole set's."""
        now = self.latest.index_copy(0, self.counted.new_tensor(rows), latents)
        self.latest = now.detach()
        found = self._correlations(now, self.counted)
        loss = 1 - found[0].clamp(max=self._ceiling) + self._leak(found)
        return loss * self._training / len(rows)

    def _correlations(self, latents: Tensor, rows: Tensor) -> Tensor:
        columns = torch.column_stack([latents[rows] @ self.direction, self.values[rows]])
        columns = nn.functional.normalize(columns - columns.mean(dim=0), dim=0)
        return columns[:, 0] @ columns[:, 1:]

    def _leak(self, correlations: Tensor) -> Tensor:
        return ETA * ((correlations[1:] ** 2 + _SOFT**2).sqrt() - _SOFT).sum()
