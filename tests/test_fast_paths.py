"""Quicker ways to what a library computes, held equal to it."""

import numpy as np
import pytest

from mien.shape.face_space.modes import principal_modes


@pytest.mark.parametrize("rank", [4, 40])
def test_a_few_modes_of_many_shapes_are_the_singular_vectors(rank):
    random = np.random.default_rng(rank)
    weights, basis = random.normal(size=(900, rank)), np.linalg.qr(random.normal(size=(960, rank)))[0].T
    _, sizes, turn = np.linalg.svd(weights - weights.mean(axis=0), full_matrices=False)
    modes = principal_modes(weights @ basis, 12)
    assert modes.spreads == pytest.approx(sizes[:12] / 899**0.5)
    assert np.abs((modes.axes * (turn @ basis)[:12]).sum(axis=1)) == pytest.approx(1)
