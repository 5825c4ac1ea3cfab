"""Files that an asset refers to: material libraries, textures and buffers. They are only read from disk."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from mien.asset.formats.ktx2 import KTX2_SIGNATURE, ktx2_sides
from mien.asset.formats.root import HOW_TO_WIDEN, Root
from mien.errors import InputError, warn
from mien.io.files import read_bytes
from mien.io.images import ImageTooLargeError, decode_image, encode_image, image_format, image_size

_DEEPEST = 32  # only this many of the last folders in a path are tried
_FILE_URI = re.compile(
    r"^file:(//(localhost)?(?=/))?(/(?=[a-z]:))?", re.IGNORECASE
)  # what precedes the path (RFC 8089)
_TEXTURE_FOLDERS = ("textures", "Textures", "TEXTURES")


def find_linked(folder: Path, reference: str, root: Root | None = None) -> Path | None:
    """Find a file by a path from another machine, which may have other slashes, letter case or leading folders.

    Without a `root` the file may lie anywhere, which suits only a path that the user wrote.
    """
    try:
        return next((path for path in _matches(folder, reference) if root is None or root.allows(path)), None)
    except (OSError, ValueError):  # no file can have this name
        return None


def _matches(folder: Path, reference: str) -> Iterator[Path]:
    reference = _FILE_URI.sub("", reference.strip().strip('"').replace("\\", "/"))
    if not reference.startswith("//") and (folder / reference).is_file():  # //host/... is a network share
        yield folder / reference
    pieces = [piece for piece in reference.split("/") if piece][-_DEEPEST:]
    endings = [pieces[start:] for start in range(len(pieces))] + [["textures", *pieces[-1:]]]
    yield from filter(None, (_descend(folder, ending) for ending in endings))


def _descend(path: Path, pieces: list[str]) -> Path | None:
    for piece in pieces:
        if piece != "..":
            names, wanted = os.listdir(path) if path.is_dir() else [], piece.casefold()  # noqa: PTH208 (far faster)
            piece = min((name for name in names if name.casefold() == wanted), default="")
        if not piece:
            return None
        path /= piece
    return path if path.is_file() else None


def warn_unread(owner: Path, what: str, root: Root, found: Path | None) -> None:
    """Warn if the search for `what` under `root` found nothing, or had to pass over the file that `owner` names."""
    if root.refused:
        outcome = f"{found} is read in its place" if found else "it is left out"
        warn(f"{owner}: {what} lies outside the asset's folder, so {outcome}; {HOW_TO_WIDEN}")
    elif found is None:
        warn(f"{owner}: {what} is missing; going on without it")


def read_texture(owner: Path, reference: str, sources: list[Path]) -> bytes | None:
    """Read an image that `owner` names, and add its path to `sources`. If that fails, warn and return None.

    The image must lie under the folder of the asset, which is the first source, or in a `textures` folder beside it.
    """
    folder = sources[0].parent.resolve()
    root = Root(folder, beside=(folder.parent / name for name in _TEXTURE_FOLDERS))
    path = find_linked(owner.parent, reference, root)
    warn_unread(owner, f"texture {reference[:200]!r}", root, path)
    if path is None:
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


@cache
def blank_image() -> bytes:
    """One white pixel, which holds the place of an image that is left out."""
    return encode_image(np.ones((1, 1, 3)))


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
