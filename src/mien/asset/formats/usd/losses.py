"""What an asset has that its USD file will not."""

import re
from collections.abc import Iterator

from mien.asset.keyframes import PATHS
from mien.asset.material import material_of, named_references
from mien.asset.model import Asset

_KEPT_EXTENSIONS = re.compile(
    r".*_(texture_(transform|webp|basisu|avif|dds)|(meshopt|draco_mesh)_compression|mesh_quantization)"
    r"|KHR_materials_(unlit|emissive_strength|ior|clearcoat)"
)
_KEPT_ATTRIBUTES = re.compile(r"POSITION|NORMAL|TANGENT|COLOR_0|(TEXCOORD|JOINTS|WEIGHTS)_\d+")


def losses(asset: Asset) -> Iterator[str]:
    """Phrases for the things that are left out. One may come more than once."""
    document = asset.document
    yield from (str(name) for name in document.get("extensionsUsed", []) if not _KEPT_EXTENSIONS.fullmatch(str(name)))
    targets = [channel["target"] for clip in document.get("animations", []) for channel in clip["channels"]]
    textures = dict(named_references(document.get("materials", [])))
    present = {
        "cameras": document.get("cameras"),
        "further scenes": len(document.get("scenes", [])) > 1,
        "points and lines": any(mesh.get("primitives") for mesh in document["meshes"]),
        "animations of anything but nodes and morph weights": any(own["path"] not in PATHS for own in targets),
        "the clear coat's normal map": "clearcoatNormalTexture" in textures,
    }
    yield from (phrase for phrase, is_there in present.items() if is_there)
    for part in asset.parts:
        yield from (f"the attribute {name}" for name in part.attributes if not _KEPT_ATTRIBUTES.fullmatch(name))
        if any(name not in ("POSITION", "NORMAL", "TANGENT") for target in part.targets for name in target):
            yield "the morphing of UVs and colours"
        is_painted = "COLOR_0" in part.attributes and (part.attributes["COLOR_0"] < 1).any()
        if is_painted and material_of(asset, part.material).image:
            yield "the tint that vertex colours give a texture"
