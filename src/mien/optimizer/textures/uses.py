"""Which triangles read each image, through which UVs, and as what."""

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
    """One part's reading of one image."""

    image: int
    part: int
    slot: str  # such as "baseColorTexture"
    look: Material  # its UV set, transform and wrapping
    cut_out: bool  # its alpha is opacity
    movable: bool  # nothing else that we know of depends on where its texels lie
    cutoff: float | None = None  # if its alpha is only ever compared with this

    @property
    def role(self) -> str:
        """ "colour" (sRGB), "normal" or "data"."""
        name = self.slot.lower()
        return "normal" if "normal" in name else "colour" if any(word in name for word in COLOURS) else "data"

    @property
    def reads_alpha(self) -> bool:
        """An extension's slot is taken to, as some keep data there."""
        return self.cut_out or self.slot not in WITHOUT_ALPHA

    def uv(self, asset: Asset) -> Array:
        """(V, 2) where the part's vertices fall in the image."""
        part = asset.parts[self.part]
        own = part.attributes.get(self.look.uv_name, np.zeros((len(part.positions), 2)))
        return self.look.texture_uv(own.astype(float))


def uses_of(asset: Asset) -> tuple[list[Use], set[int]]:
    """All uses, and the images that may also be read elsewhere than under those, such as by scrolling UVs."""
    document, uses = asset.document, []
    lines = [p for mesh in document["meshes"] for p in mesh["primitives"] if "material" in p]
    free = {image for p in lines for _, _, image in _slots(document, p["material"])}
    scrolled = _animated_materials(document)
    for index, part in enumerate(asset.parts):
        for number in materials_of(part):
            material = document["materials"][number]
            toon = material.get("extensions", {}).get("VRMC_materials_mtoon", {})
            moving = number in scrolled or any(v for key, v in toon.items() if key.endswith("SpeedFactor"))
            for slot, info, image in _slots(document, number):
                look = sampled(document, info)
                if moving or any(look.uv_name in target for target in part.targets) or slot == "matcapTexture":
                    free.add(image)
                if slot != "matcapTexture":  # which is read by the normal
                    movable = look.uv_name in part.attributes and sampler_of(document, info).get("magFilter") != NEAREST
                    cut_out = (
                        slot in ("baseColorTexture", "diffuseTexture")
                        and material.get("alphaMode", "OPAQUE") != "OPAQUE"
                    )
                    # VRM 0 lists further textures for the same UVs outside the materials.
                    movable &= "VRM" not in document.get("extensions", {})
                    uses.append(Use(image, index, slot, look, cut_out, movable, _cutoff(material) if cut_out else None))
    return uses, free | set(range(len(asset.images))) - {use.image for use in uses}


def _cutoff(material: Json) -> float | None:
    opacity = material.get("pbrMetallicRoughness", {}).get("baseColorFactor", [1])[-1]
    return material.get("alphaCutoff", 0.5) / opacity if material["alphaMode"] == "MASK" and opacity else None


def materials_of(part: Part) -> list[int]:
    """Its own, and those of its variants."""
    variants = part.other.get("extensions", {}).get("KHR_materials_variants", {}).get("mappings", [])
    return [n for n in dict.fromkeys([part.material, *(variant["material"] for variant in variants)]) if n is not None]


def _slots(document: Json, material: int) -> Iterator[tuple[str, Json, int]]:
    for slot, info in named_references(document["materials"][material]):
        for image in texture_sources(document["textures"][info["index"]]):
            yield slot, info, image


def _animated_materials(document: Json) -> set[int]:
    """Those whose texture transforms change, by KHR_animation_pointer or by a VRM's expressions."""
    targets = [channel["target"] for animation in document.get("animations", []) for channel in animation["channels"]]
    pointers = [
        str(t.get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer")).split("/") for t in targets
    ]
    expressions = document.get("extensions", {}).get("VRMC_vrm", {}).get("expressions", {})
    groups = [expressions.get(kind, {}) for kind in ("preset", "custom")]
    binds = [bind for group in groups for one in group.values() for bind in one.get("textureTransformBinds", [])]
    moved = {int(path[2]) for path in pointers if "KHR_texture_transform" in path and path[2].isdecimal()}
    return moved | {bind.get("material") for bind in binds}
