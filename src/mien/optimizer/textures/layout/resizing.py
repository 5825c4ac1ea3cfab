"""Reduces every image to a given size. It gets new UVs if that gives less error than resizing it under the old ones."""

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
from mien.optimizer.textures.layout.tangent_frames import DIRECTED, ignores_tangents, reframed, with_own_frames
from mien.optimizer.textures.layout.uv_group import UvGroup, groups
from mien.optimizer.textures.resampling import read_at, transferred
from mien.optimizer.textures.uses import Use, uses_of

_PROBES = 50_000  # random points at which the two results are compared


def shrink(
    importance: Importance, asset: Asset, images: Mapping[int, Array], side: int, locked: Collection[int]
) -> tuple[Asset, dict[int, Array]]:
    """Return the asset with its new UVs, and the pixels of the `images` that changed. `locked` parts keep their UVs."""
    framed = replace(asset, parts=tuple(with_own_frames(asset, part) for part in asset.parts))
    weights = TextureImportance.of(importance, framed)
    uses, free = uses_of(asset)
    large = {number for number, pixels in images.items() if max(pixels.shape[:2]) > side}
    plain = set(filter(lambda number: _is_plain(images[number]), images))
    # One colour looks the same under any UVs, unless it is a direction that turns with them.
    varied = [use for use in uses if use.image not in plain or _is_tilted(use, images[use.image])]

    @cache
    def resized(number: int) -> Array:
        image = WeightedImage.of(
            images[number], framed, weights, [u for u in uses if u.image == number], free=number in free
        )
        return image.resized(scaled(image.size, side))

    parts, changed = dict[int, Part](), dict[int, Array]()
    for linked in groups(varied):
        numbers, members = {use.image for use in linked}, {use.part for use in linked}
        held = numbers & free or numbers - set(images) or members & set(locked)
        if held or not numbers & large or not (group := UvGroup.of(framed, weights, linked)):
            continue
        lead = max((use for use in linked if use.image in large), key=lambda use: ROLES[use.role])
        alone = sum(use.part in members for use in varied) == len(linked) and len(group.channels) == len(members)
        group, uv, stacked = lay_out(group, images, scaled(images[lead.image].shape[1::-1], side), recut=alone)
        moved, turns = reframed(framed, group, _moved(framed.parts, group, uv), uv, stacked=stacked)
        if turns is None and ignores_tangents(asset) and any(use.slot in DIRECTED for use in linked):
            continue  # the new layout would be right only with the old tangents
        baked = {number: _bake(group, uv, use, images[number], side, turns) for number, use in group.images.items()}
        candidates = (baked[lead.image], uv), (resized(lead.image), group.uv)
        if np.argmin(_errors(group, lead, images[lead.image], candidates, importance.settings.seed)) == 0:
            changed |= baked
            for use, part in zip(group.channels, moved, strict=True):
                earlier = parts.get(use.part, part)  # it may have been moved in another UV set
                names = {use.sampling.uv_name, "TANGENT" if turns is not None else None}
                own = {name: values for name, values in part.attributes.items() if name in names}
                parts[use.part] = replace(earlier, attributes={**earlier.attributes, **own})
    changed |= {number: resized(number) for number in sorted(large - set(changed))}
    return replace(asset, parts=tuple(parts.get(k, part) for k, part in enumerate(asset.parts))), changed


def _is_plain(pixels: Array) -> bool:
    return all((some == pixels[0, 0]).all() for some in (pixels[::32], pixels))


def _is_tilted(use: Use, pixels: Array) -> bool:
    """Whether a map of one colour holds a direction other than the surface's normal."""
    return use.slot in DIRECTED and bool(np.abs(pixels[0, 0, :2] - 127.5).max() > 2)


def _moved(parts: Sequence[Part], group: UvGroup, uv: Array) -> list[Part]:
    """Each channel's part under the new UVs. Its vertices keep their order unless new seams split them."""
    result = []
    for use, first, last in zip(group.channels, group.starts, group.starts[1:], strict=False):
        part, (own, numbers) = parts[use.part], compact(group.triangles[first:last], len(uv))
        if len(own) > len(np.unique(group.origins[own])):
            part, placed = part.remade(group.origins[own], numbers[group.triangles[first:last]]), uv[own]
        else:
            placed = np.full((len(part.positions), 2), 0.5)
            placed[group.origins[own]] = uv[own]
        given = {use.sampling.uv_name: use.sampling.own_uv(placed).astype(np.float32)}
        result.append(replace(part, attributes={**part.attributes, **given}))
    return result


def _bake(group: UvGroup, uv: Array, use: Use, pixels: Array, side: int, turns: Array | None) -> Array:
    own = group.readers(use.image)
    corners, weights = group.triangles[own], np.maximum(group.values[own], 1e-3 * group.values[own].max())
    return transferred(
        pixels, group.uv[corners], uv[corners], weights, scaled(pixels.shape[1::-1], side), colour=use.role == "colour",
        wrap=use.sampling.wrap, turns=turns[own] if turns is not None and use.role == "normal" else None,
    )  # fmt: skip


def _errors(
    group: UvGroup, use: Use, source: Array, candidates: Sequence[tuple[Array, Array]], seed: int
) -> list[float]:
    """Each candidate's mean difference from the source, at points drawn by importance. A candidate is (pixels, UVs)."""
    random = np.random.default_rng(abs(seed))
    chances = group.mass * group.readers(use.image)
    at = (
        group.triangles[random.choice(len(chances), _PROBES, p=chances / chances.sum())],
        random.dirichlet([1] * 3, _PROBES),
    )
    wanted, *shown = (
        read_at(pixels, interpolate(uv, *at), use.sampling.wrap) for pixels, uv in [(source, group.uv), *candidates]
    )
    channels = slice(2, 3) if use.role == "normal" else slice(4)  # a normal's x and y turn with the tangent frame
    return [float(np.abs(values - wanted)[:, channels].mean()) for values in shown]
