"""Images: decoding, encoding and colour."""

import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageOps

from mien.arrays import Array
from mien.errors import InputError

MAX_SIDE = 16_384
FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "GIF", "DDS", "PPM", "PSD", "TGA", "AVIF", "HEIF")

register_heif_opener()  # it decodes a photo upright, and resets the EXIF orientation so that nothing turns it again

# Pillow's own guard would refuse the largest textures that we accept.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_SIDE**2)
logging.getLogger("PIL").addHandler(logging.NullHandler())  # or a damaged TIFF prints a line of its own


class ImageTooLargeError(InputError):
    """An image is over the size limit."""


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    too_large = ImageTooLargeError(f"an image is over the limit of {MAX_SIDE:,} pixels a side; scale it down")
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            if max(image.size) > MAX_SIDE:
                raise too_large
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:  # a caller may raise warnings
        raise too_large from error
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Pillow's readers raise many kinds
        raise InputError("the image is damaged or of an unknown kind; save it as PNG or JPEG") from error


def image_format(data: bytes) -> str:
    """Pillow's name for the format of an encoded image, from its header alone."""
    with _opened(data) as image:
        return "JPEG" if image.format == "MPO" else str(image.format)


def image_size(data: bytes) -> tuple[int, int]:
    """Width and height, from the header alone."""
    with _opened(data) as image:
        return image.size


def decode_image(data: bytes, *, at_most: int = MAX_SIDE) -> Array:
    """(H, W, 4) uint8 RGBA, halved until neither side is longer than `at_most`."""
    with _opened(data) as image:
        size = image.size
        while max(size) > at_most:
            size = max(size[0] // 2, 1), max(size[1] // 2, 1)
        image.draft(image.mode, size)  # a JPEG is then never decoded whole
        pixels = np.array(_eight_bit(image).convert("RGBA"))
    return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def side_within(sizes: Sequence[tuple[int, int]], texels: int) -> int:
    """The longest side, as a power of two, at which images of these sizes have at most so many texels together."""
    side = MAX_SIDE
    while side > 1 and sum(w * h * min(1, side / max(w, h, 1)) ** 2 for w, h in sizes) > texels:
        side //= 2
    return side


def decode_photo(data: bytes, *, at_least: int = MAX_SIDE) -> Array:
    """(H, W, 3) uint8, turned as its EXIF says, over grey. A JPEG may be reduced to `at_least` pixels a side."""
    with _opened(data) as image:
        image.draft(None, (at_least, at_least))
        ImageOps.exif_transpose(image, in_place=True)
        plain = _eight_bit(image)
        if plain.has_transparency_data:
            plain = Image.alpha_composite(Image.new("RGBA", plain.size, "grey"), plain.convert("RGBA"))
        return np.asarray(plain if plain.mode == "RGB" else plain.convert("RGB"))


def exif_orientation(data: bytes) -> object:
    with _opened(data) as image:
        return image.getexif().get(ExifTags.Base.Orientation, 1)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips 16-bit grey, and makes floats from 0 to 1 black."""
    if image.mode == "F":
        values = np.nan_to_num(np.asarray(image))
        return Image.fromarray(to_bytes(values / 255 if values.max() > 2 else values))
    if image.mode.startswith("I"):
        return Image.fromarray((np.clip(np.asarray(image), 0, 65535) >> 8).astype(np.uint8))
    return image


def encode_image(pixels: Array, format: str = "PNG", **options: Any) -> bytes:
    """Encode (H, W), (H, W, 3) or (H, W, 4) uint8 pixels, or floats from 0 to 1."""
    buffer = io.BytesIO()
    Image.fromarray(pixels if pixels.dtype == np.uint8 else to_bytes(pixels)).save(buffer, format, **options)
    return buffer.getvalue()


def look_up(image: Array, x: Array, y: Array) -> Array:
    """Bilinear values of a repeating float32 image at (N,) positions; pixel centres lie on integers."""
    places = np.resize(np.c_[x, y].astype(np.float32), (len(x) // 4096 + 1, 4096, 2))  # OpenCV wants a picture
    found = cv2.remap(image, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return found.reshape(-1, *image.shape[2:])[: len(x)]


def shrunk(image: Array, size: tuple[int, int]) -> Array:
    """At another width and height, each pixel the mean of those under it."""
    return image if image.shape[1::-1] == size else cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def filled(image: Array, known: Array) -> Array:
    """Inpaint an (H, W, C) uint8 or float32 image: the copy continues the `known` pixels smoothly over the rest."""
    result, (height, width) = image.copy(), known.shape
    if known.any() and not known.all():
        half, mask = ((width + 1) // 2, (height + 1) // 2), known.astype(np.uint8)
        share = shrunk(mask.astype(np.float32), half)
        sums = shrunk(cv2.copyTo(image, mask).astype(np.float32), half)
        coarse = filled(sums / np.maximum(share, 1e-9)[..., None], share > 1e-4)
        coarse = coarse if image.dtype == np.float32 else cv2.convertScaleAbs(coarse)
        cv2.copyTo(cv2.resize(coarse, (width, height)), 1 - mask, result)
        # The first ring is blended into what is known when sampled, so it must be as sharp as its neighbours.
        y, x = np.nonzero(cv2.dilate(mask, np.ones((3, 3), np.uint8)) > mask)
        down, across = np.indices((3, 3)).reshape(2, 9, 1) - 1
        around = np.clip(y + down, 0, height - 1), np.clip(x + across, 0, width - 1)
        shares = known[around] / np.float32(4) ** (down**2 + across**2)
        means = np.einsum("kn,knc->nc", shares / shares.sum(axis=0), image[around])
        result[y, x] = means if image.dtype == np.float32 else np.round(means)
    return result


def to_bytes(values: Array) -> Array:
    return (np.clip(values, 0, 1) * 255 + 0.5).astype(np.uint8)


def to_linear(srgb: Array) -> Array:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((np.maximum(srgb, 0) + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: Array) -> Array:
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055)


def heat_colours(values: Array) -> Array:
    """(..., 3) sRGB floats of the magma scale for values from 0 to 1; lightness rises with the value."""
    scale = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_MAGMA).reshape(256, 3)[:, ::-1]
    return (scale / 255)[to_bytes(values)]
