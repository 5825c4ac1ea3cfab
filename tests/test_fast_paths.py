"""Quicker ways to what a library computes, held equal to it."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from mien.curate.acceptability.ensembles import fitted
from mien.shape.face_space.modes import principal_modes


@pytest.mark.parametrize("heads", [3, 80])
def test_the_forest_is_scikit_learns(heads):
    random = np.random.default_rng(heads)
    values, new, answers = random.normal(size=(heads, 9)), random.normal(size=(50, 9)), np.arange(heads) % 2.0
    theirs = RandomForestClassifier(40, random_state=0).fit(values, answers).predict_proba(new)[:, 1]
    assert fitted("forest", values, answers)(new) == pytest.approx(2 * theirs - 1)


@pytest.mark.parametrize("rank", [4, 40])
def test_a_few_modes_of_many_shapes_are_the_singular_vectors(rank):
    random = np.random.default_rng(rank)
    weights, basis = random.normal(size=(900, rank)), np.linalg.qr(random.normal(size=(960, rank)))[0].T
    _, sizes, turn = np.linalg.svd(weights - weights.mean(axis=0), full_matrices=False)
    modes = principal_modes(weights @ basis, 12)
    assert modes.spreads == pytest.approx(sizes[:12] / 899**0.5)
    assert np.abs((modes.axes * (turn @ basis)[:12]).sum(axis=1)) == pytest.approx(1)
