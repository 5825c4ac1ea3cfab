"""A folder's heads: their portraits, and their features if it has them."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

from mien.arrays import Array
from mien.curate.acceptability.features import read_features
from mien.errors import InputError, about
from mien.io.files import files_in, read_bytes
from mien.io.images import decode_image

MEDIA_TYPES = {".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".png": "image/png", ".webp": "image/webp"}


@dataclass(frozen=True)
class Heads:
    portraits: dict[str, Path]  # by id, in a shuffled order
    values: Array | None  # (N, D), in the same order

    def digest(self, head: str, *, decode: bool = False) -> str:
        """Return a hash of a portrait's file. `decode` also checks that the picture can be decoded."""
        data = read_bytes(self.portraits[head])
        if decode:
            with about(self.portraits[head]):
                decode_image(data)
        return hashlib.sha256(data).hexdigest()[:32]


def open_heads(folder: Path, seed: int) -> Heads:
    """Read a folder's heads in a shuffled order.

    It depends only on the seed and the ids, so adding heads does not reorder the others.
    """
    with about(folder):
        if not folder.is_dir():
            raise InputError("is a file; name its folder" if folder.exists() else "no such folder")
        portraits = _portraits(folder / "portraits" if (folder / "portraits").is_dir() else folder)
    table = folder / "heads.csv"
    features = read_features(table) if table.exists() else None
    rows = {head: row for row, head in enumerate(features.ids if features else portraits)}
    ids = sorted(rows.keys() & portraits.keys(), key=lambda head: hashlib.sha256(f"{seed} {head}".encode()).digest())
    if not ids:
        with about(table):
            raise InputError(f"none of its ids has a portrait; name them like portraits/{next(iter(rows))}.jpg")
    for some, lacking in ((rows, "heads without a portrait"), (portraits, "portraits without a row in heads.csv")):
        if left := sorted(some.keys() - set(ids)):
            logging.getLogger("mien").warning("warning: left out %s: %d, such as %r", lacking, len(left), left[0])
    return Heads({head: portraits[head] for head in ids}, features.values[[rows[h] for h in ids]] if features else None)


def _portraits(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in files_in(folder, MEDIA_TYPES, deep=False):
        head = path.stem.encode(errors="backslashreplace").decode()
        if found.setdefault(head, path) != path:
            raise InputError(f"has two portraits of one head, {found[head].name} and {path.name}; keep one")
    if not found:
        raise InputError("has no portraits/ID.jpg or .png; make some with `mien curate generate`, or add your own")
    return found
