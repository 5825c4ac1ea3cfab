"""Finds which triangles sample each image, through which UVs, and in which material slot."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.formats.gltf.material_links import materials_of, moving_materials
from mien.asset.material import Material, named_references, placed, sampled, sampler_of, texture_sources
from mien.asset.model import Json
from mien.asset.vrm import is_transparent_in_unity, thumbnails, unity_references, vrm_version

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
    free |= thumbnails(document)
    scrolled = moving_materials(document)
    for index, part in enumerate(asset.parts):
        for number in materials_of(document, part):
            material, moving = document["materials"][number], number in scrolled
            # Only MToon is known to read VRM 0's further textures at the main UVs, so all their texels are kept.
            free |= {image for _, _, image in _images(document, _unity_only(document, number))}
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
                    movable &= vrm_version(document) != 0  # its shaders may read any image at these UVs
                    uses.append(
                        Use(image, index, slot, sampling, cut_out, movable, _cutoff(material) if cut_out else None)
                    )
    return uses, free | set(range(len(asset.images))) - {use.image for use in uses}


def _cutoff(material: Json) -> float | None:
    opacity = material.get("pbrMetallicRoughness", {}).get("baseColorFactor", [1])[-1]
    return material.get("alphaCutoff", 0.5) / opacity if material["alphaMode"] == "MASK" and opacity else None


def _slots(document: Json, material: int) -> Iterator[tuple[str, Json, int]]:
    return _images(document, [*named_references(document["materials"][material]), *_unity_only(document, material)])


def _images(document: Json, references: list[tuple[str, Json]]) -> Iterator[tuple[str, Json, int]]:
    for slot, info in references:
        for image in texture_sources(document["textures"][info["index"]]):
            yield slot, info, image


def _unity_only(document: Json, material: int) -> list[tuple[str, Json]]:
    """VRM 0's texture references, without those that read nothing but what the glTF material reads."""
    own = document["materials"][material]
    known = {(info["index"], placed(info).layout) for _, info in named_references(own)}
    if is_transparent_in_unity(document, material) and own.get("alphaMode", "OPAQUE") == "OPAQUE":
        known = set()
    return [
        (slot, info)
        for slot, info in unity_references(document, material).items()
        if slot not in WITHOUT_ALPHA or (info["index"], placed(info).layout) not in known
    ]
