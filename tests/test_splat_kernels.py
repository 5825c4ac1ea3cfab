import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import plain_splats as plain
import pytest

from mien.render import Camera, orbit
from mien.render.pinhole import Pinhole
from mien.render.splats import device_named, draw_splats
from mien.render.splats.layout import splats_of


@pytest.mark.parametrize("seed", range(6))
def test_pictures_match_the_plain_twin(seed):
    case = plain.random_case(seed, 300, (45, 30), degree=seed % 4, distance=4.0 if seed % 2 else None)
    drawn, _ = plain.by_kernels(device_named("cpu"), *case, 0)
    misses = np.abs(drawn - plain.picture(case[0].astype(float), case[1], case[3]))
    assert np.median(misses) < 1e-5
    assert misses.max() < 0.005  # a splat on the very threshold of 1/255 may fall either way


@pytest.mark.parametrize(("seed", "degree", "distance", "share"), [(0, 3, 2.5, 0.2), (1, 0, None, 0), (2, 1, 3.0, 1)])
def test_gradients_match_finite_differences(seed, degree, distance, share):
    parameters, camera, image, backdrop = case = plain.random_case(seed, 10, (21, 18), degree, distance)
    _, gradient = plain.by_kernels(device_named("cpu"), *case, share)
    expected, step = np.zeros(parameters.shape), 1e-6
    for index in np.ndindex(parameters.shape):
        for sign in (1, -1):
            moved = parameters.astype(float)
            moved[index] += sign * step
            expected[index] += sign * plain.loss(plain.picture(moved, camera, backdrop), image, backdrop, share)
    expected /= 2 * step
    assert (np.abs(expected).max(axis=0) > 1e-3).all()
    assert (np.abs(gradient - expected) < 2e-3 * np.abs(expected).max(axis=0)).all()


def test_splats_and_camera_moved_together_look_the_same():
    splats = splats_of(plain.random_case(3, 200, (8, 8))[0])
    camera = Pinhole(np.c_[orbit(20, 10), (0, 0, 4)], (90, 80), (30, 22), (64, 48))
    matrix = np.vstack([np.c_[250 * orbit(70, -40, 15), (5, -80, 2)], (0, 0, 0, 1)])
    before, after = draw_splats(splats, camera), draw_splats(splats.moved(matrix), camera.moved(matrix))
    assert before.coverage.mean() > 0.3
    assert np.abs(before.colour - after.colour).mean() < 1e-4


def test_splats_behind_the_eye_or_beyond_all_bounds_are_passed_over():
    parameters = plain.random_case(4, 4, (8, 8))[0]
    parameters[0, 2], parameters[1, 0], parameters[2, 3:6], parameters[3, 10] = 9, 1e30, 60, -200
    assert draw_splats(splats_of(parameters), Camera(np.zeros(3), orbit(), 2, (20, 20), 3)).coverage.max() == 0


def agrees_with_the_cpu(count, size):
    case = plain.random_case(5, count, size)
    (drawn, gradient), (ours, our_gradient) = (plain.by_kernels(device_named(d), *case, 0.2) for d in ("cuda", "cpu"))
    assert np.abs(drawn - ours).mean() < 1e-5
    assert np.abs(gradient - our_gradient).sum() < 2e-3 * np.abs(our_gradient).sum()


def test_cuda_in_the_simulator_agrees_with_the_cpu():
    """Its lists are longer than a batch, and its picture ends inside a tile."""
    code = "import test_splat_kernels; test_splat_kernels.agrees_with_the_cpu(45, (15, 12))"
    environment = {**os.environ, "NUMBA_ENABLE_CUDASIM": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, env=environment, check=True)


def test_a_card_agrees_with_the_cpu():
    pytest.importorskip("numba_cuda", reason="needs the `cuda` extra")
    if not pytest.importorskip("numba.cuda").is_available():
        pytest.skip("needs an NVIDIA card")
    agrees_with_the_cpu(8000, (300, 211))  # with lists too long for shared memory
    agrees_with_the_cpu(60, (300, 211))
