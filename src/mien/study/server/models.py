"""Encodes meshes and splats for study/server/stimuli.js, at full detail and without any names.

A model is a 32-bit length followed by that many bytes of zlib data, so padding may follow it. The data hold a 32-bit
length, a JSON header, and the arrays and RGBA textures that the header lists. A texture is XORed with the reference's
texture of the same number and size, so the texels that did not change compress to almost nothing.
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
    """Encodes a scene's models, after transforming them by the 4×4 matrix `from_world`."""

    def __init__(self, from_world: Array, reference: Asset | Splats | None) -> None:
        self._from_world = from_world
        self._textures: Sequence[Array] = ()
        self.reference = b""
        if reference is not None:
            header, arrays, self._textures = self._parts(reference)
            self.reference = _encoded(header, arrays, self._textures)
            # Stimuli are padded to this size, so that a file's length does not identify it. It is enough for any model
            # that differs from the reference in one place.
            self.padded_size = (
                sum(array.nbytes for array in arrays.values()) + sum(t.nbytes for t in self._textures) // 16
            )

    def pack(self, model: Asset | Splats) -> bytes:
        header, arrays, textures = self._parts(model)
        for number, theirs in enumerate(self._textures[: len(textures)]):
            if theirs.shape == textures[number].shape:
                textures[number] = textures[number] ^ theirs
        return _encoded(header, arrays, textures)

    def _parts(self, model: Asset | Splats) -> tuple[Json, dict[str, Array], list[Array]]:
        if isinstance(model, Splats):
            return {"harmonics": model.harmonics.shape[1]}, splat_arrays(model.moved(self._from_world)), []
        surface = flatten(model).moved(self._from_world)
        images = {None: WHITE, **mesh_images(surface, MAX_TEXTURE)}
        pieces = mesh_pieces(surface, {image: number for number, image in enumerate(images)})
        return {"pieces": pieces}, mesh_arrays(surface), list(images.values())


def stage_for(centre: Sequence[float] = HEAD_CENTRE, width: float = HEAD_WIDTH) -> Json:
    """Return the camera framing and the light. The defaults suit a head in the face's coordinate frame."""
    return {"framing": {"centre": centre, "width": width, "depth": 4 * width}, "light": asdict(STUDY_LIGHT)}


def _encoded(header: Json, arrays: Mapping[str, Array], textures: Sequence[Array]) -> bytes:
    sizes = {"arrays": {name: a.nbytes for name, a in arrays.items()}, "textures": [t.shape[1::-1] for t in textures]}
    chunks = (
        _length_prefixed(json.dumps(header | sizes).encode()),
        *(a.tobytes() for a in (*arrays.values(), *textures)),
    )
    return _length_prefixed(zlib.compress(b"".join(chunks), 1))


def _length_prefixed(data: bytes) -> bytes:
    return len(data).to_bytes(4, "little") + data
