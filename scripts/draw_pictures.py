"""Redraw the pictures in docs/. Run scripts/setup first: the peer comes from npm."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import maximum_filter, minimum_filter

import mien
from mien.asset import flatten
from mien.face.landmarks.points import head_camera
from mien.io.images import heat_colours, shrunk, to_bytes, to_linear
from mien.optimizer.report.page import SOFT_LIGHT
from mien.render import Camera, Scene, orbit

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "benchmarks"))
from peers import meshoptimizer  # noqa: E402

COUNT = 1000
FONT = ImageFont.load_default(22)


def captioned(pixels, text):
    image = Image.fromarray(to_bytes(np.pad(pixels, ((0, 40), (0, 0), (0, 0)), constant_values=pixels[0, 0, 0])))
    ImageDraw.Draw(image).text((image.width / 2, image.height - 20), text, "white", FONT, anchor="mm")
    return np.asarray(image)


def half_wired(surface, camera, samples=3):
    """Render under the light that the metrics use, with the triangles drawn on the subject's left half."""
    _, picture, fragments = Scene(surface).draw(camera, samples=samples)
    edges = maximum_filter(fragments.triangle, 3) != minimum_filter(fragments.triangle, 3)
    left = fragments.blend(surface.positions, surface.triangles)[..., 0] > 0
    ink = 0.8 * shrunk((edges & left).astype(np.float32), camera.size)[..., None]
    return picture.colour * (1 - ink) + ink


def comparison(head, maps, source):
    camera = Camera(np.array([0, -0.1, -1.1]), orbit(-8), 3.0, (420, 560))
    heat = Scene(source.painted(to_linear(heat_colours(maps.values / maps.peak))))
    panels = {
        f"source, {head.triangle_count:,} triangles": Scene(source).render(camera, samples=3).colour,
        "where viewers look": heat.render(camera, light=SOFT_LIGHT, samples=3).colour,
    }
    meshes = {"meshoptimizer": meshoptimizer(maps.surface, COUNT)[0], "mien": flatten(mien.lod(head, triangles=COUNT))}
    for name, mesh in meshes.items():
        panels[f"{name}, {COUNT:,}"] = half_wired(mesh.moved(maps.face.from_world), camera)
    return Image.fromarray(np.hstack([captioned(pixels, text) for text, pixels in panels.items()]))


def axes(source):
    panels = []
    for text, angles in (("axes", (30, -15)), ("yaw +30°", (30,)), ("pitch +20°", (0, 20)), ("roll +20°", (0, 0, 20))):
        camera = Camera(head_camera().centre, orbit(*angles), 6.2, (320, 320))
        image = Image.fromarray(captioned(Scene(source).render(camera).colour, text))
        origin, *tips = map(tuple, camera.project(np.vstack([np.zeros(3), 2.1 * np.eye(3)]))[:, :2])
        for tip, name, colour in (
            zip(tips, "XYZ", ("tomato", "lightgreen", "skyblue"), strict=True) if text == "axes" else ()
        ):
            ImageDraw.Draw(image).line([origin, tip], colour, 3)
            ImageDraw.Draw(image).text(tip, f"+{name}", colour, FONT, anchor="ld" if name == "X" else "rd")
        panels.append(image)
    return Image.fromarray(np.hstack(panels))


def main():
    head = mien.demo_head()
    maps = mien.saliency(head, kind="simplification")
    source = maps.surface.moved(maps.face.from_world)
    comparison(head, maps, source).save(ROOT / "docs" / "comparison.jpg", quality=90)
    axes(source).save(ROOT / "docs" / "axes.jpg", quality=88)


if __name__ == "__main__":
    main()
