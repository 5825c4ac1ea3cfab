"""A change as an NPZ file: `edit/N/...` and `decal/N/...` arrays, named as the fields of `Edit` and `Decal`."""

import io
import zipfile
import zlib
from collections.abc import Mapping

import numpy as np

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.material import material_of
from mien.errors import InputError
from mien.io.files import MAX_BYTES
from mien.study.stimuli.change import Change, Decal, Edit


def pack(change: Change) -> bytes:
    groups = {
        f"edit/{k}": {"part": e.part, "removed": e.removed, "triangles": e.triangles, **e.vertices}
        for k, e in enumerate(change.edits)
    } | {f"decal/{k}": vars(decal) for k, decal in enumerate(change.decals)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:  # np.savez stores the time, so two runs would differ
        for group, fields in groups.items():
            for name, value in fields.items():
                array, member = np.asarray(value), io.BytesIO()
                np.save(member, array.astype("<i4") if array.dtype.kind == "i" else array, allow_pickle=False)
                archive.writestr(zipfile.ZipInfo(f"{group}/{name}.npy"), member.getvalue(), zipfile.ZIP_DEFLATED, 3)
    return buffer.getvalue()


def unpack(data: bytes, source: Asset) -> Change:
    """Raises `InputError` unless `data` is a change that fits `source`."""
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            _require(sum(member.file_size for member in archive.zip.infolist()) <= MAX_BYTES)
            groups: dict[str, dict[str, dict[str, Array]]] = {"edit": {}, "decal": {}}
            for key in archive.files:
                kind, number, name = key.split("/")
                groups[kind].setdefault(number, {})[name] = archive[key]
        change = Change(
            tuple(_edit(fields, source) for fields in groups["edit"].values()),
            tuple(_decal(fields, source) for fields in groups["decal"].values()),
        )
        _require(bool(change.edits) != bool(change.decals) and len({e.part for e in change.edits}) == len(change.edits))
    except (ValueError, KeyError, TypeError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError("is not a stimulus of this head; make the stimuli again") from error
    return change


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _numbers(values: Array, dimensions: int, count: int) -> Array:
    _require(values.dtype == np.int32 and values.ndim == dimensions and ((values >= 0) & (values < count)).all())
    return values


def _edit(fields: Mapping[str, Array], source: Asset) -> Edit:
    index = int(_numbers(fields["part"], 0, len(source.parts)))
    part, added = source.parts[index], len(fields["POSITION"])
    vertices = {name: fields[name] for name in part.attributes}
    for name, values in vertices.items():
        _require(values.shape == (added, part.attributes[name].shape[1]))
        _require(values.dtype == np.float32 and np.isfinite(values).all())
    triangles = _numbers(fields["triangles"], 2, len(part.positions) + added)
    _require(triangles.shape[1] == 3)
    return Edit(index, _numbers(fields["removed"], 1, len(part.triangles)), triangles, vertices)


def _decal(fields: Mapping[str, Array], source: Asset) -> Decal:
    index = int(_numbers(fields["part"], 0, len(source.parts)))
    part, box, mask, colours = source.parts[index], fields["box"], fields["mask"], fields["colours"]
    material = material_of(source, part.material)
    _require(material.image and material.uv_name in part.attributes)
    _require(box.dtype == np.int32 and box.shape == (4,))
    _require(mask.dtype == bool and mask.size and mask.shape == (box[3] - box[1], box[2] - box[0]))
    _require(colours.dtype == np.uint8 and colours.shape == (mask.sum(), 3))
    return Decal(index, _numbers(fields["triangles"], 1, len(part.triangles)), box, mask, colours)
