"""Bakes one layer of several pieces into their atlas."""

from collections.abc import Sequence

import numpy as np

from mien.arrays import Array
from mien.asset.material import Material
from mien.geometry.measure import areas, lengths
from mien.io.images import MAX_SIDE, decode_image, filled, image_size, shrunk, to_linear
from mien.optimizer.merging.layout import Layout, Piece
from mien.optimizer.textures.resampling import transferred

_FINER = 3  # a source is read at no more than about this many times the resolution that it gets in the atlas


def baked(name: str, pieces: Sequence[Piece], layout: Layout) -> Array:
    """(H, W, 4) linear values of the layer `name`, with its factors applied. Normals run from −1 to 1."""
    layers = [piece.look.layers[name] for piece in pieces]
    colour = name in ("colour", "emissive")
    values = np.ones((*layout.owners.shape, 4), np.float32)
    if name == "normal":
        values[..., :2] = 0.5
    for texture in dict.fromkeys(layer.texture for layer in layers if layer.texture):
        readers = [k for k, layer in enumerate(layers) if layer.texture == texture]
        old = np.vstack([layers[k].uv(pieces[k].look.part)[pieces[k].look.part.triangles] for k in readers])
        new = np.vstack([layout.uv[k][pieces[k].look.part.triangles] for k in readers])
        surface = np.concatenate([areas(pieces[k].positions, pieces[k].look.part.triangles) for k in readers])
        cut_out = name == "colour" and pieces[0].look.mode != "OPAQUE"
        pixels = _source(texture, old, new * layout.size, cut_out=cut_out)
        weights = np.sqrt(surface) + 1e-3 * np.sqrt(surface.max()) + 1e-30
        own = np.isin(layout.owners, readers)
        texels = transferred(pixels, old, new, weights, layout.size, colour=colour, wrap=texture.wrap)[own] / 255
        values[own] = np.c_[to_linear(texels[:, :3]), texels[:, 3]] if colour else texels
    factors = np.array([layer.factor for layer in layers], np.float32)[layout.owners]
    if name == "occlusion":
        return 1 + factors * (values - 1)
    return factors * (2 * values - 1 if name == "normal" else values)


def _source(texture: Material, old: Array, new: Array, *, cut_out: bool) -> Array:
    """The texture's pixels, reduced as far as the (T, 3, 2) corners allow. `old` are UVs, and `new` are texels."""
    image = texture.image or b""
    size = np.array(image_size(image))
    before, after = (lengths((own - np.roll(own, 1, axis=1)).reshape(-1, 2)) for own in (old * size, new))
    needed = np.max(after[before > 1] / before[before > 1]) if (before > 1).any() else 1
    width, height = np.clip(np.ceil(size * _FINER * needed), 1, size).astype(int).tolist()
    pixels = decode_image(image, at_most=min(4 * max(width, height), MAX_SIDE) if not cut_out else MAX_SIDE)
    if cut_out:  # what is hidden under transparent pixels must not bleed into the rest
        pixels[..., :3] = filled(pixels, pixels[..., 3] > 0)[..., :3]
    return shrunk(pixels, (width, height))
