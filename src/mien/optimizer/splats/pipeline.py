"""From an asset to trained splats."""

import hashlib
import logging
import time
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, load
from mien.asset.formats.dispatch import AssetLike
from mien.asset.splats.harmonics import MAX_DEGREE
from mien.asset.splats.model import Splats
from mien.errors import BudgetError, InputError, about
from mien.face.landmarks.detection import LandmarksLike
from mien.face.landmarks.points import Head
from mien.geometry.measure import smoothstep
from mien.io.files import PathLike
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.importance.visibility import visibility
from mien.optimizer.settings import SALIENCIES, Settings
from mien.optimizer.splats.checkpoint import load_state, save_state
from mien.optimizer.splats.seeding import seeded
from mien.optimizer.splats.training import State, Trainer
from mien.optimizer.splats.views import STILL_LIGHT, Views, photographed, rendered, studio_cameras
from mien.render import Scene
from mien.render.scene import STUDY_LIGHT, UNLIT
from mien.render.splats import device_named
from mien.render.splats.layout import splats_of
from mien.runtime.batch import Progress

KIND = "blur"
STEPS = 3000
MOST_SPLATS, MOST_STEPS = 2_000_000, 10_000_000
RENDER_PIXELS, PHOTO_PIXELS = 512, 800
CONTRAST = 0.65  # density follows saliency to this power
BODY = 0.5  # a whole figure is seen from further off than its face
SAVE_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The options of `splat` that do not concern saliency."""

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
    """One asset made ready for splats. The work is done in the frame of its first head."""

    def __init__(self, asset: Asset, settings: Settings, recipe: Recipe, device: str = "cpu") -> None:
        self.attention, self.recipe, self._device = Importance(asset, settings, KIND), recipe, device_named(device)
        self._from_world = self.attention.anatomy.from_world  # for the baselines too, so that only the seeding differs
        self._scene = Scene(self.attention.surface.moved(self._from_world))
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
        """In the scene's coordinates."""
        return [Head(self._from_world @ head.frame) for head in self.attention.anatomy.heads]

    def density(self) -> Array:
        """(V,) What no view shows gets no splats, under any saliency."""
        attention = self.attention
        seen = attention.seen_at_rest if attention.uses_anatomy else visibility(self._scene.surface).area
        weights = attention.saliency
        if attention.uses_anatomy:
            weights = weights * seen * BODY**attention.on_body
        return smoothstep(0, 0.05, seen) * weights ** (CONTRAST * attention.settings.strength) * attention.zoom**2

    def run(self, *, checkpoint: Path | None = None, resume: bool = False, progress: Progress | None = None) -> Splats:
        recipe, attention, seed = self.recipe, self.attention, abs(self.attention.settings.seed)
        used = self.views.sources if recipe.views is not None else ()
        saved = checkpoint if checkpoint and recipe.steps and checkpoint.exists() else None
        if state := saved and load_state(saved, self._fingerprint, insist=resume):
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
        return replace(splats, sources=(*attention.asset.sources, *attention.settings.files, *used))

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
        """Of the inputs' content and the options; the same from any folder and on any device."""
        asset, settings = self.attention.asset, self.attention.settings
        source = self.attention.source if self.attention.source in SALIENCIES else "file"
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
    asset: AssetLike, *, saliency: PathLike = "facemap", strength: float = 1, table: PathLike | None = None,
    landmarks: LandmarksLike = None, seed: int = 0, device: str = "cpu", checkpoint: PathLike | None = None,
    resume: bool = False, progress: Progress | None = None, **recipe: Any,
) -> Splats:  # fmt: skip
    """Exactly `count` Gaussians that look like the asset at rest, in its world coordinates.

    `Recipe` lists the further options. Training saves to `checkpoint` every few seconds, and goes on
    from there if that file is from the same inputs and options. If it is not, `resume` makes that an
    error. `progress` gets the numbers of steps done and in all.
    """
    settings = Settings(saliency=saliency, strength=strength, table=table, landmarks=landmarks, seed=seed)
    chosen, asset = Recipe(**recipe), load(asset)
    with about(asset.file):
        path = None if checkpoint is None else Path(checkpoint)
        return SplatOptimizer(asset, settings, chosen, device).run(checkpoint=path, resume=resume, progress=progress)
