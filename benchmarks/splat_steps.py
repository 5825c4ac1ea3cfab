"""The time of one training step: on the CPU beside plain torch (`pip install torch`), or with `cuda` on a card."""

import sys
import time

import numpy as np
from common import table

import mien
from mien.asset.splats.harmonics import basis
from mien.face.landmarks.points import head_camera
from mien.optimizer.settings import Settings
from mien.optimizer.splats.loss import SSIM_SHARE, WINDOW
from mien.optimizer.splats.pipeline import Recipe, SplatOptimizer
from mien.optimizer.splats.training import State, Trainer
from mien.optimizer.splats.views import rendered
from mien.render import Scene
from mien.render.scene import STUDY_LIGHT
from mien.render.splats import device_named, draw_splats
from mien.render.splats.layout import lens_of, parameters_of
from mien.runtime.jit import threads


def case(count, pixels):
    """The bundled head's seeds, and eight views of it."""
    splatter = SplatOptimizer(mien.demo_head(), Settings(), Recipe(count=count, steps=0))
    cameras = [head_camera(yaw, 10, pixels=pixels) for yaw in range(0, 360, 45)]
    importance = splatter.importance
    return splatter.run().moved(importance.from_world), rendered(Scene(importance.local), cameras, STUDY_LIGHT)


def torch_picture(torch, parameters, lens, size):
    """The same arithmetic on a list of the (splat, pixel) pairs that show, which is the least that autograd needs."""
    points, scales, turns, opacities, colours = parameters
    x, y, z, w = torch.nn.functional.normalize(turns, dim=1).T
    rows = [0.5 - y * y - z * z, x * y - w * z, x * z + w * y, x * y + w * z, 0.5 - x * x - z * z, y * z - w * x]
    rows += [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y]
    axes = lens[:2, :3] @ (2 * torch.stack(rows, 1).view(-1, 3, 3) * scales.exp()[:, None])
    xx, xy, _, yy = (axes @ axes.transpose(1, 2) + 0.3 * torch.eye(2)).view(-1, 4).T
    shares = torch.tensor(np.array(basis(*-lens[4, :3].numpy())))
    rgb, opacity = (0.5 + torch.einsum("k,nkc->nc", shares, colours)).clamp(min=0), opacities.sigmoid()
    centres, inverse = points @ lens[:2, :3].T + lens[:2, 3], torch.stack([yy, -xy, xx]) / (xx * yy - xy * xy)
    shapes = torch.cat([centres.T, inverse, opacity[None]])

    def alphas(splat, column, row):
        cx, cy, a, b, c, peak = shapes.index_select(1, splat)
        dx, dy = column + 0.5 - cx, row + 0.5 - cy
        return (peak * torch.exp(-0.5 * (a * dx * dx + c * dy * dy) - b * dx * dy)).clamp(max=0.99)

    with torch.no_grad():
        order = (points @ lens[3, :3]).argsort()
        reach = (2 * (255 * opacity).clamp(min=1).log()[:, None] * torch.stack([xx, yy], 1)).sqrt()
        low, high = ((centres + sign * reach + 0.5).floor().clamp(0, size).long()[order] for sign in (-1, 1))
        across, down = (high - low).T
        owner = torch.repeat_interleave(across * down)
        place = torch.arange(len(owner)) - ((across * down).cumsum(0) - across * down)[owner]
        splat, column, row = order[owner], low[owner, 0] + place % across[owner], low[owner, 1] + place // across[owner]
        shown = (alphas(splat, column, row) >= 1 / 255).nonzero()[:, 0]
        pixel, by_pixel = (row * size + column)[shown].sort(stable=True)
        splat, counts = splat[shown[by_pixel]], torch.bincount(pixel, minlength=size * size)
        first = (counts.cumsum(0) - counts)[pixel]
    alpha = alphas(splat, pixel % size, pixel // size)
    logs = torch.log1p(-alpha).double()
    before = logs.cumsum(0) - logs
    weights = alpha * (before - before.index_select(0, first)).float().exp()
    return torch.zeros(3, size * size).index_add(1, pixel, weights * rgb.T.index_select(1, splat)).view(3, size, size)


def torch_stepper(splats, views, share):
    import torch

    torch.set_num_threads(threads())
    columns = torch.tensor(parameters_of(splats)).split([3, 3, 4, 1, 48], dim=1)
    shaped = (*columns[:3], columns[3][:, 0], columns[4].reshape(-1, 16, 3))
    parameters = [values.contiguous().requires_grad_() for values in shaped]
    adam, size = torch.optim.Adam(parameters, 1e-4, fused=True), views.cameras[0].size[0]
    lenses = [torch.tensor(lens_of(camera)) for camera in views.cameras]
    wanted = [
        torch.tensor(i[..., :3] / 255 * i[..., 3:] / 255).float().permute(2, 0, 1).contiguous() for i in views.images
    ]
    window, turn = torch.tensor(np.array(WINDOW)).expand(15, 1, 1, -1), iter(range(10**9))
    theirs = torch_picture(torch, parameters, lenses[0], size).detach().permute(1, 2, 0).numpy()
    assert np.abs(theirs - draw_splats(splats, views.cameras[0], background=0).colour).mean() < 1e-4

    def step():
        view = next(turn) % len(lenses)
        a, b = torch_picture(torch, parameters, lenses[view], size), wanted[view]
        loss = (1 - share) * (a - b).abs().mean()
        if share:
            planes = torch.conv2d(torch.cat([a, b, a * a, b * b, a * b])[None], window, groups=15)
            ma, mb, aa, bb, ab = torch.conv2d(planes, window.transpose(2, 3), groups=15)[0].split(3)
            light = (2 * ma * mb + 1e-4) / (ma * ma + mb * mb + 1e-4)
            loss = loss - share * (light * (2 * (ab - ma * mb) + 9e-4) / (aa + bb - ma * ma - mb * mb + 9e-4)).mean()
        adam.zero_grad()
        loss.backward()
        adam.step()

    return step


def milliseconds(step, count, wait=lambda: None):
    """The median of five runs of `count` steps, after one to warm up."""
    times = []
    for _ in range(6):
        start = time.perf_counter()
        for _ in range(count):
            step()
        wait()
        times.append((time.perf_counter() - start) / count * 1000)
    return np.median(times[1:])


def main(device):
    on_card = device == "cuda"
    row = table("Splats", "Pixels", "Loss", "Step, ms", *([] if on_card else ["torch, ms", "Ratio"]))
    for count, pixels in (
        ((10_000, 512), (50_000, 1024), (500_000, 1024)) if on_card else ((10_000, 256), (100_000, 512))
    ):
        splats, views = case(count, pixels)
        for name, share in (("L1", 0), ("L1 and SSIM", SSIM_SHARE)):
            trainer = Trainer(device_named(device), State.first(splats), views, steps=10_000, seed=0, ssim_share=share)
            if on_card:
                from numba import cuda

                cells = [f"{milliseconds(trainer.step, 200, cuda.synchronize):.2f}"]
            else:
                ours, theirs = milliseconds(trainer.step, 16), milliseconds(torch_stepper(splats, views, share), 8)
                cells = [f"{ours:.1f}", f"{theirs:.0f}", f"{theirs / ours:.1f}"]
            row(f"{count:,}", f"{pixels}²", name, *cells)


if __name__ == "__main__":
    main(*sys.argv[1:] or ["cpu"])
