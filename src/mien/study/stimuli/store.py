"""A folder of stimuli: its manifest, its copy of the source, and one file for each change."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.formats.gltf.read import read_gltf
from mien.asset.model import Json
from mien.errors import InputError, OutputError, about
from mien.io.files import PathLike, read_bytes, read_text
from mien.io.images import decode_image
from mien.io.outputs.folder import OutputFolder, output_folder
from mien.study.analysis.codes import DISTORTIONS
from mien.study.stimuli.change import Change, applied
from mien.study.stimuli.change_file import unpack

MANIFEST, SOURCE, SHEET, ANSWERS = "manifest.json", "source.glb", "sheet.jpg", "study.sqlite"
FORMAT, VERSION = "mien stimuli", 1
_WORD = r"[a-z0-9_-]+"
_OWN_FILE = re.compile(rf"source\.glb|sheet\.jpg|changes/{_WORD}\.npz")


@dataclass(frozen=True)
class Stimulus:
    id: str  # such as "eye_left-noise-2"
    part: str  # FaceMap's code, the same for both sides: m0 to r18, or p0 and on for random points
    landmark: str  # such as "eye_left"; for a random point, its code
    side: str  # "left", "right" or ""
    distortion: str  # jpg, resample, simp, smooth or noise
    level: int

    @property
    def file(self) -> str:
        return f"changes/{self.id}.npz"


class Stimuli:
    """The stimuli in a folder. Its methods may be called from many threads at once."""

    def __init__(self, folder: Path, manifest: Json) -> None:
        self.folder = folder
        with about(folder / MANIFEST), _well_formed():
            self.name = str(manifest["name"])
            self.from_world: Array = np.array(manifest["from_world"], float).reshape(4, 4)
            self.radius = float(manifest["radius"])  # of every ball, in world units
            self.centres = {name: np.array(point, float).reshape(3) for name, point in manifest["centres"].items()}
            self.entries: Sequence[Stimulus] = tuple(map(_entry, manifest["stimuli"]))
            self._digests = {name: manifest["files"][name] for name in (SOURCE, *(e.file for e in self.entries))}
            if len(self._digests) != len(self.entries) + 1 or not np.isfinite(self.from_world).all():
                raise ValueError
        self.source = read_source(folder, self._read(SOURCE))
        self._pixels = cache(decode_image)
        for entry in self.entries:  # so that a damaged folder fails now, and not in front of an observer
            self._read(entry.file)

    def change(self, entry: Stimulus) -> Change:
        """What differs from the source."""
        with about(self.folder / entry.file):
            return unpack(self._read(entry.file), self.source)

    def asset(self, entry: Stimulus) -> Asset:
        """The whole distorted head."""
        return applied(self.source, self.change(entry), self._pixels)

    def _read(self, name: str) -> bytes:
        with about(self.folder / name):
            if digest(data := read_bytes(self.folder / name)) != self._digests.get(name):
                raise InputError("has changed since the stimuli were made; restore it, or make them in a new folder")
        return data


def open_stimuli(folder: PathLike) -> Stimuli:
    """Open a folder of stimuli.

    Parameters
    ----------
    folder : path
        A folder that `distort` wrote.

    Returns
    -------
    Stimuli
        Its `entries` list the stimuli, and `asset(entry)` gives one as a complete head.

    Raises
    ------
    InputError
        If a file is missing, has been altered, or comes from a later release.
    """
    return Stimuli(Path(folder), _read_manifest(Path(folder)))


def read_source(folder: Path, data: bytes) -> Asset:
    with about(folder / SOURCE):
        return replace(read_gltf(folder / SOURCE, data), sources=(folder / SOURCE,))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@contextmanager
def _well_formed() -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError("is not a manifest of stimuli; make them with `mien study distort`") from error


def _read_manifest(folder: Path) -> Json:
    with about(folder):
        if not os.path.lexists(folder / MANIFEST):
            raise InputError(f"has no {MANIFEST}; make stimuli with `mien study distort`")
    with about(folder / MANIFEST), _well_formed():
        manifest = json.loads(read_text(folder / MANIFEST))
        if manifest["format"] != FORMAT:
            raise ValueError
        if manifest["version"] != VERSION:
            raise InputError(f"has format version {manifest['version']!r}; upgrade mien to read it")
        if not all(map(_OWN_FILE.fullmatch, manifest["files"].keys())):
            raise ValueError
    return manifest


def _entry(row: Json) -> Stimulus:
    entry = Stimulus(**{field.name: row[field.name] for field in fields(Stimulus)})
    named = all(re.fullmatch(_WORD, word) for word in (entry.id, entry.part, entry.landmark))
    known = entry.side in ("left", "right", "") and entry.distortion in DISTORTIONS and type(entry.level) is int
    if not (named and known):
        raise ValueError
    return entry


@contextmanager
def stimuli_folder(path: Path, inputs: Sequence[Path]) -> Iterator[OutputFolder]:
    """Own a folder for new stimuli. Raises `OutputError` if those in it have answers."""
    with about(path):
        if os.path.lexists(path / ANSWERS):
            raise OutputError(f"holds answers ({ANSWERS}), which belong to its stimuli; choose another folder")
    earlier = {}
    with suppress(InputError):
        earlier = {**_read_manifest(path)["files"], MANIFEST: digest(read_bytes(path / MANIFEST))}
    with output_folder(path, inputs=inputs, earlier=earlier) as folder:
        folder.check(filter(_OWN_FILE.fullmatch, folder.ours))  # none of those to be removed may be an input
        yield folder


def write_stimuli(folder: OutputFolder, facts: Json, files: Mapping[str, bytes], others: Mapping[Path, bytes]) -> None:
    """Write `files`, their manifest and `others`, all or none, and then remove what is left of earlier stimuli."""
    manifest = {"format": FORMAT, "version": VERSION, **facts, "files": {k: digest(v) for k, v in files.items()}}
    folder.write({**files, MANIFEST: json.dumps(manifest, indent=1).encode() + b"\n"}, others=others)
    folder.remove(name for name in folder.ours if _OWN_FILE.fullmatch(name) and name not in files)
