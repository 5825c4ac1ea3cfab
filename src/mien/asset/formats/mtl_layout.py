"""Puts all the maps of a material on one UV set, because OBJ has only one."""

from dataclasses import replace

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset.material import CLAMP, MIRROR, Material, material_of, sampled, texture_image
from mien.asset.model import Asset, Part
from mien.errors import warn
from mien.geometry.measure import signed_areas
from mien.io.images import decode_image, encode_image, filled, image_size

_LARGEST = 4096  # texels a side of a redrawn map
_FRACTION_BITS = 8  # of the corners that OpenCV draws


def on_one_layout(asset: Asset, index: int | None, owner: str) -> tuple[Material, dict[str, tuple[bytes, str]]]:
    """The layout whose UVs are written, and each map's image and MTL options, by its MTL keyword.

    The layout is the colour map's, unless the normal map has another, as a baked one may. A normal map is tied to the
    directions of its UVs, so the other maps are then redrawn in its layout.
    """
    base = material_of(asset, index)
    parts = [part for part in asset.parts if part.material == index]
    info = None if index is None else asset.document["materials"][index].get("emissiveTexture")
    glow = replace(sampled(asset.document, info), image=texture_image(asset, info)) if info else None
    given = {"map_Kd": base, "norm": base.normal_map, "map_Ke": glow}
    maps = {key: one for key, one in given.items() if one and one.image}
    maps = {key: one for key, one in maps.items() if any(one.uv_name in part.attributes for part in parts)}
    base = next(iter(maps.values()), base)
    if (normal := maps.get("norm")) and _options(normal, base) is None and _has_room(parts, normal):
        base = normal
    written = {}
    for key, one in maps.items():
        if (options := _options(one, base)) is not None:
            written[key] = one.image or b"", options
        elif key != "norm" and _has_room(parts, base):
            written[key] = _redrawn(parts, one, base), ""
        else:
            warn(f"{owner}: its {key} map needs a second UV set, which OBJ lacks, so it is left out; .glb keeps it")
    return base, written


def _options(layer: Material, base: Material) -> str | None:
    """The options that place a map on the UVs of `base`, or None if no scale and offset can."""
    clamp = "-clamp on " if layer.wrap == (CLAMP, CLAMP) else ""
    if layer.layout == base.layout:
        return clamp
    origin, across, up = layer.texture_uv(base.own_uv(np.array([[0, 1], [1, 1], [0, 0]]))) * (1, -1) + (0, 1)
    (su, shear_v), (shear_u, sv) = across - origin, up - origin
    if layer.uv_name != base.uv_name or max(abs(shear_u), abs(shear_v)) > 1e-6:
        return None
    return f"{clamp}-s {su:.7g} {sv:.7g} 1 -o {origin[0]:.7g} {origin[1]:.7g} 0 "


def _corners(parts: list[Part], layer: Material) -> Array:
    """(T, 3, 2) the triangles' corners in a map."""
    own = [part.attributes.get(layer.uv_name, np.zeros((len(part.positions), 2)))[part.triangles] for part in parts]
    return layer.texture_uv(np.vstack(own).astype(float))


def _triangle_at(corners: Array, side: int) -> Array:
    """(side, side) the triangle that touches each texel, or -1."""
    numbers = np.full((side, side), -1, np.int32)
    points = np.rint((corners * side - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
    for number in np.flatnonzero(signed_areas(corners)).tolist():
        cv2.fillConvexPoly(numbers, points[number], number, shift=_FRACTION_BITS)
    return numbers


def _has_room(parts: list[Part], layer: Material) -> bool:
    """Whether the triangles lie inside the map without overlapping."""
    corners = _corners(parts, layer)
    if np.abs(corners - 0.5).max() > 0.501:
        return False
    return bool(0 < np.abs(signed_areas(corners)).sum() <= (_triangle_at(corners, 1024) >= 0).mean() + 1e-6)


def _redrawn(parts: list[Part], layer: Material, base: Material) -> bytes:
    """A map in the layout of `base`, with as many texels on the surface as before."""
    old, new = _corners(parts, layer), _corners(parts, base)
    width, height = image_size(layer.image or b"")
    texels = width * height * np.abs(signed_areas(old)).sum() / np.abs(signed_areas(new)).sum()
    side = int(2 ** np.ceil(np.log2(np.clip(np.sqrt(texels), 256, _LARGEST))))
    numbers = _triangle_at(new, side)
    maps = (np.linalg.pinv(np.dstack([new, np.ones((len(new), 3))])) @ old).astype(np.float32)
    centres = (np.arange(side, dtype=np.float32) + 0.5) / side
    places = []
    for axis, (size, wrap) in enumerate(zip((width, height), layer.wrap, strict=True)):
        by_u, by_v, shift = maps[..., axis].T
        at = by_u[numbers] * centres + by_v[numbers] * centres[:, None] + shift[numbers]
        # Texels on a triangle's rim may lie outside it, and must not fetch a neighbouring chart's colours.
        at = at.clip(old[..., axis].min(axis=1)[numbers], old[..., axis].max(axis=1)[numbers])
        at = at if wrap == CLAMP else 1 - np.abs(at % 2 - 1) if wrap == MIRROR else np.where(at == 1, 1, at % 1)
        places.append((at * size - 0.5).clip(0, size - 1).astype(np.float32))
    pixels = cv2.remap(decode_image(layer.image or b""), places[0], places[1], cv2.INTER_LINEAR)
    return encode_image(filled(pixels, numbers >= 0))
