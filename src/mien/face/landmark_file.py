"""The JSON file of landmarks, which users may correct and give back."""

import difflib
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.face.points import NAMES, Face
from mien.files import PathLike
from mien.tables.cells import key_of
from mien.tables.json_file import read_json

VERSION = 1
FEWEST = 4


def describe(face: Face) -> dict[str, Any]:
    """The content of a landmark file."""
    digits = 5 - int(np.floor(np.log10(face.eye_distance)))
    return {
        "version": VERSION,
        "confidence": round(face.confidence, 3),
        "eye_distance": round(face.eye_distance, digits),
        "landmarks": {name: point.round(digits).tolist() for name, point in face.landmarks.items()},
    }


def encode_landmarks(face: Face) -> bytes:
    """One point to a line, for editing by hand."""
    text = json.dumps(describe(face), indent=2)
    return re.sub(r"\[\s+(\S+)\s+(\S+)\s+(\S+)\s+\]", r"[\1 \2 \3]", text + "\n").encode()


def read_landmarks(source: Mapping[str, Any] | PathLike) -> dict[str, Array]:
    """Checked points by name, from a file or a mapping. Points set to null are left out."""
    content = source if isinstance(source, Mapping) else read_json(source, key=key_of)
    entries = content.get("landmarks", content) if isinstance(content, Mapping) else None
    if not isinstance(entries, Mapping):
        raise InputError('holds no landmarks; expected {"landmarks": {"nose_tip": [x, y, z], ...}}')
    if content.get("version", VERSION) not in (VERSION, str(VERSION)):
        raise InputError(f"has format version {content['version']!r}; upgrade mien to read it")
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
