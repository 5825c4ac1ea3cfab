"""The JSON file of landmarks, which users may correct and give back."""

import difflib
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.face.landmarks.points import NAMES, Face
from mien.io.files import PathLike
from mien.io.tables.cells import key_of
from mien.io.tables.json_file import read_json

VERSION = 2  # it adds `other_faces`; a file with one face is written as version 1, which every release reads
FEWEST = 4


def describe(face: Face, *others: Face) -> dict[str, Any]:
    """The content of a landmark file."""
    if not others:
        return {"version": 1, **_entry(face)}
    return {"version": VERSION, **_entry(face), "other_faces": list(map(_entry, others))}


def _entry(face: Face) -> dict[str, Any]:
    digits = 5 - int(np.floor(np.log10(face.eye_distance)))
    return {
        "confidence": round(face.confidence, 3),
        "eye_distance": round(face.eye_distance, digits),
        "landmarks": {name: point.round(digits).tolist() for name, point in face.landmarks.items()},
    }


def encode_landmarks(*faces: Face) -> bytes:
    """One point to a line, for editing by hand."""
    text = json.dumps(describe(*faces), indent=2)
    return re.sub(r"\[\s+(\S+)\s+(\S+)\s+(\S+)\s+\]", r"[\1 \2 \3]", text + "\n").encode()


def read_landmarks(source: Mapping[str, Any] | PathLike) -> list[dict[str, Array]]:
    """Each face's checked points by name, from a file or a mapping. Points set to null are left out."""
    content = source if isinstance(source, Mapping) else read_json(source, key=key_of)
    header = content if isinstance(content, Mapping) else {}
    if str(version := header.get("version", 1)) not in ("1", "2", "1.0", "2.0"):
        raise InputError(f"has format version {version!r}; upgrade mien to read it")
    if not isinstance(others := header.get("other_faces") or [], list):
        raise InputError('other_faces must be a list, such as [{"landmarks": {"nose_tip": [x, y, z], ...}}]')
    return [_points(entry) for entry in (content, *others)]


def _points(content: object) -> dict[str, Array]:
    entries = content.get("landmarks", content) if isinstance(content, Mapping) else None
    if not isinstance(entries, Mapping):
        raise InputError('holds no landmarks; expected {"landmarks": {"nose_tip": [x, y, z], ...}}')
    points = {}
    for key, value in entries.items():
        name = key_of(key)
        if name not in NAMES:
            (hint,) = difflib.get_close_matches(name, NAMES, 1, 0)
            raise InputError(f"{key!r} is not a landmark; did you mean {hint!r}?")
        if name in points:
            raise InputError(f"{name} is given twice; keep one")
        if value is not None:
            points[name] = _point(name, value)
    if len(points) < FEWEST:
        raise InputError(f"has {len(points)} landmarks; give at least {FEWEST}")
    return points


def _point(name: str, value: Any) -> Array:
    try:
        point = np.array([value[axis] for axis in "xyz"] if isinstance(value, Mapping) else value, float)
    except (KeyError, TypeError, ValueError, OverflowError):
        point = np.zeros(0)
    if point.shape != (3,) or not (np.abs(point) < 1e30).all():
        raise InputError(f"{name} must be three finite numbers, [x, y, z], and is {str(value)[:60]}")
    return point
