"""Turns a folder from `distort` into FaceMap's conditions. A stimulus is encoded only when a page asks for it."""

from collections import defaultdict
from functools import lru_cache, partial
from pathlib import Path

from mien.io.files import read_bytes
from mien.study.analysis.codes import REFERENCE
from mien.study.server.models import MEDIA_TYPE, Packer, stage_for
from mien.study.server.scenes import Condition, Scene
from mien.study.stimuli import Stimulus, open_stimuli
from mien.study.stimuli.store import SOURCE, digest
from mien.web.server.site import Medium

COPIES = 5  # the reference counts as this many conditions, so it is shown more often: its score anchors all the others
LABELS = ("part", "distortion", "level")


def distorted_scene(folder: Path) -> Scene:
    stimuli = open_stimuli(folder)
    packer = Packer(stimuli.from_world, stimuli.source)

    @lru_cache(maxsize=32)
    def packed(entry: Stimulus | None) -> bytes:
        return packer.pack(stimuli.asset(entry) if entry else stimuli.source)

    def medium(entry: Stimulus | None) -> Medium:
        data = packed(entry)
        return Medium(data + bytes(-len(data) % packer.padded_size), MEDIA_TYPE)

    groups: dict[tuple[str, str, int], list[Stimulus]] = defaultdict(list)
    for entry in stimuli.entries:
        groups[entry.part, entry.distortion, entry.level].append(entry)
    conditions = [
        Condition(
            dict(zip(LABELS, values, strict=True)),
            {entry.side: partial(medium, entry) for entry in entries},
            digest(b"".join(read_bytes(folder / entry.file) for entry in entries)),
            is_obvious=values[2] == 2,
        )
        for values, entries in groups.items()
    ]
    source = digest(read_bytes(folder / SOURCE))
    for copy in range(COPIES):
        labels: dict[str, str | int] = dict(zip(LABELS, (REFERENCE, REFERENCE, copy), strict=True))
        conditions.append(Condition(labels, {"": partial(medium, None)}, source, is_reference=True))
    return Scene(stimuli.name, "model", conditions, partial(Medium, packer.reference, MEDIA_TYPE), stage_for())
