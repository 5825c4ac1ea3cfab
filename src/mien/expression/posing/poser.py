"""Puts categories and action units on the bundled head, or on any rig with ARKit's shapes."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from mien.arrays import Array
from mien.asset import Asset, load
from mien.asset.formats.dispatch import WRITERS, AssetLike
from mien.errors import InputError, OutputError, about, warn
from mien.expression.posing import rig as pose_rig
from mien.expression.posing.contact_sheet import contact_sheet
from mien.expression.posing.names import ExpressionLike, expressions_of
from mien.face.landmarks.detection import LandmarksLike
from mien.face.model.bundled import head_model
from mien.face.synthesis.skin import paint_skin
from mien.io.files import PathLike, output_format
from mien.io.images import encode_image

PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_STILL = (".obj", ".ply")

Expressions = ExpressionLike | Iterable[ExpressionLike]


def pose(
    asset: AssetLike | None = None, expression: Expressions = "neutral", *, intensity: float = 1, bake: bool = False,
    animate: bool = False,
) -> Asset:  # fmt: skip
    """The rig, or else the bundled head, with an expression as its default weights, or with `bake` in its vertices.

    An expression is a category's name, "not face", units as in "1,2,12:0.6", or intensities by unit. With `animate`
    there may be several, or "all", and each becomes a clip. Shapes that the rig lacks give a `MienWarning`; if it
    lacks them all, `InputError` is raised.
    """
    assets = Poser(asset, expression, intensity).assets(bake=bake, animate=animate)
    if len(assets) > 1:
        raise InputError("a mesh holds one expression; pose each by itself, or animate them")
    return assets[0]


class Poser:
    """A rig, and the expressions that are asked of it. `lacking` has each one's missing shapes, by its name."""

    def __init__(self, asset: AssetLike | None, expressions: Expressions, intensity: float = 1) -> None:
        self.expressions = expressions_of(expressions, intensity)
        self.rig = _bundled_rig() if asset is None else load(asset)
        has = pose_rig.shapes_in(self.rig)
        self.lacking = {one.name: [shape for shape in one.shapes if shape not in has] for one in self.expressions}
        wanted = {shape for one in self.expressions for shape in one.shapes}
        missing = ", ".join(sorted(wanted - has))
        with about(self.rig.file):
            if not has:
                raise InputError("has no ARKit shapes; give a rig with morph targets such as jawOpen and browDownLeft")
            if wanted and not wanted & has:
                raise InputError(f"has none of the shapes that this needs; add {missing}")
        if missing:
            warn(f"{self.rig.file or 'the rig'} lacks {missing}; it is posed without them")

    def assets(self, *, bake: bool = False, animate: bool = False) -> list[Asset]:
        """One for each expression, or one with all of them as clips."""
        if bake and animate:
            raise InputError("a baked mesh cannot be animated; choose one of the two")
        if animate:
            return [pose_rig.animated(self.rig, {one.name: one.shapes for one in self.expressions})]
        return [(pose_rig.baked if bake else pose_rig.weighted)(self.rig, one.shapes) for one in self.expressions]

    def sheet(self, landmarks: LandmarksLike = None) -> Array:
        """(H, W, 3) uint8: each expression from the front, with its caption."""
        with about(self.rig.file):
            return contact_sheet(self.rig, self.expressions, self.lacking, landmarks)

    def files(
        self, output: PathLike, *, bake: bool = False, animate: bool = False, landmarks: LandmarksLike = None
    ) -> dict[Path, bytes]:
        """What the ending of `output` asks for. Several meshes each add their expression to its name."""
        path, ending = Path(output), output_format(output, (*WRITERS, *PICTURES))
        with about(path):
            if animate and ending in (*_STILL, *PICTURES):
                raise OutputError(f"{ending} files hold no animations; write .glb or .gltf")
            if bake and ending not in (*_STILL, *PICTURES) and "VRM" in str(self.rig.document.get("extensionsUsed")):
                raise OutputError("a VRM avatar needs its morph targets; do not bake it, or write .obj or .ply")
        if ending in PICTURES:
            return {path: encode_image(self.sheet(landmarks), PICTURES[ending], quality=92)}
        assets = self.assets(bake=bake or ending in _STILL, animate=animate)
        labels = (re.sub(r"[ +]", "-", one.name).replace(":", "_") for one in self.expressions)
        paths = [path.with_stem(f"{path.stem}-{label}") for label in labels] if len(assets) > 1 else [path]
        return {
            file: data
            for asset, name in zip(assets, paths, strict=True)
            for file, data in WRITERS[ending](asset, name).items()
        }


@cache
def _bundled_rig() -> Asset:
    """Painted, and with targets that turn the normals too: most of a frown or a smile shows in its shading."""
    asset = head_model(smooth=True).asset(texture=encode_image(paint_skin(1024), "JPEG", quality=92), rigged=True)
    parts = []
    for part in asset.parts:
        moves = [target["POSITION"] for target in part.targets]
        pairs = zip(moves, pose_rig.normal_offsets(part, moves), strict=True)
        parts.append(replace(part, targets=tuple({"POSITION": move, "NORMAL": turn} for move, turn in pairs)))
    return replace(asset, parts=tuple(parts))
