"""Files that an asset refers to: material libraries, textures and buffers. They are only read from disk."""

import os
import re
from pathlib import Path

from mien.asset.formats.ktx2 import KTX2_SIGNATURE, ktx2_sides
from mien.errors import InputError, warn
from mien.io.files import read_bytes
from mien.io.images import ImageTooLargeError, decode_image, encode_image, image_format, image_size

_DEEPEST = 32  # only this many of the last folders in a path are tried


def find_linked(folder: Path, reference: str) -> Path | None:
    """Find a file by a path from another machine, which may have other slashes, letter case or leading folders."""
    reference = reference.strip().strip('"').replace("\\", "/")
    pieces = [piece for piece in reference.split("/") if piece][-_DEEPEST:]
    try:
        if not reference.startswith("//") and (folder / reference).is_file():  # //host/... is a network share
            return folder / reference
        endings = [pieces[start:] for start in range(len(pieces))] + [["textures", *pieces[-1:]]]
        return next(filter(None, (_descend(folder, ending) for ending in endings)), None)
    except (OSError, ValueError):  # no file can have this name
        return None


def _descend(path: Path, pieces: list[str]) -> Path | None:
    for piece in pieces:
        if piece != "..":
            names, wanted = os.listdir(path) if path.is_dir() else [], piece.casefold()  # noqa: PTH208 (far faster)
            piece = min((name for name in names if name.casefold() == wanted), default="")
        if not piece:
            return None
        path /= piece
    return path if path.is_file() else None


def read_texture(owner: Path, reference: str, sources: list[Path]) -> bytes | None:
    """Read an image that `owner` names, and add its path to `sources`. If that fails, warn and return None."""
    path = find_linked(owner.parent, reference)
    if path is None:
        warn(f"{owner}: texture {reference[:200]!r} is missing; going on without it")
        return None
    sources.append(path)
    try:
        data = read_bytes(path)
    except InputError as error:
        warn(f"{error}; going on without this texture")
        return None
    return checked_texture(data, str(path))


def checked_texture(data: bytes, name: str) -> bytes | None:
    """Return `data` in a format that glTF can hold. If it is not an image, warn and return None."""
    if data.startswith(KTX2_SIGNATURE):
        return data
    try:
        return data if image_format(data) in ("PNG", "JPEG", "WEBP") else encode_image(decode_image(data))
    except ImageTooLargeError:
        raise
    except InputError:
        warn(f"{name}: not a readable image; going on without this texture")
        return None


def image_type(data: bytes) -> str:
    """The MIME subtype, and file ending, of a texture."""
    return "ktx2" if data.startswith(KTX2_SIGNATURE) else image_format(data).lower()


def texture_sides(data: bytes) -> tuple[int, int]:
    """A texture's width and height, from its header."""
    return ktx2_sides(data) if data.startswith(KTX2_SIGNATURE) else image_size(data)


def texture_path(owner: Path, index: int | str, data: bytes) -> Path:
    """Where a texture goes when it is written beside `owner`."""
    return owner.with_name(f"{plain_name(owner.stem)}_{index}.{image_type(data).replace('jpeg', 'jpg')}")


def plain_name(name: str) -> str:
    """A name that is safe in a path and as one word of a text format."""
    return re.sub(r"[^\w.-]+", "_", name)[:120]
