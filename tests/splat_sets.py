"""Splats for tests, and what it means for two sets to be the same."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from mien.asset.splats.model import Splats


def scattered(surface, count=200, degree=3, seed=0, size=0.01):
    """Splats of random shape and colour on a surface's vertices, about `size` of its extent."""
    rng = np.random.default_rng(seed)
    places = rng.choice(np.unique(surface.positions.round(6), axis=0), count, replace=False)
    scales = np.ptp(surface.positions, axis=0).max() * size * np.exp(rng.uniform(-1.5, 0.5, (count, 3)))
    harmonics = rng.uniform(-0.4, 0.4, (count, (degree + 1) ** 2, 3))
    harmonics[:, 0] *= 4
    arrays = places, Rotation.random(count, rng).as_quat(), scales, rng.uniform(0.1, 0.95, count), harmonics
    return Splats(*(values.astype(np.float32) for values in arrays))


def covariances(splats):
    axes = Rotation.from_quat(splats.rotations).as_matrix() * splats.scales[:, None]
    return axes @ axes.transpose(0, 2, 1)


def assert_alike(found, wanted, *, place=1e-6, shape=1e-4, colour=1e-5):
    """In any order. `place` is a share of the extent, and `shape` of each covariance."""
    assert (len(found), found.degree) == (len(wanted), wanted.degree)
    distances, order = KDTree(found.positions).query(wanted.positions)
    assert distances.max() <= place * np.abs(wanted.positions).max()
    difference = np.linalg.norm(covariances(found)[order] - covariances(wanted), axis=(1, 2))
    assert (difference <= shape * np.linalg.norm(covariances(wanted), axis=(1, 2))).all()
    np.testing.assert_allclose(found.opacities[order], wanted.opacities, atol=colour)
    np.testing.assert_allclose(found.harmonics[order], wanted.harmonics, atol=colour)
