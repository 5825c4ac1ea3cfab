"""Packs meshes, textures and splats for the report's viewer."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.asset import Asset, flatten
from mien.asset.splats.model import Splats
from mien.budget.levels import lod
from mien.face.points import HEAD_CENTRE, HEAD_WIDTH
from mien.face.sight import FACE_CENTRE
from mien.media import encode_image, heat_colours, to_bytes, to_srgb
from mien.perception.spread import Saliency
from mien.render.scene import STUDY_LIGHT
from mien.render.texture import pack_materials
from mien.web.pages import base64_text, data_url

MAX_TRIANGLES = 200_000  # of one mesh; keeps a page under about 20 MB
MAX_TEXTURE = 2048
LOSSLESS_TEXTURE = 512  # up to this side, a texture gains no artefacts from the page
MAX_SPLAT_BYTES = 14_000_000  # of one set


class Viewer:
    def __init__(self, maps: Saliency) -> None:
        self._maps = maps
        self._models: list[dict[str, Any]] = []
        self._numbers: dict[bytes | None, int] = {None: 0}
        self._textures = [data_url(encode_image(np.ones((1, 1, 3))), "png")]

    def add(self, asset: Asset | Splats, name: str) -> int:
        """Add what stands in the reference's world coordinates, and return its number."""
        self._models.append(self._splats(asset, name) if isinstance(asset, Splats) else self._mesh(asset, name))
        return len(self._models) - 1

    def _heat(self, points: Array) -> Array:
        maps = self._maps
        return heat_colours(maps.field.at(points)[maps.kind] / maps.peak)

    def _splats(self, world: Splats, name: str) -> dict[str, Any]:
        """As splats.js reads them. Too many lose their higher harmonics first, and then the slightest splats go."""
        count, caption = len(world), f"{name}: {len(world):,} splats"
        widths = {terms: 12 + 6 * (5 + terms) for terms in (16, 9, 4, 1) if terms <= world.harmonics.shape[1]}
        terms = next((terms for terms, width in widths.items() if count * width <= MAX_SPLAT_BYTES), 1)
        weights = np.sort(world.scales, axis=1)[:, 1:].prod(axis=1) * world.opacities
        kept = np.sort(np.argsort(-weights)[: MAX_SPLAT_BYTES // widths[terms]])
        if len(kept) < count or terms < world.harmonics.shape[1]:
            caption += " (drawn with fewer)" if len(kept) < count else " (drawn with fewer harmonics)"
        shapes = world.positions[kept], world.rotations[kept], world.scales[kept]
        splats = Splats(*shapes, world.opacities[kept], world.harmonics[kept, :terms]).moved(self._maps.face.from_world)
        axes = Rotation.from_quat(splats.rotations).as_matrix().transpose(0, 2, 1) * splats.scales[..., None]
        opacities, heat = np.tile(splats.opacities[:, None], 3), self._heat(shapes[0].astype(float))
        rows = np.clip(np.hstack([axes, opacities[:, None], heat[:, None], splats.harmonics]), -6e4, 6e4)
        arrays = {"centres": splats.positions.astype("<f4"), "rows": rows.astype("<f2")}
        return {"caption": caption, "harmonics": terms, **_encoded(arrays)}

    def _mesh(self, asset: Asset, name: str) -> dict[str, Any]:
        caption = f"{name}: {asset.triangle_count:,} triangles"
        if asset.triangle_count > MAX_TRIANGLES:
            asset, caption = (
                lod(asset, triangles=MAX_TRIANGLES // 2, saliency="uniform"),
                f"{caption} (drawn with fewer)",
            )
        world = flatten(asset)
        surface = world.moved(self._maps.face.from_world)
        arrays: dict[str, Array] = {
            "positions": surface.positions.astype("<f4"),
            "normals": np.round(surface.normals * 127).astype(np.int8),
            "uv": surface.uv.astype("<f4"),
            "colours": to_bytes(np.c_[to_srgb(surface.colours[:, :3]), surface.colours[:, 3]]),
            "heat": to_bytes(self._heat(world.positions)),
            "triangles": surface.triangles.astype("<u4"),
        }
        counts, materials = np.bincount(surface.pieces), pack_materials(surface.looks)
        pieces = []
        for piece, (look, first) in enumerate(zip(surface.looks, np.cumsum(counts) - counts, strict=True)):
            if look.image not in self._numbers and (levels := materials.mip_maps(piece)):
                image = next(level for level in levels if max(level.shape) <= MAX_TEXTURE)
                lossless = image[..., 3].min() < 255 or max(image.shape) <= LOSSLESS_TEXTURE
                kind, pixels = ("png", image) if lossless else ("jpeg", image[..., :3])
                self._numbers[look.image] = len(self._textures)
                self._textures.append(data_url(encode_image(pixels, kind, quality=88), kind))
            drawing = {"colour": look.colour, "wrap": look.wrap, "cutoff": look.cutoff, "twoSided": look.two_sided}
            pieces.append(
                {
                    "first": int(first),
                    "count": int(counts[piece]),
                    "texture": self._numbers.get(look.image, 0),
                    **drawing,
                }
            )
        return {"caption": caption, "pieces": pieces, **_encoded(arrays)}

    def data(self, levels: list[list[int]], first: int) -> dict[str, Any]:
        """`levels` lists the models that stand side by side for each button."""
        points = self._maps.surface.moved(self._maps.face.from_world).positions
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
