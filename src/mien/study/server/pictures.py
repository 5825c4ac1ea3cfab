"""Re-encodes pictures so that only their pixels reach the observer."""

import io

import numpy as np
from PIL import Image, ImageCms, ImageOps

from mien.errors import warn
from mien.io.images import decode_image, encode_image

ENDINGS = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".ppm", ".pgm", ".tga", ".heic", ".heif")


def bare_picture(data: bytes) -> bytes:
    """Return the picture as an upright sRGB PNG without metadata."""
    picture = Image.fromarray(decode_image(data))
    with Image.open(io.BytesIO(data)) as original:
        picture.info["exif"] = original.getexif().tobytes()
        profile = original.info.get("icc_profile") if original.mode in ("RGB", "RGBA", "P") else None
    picture = ImageOps.exif_transpose(picture)
    if profile:
        try:
            ImageCms.profileToProfile(picture, io.BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True)
        except ImageCms.PyCMSError:
            warn("a picture's colour profile is damaged; taking its colours as sRGB")
    return encode_image(np.asarray(picture), compress_level=1)
