"""KTX2 textures, which hold Basis Universal's ETC1S or UASTC blocks."""

from functools import lru_cache

from mien.errors import warn
from mien.io.images import MAX_SIDE, encode_image

KTX2_SIGNATURE = b"\xabKTX 20\xbb\r\n\x1a\n"


def ktx2_sides(data: bytes) -> tuple[int, int]:
    """The width and height, from the header."""
    return int.from_bytes(data[20:24], "little"), int.from_bytes(data[24:28], "little")


@lru_cache(maxsize=32)  # each pose of each LOD asks for the same images
def ktx2_as_png(data: bytes) -> bytes | None:
    """The largest mip level as a PNG. If it cannot be decoded, there is a warning and the result is None."""
    try:
        import opengl_basisu
    except ImportError:
        warn("opengl-basisu is not installed, so KTX2 textures are not drawn")
        return None
    if max(ktx2_sides(data)) > MAX_SIDE:
        warn(f"a KTX2 texture is over the limit of {MAX_SIDE:,} pixels a side; drawing without it")
        return None
    try:
        return encode_image(opengl_basisu.Texture(data).transcode("rgba8").data, compress_level=1)
    except opengl_basisu.BasisuError:
        warn("a KTX2 texture is damaged or does not hold Basis Universal blocks; drawing without it")
        return None
