"""Each head's portrait and mesh. Workers return bytes, so a cluster need not see the output folder."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from mien.arrays import Array
from mien.asset.formats.dispatch import encode
from mien.curate.generation.folder import MESHES, PORTRAITS
from mien.curate.generation.portraits import PortraitRenderer, jpeg
from mien.face.model.bundled import head_model
from mien.face.model.importers import load_head_model
from mien.face.model.linear import HeadModel
from mien.io.outputs.folder import OutputFolder, digest
from mien.runtime.batch import Progress, run_batch
from mien.runtime.blas import one_thread

BUNDLE = 25  # The heads in one task.


class GeneratedHead(NamedTuple):
    id: str
    sliders: Array
    recipe: str


@dataclass(frozen=True)
class HeadRequest:
    """What to make of each head."""

    model: HeadModel | Path | None
    landmarks: Path | None
    fingerprint: str  # of the model
    pixels: int | None
    meshes: str | None

    def recipes(self, head: GeneratedHead) -> dict[str, str]:
        """The recipe of each of the head's files, by file name."""
        recipes = {f"{PORTRAITS}/{head.id}.jpg": f"{head.recipe}:{self.pixels}"} if self.pixels else {}
        endings = ("obj", "mtl") if self.meshes == "obj" else filter(None, [self.meshes])
        return recipes | {f"{MESHES}/{head.id}.{ending}": head.recipe for ending in endings}


def model_of(source: HeadModel | Path | None, landmarks: Path | None) -> HeadModel:
    return load_head_model(source, landmarks=landmarks) if isinstance(source, Path) else source or head_model()


def fingerprint_of(model: HeadModel) -> str:
    return digest(*(values.tobytes() for values in (model.vertices, model.triangles, model.identity.offsets)))


@lru_cache(maxsize=1)
def renderer_of(request: HeadRequest) -> PortraitRenderer:
    return PortraitRenderer(model_of(request.model, request.landmarks))


def make_files(
    request: HeadRequest,
    heads: Sequence[GeneratedHead],
    folder: OutputFolder,
    *,
    kept: Container[str],
    jobs: int,
    scheduler: str | None,
    progress: Progress | None,
) -> dict[str, str]:
    """Write the heads' files as they are finished, except the `kept` ones. Returns the cause of each failure, by id."""
    failures = {}
    outcomes = run_batch(partial(_make, request), heads, jobs=jobs, scheduler=scheduler, bundle=BUNDLE)
    for done, (index, outcome) in enumerate(outcomes, 1):
        made = {name: data for name, data in (outcome.value or {}).items() if name not in kept}
        folder.write(made, request.recipes(heads[index]))
        if outcome.error:
            failures[heads[index].id] = outcome.error
        if progress:
            progress(done, len(heads))
    return failures


def _make(request: HeadRequest, head: GeneratedHead) -> Mapping[str, bytes]:
    renderer, files = renderer_of(request), dict[str, bytes]()
    with one_thread():  # so that the last bits do not depend on the number of jobs
        vertices = renderer.model.shape(head.sliders)
    if request.pixels:
        files[f"{PORTRAITS}/{head.id}.jpg"] = jpeg(renderer.portrait(vertices, request.pixels))
    if request.meshes:
        encoded = encode(renderer.model.asset(vertices), f"{MESHES}/{head.id}.{request.meshes}")
        files |= {path.as_posix(): data for path, data in encoded.items()}
    return {name: files[name] for name in request.recipes(head)}
