"""Files of many shapes' landmarks: wide and long tables, tpsDig's files, and our JSON."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about, warn
from mien.face.landmarks.landmark_file import VERSION
from mien.io.files import PathLike, read_text
from mien.io.stored import check_version
from mien.io.tables import csv_line
from mien.io.tables.cells import is_missing, is_number, key_of, number_of
from mien.io.tables.json_file import read_json
from mien.io.tables.reading import ENDINGS as TABLES
from mien.io.tables.reading import read_table
from mien.io.tables.sheets import read_sheets
from mien.io.tables.table import ID_COLUMNS, Table
from mien.names import NAMES

AXES = "xyz"
ENDINGS = (".json", ".tps", *TABLES)
_FEWEST = 3
_POINT_COLUMNS = (
    "landmark", "landmarks", "landmark_name", "landmark_id", "landmark_index", "point", "point_id", "keypoint", "lm",
)  # fmt: skip
_SHAPE_COLUMNS = (*ID_COLUMNS, "filename", "photo", "frame", "shape", "face")
_UNIT = re.compile(r"_?[(\[](mm|cm|m|px|pixels?)[)\]]$|_(mm|cm|px)$")
_NUMBERED = re.compile(r"(?P<axis>[xyz])[_.]?(?P<point>\d+)")
_NAMED = (re.compile(r"(?P<point>.+?)[_.]?(?P<axis>[xyz])"), re.compile(r"(?P<axis>[xyz])[_.](?P<point>.+)"))


@dataclass(frozen=True, eq=False)
class LandmarkTable:
    ids: list[str] | None  # None if the file does not name its shapes
    names: tuple[str, ...]  # the names of the points, or their numbers if they have no names
    points: Array  # (N, L, 2 or 3), NaN where a point is missing


def read_landmark_table(path: PathLike, *, pixels: bool = False) -> LandmarkTable:
    """Read every shape of a file. A point that lacks one coordinate counts as missing.

    OpenFace's and tpsDig's files give each point both in space and in the picture, and `pixels` picks the picture.
    """
    with about(path):
        if is_json(path):
            found = _json(read_json(path, key=_point_name))
        elif is_tps(path):
            found = _tps(read_text(path), pixels)
        else:
            table = landmark_rows(path, pixels)
            found = _wide(table, columns) if (columns := _wide_columns(table.names)) else _long(table)
        if not len(found.points) or len(found.names) < _FEWEST:
            raise InputError(f"holds no shapes of {_FEWEST} or more points")
    points = found.points[..., :2] if np.isnan(found.points[..., 2:]).all() else found.points
    return LandmarkTable(found.ids, found.names, np.where(np.isnan(points).any(axis=2, keepdims=True), np.nan, points))


def holds_landmarks(path: PathLike) -> bool:
    """Whether a file is one for `read_landmark_table`, and not a table of other features. Raises if it is neither."""
    with about(path):
        if is_json(path) or is_tps(path):
            return True
        names = landmark_rows(path, pixels=False).names
        return bool(_wide_columns(names) or _long_columns(names))


def joined(files: Mapping[str, LandmarkTable | str]) -> tuple[LandmarkTable, list[str]]:
    """Join the shapes of several files, which must have the same points as the first.

    `files` maps each name to a table, or to the reason why the file failed. Returns the joined table and each shape's
    error, which is "" if there is none. A file that failed gives one empty shape.
    """
    first = next((table for table in files.values() if not isinstance(table, str)), None)
    if first is None:
        raise InputError("{}: {}".format(*next(iter(files.items()))) if files else "there are no files to read")
    ids, points, failures = list[str](), list[Array](), list[str]()
    for file, table in files.items():
        if isinstance(table, str) or not _same_points(table, first):
            ids.append(file)
            points.append(np.full_like(first.points[:1], np.nan))
            failures.append(
                table if isinstance(table, str) else "has other points than the first file; give it in a separate run"
            )
            continue
        count, places = len(table.points), {name: at for at, name in enumerate(table.names)}
        ids += [f"{file}:{label}" for label in table.ids or range(1, count + 1)] if count > 1 else [file]
        points.append(table.points[:, [places[name] for name in first.names]])
        failures += [""] * count
    return LandmarkTable(ids, first.names, np.concatenate(points)), failures


def _same_points(a: LandmarkTable, b: LandmarkTable) -> bool:
    return set(a.names) == set(b.names) and a.points.shape[2] == b.points.shape[2]


def encode_landmark_table(
    table: LandmarkTable, *, more: Mapping[str, Sequence[object]] | None = None, separator: str = ","
) -> bytes:
    """Encode a wide table with seven significant digits. The columns in `more` follow the id."""
    columns = {**({} if table.ids is None else {"id": table.ids}), **(more or {})}
    axes = AXES[: table.points.shape[2]]
    header = [axis + name if name.isdecimal() else f"{name}_{axis}" for name in table.names for axis in axes]
    form = separator.join(["%.7g"] * len(header))
    lines = [csv_line([*columns, *header], separator)]
    for at, shape in enumerate(table.points):
        start = csv_line([*(column[at] for column in columns.values()), ""], separator)[:-2] if columns else b""
        lines.append(start + (form % tuple(shape.ravel().tolist())).replace("nan", "").encode() + b"\r\n")
    return b"".join(lines)


def is_json(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".json"


def is_tps(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".tps" or bool(re.match(r"\s*lm3?\s*=", read_text(path), re.IGNORECASE))


def landmark_rows(path: PathLike, pixels: bool) -> Table:
    """Read a table. OpenFace's pixels (x_0) and millimetres (X_0) differ only in case, which `read_table` ignores."""
    texts = read_sheets(path).values()
    if not any(all(re.search(rf"\b{name}\b", text[: 1 << 16]) for name in ("X_0", "x_0")) for text in texts):
        return read_table(path)
    unwanted = re.compile(r"[XYZ]_\d+" if pixels else r"[xy]_\d+")
    return read_table(path, key=lambda name: "" if unwanted.fullmatch(name) else key_of(name))


def _wide_columns(names: list[str]) -> dict[str, dict[str, str]]:
    """Each point's columns by axis, under the way of naming that finds the most points."""

    def whole(points: dict[str, dict[str, str]]) -> int:
        return sum("x" in axes and "y" in axes for axes in points.values())

    best = max((_matching(names, pattern) for pattern in (_NUMBERED, *_NAMED)), key=whole)
    return best if whole(best) >= _FEWEST else {}


def _matching(names: list[str], pattern: re.Pattern[str]) -> dict[str, dict[str, str]]:
    points: dict[str, dict[str, str]] = {}
    for name in names:
        if found := pattern.fullmatch(_UNIT.sub("", name)):
            points.setdefault(_point_name(found["point"]), {})[found["axis"]] = name
    # Words such as "sex" and "city" only look like coordinates.
    return {
        point: axes
        for point, axes in points.items()
        if len(axes) > 1 or point.isdecimal() or not re.search(r"[^_.\d][xyz]$", next(iter(axes.values())))
    }


def _point_name(text: str) -> str:
    name = key_of(text.replace(".", "_")).strip("_")
    return str(int(name)) if name.isdecimal() and len(name) < 10 else name


def _in_order(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(
        sorted(names, key=lambda name: (len(name), name)) if all(name.isdecimal() for name in names) else names
    )


def _wide(table: Table, columns: dict[str, dict[str, str]]) -> LandmarkTable:
    names, axes = _in_order(list(columns)), AXES[: 2 + any("z" in axes for axes in columns.values())]
    for name in names:
        if lacking := [axis for axis in axes if axis not in columns[name]]:
            raise InputError(f"has {', '.join(columns[name].values())} but no {lacking[0]} for that point; add it")
    used = [columns[name][axis] for name in names for axis in axes]
    plain = Counter(_UNIT.sub("", name) for name in table.names)
    if twice := [name for name in used if plain[_UNIT.sub("", name)] > 1]:
        raise InputError(f"has {twice[0]} in another unit too; keep the columns of one")
    points = table.matrix(used, missing=True).reshape(len(table), len(names), len(axes))
    if "success" in table.names:  # OpenFace writes numbers even for a frame in which it lost the face
        points[[cell == "0" for cell in table.column("success")]] = np.nan
    labels = [table.column(name) for name in _SHAPE_COLUMNS if name in table.names]
    if table.names[0] not in used and _could_be_ids(first := table.column(table.names[0])):
        labels.append(first)
    if not labels:
        return LandmarkTable(None, names, points)
    ids = next(filter(_could_be_ids, labels), labels[0])
    kept = [at for at, label in enumerate(ids) if label or not np.isnan(points[at]).all()]
    return LandmarkTable([ids[at] for at in kept], names, points[kept])


def _could_be_ids(cells: Sequence[str]) -> bool:
    return len(set(cells)) == len(cells) and all(cell.isdecimal() or (cell and not is_number(cell)) for cell in cells)


def _long_columns(names: list[str]) -> list[str]:
    plain = {_UNIT.sub("", name): name for name in names}
    return [plain[axis] for axis in AXES if axis in plain] if "x" in plain and "y" in plain else []


def _long(table: Table) -> LandmarkTable:
    if not (axes := _long_columns(table.names)):
        raise InputError("has no landmarks; name the columns x0,y0,x1,... or nose_x,nose_y,... or id,landmark,x,y")
    ids, labels = _long_labels(table, axes)
    rows = {name: at for at, name in enumerate(dict.fromkeys(ids or [""]))}
    places = {name: at for at, name in enumerate(_in_order(list(dict.fromkeys(labels))))}
    points, seen = np.full((len(rows), len(places), len(axes)), np.nan), set()
    values = table.matrix(axes, missing=True)
    for line, shape, label, point in zip(table.lines, ids or [""] * len(table), labels, values, strict=True):
        if not label or (ids and not shape):
            raise InputError(f"line {line} does not name its {'shape' if label else 'landmark'}; fill the cell")
        if (shape, label) in seen:
            raise InputError(f"line {line} gives landmark {label} again; tell the shapes apart in a column named id")
        seen.add((shape, label))
        points[rows[shape], places[label]] = point
    return LandmarkTable(list(rows) if ids else None, tuple(places), points)


def _long_labels(table: Table, axes: list[str]) -> tuple[Sequence[str] | None, list[str]]:
    """Each row's shape, and its landmark."""
    marks = [table.column(name) for name in _POINT_COLUMNS if name in table.names]
    others = [name for name in (*_SHAPE_COLUMNS, "label", "index", *table.names[:1]) if name and name in table.names]
    owners = [table.column(name) for name in dict.fromkeys(others) if name not in (*axes, *_POINT_COLUMNS)]
    serials = [column for column in owners if len(set(column)) == len(column)]
    owners = [column for column in owners if len(set(column)) < len(column)]
    if not marks and (len(owners) > 1 or (serials and not owners)):
        marks = [owners.pop() if owners else serials[0]]
    if marks:
        labels = list(map(_point_name, marks[0]))
        return max(owners, key=lambda ids: len(set(zip(ids, labels, strict=True))), default=None), labels
    counts: Counter[str] = Counter()
    labels = []
    for shape in owners[0] if owners else [""] * len(table):
        labels.append(str(counts[shape]))
        counts[shape] += 1
    if len(set(counts.values())) > 1:
        raise InputError("its shapes differ in their number of rows; add a column named landmark")
    return owners[0] if owners else None, labels


@dataclass
class _Specimen:
    line: int
    count: int
    dimensions: int
    landmarks: list[list[float]] = field(default_factory=list)
    curves: list[list[float]] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)


def _tps(text: str, pixels: bool) -> LandmarkTable:
    """Points of curves follow the landmarks. As in geomorph, SCALE counts only if every specimen has one."""
    specimens = _specimens(text)
    for one in specimens:
        if len(one.landmarks) != one.count:
            raise InputError(f"line {one.line} announces {one.count} landmarks, and {len(one.landmarks)} follow")
        if (one.count, one.dimensions) != (specimens[0].count, specimens[0].dimensions):
            raise InputError(f"line {one.line}: the landmarks are not as many as the first specimen's; mark -1 -1")
    if not (even := len({len(one.curves) for one in specimens}) == 1):
        warn("the curves differ in their number of points, and are left out")
    points = np.array([one.landmarks + one.curves * even for one in specimens], float)
    if points.ndim != 3:
        raise InputError("holds no landmarks")
    points[(points == -1).all(axis=2)] = np.nan  # tpsDig's mark of a missing point
    scales = np.array([_value(one.keys.get("scale", "NA"), one.line) for one in specimens])
    if (scales > 0).all() and not pixels:
        points *= scales[:, None, None]
    elif (scales > 0).any() and not pixels:
        warn("only some specimens have a SCALE, so all stay in pixels")
    labels = [[one.keys.get(key, "") for one in specimens] for key in ("id", "image")]
    # These ids are only tpsDig's counter, so prefer the picture's name.
    if labels[0] == list(map(str, range(len(specimens)))):
        labels.reverse()
    ids = next((column for column in labels if all(column) and len(set(column)) == len(column)), None)
    return LandmarkTable(ids or next(filter(all, labels), None), tuple(map(str, range(1, points.shape[1] + 1))), points)


def _specimens(text: str) -> list[_Specimen]:
    specimens: list[_Specimen] = []
    for line, content in enumerate(text.splitlines(), 1):
        key, is_key, value = (part.strip() for part in content.partition("="))
        if key.lower() in ("lm", "lm3") and value.isdecimal() and len(value) < 10:
            specimens.append(_Specimen(line, int(value), 2 + key.endswith("3")))
        elif (key or is_key) and not specimens:
            raise InputError(f"line {line}: a TPS file starts with LM= and the number of landmarks")
        elif is_key:
            specimens[-1].keys[key.lower()] = value
        elif key and not {"outlines", "variables", "radii"} & (one := specimens[-1]).keys.keys():
            if len(point := [_value(cell, line) for cell in key.split()]) != one.dimensions:
                raise InputError(f"line {line} must hold {one.dimensions} numbers with spaces between them")
            (one.curves if "curves" in one.keys else one.landmarks).append(point)
    return specimens


def _value(cell: str, line: int) -> float:
    return math.nan if is_missing(cell) else _number(cell, line)


def _number(cell: str, line: int) -> float:
    if not is_number(cell):
        raise InputError(f"line {line}: {cell[:40]!r} is not a number")
    return number_of(cell, "," if "," in cell and "." not in cell else ".")


def _json(content: Any) -> LandmarkTable:
    """Read one shape. If all its points are among FaceMap's 32 landmarks, the result has all 32 in their order."""
    if isinstance(content, dict) and str(version := content.pop("version", VERSION)).isdecimal():
        check_version(int(str(version)[:9]), VERSION)
    entries = content.get("landmarks", content) if isinstance(content, dict) else content
    if isinstance(entries, list):
        entries = {str(at): value for at, value in enumerate(entries)}
    given = entries.items() if isinstance(entries, dict) else ()
    points = {name: _json_point(name, value) for name, value in given if value is not None}
    if len(widths := {len(point) for point in points.values()}) != 1:
        raise InputError('expected {"landmarks": {"nose_tip": [x, y], ...}}, with a z for all points or for none')
    names = NAMES if entries.keys() <= set(NAMES) else _in_order(list(entries))
    absent = [np.nan] * widths.pop()
    return LandmarkTable(None, names, np.array([[points.get(name, absent) for name in names]]))


def _json_point(name: str, value: Any) -> list[float]:
    cells = [value.get(axis) for axis in AXES[: 2 + ("z" in value)]] if isinstance(value, dict) else value
    if isinstance(cells, list) and len(cells) in (2, 3):
        texts = ["" if cell is None else str(cell) for cell in cells]
        if all(is_number(text) or is_missing(text) for text in texts):
            return [_value(text, 0) for text in texts]
    raise InputError(f"{name} must be [x, y] or [x, y, z], and is {str(value)[:60]}")
