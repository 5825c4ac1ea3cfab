"""Brings every image down to a size: under new UVs where that shows less error, or else as it lies."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part
from mien.budget.textures.canvas import Canvas, scaled
from mien.budget.textures.fit import read_at, transferred
from mien.budget.textures.frames import reframed
from mien.budget.textures.layout import lay_out
from mien.budget.textures.sheet import Sheet, groups
from mien.budget.textures.uses import Use, uses_of
from mien.budget.textures.worth import ROLES, Worth
from mien.geometry.measure import interpolate
from mien.geometry.weld import compact

_PROBES = 50_000


def shrink(
    asset: Asset, worth: Worth, images: Mapping[int, Array], side: int, *, locked: Collection[int], seed: int
) -> tuple[Asset, dict[int, Array]]:
    """The asset with its new UVs, and the pixels of those of its `images` that changed. `locked` parts keep theirs."""
    uses, free = uses_of(asset)
    large = {number for number, pixels in images.items() if max(pixels.shape[:2]) > side}
    plain = {
        n for n, pixels in images.items() if (pixels[::16] == pixels[0, 0]).all() and (pixels == pixels[0, 0]).all()
    }
    changed: dict[int, Array] = {}

    def resize(number: int) -> Array:
        if number not in changed and number in large:
            canvas = Canvas.of(
                images[number], asset, worth, [u for u in uses if u.image == number], free=number in free
            )
            changed[number] = canvas.resized(scaled(canvas.size, side))
        return changed.get(number, images[number])

    parts = list(asset.parts)
    for group in groups([use for use in uses if use.image not in plain]):
        numbers = {use.image for use in group}
        held = numbers & free or numbers - set(images) or any(use.part in locked for use in group)
        if held or not numbers & large or not (sheet := Sheet.of(asset, worth, group)):
            continue
        lead = max((use for use in group if use.image in large), key=lambda use: ROLES[use.role])
        alone = all(use in group for use in uses if use.image not in plain and use.part in {u.part for u in group})
        alone &= len(sheet.channels) == len({use.part for use in group})
        sheet, uv, stacked = lay_out(sheet, images, scaled(images[lead.image].shape[1::-1], side), recut=alone)
        moved, turns = reframed(asset, sheet, _moved(parts, sheet, uv), uv, stacked=stacked)
        baked = {number: _bake(sheet, uv, use, images[number], side, turns) for number, use in sheet.images.items()}
        ours, theirs = _errors(
            sheet, lead, images[lead.image], [(baked[lead.image], uv), (resize(lead.image), sheet.uv)], seed
        )
        if ours < theirs:
            changed |= baked
            for use, part in zip(sheet.channels, moved, strict=True):
                name = use.look.uv_name  # a part may be here twice, with two UV sets
                parts[use.part] = (
                    part if alone or turns is not None else _with(parts[use.part], name, part.attributes[name])
                )
    for number in sorted(large):
        resize(number)
    return replace(asset, parts=tuple(parts)), changed


def _with(part: Part, name: str, values: Array) -> Part:
    return replace(part, attributes={**part.attributes, name: values.astype(np.float32)})


def _moved(parts: Sequence[Part], sheet: Sheet, uv: Array) -> list[Part]:
    """Each channel's part under the new UVs. Its vertices keep their order unless new seams split them."""
    result = []
    for use, first, last in zip(sheet.channels, sheet.starts, sheet.starts[1:], strict=False):
        part, (own, numbers) = parts[use.part], compact(sheet.triangles[first:last], len(uv))
        if len(own) > len(np.unique(sheet.origins[own])):
            part, placed = part.remade(sheet.origins[own], numbers[sheet.triangles[first:last]]), uv[own]
        else:
            placed = np.full((len(part.positions), 2), 0.5)
            placed[sheet.origins[own]] = uv[own]
        result.append(_with(part, use.look.uv_name, use.look.own_uv(placed)))
    return result


def _bake(sheet: Sheet, uv: Array, use: Use, pixels: Array, side: int, turns: Array | None) -> Array:
    reading = {(other.part, other.look.uv_name) for other in sheet.uses if other.image == use.image}
    own = np.repeat([(c.part, c.look.uv_name) in reading for c in sheet.channels], np.diff(sheet.starts))
    corners, weights = sheet.triangles[own], np.maximum(sheet.values[own], 1e-3 * sheet.values[own].max())
    return transferred(
        pixels, sheet.uv[corners], uv[corners], weights, scaled(pixels.shape[1::-1], side), colour=use.role == "colour",
        wrap=use.look.wrap, turns=turns[own] if turns is not None and use.role == "normal" else None,
    )  # fmt: skip


def _errors(sheet: Sheet, use: Use, source: Array, candidates: Sequence[tuple[Array, Array]], seed: int) -> list[float]:
    """The mean difference from the source of each image under its UVs, at points drawn by worth."""
    random = np.random.default_rng(abs(seed))
    reading = np.repeat(
        [any(u.image == use.image and u.part == c.part for u in sheet.uses) for c in sheet.channels],
        np.diff(sheet.starts),
    )
    chances = sheet.mass * reading
    at = (
        sheet.triangles[random.choice(len(chances), _PROBES, p=chances / chances.sum())],
        random.dirichlet([1] * 3, _PROBES),
    )
    wanted, *shown = (
        read_at(pixels, interpolate(uv, *at), use.look.wrap) for pixels, uv in [(source, sheet.uv), *candidates]
    )
    channels = slice(2, 3) if use.role == "normal" else slice(4)  # the others turn with the frame
    return [float(np.abs(values - wanted)[:, channels].mean()) for values in shown]
