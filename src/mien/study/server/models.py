"""Meshes and splats as study/server/stimuli.js reads them: without names, and at full detail.

A model is a 32-bit length and that many bytes of zlib, so padding may follow. Inside are a 32-bit length, a JSON
header, and the arrays and RGBA textures that the header lists. A texture is sent XORed with the reference's of the
same number and size, which costs nothing where the two agree.
"""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, flatten
from mien.asset.splats.model import Splats
from mien.face.landmarks.points import HEAD_CENTRE, HEAD_WIDTH
from mien.render.scene import STUDY_LIGHT
from mien.render.viewer_layout import mesh_arrays, mesh_images, mesh_pieces, splat_arrays
from mien.web.server.store import Json

MEDIA_TYPE = "application/octet-stream"
MAX_TEXTURE = 4096
WHITE = np.full((1, 1, 4), 255, np.uint8)


class Packer:
    """Packs a scene's models in the frame that `from_world` leads to."""

    def __init__(self, from_world: Array, reference: Asset | Splats | None) -> None:
        self._from_world = from_world
        self._textures: Sequence[Array] = ()
        self.reference = b""
        if reference is not None:
            header, arrays, self._textures = self._parts(reference)
            self.reference = _framed(header, arrays, self._textures)
            # Enough for any model that differs from the reference in one place.
            self.room = sum(array.nbytes for array in arrays.values()) + sum(t.nbytes for t in self._textures) // 16

    def pack(self, model: Asset | Splats) -> bytes:
        header, arrays, textures = self._parts(model)
        for number, theirs in enumerate(self._textures[: len(textures)]):
            if theirs.shape == textures[number].shape:
                textures[number] = textures[number] ^ theirs
        return _framed(header, arrays, textures)

    def _parts(self, model: Asset | Splats) -> tuple[Json, dict[str, Array], list[Array]]:
        if isinstance(model, Splats):
            return {"harmonics": model.harmonics.shape[1]}, splat_arrays(model.moved(self._from_world)), []
        surface = flatten(model).moved(self._from_world)
        images = {None: WHITE, **mesh_images(surface, MAX_TEXTURE)}
        pieces = mesh_pieces(surface, {image: number for number, image in enumerate(images)})
        return {"pieces": pieces}, mesh_arrays(surface), list(images.values())


def stage_for(centre: Sequence[float] = HEAD_CENTRE, width: float = HEAD_WIDTH) -> Json:
    """The framing and the light; by default those of a head in the face's frame."""
    return {"framing": {"centre": centre, "width": width, "depth": 4 * width}, "light": asdict(STUDY_LIGHT)}


def _framed(header: Json, arrays: Mapping[str, Array], textures: Sequence[Array]) -> bytes:
    sizes = {"arrays": {name: a.nbytes for name, a in arrays.items()}, "textures": [t.shape[1::-1] for t in textures]}
    chunks = _counted(json.dumps(header | sizes).encode()), *(a.tobytes() for a in (*arrays.values(), *textures))
    return _counted(zlib.compress(b"".join(chunks), 1))


def _counted(data: bytes) -> bytes:
    return len(data).to_bytes(4, "little") + data
