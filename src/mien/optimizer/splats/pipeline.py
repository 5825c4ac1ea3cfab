"""Turns an asset into Gaussian splats: seeds them by saliency, then trains them on pictures of the asset."""

import hashlib
import logging
import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, load
from mien.asset.formats.dispatch import AssetLike
from mien.asset.formats.splats.formats import ENDINGS, encode_splats
from mien.asset.splats.harmonics import MAX_DEGREE
from mien.asset.splats.model import Splats
from mien.errors import BudgetError, InputError, about
from mien.face.landmarks.detection import LandmarksLike
from mien.face.landmarks.points import Head
from mien.geometry.measure import smoothstep
from mien.io.files import PathLike
from mien.io.outputs.checkpoint import checkpoint_file
from mien.optimizer.comparison import Comparison, Entry
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.importance.visibility import visibility
from mien.optimizer.importance.weights import BODY_SCALES
from mien.optimizer.metrics.asset_metric import AssetMetric
from mien.optimizer.settings import SALIENCIES, Settings
from mien.optimizer.splats.checkpoint import load_state, save_state
from mien.optimizer.splats.seeding import seeded
from mien.optimizer.splats.training import State, Trainer
from mien.optimizer.splats.views import STILL_LIGHT, Views, photographed, rendered, studio_cameras
from mien.optimizer.writing import OnWritten, add_report, write_outputs
from mien.render import Scene
from mien.render.scene import STUDY_LIGHT, UNLIT
from mien.render.splats import device_named
from mien.render.splats.layout import splats_of
from mien.runtime.batch import Progress
from mien.web.reports.outputs import Outputs

KIND = "blur"
STEPS = 3000
MOST_SPLATS, MOST_STEPS = 2_000_000, 10_000_000
RENDER_PIXELS, PHOTO_PIXELS = 512, 800
# The density of splats follows saliency to this power. A higher one moves splats from the rest of the head to the
# face, as benchmarks/splat_seeding.py measures.
CONTRAST = 0.65
SAVE_SECONDS = 5  # the least time between two checkpoints


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The options of `splat` that do not concern saliency. A checkpoint stores a hash of this class's `repr`."""

    count: int
    steps: int = STEPS
    degree: int = MAX_DEGREE
    views: PathLike | None = None
    pixels: int | None = None
    unlit: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.count, Integral) or not 1 <= self.count <= MOST_SPLATS:
            raise BudgetError(
                f"a budget of {self.count} splats is impossible; give a whole number from 1 to {MOST_SPLATS:,}"
            )
        for name, low, high in (("steps", 0, MOST_STEPS), ("degree", 0, MAX_DEGREE), ("pixels", 32, 2048)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and low <= int(value) <= high):
                raise InputError(f"{name} is {value}; it must be a whole number from {low} to {high:,}")


class SplatOptimizer:
    """Seeds and trains the splats of one asset. The work is done in the frame of its first head."""

    def __init__(self, asset: Asset, settings: Settings, recipe: Recipe, device: str = "cpu") -> None:
        self.importance = Importance(asset, settings, KIND)
        self.recipe = recipe
        self._device = device_named(device)
        # The baselines use the head's frame too, so that only the seeding differs.
        self._from_world = self.importance.anatomy.from_world
        self._scene = Scene(self.importance.surface.moved(self._from_world))
        self._light = (
            UNLIT if recipe.unlit or recipe.views is not None else STUDY_LIGHT if recipe.degree else STILL_LIGHT
        )

    @cached_property
    def views(self) -> Views:
        recipe, scene = self.recipe, self._scene
        if recipe.views is not None:
            return photographed(recipe.views, scene, self._from_world, longest=recipe.pixels or PHOTO_PIXELS)
        cameras = studio_cameras(scene.surface, heads=self._heads(), pixels=recipe.pixels or RENDER_PIXELS)
        return rendered(scene, cameras, self._light)

    def _heads(self) -> list[Head]:
        """Return the heads in the scene's coordinates."""
        return [Head(self._from_world @ head.frame) for head in self.importance.anatomy.heads]

    def density(self) -> Array:
        """Return (V,) relative numbers of splats for each unit of area. It is 0 wherever no view shows the surface."""
        importance = self.importance
        seen = importance.seen_at_rest if importance.uses_anatomy else visibility(self._scene.surface).area
        weights = importance.saliency
        if importance.uses_anatomy:
            weights = weights * seen * BODY_SCALES.splats**importance.body
        return smoothstep(0, 0.05, seen) * weights ** (CONTRAST * importance.settings.strength) * importance.zoom**2

    def run(self, *, checkpoint: Path | None = None, progress: Progress | None = None) -> Splats:
        recipe, importance = self.recipe, self.importance
        seed = abs(importance.settings.seed)
        used = self.views.sources if recipe.views is not None else ()
        if checkpoint and checkpoint.exists():
            state = load_state(checkpoint, self._fingerprint)
            logging.getLogger("mien").info(f"going on from step {state.step:,}")
        else:
            seeds = seeded(
                self._scene, self.density(), recipe.count, degree=recipe.degree, light=self._light, seed=seed
            )
            state = State.first(seeds)
        if recipe.steps:
            trainer = Trainer(self._device, state, self.views, steps=recipe.steps, seed=seed)
            state = self._train(trainer, checkpoint, progress)
        splats = splats_of(state.parameters).moved(np.linalg.inv(self._from_world))
        return replace(splats, sources=(*importance.asset.sources, *importance.settings.files, *used))

    def _train(self, trainer: Trainer, checkpoint: Path | None, progress: Progress | None) -> State:
        due = time.monotonic() + SAVE_SECONDS
        while trainer.done < self.recipe.steps:
            trainer.step()
            if checkpoint and (now := time.monotonic()) >= due:
                save_state(checkpoint, trainer.state(), self._fingerprint)
                due = now + SAVE_SECONDS + 20 * (time.monotonic() - now)  # large states are saved less often
            if progress:
                progress(trainer.done, self.recipe.steps)
        return trainer.state()

    @cached_property
    def _fingerprint(self) -> str:
        """A hash of the inputs' content and the options. It is the same from any folder and on any device."""
        asset, settings = self.importance.asset, self.importance.settings
        source = self.importance.source if self.importance.source in SALIENCIES else "file"
        options = replace(self.recipe, views=None), source, settings.strength, settings.seed
        digest = hashlib.sha256(repr(options).encode())
        arrays = [values for part in asset.parts for values in (part.triangles, *part.attributes.values())]
        photos = self.views.sources if self.recipe.views is not None else ()
        for content in (*(values.tobytes() for values in arrays), *asset.images, repr(asset.document).encode()):
            digest.update(content)
        for path in (*settings.files, *photos):
            digest.update(path.read_bytes())
        return digest.hexdigest()


def splat(
    asset: AssetLike, *, count: int, steps: int = STEPS, views: PathLike | None = None, degree: int | None = None,
    pixels: int | None = None, unlit: bool = False, device: str = "cpu", saliency: PathLike = "facemap",
    strength: float = 1, table: PathLike | None = None, landmarks: LandmarksLike = None, seed: int = 0,
    output: PathLike | None = None, keep_axes: bool | None = None, report: PathLike | None = None,
    checkpoint: PathLike | None = None, resume: bool = False, progress: Progress | None = None,
    on_written: OnWritten | None = None,
) -> Splats:  # fmt: skip
    """Make Gaussian splats that look like the asset at rest, most of them where viewers look.

    Parameters
    ----------
    asset : Asset or path
        The source, which is not changed.
    count : int
        The number of splats, from 1 to 2,000,000. Training keeps it.
    steps : int, default 3000
        The steps of training. With 0, the seeded splats are returned.
    views : path, optional
        A COLMAP project or a `transforms.json`, whose photos are trained on in place of renders.
    degree : int, optional
        The degree of the spherical harmonics, from 0 to 3. The default is 3, or 0 if `output` is a .splat file.
    pixels : int, optional
        The longest side of the training pictures, from 32 to 2048. The default is 512, or 800 for photos.
    unlit : bool, default False
        Use the texture's own colours, without lighting.
    device : str, default "cpu"
        Where to train: "cpu", or "cuda", which needs the `cuda` extra.
    saliency, strength, table, landmarks
        Where viewers look, and how much that counts, as for `lod`. By default FaceMap's map is used at strength 1.
    seed : int, default 0
        Seeds the first positions and the order of the views.
    output : path, optional
        A .ply, .splat, .spz, .glb or .gltf file to write the result to.
    keep_axes : bool, optional
        Write `output` in the asset's axes, and not the format's. This is the default for .ply and .splat from photos.
    report : path, optional
        An .html file for a page that shows the result beside its source.
    checkpoint : path, optional
        The file that training is saved to every few seconds, and goes on from if it has the same inputs and options.
        By default one is kept beside `output`, if there is an output, and is deleted at the end.
    resume : bool, default False
        Changes nothing: training always goes on from its checkpoint, and refuses one from other inputs or options.
    progress : callable, optional
        Is called with the number of finished steps and the number of all.
    on_written : callable, optional
        Is called with a `Written` once the files are written.

    Returns
    -------
    Splats
        Exactly `count` splats, in the asset's world coordinates.

    Raises
    ------
    MienError
        If an input, an option or the checkpoint cannot be used, or a file cannot be written.
    """
    outputs = Outputs(output, endings=ENDINGS, report=report, resume=resume and checkpoint is None)
    ending = Path(output or "").suffix.lower()
    if degree is None:
        degree = 0 if ending == ".splat" else MAX_DEGREE
    if keep_axes is None:
        keep_axes = views is not None and ending in (".ply", ".splat")
    recipe = Recipe(count=count, steps=steps, degree=degree, views=views, pixels=pixels, unlit=unlit)
    settings = Settings(saliency=saliency, strength=strength, table=table, landmarks=landmarks, seed=seed)
    source = load(asset)
    outputs.protect((*source.sources, *settings.files))
    with checkpoint_file(checkpoint, outputs.output) if steps else nullcontext() as state_file:
        with about(source.file):
            optimizer = SplatOptimizer(source, settings, recipe, device)
            splats = optimizer.run(checkpoint=state_file, progress=progress)
        outputs.protect(splats.sources)
        if output:
            outputs.files |= encode_splats(splats, output, keep_axes=keep_axes)
        name = str(output or "result")
        summary: dict[str, Any] = {"file": name, "splats": len(splats), "steps": steps}
        summary["bytes"] = sum(map(len, outputs.files.values()))
        if report:
            maps = optimizer.importance.maps
            entry = Entry(name, splats, AssetMetric(maps)(splats))
            add_report(outputs, Comparison(maps, [entry]))
            summary |= entry.describe()
        write_outputs(outputs, summary, on_written)
    return splats
