"""Brings every image down to a size: under new UVs where that shows less error, or else as it lies."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part
from mien.geometry.measure import interpolate
from mien.geometry.weld import compact
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.textures.codecs.weighted_image import WeightedImage, scaled
from mien.optimizer.textures.importance import ROLES, TextureImportance
from mien.optimizer.textures.layout.island_packing import lay_out
from mien.optimizer.textures.layout.tangent_frames import reframed, with_own_frames
from mien.optimizer.textures.layout.uv_group import UvGroup, groups
from mien.optimizer.textures.resampling import read_at, transferred
from mien.optimizer.textures.uses import Use, uses_of

_PROBES = 50_000


def shrink(
    attention: Importance, asset: Asset, images: Mapping[int, Array], side: int, locked: Collection[int]
) -> tuple[Asset, dict[int, Array]]:
    """The asset with its new UVs, and the pixels of those of its `images` that changed. `locked` parts keep theirs."""
    framed = replace(asset, parts=tuple(with_own_frames(asset, part) for part in asset.parts))
    worth, (uses, free) = TextureImportance.of(attention, framed), uses_of(asset)
    large = {number for number, pixels in images.items() if max(pixels.shape[:2]) > side}
    plain = set(filter(lambda number: _is_plain(images[number]), images))
    varied = [use for use in uses if use.image not in plain]  # one colour looks the same under any UVs

    @cache
    def resized(number: int) -> Array:
        canvas = WeightedImage.of(
            images[number], framed, worth, [u for u in uses if u.image == number], free=number in free
        )
        return canvas.resized(scaled(canvas.size, side))

    parts, changed = dict[int, Part](), dict[int, Array]()
    for group in groups(varied):
        numbers, members = {use.image for use in group}, {use.part for use in group}
        held = numbers & free or numbers - set(images) or members & set(locked)
        if held or not numbers & large or not (sheet := UvGroup.of(framed, worth, group)):
            continue
        lead = max((use for use in group if use.image in large), key=lambda use: ROLES[use.role])
        alone = sum(use.part in members for use in varied) == len(group) and len(sheet.channels) == len(members)
        sheet, uv, stacked = lay_out(sheet, images, scaled(images[lead.image].shape[1::-1], side), recut=alone)
        moved, turns = reframed(framed, sheet, _moved(framed.parts, sheet, uv), uv, stacked=stacked)
        baked = {number: _bake(sheet, uv, use, images[number], side, turns) for number, use in sheet.images.items()}
        rivals = (baked[lead.image], uv), (resized(lead.image), sheet.uv)
        if np.argmin(_errors(sheet, lead, images[lead.image], rivals, attention.settings.seed)) == 0:
            changed |= baked
            for use, part in zip(sheet.channels, moved, strict=True):
                earlier = parts.get(use.part, part)  # it may have been moved in another UV set
                names = {use.look.uv_name, "TANGENT" if turns is not None else None}
                own = {name: values for name, values in part.attributes.items() if name in names}
                parts[use.part] = replace(earlier, attributes={**earlier.attributes, **own})
    changed |= {number: resized(number) for number in sorted(large - set(changed))}
    return replace(asset, parts=tuple(parts.get(k, part) for k, part in enumerate(asset.parts))), changed


def _is_plain(pixels: Array) -> bool:
    return all((some == pixels[0, 0]).all() for some in (pixels[::32], pixels))


def _moved(parts: Sequence[Part], sheet: UvGroup, uv: Array) -> list[Part]:
    """Each channel's part under the new UVs. Its vertices keep their order unless new seams split them."""
    result = []
    for use, first, last in zip(sheet.channels, sheet.starts, sheet.starts[1:], strict=False):
        part, (own, numbers) = parts[use.part], compact(sheet.triangles[first:last], len(uv))
        if len(own) > len(np.unique(sheet.origins[own])):
            part, placed = part.remade(sheet.origins[own], numbers[sheet.triangles[first:last]]), uv[own]
        else:
            placed = np.full((len(part.positions), 2), 0.5)
            placed[sheet.origins[own]] = uv[own]
        given = {use.look.uv_name: use.look.own_uv(placed).astype(np.float32)}
        result.append(replace(part, attributes={**part.attributes, **given}))
    return result


def _bake(sheet: UvGroup, uv: Array, use: Use, pixels: Array, side: int, turns: Array | None) -> Array:
    own = sheet.readers(use.image)
    corners, weights = sheet.triangles[own], np.maximum(sheet.values[own], 1e-3 * sheet.values[own].max())
    return transferred(
        pixels, sheet.uv[corners], uv[corners], weights, scaled(pixels.shape[1::-1], side), colour=use.role == "colour",
        wrap=use.look.wrap, turns=turns[own] if turns is not None and use.role == "normal" else None,
    )  # fmt: skip


def _errors(
    sheet: UvGroup, use: Use, source: Array, candidates: Sequence[tuple[Array, Array]], seed: int
) -> list[float]:
    """The mean difference from the source of each image under its UVs, at points drawn by worth."""
    random = np.random.default_rng(abs(seed))
    chances = sheet.mass * sheet.readers(use.image)
    at = (
        sheet.triangles[random.choice(len(chances), _PROBES, p=chances / chances.sum())],
        random.dirichlet([1] * 3, _PROBES),
    )
    wanted, *shown = (
        read_at(pixels, interpolate(uv, *at), use.look.wrap) for pixels, uv in [(source, sheet.uv), *candidates]
    )
    channels = slice(2, 3) if use.role == "normal" else slice(4)  # the others turn with the frame
    return [float(np.abs(values - wanted)[:, channels].mean()) for values in shown]
