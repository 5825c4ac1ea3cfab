"""Turns a folder of pictures, videos or models into conditions.

Each file is copied without its name and metadata, and padded to a common size, so that observers cannot identify it.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, flatten, load
from mien.asset.formats.dispatch import READERS
from mien.asset.formats.splats.formats import FORMATS, holds_splats, load_splats
from mien.asset.splats.model import Splats
from mien.errors import InputError, NoFaceError, about, warn
from mien.face.landmarks.detection import face_of
from mien.io.files import files_in, read_bytes
from mien.io.video import tags
from mien.study.server import models, pictures
from mien.study.server.scenes import Condition, Scene
from mien.web.server.site import Medium
from mien.web.server.store import Json

REFERENCE = "reference"
MAX_CONDITIONS = 5000
KINDS = {
    **dict.fromkeys(pictures.ENDINGS, "picture"),
    **dict.fromkeys(tags.MEDIA_TYPES, "video"),
    **dict.fromkeys((*READERS, *FORMATS), "model"),
}

Models = Mapping[Path, Asset | Splats]


def plain_scenes(folder: Path, scratch: Path) -> list[Scene]:
    """Return one scene for the folder's own files, and one for each sub-folder. The copies go into `scratch`."""
    places = [folder, *(path for path in _listed(folder) if path.is_dir())]
    files = {place: files_in(place, KINDS, deep=False) for place in places}
    if sum(map(len, files.values())) > MAX_CONDITIONS:
        raise InputError(f"holds over {MAX_CONDITIONS:,} conditions, which is the limit; split the study")
    scenes, linked = [], set[Path]()
    for number, place in enumerate(sorted(places, key=lambda p: all(_kind(f) != "model" for f in files[p]))):
        loaded = {p: load_splats(p) if holds_splats(p) else load(p) for p in files[place] if _kind(p) == "model"}
        linked |= {source.resolve() for model in loaded.values() for source in model.sources[1:]}
        if shown := [path for path in files[place] if path.resolve() not in linked]:
            with about(place):
                name = "main" if place == folder else _text(place.name)
                scenes.append(_scene(name, shown, loaded, scratch / str(number)))
    if not scenes:
        raise InputError("holds no pictures, videos, meshes or splats, and is not a folder from `mien study distort`")
    if len({scene.name for scene in scenes}) < len(scenes):
        raise InputError("its own files form the scene 'main', and a sub-folder has that name too; rename it")
    return sorted(scenes, key=lambda scene: scene.name)


def _listed(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _kind(path: Path) -> str:
    return KINDS[path.suffix.lower()]


def _text(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _scene(name: str, files: Sequence[Path], loaded: Models, scratch: Path) -> Scene:
    kind = _kind(files[0])
    if other := next((path for path in files if _kind(path) != kind), None):
        raise InputError(f"mixes {kind}s ({files[0].name}) and {_kind(other)}s ({other.name}); keep one kind")
    reference, *more = [path for path in files if path.stem.lower() == REFERENCE] or (None,)
    if more:
        raise InputError(f"has more than one file named {REFERENCE}; keep one")
    scratch.mkdir()
    copies = {path: scratch / str(number) for number, path in enumerate(files)}
    stage, packed = Json(), b""
    if kind == "model":
        stage, packed = _copy_models(loaded, reference, copies)
    else:
        (_copy_pictures if kind == "picture" else _copy_videos)(copies)
    size = max(copy.stat().st_size for copy in copies.values())
    stems = Counter(path.stem for path in files)
    conditions = {}
    for path, copy in copies.items():
        os.truncate(copy, size)
        label = REFERENCE if path == reference else _text(path.stem if stems[path.stem] == 1 else path.name)
        media_type = {"picture": "image/png", "model": models.MEDIA_TYPE}.get(kind)
        source = partial(Medium, copy, media_type or tags.MEDIA_TYPES[path.suffix.lower()])
        digest = _digest(loaded[path].sources if path in loaded else [path])
        conditions[path] = Condition({"condition": label}, {"": source}, digest, is_reference=path == reference)
    between = conditions[reference].sides[""] if reference else None
    return Scene(
        name, kind, [*conditions.values()], partial(Medium, packed, models.MEDIA_TYPE) if packed else between, stage
    )


def _copy_pictures(copies: Mapping[Path, Path]) -> None:
    for path, copy in copies.items():
        with about(path):
            copy.write_bytes(pictures.bare_picture(read_bytes(path)))


def _copy_videos(copies: Mapping[Path, Path]) -> None:
    size = 16 + max(path.stat().st_size for path in copies)
    for path, copy in copies.items():
        with about(path):
            tags.copy_without_tags(path, copy, size)


def _copy_models(loaded: Models, reference: Path | None, copies: Mapping[Path, Path]) -> tuple[Json, bytes]:
    """Write the copies, and return the stage and the encoded reference, if any.

    All models are assumed to share one coordinate system.
    """
    from_world, stage = _framing([loaded[reference], *loaded.values()] if reference else list(loaded.values()))
    packer = models.Packer(from_world, loaded[reference] if reference else None)
    for path, copy in copies.items():
        copy.write_bytes(packer.pack(loaded[path]))
    return stage, packer.reference


def _framing(shown: Sequence[Asset | Splats]) -> tuple[Array, Json]:
    """Frame the view on the first mesh's face.

    Without a face, frame the first mesh, or else most of the first splats.
    """
    if mesh := next((model for model in shown if isinstance(model, Asset)), None):
        try:
            return face_of(flatten(mesh)).from_world, models.stage_for()
        except NoFaceError:
            warn(f"{mesh.file}: no face found; showing it whole, from +Z")
    points, strays = (flatten(mesh).positions, 0.0) if mesh else (shown[0].positions, 0.01)  # type: ignore[union-attr]
    low, high = np.quantile(points, [strays, 1 - strays], axis=0)
    width = 1.15 * max(np.hypot(*(high - low)[::2]), (high - low)[1]) or 1
    from_world = np.diag([1 / width] * 3 + [1])
    from_world[:3, 3] = -(low + high) / 2 / width
    return from_world, models.stage_for((0, 0, 0), 1)


def _digest(files: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
