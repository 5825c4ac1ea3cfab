"""Finds which triangles sample each image, through which UVs, and in which material slot."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part
from mien.asset.material import Material, named_references, sampled, sampler_of, texture_sources
from mien.asset.model import Json

COLOURS = ("color", "diffuse", "emissive", "specularglossiness", "shademultiply", "rimmultiply", "matcap")
WITHOUT_ALPHA = (
    "baseColorTexture", "diffuseTexture", "emissiveTexture", "normalTexture", "occlusionTexture",
    "metallicRoughnessTexture", "shadeMultiplyTexture", "specularColorTexture",
)  # fmt: skip
NEAREST = 9728


@dataclass(frozen=True)
class Use:
    """One part's use of one image in one material slot."""

    image: int
    part: int
    slot: str  # such as "baseColorTexture"
    sampling: Material  # its UV set, transform and wrapping
    cut_out: bool  # its alpha is opacity
    movable: bool  # its UVs may change, because nothing else is known to depend on where its texels lie
    cutoff: float | None = None  # the threshold, if its alpha is only used as a mask

    @property
    def role(self) -> str:
        """One of "colour" (sRGB), "normal" and "data"."""
        name = self.slot.lower()
        return "normal" if "normal" in name else "colour" if any(word in name for word in COLOURS) else "data"

    @property
    def reads_alpha(self) -> bool:
        """Whether alpha matters. It is assumed to in an unknown slot, since some extensions keep data there."""
        return self.cut_out or self.slot not in WITHOUT_ALPHA

    def uv(self, asset: Asset) -> Array:
        """(V, 2) where the part's vertices fall in the image."""
        part = asset.parts[self.part]
        own = part.attributes.get(self.sampling.uv_name, np.zeros((len(part.positions), 2)))
        return self.sampling.texture_uv(own.astype(float))


def uses_of(asset: Asset) -> tuple[list[Use], set[int]]:
    """Return all uses, and the "free" images, of which any texel may be shown, for example by scrolling UVs."""
    document, uses = asset.document, []
    lines = [p for mesh in document["meshes"] for p in mesh["primitives"] if "material" in p]
    free = {image for p in lines for _, _, image in _slots(document, p["material"])}
    scrolled = _animated_materials(document)
    for index, part in enumerate(asset.parts):
        for number in materials_of(part):
            material = document["materials"][number]
            mtoon = material.get("extensions", {}).get("VRMC_materials_mtoon", {})
            moving = number in scrolled or any(v for key, v in mtoon.items() if key.endswith("SpeedFactor"))
            for slot, info, image in _slots(document, number):
                sampling = sampled(document, info)
                if moving or any(sampling.uv_name in target for target in part.targets) or slot == "matcapTexture":
                    free.add(image)
                if slot != "matcapTexture":  # a matcap is sampled by the normal, not by UVs
                    movable = (
                        sampling.uv_name in part.attributes and sampler_of(document, info).get("magFilter") != NEAREST
                    )
                    cut_out = (
                        slot in ("baseColorTexture", "diffuseTexture")
                        and material.get("alphaMode", "OPAQUE") != "OPAQUE"
                    )
                    # VRM 0 lists further textures for the same UVs outside the materials.
                    movable &= "VRM" not in document.get("extensions", {})
                    uses.append(
                        Use(image, index, slot, sampling, cut_out, movable, _cutoff(material) if cut_out else None)
                    )
    return uses, free | set(range(len(asset.images))) - {use.image for use in uses}


def _cutoff(material: Json) -> float | None:
    opacity = material.get("pbrMetallicRoughness", {}).get("baseColorFactor", [1])[-1]
    return material.get("alphaCutoff", 0.5) / opacity if material["alphaMode"] == "MASK" and opacity else None


def materials_of(part: Part) -> list[int]:
    """The part's own material, and those of its variants."""
    variants = part.other.get("extensions", {}).get("KHR_materials_variants", {}).get("mappings", [])
    return [n for n in dict.fromkeys([part.material, *(variant["material"] for variant in variants)]) if n is not None]


def _slots(document: Json, material: int) -> Iterator[tuple[str, Json, int]]:
    for slot, info in named_references(document["materials"][material]):
        for image in texture_sources(document["textures"][info["index"]]):
            yield slot, info, image


def _animated_materials(document: Json) -> set[int]:
    """The materials whose texture transforms are changed by KHR_animation_pointer or by a VRM's expressions."""
    targets = [channel["target"] for animation in document.get("animations", []) for channel in animation["channels"]]
    pointers = [
        str(t.get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer")).split("/") for t in targets
    ]
    expressions = document.get("extensions", {}).get("VRMC_vrm", {}).get("expressions", {})
    groups = [expressions.get(kind, {}) for kind in ("preset", "custom")]
    binds = [bind for group in groups for one in group.values() for bind in one.get("textureTransformBinds", [])]
    moved = {int(path[2]) for path in pointers if "KHR_texture_transform" in path and path[2].isdecimal()}
    return moved | {bind.get("material") for bind in binds}
