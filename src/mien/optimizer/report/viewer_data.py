"""Packs meshes, textures and splats for the report's viewer."""

from dataclasses import asdict
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, flatten
from mien.asset.splats.model import Splats
from mien.face.landmarks.back_projection import FACE_CENTRE
from mien.face.landmarks.points import HEAD_CENTRE, HEAD_WIDTH
from mien.io.images import encode_image, heat_colours, to_bytes
from mien.optimizer.lod.simplifier import Simplifier
from mien.optimizer.settings import Settings
from mien.perception.facemap.saliency_map import Saliency
from mien.render.scene import STUDY_LIGHT
from mien.render.viewer_layout import mesh_arrays, mesh_images, mesh_pieces, splat_arrays
from mien.web.reports.pages import base64_text, data_url

MAX_TRIANGLES = 200_000  # of one mesh; keeps a page under about 20 MB
MAX_TEXTURE = 2048
LOSSLESS_TEXTURE = 512  # a texture up to this side is embedded as PNG, so that the page adds no artefacts
MAX_SPLAT_BYTES = 14_000_000  # of one set


class Viewer:
    """Collects the models of one page. Textures that they share are embedded once."""

    def __init__(self, maps: Saliency) -> None:
        self._maps = maps
        self._models: list[dict[str, Any]] = []
        self._numbers: dict[bytes | None, int] = {None: 0}
        self._textures = [data_url(encode_image(np.ones((1, 1, 3))), "png")]

    def add(self, asset: Asset | Splats, name: str) -> int:
        """Add a mesh or splats in the reference's world coordinates, and return its number."""
        self._models.append(self._splats(asset, name) if isinstance(asset, Splats) else self._mesh(asset, name))
        return len(self._models) - 1

    def _heat(self, points: Array) -> Array:
        maps = self._maps
        return heat_colours(maps.field.at(points)[maps.kind] / maps.peak)

    def _splats(self, world: Splats, name: str) -> dict[str, Any]:
        """Pack splats for splats.js. To fit the limit, higher harmonics go first, and then the faintest splats."""
        count, caption = len(world), f"{name}: {len(world):,} splats"
        widths = {terms: 12 + 6 * (5 + terms) for terms in (16, 9, 4, 1) if terms <= world.harmonics.shape[1]}
        terms = next((terms for terms, width in widths.items() if count * width <= MAX_SPLAT_BYTES), 1)
        weights = np.sort(world.scales, axis=1)[:, 1:].prod(axis=1) * world.opacities
        kept = np.sort(np.argsort(-weights)[: MAX_SPLAT_BYTES // widths[terms]])
        if len(kept) < count or terms < world.harmonics.shape[1]:
            caption += " (drawn with fewer)" if len(kept) < count else " (drawn with fewer harmonics)"
        shapes = world.positions[kept], world.rotations[kept], world.scales[kept]
        splats = Splats(*shapes, world.opacities[kept], world.harmonics[kept, :terms]).moved(
            self._maps.anatomy.from_world
        )
        arrays = splat_arrays(splats, self._heat(shapes[0].astype(float)))
        return {"caption": caption, "harmonics": terms, **_encoded(arrays)}

    def _mesh(self, asset: Asset, name: str) -> dict[str, Any]:
        caption = f"{name}: {asset.triangle_count:,} triangles"
        if asset.triangle_count > MAX_TRIANGLES:
            (asset,) = Simplifier(asset, Settings(saliency="uniform")).chain([MAX_TRIANGLES // 2])
            caption += " (drawn with fewer)"
        world = flatten(asset)
        surface = world.moved(self._maps.anatomy.from_world)
        for encoded, image in mesh_images(surface, MAX_TEXTURE, self._numbers).items():
            lossless = image[..., 3].min() < 255 or max(image.shape) <= LOSSLESS_TEXTURE
            kind, pixels = ("png", image) if lossless else ("jpeg", image[..., :3])
            self._numbers[encoded] = len(self._textures)
            self._textures.append(data_url(encode_image(pixels, kind, quality=88), kind))
        arrays = {**mesh_arrays(surface), "heat": to_bytes(self._heat(world.positions))}
        return {"caption": caption, "pieces": mesh_pieces(surface, self._numbers), **_encoded(arrays)}

    def data(self, levels: list[list[int]], first: int) -> dict[str, Any]:
        """`levels` lists the models that stand side by side for each button."""
        points = self._maps.surface.moved(self._maps.anatomy.from_world).positions
        low, high = points.min(axis=0), points.max(axis=0)
        framings = {
            "face": {"centre": FACE_CENTRE, "width": 2.9},
            "head": {"centre": HEAD_CENTRE, "width": HEAD_WIDTH},
            "whole": {"centre": ((low + high) / 2).tolist(), "width": 1.15 * float((high - low).max())},
        }
        content = {"models": self._models, "textures": self._textures, "levels": levels, "first": first}
        return {**content, "framings": framings, "light": asdict(STUDY_LIGHT)}


def _encoded(arrays: dict[str, Array]) -> dict[str, str]:
    return {name: base64_text(array.tobytes()) for name, array in arrays.items()}
