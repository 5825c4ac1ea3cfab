"""A stimulus as a difference from its source, and how to apply it to get the whole head."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part
from mien.asset.material import CLAMP, MIRROR, Material, material_of, named_references, placed, sampler_of
from mien.asset.model import Json
from mien.geometry.weld import compact
from mien.io.images import encode_image

Pixels = Callable[[bytes], Array]  # decodes an image to (H, W, 4) uint8


@dataclass(frozen=True, eq=False)
class Edit:
    """Triangles of one part, replaced by others."""

    part: int  # in the source's parts
    removed: Array  # (R,) numbers of the part's triangles
    triangles: Array  # (T, 3) among the part's own vertices followed by the new ones
    vertices: Mapping[str, Array]  # the new vertices: (N, K) float32 for each of the part's attributes


@dataclass(frozen=True, eq=False)
class Decal:
    """Triangles of one part that get their own, repainted copy of a box of its colour texture.

    No other triangle reads that copy, so mirrored and overlapping UVs carry the change nowhere else.
    """

    part: int
    triangles: Array  # (T,) numbers of the part's triangles
    box: Array  # left, top, right, bottom in texels; outside the image, the sampler's wrap mode applies
    mask: Array  # (bottom − top, right − left) bool: the texels that differ
    colours: Array  # (N, 3) uint8 sRGB of those, row by row


@dataclass(frozen=True, eq=False)
class Change:
    """What a stimulus changes. A geometric distortion has only edits, and a texture distortion has only decals."""

    edits: tuple[Edit, ...] = ()
    decals: tuple[Decal, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.edits or self.decals)


def applied(source: Asset, change: Change, pixels: Pixels) -> Asset:
    """Return the whole changed head.

    Unchanged parts and images are shared with the source, and new ones are appended.
    """
    parts = list(source.parts)
    for edit in change.edits:
        parts[edit.part] = edited(parts[edit.part], edit)
    for index in {decal.part for decal in change.decals}:
        taken = np.concatenate([decal.triangles for decal in change.decals if decal.part == index])
        parts[index] = with_only(parts[index], np.delete(parts[index].triangles, taken, axis=0))
    decals = decals_alone(source, change, pixels)
    return replace(decals, parts=(*(part for part in parts if len(part.triangles)), *decals.parts), sources=())


def with_only(part: Part, triangles: Array) -> Part:
    """Return the part with only these triangles, and without the vertices that they do not use."""
    used, numbers = compact(triangles, len(part.positions))
    return part.remade(used, numbers[triangles])


def edited(part: Part, edit: Edit, among: Array | None = None) -> Part:
    """Return the part after an edit.

    If the mask `among` is given, only the original triangles that it marks are kept.
    """
    kept = np.ones(len(part.triangles), bool) if among is None else among.copy()
    kept[edit.removed] = False
    attributes = {name: np.vstack([values, edit.vertices[name]]) for name, values in part.attributes.items()}
    return with_only(replace(part, attributes=attributes), np.vstack([part.triangles[kept], edit.triangles]))


def decals_alone(source: Asset, change: Change, pixels: Pixels) -> Asset:
    """The source's scene with nothing in it but the decals."""
    lists = {key: list(source.document.get(key, [])) for key in ("materials", "textures", "samplers", "images")}
    document, parts, images = source.document | lists, [], list(source.images)
    for decal in change.decals:
        part = source.parts[decal.part]
        part = with_only(part, part.triangles[decal.triangles])
        material = material_of(source, part.material)
        image = pixels(material.image or b"")
        crop = cropped(image, material, decal.box)
        crop[decal.mask, :3] = decal.colours
        images.append(encode_image(crop[..., :3] if crop[..., 3].min() == 255 else crop, compress_level=1))
        uv = (texel_uv(part, material, image) - decal.box[:2]) / (decal.box[2:] - decal.box[:2])
        parts.append(_with_next_image(part, material, uv.astype(np.float32), document))
    return replace(source, parts=tuple(parts), document=document, images=tuple(images))


def texel_uv(part: Part, material: Material, image: Array) -> Array:
    """(V, 2) where a part's vertices fall in its colour texture, in texels."""
    return material.texture_uv(part.attributes[material.uv_name].astype(float)) * image.shape[1::-1]


def cropped(image: Array, material: Material, box: Array) -> Array:
    """A copy of a box of texels, which may reach beyond the image."""

    def wrapped(index: Array, size: int, mode: int) -> Array:
        if mode == MIRROR:
            return np.minimum(index % (2 * size), (-1 - index) % (2 * size))
        return np.clip(index, 0, size - 1) if mode == CLAMP else index % size

    columns, rows = (wrapped(np.arange(box[k], box[k + 2]), image.shape[1 - k], material.wrap[k]) for k in (0, 1))
    return image[np.ix_(rows, columns)]


def _with_next_image(part: Part, material: Material, uv: Array, document: Json) -> Part:
    """Give the part a copy of its material, whose colour is read at `uv` from an image added to `document`.

    Its other textures, such as a normal map, keep the old UVs, which move to a new UV set.
    """
    definition = deepcopy(document["materials"][part.material])
    attributes = {**part.attributes, material.uv_name: uv}
    spare = next(k for k in count() if f"TEXCOORD_{k}" not in attributes)
    for slot, info in list(named_references(definition)):
        if slot in ("baseColorTexture", "diffuseTexture"):
            document["samplers"].append({**sampler_of(document, info), "wrapS": CLAMP, "wrapT": CLAMP})
            document["textures"].append({"source": len(document["images"]), "sampler": len(document["samplers"]) - 1})
            info.clear()
            info |= {
                "index": len(document["textures"]) - 1,
                "texCoord": int(material.uv_name.removeprefix("TEXCOORD_")),
            }
        elif placed(info).uv_name == material.uv_name:
            info.get("extensions", {}).get("KHR_texture_transform", {}).pop("texCoord", None)
            info["texCoord"], attributes[f"TEXCOORD_{spare}"] = spare, part.attributes[material.uv_name]
    document["images"].append({})
    document["materials"].append(definition)
    return replace(part, attributes=attributes, material=len(document["materials"]) - 1)
