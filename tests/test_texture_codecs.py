"""The pieces of the texture budget, each against a slow twin or an outside decoder."""

import io
from itertools import product

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import sparse
from scipy.fft import idctn

from mien.asset.material import CLAMP, MIRROR, REPEAT
from mien.cli.options import bytes_of
from mien.errors import BudgetError
from mien.geometry.atlas import pack
from mien.geometry.warp import Stretch, _add_stretch, warp
from mien.io.images import filled
from mien.optimizer.textures.codecs.jpeg_file import ZIGZAG, _code_lengths, write_jpeg
from mien.optimizer.textures.codecs.trellis import choose_ac, choose_dc
from mien.optimizer.textures.resampling import read_at, resampled, transferred
from mien.optimizer.textures.uv_scatter import scatter


@pytest.mark.parametrize(("size", "sampling", "share"), [((37, 21), 1, 0.5), ((64, 32), 2, 0.02), ((2048, 1040), 1, 0)])
def test_libjpeg_decodes_the_coefficients_that_were_written(size, sampling, share):
    """The last case is one run of over 32,767 empty blocks."""
    random, grid = np.random.default_rng(0), (-(-size[1] // 8), -(-size[0] // 8))
    planes = []
    for divisor in (1, sampling, sampling):
        shape = (grid[0] // divisor, grid[1] // divisor, 64)
        planes.append(random.integers(-4, 5, shape, np.int16) * (random.random(shape) < share))
        planes[-1][..., 0] = random.integers(-60, 60, shape[:2])
    steps = random.integers(1, 6, (3, 64))
    image = Image.open(io.BytesIO(data := write_jpeg(size, planes, steps)))
    assert image.info["jfif"] and image.size == size
    image.draft("YCbCr", size)
    for k in range(3 if sampling == 1 else 1):
        blocks = (planes[k] * steps[k])[..., np.argsort(ZIGZAG)].reshape(*grid, 8, 8)
        wanted = idctn(blocks, axes=(2, 3), norm="ortho").transpose(0, 2, 1, 3).reshape(8 * grid[0], -1) + 128
        assert np.abs(np.asarray(image)[..., k] - np.clip(wanted, 0, 255)[: size[1], : size[0]]).max() < 1.5
    assert cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR).shape[1::-1] == size


def test_huffman_codes_fit_sixteen_bits_and_leave_the_last_free():
    lengths = _code_lengths(2 ** np.arange(40))
    assert max(lengths.values()) <= 16
    assert sum(2.0**-length for length in lengths.values()) < 1


@pytest.mark.parametrize("seed", range(5))
def test_the_trellis_finds_the_cheapest_block(seed):
    random = np.random.default_rng(seed)
    places, bits = np.sort(random.choice(np.arange(1, 64), 6, replace=False)), random.uniform(2, 9, 256)
    values, chosen = np.zeros((1, 64), np.float32), np.zeros((1, 64), np.int16)
    values[0, places] = random.uniform(0.6, 2.4, 6)
    choose_ac(0, 1, values, np.array([6.0]), np.zeros(1, int), np.ones((1, 64)), np.ones(64), bits, chosen)

    def cost(levels):
        total, last = 6 * ((values[0, places] - levels) ** 2).sum(), 0
        for place, level in zip(places, levels, strict=True):
            if length := int(level).bit_length():
                runs, zeros = divmod(place - last - 1, 16)
                total, last = total + runs * bits[0xF0] + bits[16 * zeros + length] + length, place
        return total + bits[0] * (0 < last < 63)

    options = [range(round(float(value)) + 1) for value in values[0, places]]
    assert cost(chosen[0, places]) == pytest.approx(min(map(cost, product(*options))))


def test_unweighted_blocks_repeat_the_last_value():
    values = np.random.default_rng(0).uniform(-50, 50, 40)
    chosen = choose_dc(values, np.repeat([1e4, 0], 20), 1.0 + np.arange(16))
    assert (chosen[:20] == np.round(values[:20])).all()
    assert (chosen[20:] == chosen[19]).all()


@pytest.mark.parametrize("wrap", [REPEAT, CLAMP, MIRROR])
def test_scattering_loses_nothing(wrap):
    random = np.random.default_rng(1)
    corners = random.normal(0, 2, (200, 1, 2)) + random.normal(size=(200, 3, 2)) * 10 ** random.uniform(
        -4, 1, (200, 1, 1)
    )
    amounts = random.random((200, 2))
    assert scatter(corners, amounts, (31, 17), (wrap, wrap)).sum(axis=(0, 1)) == pytest.approx(
        amounts.sum(axis=0), 1e-3
    )


def test_fitting_recovers_the_texels_that_averaging_blurs():
    texels = np.random.default_rng(2).integers(60, 200, (16, 16, 4), np.uint8)
    large, wrap = cv2.resize(texels, (48, 48)), (CLAMP, CLAMP)
    fitted = resampled(large, np.full((48, 48), 255, np.uint8), (16, 16), colour=False, wrap=wrap)
    averaged = cv2.resize(large, (16, 16), interpolation=cv2.INTER_AREA)
    assert np.abs(fitted - texels.astype(int)).mean() < np.abs(averaged - texels.astype(int)).mean() / 4


def test_a_transfer_shows_the_same_at_the_same_point():
    random, wrap = np.random.default_rng(3), (REPEAT, MIRROR)
    pixels = cv2.GaussianBlur(random.integers(0, 256, (64, 64, 4), np.uint8), (0, 0), 2, borderType=cv2.BORDER_REFLECT)
    old, new = np.array([[(1.1, -0.4), (1.9, -0.2), (1.3, 0.6)]]), np.array([[(0.9, 0.1), (0.1, 0.2), (0.6, 0.9)]])
    moved, at = (
        transferred(pixels, old, new, np.ones(1), (96, 96), colour=True, wrap=wrap),
        random.dirichlet([1] * 3, 500),
    )
    assert np.abs(read_at(moved, at @ new[0], wrap) - read_at(pixels, at @ old[0], wrap)).max() < 3 / 255


def test_filling_keeps_the_known_and_stays_within_it():
    random = np.random.default_rng(4)
    image, known = random.integers(100, 150, (37, 50, 4), np.uint8), random.random((37, 50)) < 0.02
    result = filled(image * known[..., None], known)
    assert (result[known] == image[known]).all()
    assert result.min() >= 100 and result.max() < 150


def _stretch(random, cells):
    half = random.normal(size=(cells, cells, 2, 2))
    metric = (half @ half.transpose(0, 1, 3, 2) + 0.1 * np.eye(2)).reshape(cells, cells, 4)[..., [0, 1, 3]]
    return Stretch(10 ** random.uniform(-4, 0, (cells, cells)), np.ascontiguousarray(metric), 0.5)


def test_the_stretch_has_the_slope_of_finite_differences():
    random = np.random.default_rng(5)
    cost, nodes = _stretch(random, 3), np.indices((4, 4))[::-1].reshape(2, -1).T / 3 + random.normal(0, 0.02, (16, 2))

    def energy(nodes):
        slope = np.zeros((16, 2))
        return _add_stretch(np.ascontiguousarray(nodes), cost.weight, cost.metric, 0.5, slope, slope.copy()), slope

    move = 1e-6 * random.normal(size=(16, 2))
    assert (energy(nodes + move)[0] - energy(nodes - move)[0]) / 2 == pytest.approx(
        (energy(nodes)[1] * move).sum(), 1e-5
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_warp_fills_its_rectangle_without_folds_and_favours_weight(seed):
    cost = _stretch(np.random.default_rng(seed), 12)
    nodes = warp([cost], sparse.csr_array((169, 169)), np.array([2, 0.5])).reshape(13, 13, 2)
    (ax, ay), (bx, by) = np.moveaxis([nodes[1:, 1:] - nodes[:-1, :-1], nodes[1:, :-1] - nodes[:-1, 1:]], 3, 1)
    areas = (ax * by - ay * bx) / 2
    assert areas.min() > 0 and areas.sum() == pytest.approx(1)
    assert np.corrcoef(np.log(areas).ravel(), np.log(cost.weight).ravel())[0, 1] > 0.8


def test_packed_polygons_keep_their_size_and_do_not_touch():
    random = np.random.default_rng(6)
    corner = np.array([(0, 0), (1, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2.0)])
    outlines = [corner * random.uniform(2, 15, 2) + random.normal(0, 99, 2) for _ in range(60)]
    layers = np.zeros((60, 400, 400), np.uint8)
    for outline, (scale, shift), layer in zip(outlines, pack(outlines, 1), layers, strict=True):
        assert np.abs((scale - 1) * np.ptp(outline, axis=0)).max() < 1.1
        cv2.fillPoly(layer, [np.round(outline * scale + shift).astype(np.int32)], 1)
    assert layers.any(axis=(1, 2)).all() and layers.sum(axis=0).max() == 1


def test_byte_counts():
    given = {"22000": 22000, "22,000": 22000, "22k": 22000, "1.1 MB": 1_100_000, "64KiB": 65536}
    assert {text: bytes_of(text) for text in given} == given
    for text in ("", "-5", "1e9", "2,5k", "nan", "9k,22k"):
        with pytest.raises(BudgetError, match="not a number of bytes"):
            bytes_of(text)
