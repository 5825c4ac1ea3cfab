"""Puts categories and action units on the bundled head, or on any rig with ARKit's shapes."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from mien.arrays import Array
from mien.asset import Asset, load
from mien.asset.formats.dispatch import WRITERS, AssetLike
from mien.errors import InputError, OutputError, about, warn
from mien.expression.posing import rig
from mien.expression.posing.contact_sheet import contact_sheet
from mien.expression.posing.names import ExpressionLike, expressions_of
from mien.face.landmarks.detection import LandmarksLike
from mien.face.model.bundled import head_model
from mien.face.synthesis.skin import paint_skin
from mien.io.files import PathLike, output_format
from mien.io.images import encode_image
from mien.web.reports.outputs import Outputs

PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
_STILL = (".obj", ".ply")  # formats without morph targets or animations

Expressions = ExpressionLike | Iterable[ExpressionLike]


@dataclass(frozen=True, eq=False, kw_only=True)
class PosedAsset(Asset):
    """What `pose` returns: an `Asset` that also says how it was posed."""

    expressions: list[dict[str, Any]]  # each one's `name`, `units`, ARKit `shapes`, and the shapes that are `lacking`
    written: list[Path]


def pose(
    asset: AssetLike | None = None, expression: Expressions = "neutral", *, output: PathLike | None = None,
    intensity: float = 1, bake: bool = False, animate: bool = False, landmarks: LandmarksLike = None,
    report: PathLike | None = None,
) -> PosedAsset:  # fmt: skip
    """Put an expression on a rigged head. Shapes that the rig lacks give a `MienWarning`.

    Parameters
    ----------
    asset : path or Asset, optional
        A rig with ARKit's shapes. The default is the bundled head.
    expression : str, dict or iterable of them, default "neutral"
        A category's name, "not face", units as in "1,2,12:0.6", or intensities by unit as in {12: 0.6}.
        Several expressions, or "all", need `animate` or `output`.
    output : path, optional
        A mesh in any format of `mien.save`, or a contact sheet as .png or .jpg. Without `animate`, several
        expressions give a mesh file each, with the expression added to its name.
    intensity : float, default 1
        A factor from 0 to 1 for every unit.
    bake : bool, default False
        Move the vertices and remove the morph targets. By default the expression is set as the default weights.
        OBJ and PLY files are always baked.
    animate : bool, default False
        Leave the rig at rest, and add an animation clip for each expression.
    landmarks : path or Face, optional
        Where the face is, for the contact sheet's camera. By default it is searched for.
    report : path, optional
        An HTML page with the contact sheet.

    Returns
    -------
    PosedAsset
        The posed head. If `output` gets several expressions that are not animated, it shows the first.

    Raises
    ------
    InputError
        If an expression is not understood, the options conflict, or the rig has none of the needed shapes.
    OutputError
        If `output` cannot hold the result, or a file to write is an input or cannot be written.
    """
    poser = Poser(asset, expression, intensity)
    if len(poser.expressions) > 1 and not (animate or output):
        raise InputError("a mesh holds one expression; pose each by itself, animate them, or give an output")
    landmark_file = landmarks if isinstance(landmarks, str | os.PathLike) else None
    outputs = Outputs(report=report, inputs=[*poser.rig.sources, landmark_file])
    if output:
        outputs.files |= poser.files(output, bake=bake, animate=animate, landmarks=landmarks)
    first = next(poser.assets(bake=bake, animate=animate))
    outputs.report(lambda: poser.page(landmarks))
    parts = {field.name: getattr(first, field.name) for field in fields(Asset)}
    return PosedAsset(**parts, expressions=poser.describe(), written=outputs.write())


class Poser:
    """A rig and the expressions to put on it. `lacking` lists the rig's missing shapes for each expression's name."""

    def __init__(self, asset: AssetLike | None, expressions: Expressions, intensity: float = 1) -> None:
        self.expressions = expressions_of(expressions, intensity)
        self.rig = _bundled_rig() if asset is None else load(asset)
        has = rig.shapes_in(self.rig)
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

    def describe(self) -> list[dict[str, Any]]:
        return [
            {"name": one.name, "units": one.units, "shapes": one.shapes, "lacking": self.lacking[one.name]}
            for one in self.expressions
        ]

    def assets(self, *, bake: bool = False, animate: bool = False) -> Iterator[Asset]:
        """An asset for each expression, or with `animate` one asset that has all of them as clips."""
        if bake and animate:
            raise InputError("a baked mesh cannot be animated; choose one of the two")
        if animate:
            return iter([rig.animated(self.rig, {one.name: one.shapes for one in self.expressions})])
        return ((rig.baked if bake else rig.weighted)(self.rig, one.shapes) for one in self.expressions)

    def sheet(self, landmarks: LandmarksLike = None) -> Array:
        """(H, W, 3) uint8: each expression from the front, with its caption."""
        with about(self.rig.file):
            return contact_sheet(self.rig, self.expressions, self.lacking, landmarks)

    def page(self, landmarks: LandmarksLike = None) -> bytes:
        from mien.web.reports.document import Section, document

        section = Section("", figures=[encode_image(self.sheet(landmarks))])
        return document("Posed expressions", "Names describe appearance, not feelings.", [section])

    def files(
        self, output: PathLike, *, bake: bool = False, animate: bool = False, landmarks: LandmarksLike = None
    ) -> dict[Path, bytes]:
        """The content of each file to write. If there are several meshes, each file's name gets its expression."""
        path = Path(output)
        ending = output_format(output, (*WRITERS, *PICTURES))
        with about(path):
            if animate and ending in (*_STILL, *PICTURES):
                raise OutputError(f"{ending} files hold no animations; write .glb or .gltf")
            if bake and ending not in (*_STILL, *PICTURES) and "VRM" in str(self.rig.document.get("extensionsUsed")):
                raise OutputError("a VRM avatar needs its morph targets; do not bake it, or write .obj or .ply")
        if ending in PICTURES:
            return {path: encode_image(self.sheet(landmarks), PICTURES[ending], quality=92)}
        assets = list(self.assets(bake=bake or ending in _STILL, animate=animate))
        labels = (re.sub(r"[ +]", "-", one.name).replace(":", "_") for one in self.expressions)
        paths = [path.with_stem(f"{path.stem}-{label}") for label in labels] if len(assets) > 1 else [path]
        return {
            file: data
            for asset, name in zip(assets, paths, strict=True)
            for file, data in WRITERS[ending](asset, name).items()
        }


@cache
def _bundled_rig() -> Asset:
    """The bundled head with a skin texture. Its targets also turn the normals, as expressions show in shading."""
    asset = head_model(smooth=True).asset(texture=encode_image(paint_skin(1024), "JPEG", quality=92), rigged=True)
    parts = []
    for part in asset.parts:
        moves = [target["POSITION"] for target in part.targets]
        pairs = zip(moves, rig.normal_offsets(part, moves), strict=True)
        parts.append(replace(part, targets=tuple({"POSITION": move, "NORMAL": turn} for move, turn in pairs)))
    return replace(asset, parts=tuple(parts))
