"""The main job on the bundled head."""

from pathlib import Path
from typing import Any

from mien.asset import Asset, encode
from mien.errors import OutputError, about
from mien.face.model.bundled import head_model
from mien.face.synthesis.skin import paint_skin
from mien.io.files import PathLike
from mien.io.images import encode_image
from mien.optimizer.manifest import is_edited
from mien.optimizer.pipeline import Plan, run_plan


def demo_head(*, seed: int = 0, rigged: bool = False, texture_size: int = 2048) -> Asset:
    """The bundled head, painted, at about 40,000 triangles. Seed 0 is its average face; others vary it."""
    model = head_model(smooth=True)
    texture = encode_image(paint_skin(texture_size, seed=abs(seed)), "JPEG", quality=92)
    return model.asset(model.shape(model.prior.sample(abs(seed)) if seed else None), texture=texture, rigged=rigged)


def demo(output: PathLike, *, seed: int = 0, rigged: bool = False, **options: Any) -> dict[str, Any]:
    """As `optimize`, on `demo_head`, which is written beside its LODs as `head.glb`.

    A `head.glb` there that no demo wrote, or that was edited since, raises `OutputError`.
    """
    plan, head = Plan.of(**options), demo_head(seed=seed, rigged=rigged)
    files = encode(head, path := Path(output, "head.glb"))
    if is_edited(path) and path.read_bytes() != files[path]:
        with about(path):
            raise OutputError("is not from an earlier demo and will not be overwritten; choose another folder")
    return run_plan(head, Path(output), plan, extra=files)
