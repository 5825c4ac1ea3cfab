"""What else in a glTF document refers to a material: variants, MSFT_lod, animation pointers and VRM."""

import copy

from mien.asset.formats.gltf.pointers import pointer_of, pointing_at
from mien.asset.model import Json, Part
from mien.asset.vrm import register_material, shifts_uvs


def materials_of(document: Json, part: Part) -> list[int]:
    """Every material that may draw the part: its own, those of its variants, and their lower levels of detail."""
    variants = part.other.get("extensions", {}).get("KHR_materials_variants", {}).get("mappings", [])
    numbers = [number for number in (part.material, *(own["material"] for own in variants)) if number is not None]
    levels = (document["materials"][number].get("extensions", {}).get("MSFT_lod", {}) for number in numbers)
    return list(dict.fromkeys([*numbers, *(number for own in levels for number in own.get("ids", []))]))


def moving_materials(document: Json) -> set[int]:
    """The materials whose textures slide over the surface, by an animation or by a VRM's expression."""
    pointers = (pointer_of(channel) for clip in document.get("animations", []) for channel in clip["channels"])
    animated = {step for steps in pointers if "KHR_texture_transform" in steps for step in steps[1:2]}
    numbers = range(len(document.get("materials", [])))
    return {number for number in numbers if str(number) in animated or shifts_uvs(document, number)}


def add_material(document: Json, original: int | None, default: Json) -> int:
    """Add a copy of a material, or of `default` if `original` is None, and return its number.

    Animations and expressions change the copy as they change its original. `document` is changed in place.
    """
    materials = document.setdefault("materials", [])
    materials.append(copy.deepcopy(default if original is None else materials[original]))
    number = len(materials) - 1
    for clip in document.get("animations", []):
        for channel in list(clip["channels"]):
            if (steps := pointer_of(channel))[:2] == ["materials", str(original)]:
                clip["channels"].append(pointing_at(channel, ["materials", str(number), *steps[2:]]))
    register_material(document, number, original)
    return number
