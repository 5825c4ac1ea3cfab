"""Writes an asset, or its levels of detail, as a USD stage.

The default prim holds `Materials`, and for a rigged or animated asset `Skeleton`, `Animations` and a mesh for each
part. A still asset has its nodes as Xforms instead. Only the meshes differ between the variants of `LOD`.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mien.asset.formats.usd.animation import write_clips
from mien.asset.formats.usd.channels import Channels
from mien.asset.formats.usd.files import stage_files
from mien.asset.formats.usd.losses import losses
from mien.asset.formats.usd.materials import Materials
from mien.asset.formats.usd.mesh import moved, write_mesh, write_shapes, write_skin
from mien.asset.formats.usd.names import Names, define
from mien.asset.formats.usd.skeleton import Skeleton
from mien.asset.formats.usd.surface import colour_of
from mien.asset.model import Asset
from mien.asset.pose import local_matrices
from mien.asset.rig import ancestors, node_name
from mien.errors import needs_extra, warn

_RESERVED = ("Materials", "Skeleton", "Animations")


def encode_usd(asset: Asset, path: Path) -> dict[Path, bytes]:
    """The files that hold an asset as USD. The ending of `path` picks the form."""
    scene = _Scene([asset], path)
    scene.add_meshes(0)
    return scene.files()


def encode_usd_levels(
    levels: Sequence[Asset], path: Path, *, screen_heights: Sequence[int | None]
) -> dict[Path, bytes]:
    """As `encode_usd`, with a variant set `LOD` that has `LOD0`, `LOD1` and so on.

    `levels[0]` is the source, and is selected. All levels must have its nodes. Each variant gives the default prim its
    level's screen height in pixels, if it has one, as the custom data `screenHeight`.
    """
    scene = _Scene(levels, path)
    variants = scene.root.GetVariantSets().AddVariantSet("LOD")
    for number, (_, height) in enumerate(zip(levels, screen_heights, strict=True)):
        variants.AddVariant(f"LOD{number}")
        variants.SetVariantSelection(f"LOD{number}")
        with variants.GetVariantEditContext():
            scene.add_meshes(number)
            if height is not None:
                scene.root.SetCustomDataByKey("screenHeight", int(height))
    variants.SetVariantSelection("LOD0")
    return scene.files()


class _Scene:
    """A stage, with all that its levels share."""

    def __init__(self, levels: Sequence[Asset], path: Path) -> None:
        with needs_extra("usd"):
            from pxr import Usd, UsdGeom

        self._levels, self._path, self._stage = levels, path, Usd.Stage.CreateInMemory()
        UsdGeom.SetStageUpAxis(self._stage, UsdGeom.Tokens.y)
        UsdGeom.SetStageMetersPerUnit(self._stage, 1)
        moves = any(level.is_rigged or level.document.get("animations") for level in levels)
        name = Names().new(path.stem, "asset")
        self.root = define(self._stage.GetPseudoRoot(), "SkelRoot" if moves else "Xform", name, path.stem)
        self._stage.SetDefaultPrim(self.root)
        Usd.ModelAPI(self.root).SetKind("component")
        self._skeleton, self._channels = Skeleton(levels) if moves else None, Channels(levels)
        self._materials = Materials(self.root, path)
        self._looks = [{i: self._materials.of(own, own.parts[i]) for i, _ in own.instances()} for own in levels]

    def add_meshes(self, number: int) -> None:
        from pxr import UsdShade

        level, names = self._levels[number], Names(*_RESERVED)
        instances = level.instances()
        counts = Counter(node for _, node in instances)
        parents = {} if self._skeleton else _write_nodes(self.root, level, list(counts), names)
        for index, node in instances:
            part, look = level.parts[index], self._looks[number][index]
            own = node_name(level, node) if self._skeleton else ""
            name = own or level.document["meshes"][part.mesh].get("name") or "mesh"
            name = f"{name}_{look.GetPrim().GetName()}" if counts[node] > 1 else name
            prim = define(parents.get(node, self.root), "Mesh", names.new(name, "mesh"), name)
            if self._skeleton:
                binding = self._skeleton.binding(level, part, node)
                part = moved(part, binding.matrix)
                write_skin(prim, binding, self.root.GetPath().AppendChild("Skeleton"))
            if part.targets:
                write_shapes(prim, part, level.target_names(part), self._channels.of(level, part, node))
            write_mesh(prim, part, colour_of(level, part))
            UsdShade.MaterialBindingAPI.Apply(prim).Bind(look)

    def files(self) -> dict[Path, bytes]:
        if self._skeleton:
            write_clips(self.root, self._levels[0], self._skeleton, list(self._channels.found.values()))
        if lost := dict.fromkeys(phrase for level in self._levels for phrase in losses(level)):
            warn(f"{self._path.name} is written without {', '.join(lost)}; write .glb to keep everything")
        return stage_files(self._stage, self._materials.images, self._path)


def _write_nodes(root: Any, level: Asset, shown: Sequence[int], names: Names) -> dict[int, Any]:
    """Add an Xform for each of the `shown` nodes and their ancestors, and return them by node."""
    from pxr import Gf, UsdGeom

    parents, matrices = level.parents(), local_matrices(level.document["nodes"])
    prims: dict[int, Any] = {}
    for node in (own for leaf in shown for own in reversed([leaf, *ancestors(parents, leaf)])):
        if node not in prims:
            name, parent = node_name(level, node), prims[parents[node]] if node in parents else root
            prims[node] = define(parent, "Xform", names.new(name, "node"), name)
            UsdGeom.Xformable(prims[node]).AddTransformOp().Set(Gf.Matrix4d(matrices[node].T.tolist()))
    return prims
