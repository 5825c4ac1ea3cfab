"""Runs the optimizer on the bundled head, so that mien can be tried without an asset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mien.asset import Asset
from mien.asset.formats.gltf.write import file_of
from mien.face.landmarks.detection import LandmarksLike
from mien.face.model.bundled import head_model
from mien.face.synthesis.skin import paint_skin
from mien.io.files import PathLike
from mien.io.images import encode_image
from mien.optimizer.lod.levels import Budget
from mien.optimizer.pipeline import Plan, copy_report, run_plan
from mien.optimizer.settings import Settings
from mien.web.reports.outputs import Outputs


def demo_head(*, seed: int = 0, rigged: bool = False, texture_size: int = 2048) -> Asset:
    """Make the bundled head with a painted skin, at about 40,000 triangles.

    Parameters
    ----------
    seed : int, default 0
        0 gives the average face, and other seeds give random ones.
    rigged : bool, default False
        Give the head its 52 ARKit morph targets.
    texture_size : int, default 2048
        The side of the skin's texture, in pixels.

    Returns
    -------
    Asset
    """
    model = head_model(smooth=True)
    texture = encode_image(paint_skin(texture_size, seed=abs(seed)), "JPEG", quality=92)
    return model.asset(model.shape(model.prior.sample(abs(seed)) if seed else None), texture=texture, rigged=rigged)


def demo(
    output: PathLike, *, triangles: Sequence[int] | None = None, rigged: bool = False, saliency: PathLike = "facemap",
    strength: float = 1, table: PathLike | None = None, landmarks: LandmarksLike = None, seed: int = 0,
    report: PathLike | None = None,
) -> dict[str, Any]:  # fmt: skip
    """Run `optimize` on `demo_head`, and write that head beside its LODs as `head.glb`.

    Parameters
    ----------
    output : path
        The folder to write into.
    triangles : sequence of int, optional
        The most triangles for each level. By default there are four levels.
    rigged : bool, default False
        Give the head its 52 ARKit morph targets.
    saliency, strength, table, landmarks
        Where viewers look, and how much that counts, as for `lod`. By default FaceMap's map is used at strength 1.
    seed : int, default 0
        0 gives the average face, and other seeds give random ones.
    report : path, optional
        An .html file for a further copy of the report.

    Returns
    -------
    dict
        The same as `optimize` returns.

    Raises
    ------
    MienError
        As for `optimize`, and if the folder has a `head.glb` that no demo wrote or that was edited since.
    """
    settings = Settings(saliency=saliency, strength=strength, table=table, landmarks=landmarks)
    plan = Plan(Budget.of(triangles, None, None, required=False), settings.absolute())
    outputs = Outputs(report=report, inputs=settings.files)
    head = demo_head(seed=seed, rigged=rigged)
    result, _ = run_plan(head, Path(output), plan, extra={"head.glb": file_of(head)})
    copy_report(outputs, Path(output, result["report"]))
    return result
