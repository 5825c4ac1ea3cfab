"""Finds the table in a text file: its separator, its header, and the rows that are data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from statistics import median_low

import numpy as np

from mien.errors import InputError, warn
from mien.io.files import PathLike
from mien.io.tables.cells import is_missing, is_number, key_of, rough, unguarded
from mien.io.tables.sheets import WORKBOOKS, read_sheets
from mien.io.tables.spellings import listed
from mien.io.tables.table import ID_COLUMNS, Table

Line = tuple[int, tuple[str, ...]]  # the garbage collector passes over tuples of text, but would walk every list

ENDINGS = (".csv", ".tsv", *WORKBOOKS)
MOST_COLUMNS = 100_000
_NAMING = (*ID_COLUMNS, "filename", "file_name", "sample", "photo", "path", "landmark", "frame")
_GLANCE, _GLANCE_LETTERS = 100, 1 << 20  # the header must be among these first lines, and letters
_END = "\uffff"  # no text holds this
_REMARK = re.compile(r"\s*(#\s|#$|```|//\s)")
_RULE = re.compile(r":?[-=]{3,}:?|:-+:?|-+:")
_UNIT = re.compile(r"[(\[].*[)\]]")
_TOTALS = ("total", "totals", "grand total", "sum")
_SUMMARIES = dict.fromkeys(_TOTALS, "sum") | {"mean": "mean", "average": "mean", "avg": "mean", "median": "median"}
_FOLLOWERS = ("min", "max", "sd", "std", "count")  # they count only under another summary: Max may be a person


def read_table(path: PathLike, *, having: Collection[str] = (), key: Callable[[str], str] = key_of) -> Table:
    """Read the table whose header holds one of the keys in `having`, if any are given.

    A full row is data. A warning names whatever else is passed over, and a line that could be either is an error.
    """
    text, separator = _located(path, having)
    lines = list(_lines(text, separator, whole=True))
    start, header = _header(_early(text, separator), having)
    rows = _data([line for line in lines if line[0] > start], header)
    if rows and len(rows[0][1]) == len(header) + 1 and re.search(rf'^"1"[{separator}]', text, re.MULTILINE):
        header = ["", *header]  # R gives its row numbers no heading
    table = _without_totals(_without_units(_columns(header, rows, key, guarded="'" in text or '"' in text)))
    kept = {start, *table.lines}
    passed = [f"line {n} ({words[:30]!r})" for n, cells in lines if n not in kept and (words := _wording(cells))]
    columns = [at for at, heading in enumerate(header) if not heading and any("".join(c[at : at + 1]) for _, c in rows)]
    if passed := passed + [f"column {at + 1} (it has no heading)" for at in columns["" in table.cells :]]:
        warn(f"{path}: passed over {listed(passed)}")
    return table


def has_column(path: PathLike, name: str) -> bool:
    """Whether a table has that column. One that cannot be read has none."""
    try:
        return any(_separated(text, (name,)) for text in read_sheets(path).values())
    except InputError:
        return False


def _lines(text: str, separator: str, *, whole: bool = False) -> Iterator[Line]:
    """With `whole`, a quote that is never closed is an error, as it would swallow every later row."""
    reader = csv.reader(io.StringIO(text + f"\n{_END}" * whole, newline=""), delimiter=separator, skipinitialspace=True)
    last = 0
    try:
        for cells in reader:
            if whole and cells and cells[-1].endswith(_END):
                if cells != [_END]:
                    raise InputError(f'line {last + 1} opens a quote (") that is never closed; remove it')
                return
            yield (last := reader.line_num), tuple(cells)
    except csv.Error as error:
        raise InputError(f"line {last + 1} is not valid CSV ({error}); look for a quote that is not closed") from error


def _located(path: PathLike, having: Collection[str]) -> tuple[str, str]:
    """The table's text and separator. Only one of a workbook's sheets may hold such a table."""
    sheets = read_sheets(path)
    found = {name: one for name, text in sheets.items() if (one := _separated(text, having, spaces=not name))}
    if not found:
        wanted = f"a column named {next(iter(having))!r}" if having else "the names of two or more columns"
        raise InputError(f"has no header with {wanted}")
    if len(found) > 1:
        raise InputError(f"has a table on each of the sheets {listed(list(found))}; hide all but one, or save it alone")
    if len(sheets) > 1:
        warn(f"{path}: of its {len(sheets)} sheets, {next(iter(found))!r} is read")
    return next(iter(found.values()))


def _separated(text: str, having: Collection[str], *, spaces: bool = True) -> tuple[str, str] | None:
    """The text, and the separator that gives a header and cuts the most lines alike."""
    # A spreadsheet that expects another separator puts each line into one cell, and saves it in quotes.
    if text.startswith('"') and all(len(cells) == 1 for one in "\t;|, " for _, cells in _early(text, one)[:2]):
        text = "\n".join("".join(cells) for _, cells in _lines(text, "\x1f"))
    for separators in ("\t;|,", " " * spaces):
        if cuts := {one: lines for one in separators if _headings(lines := _early(text, one), having)}:
            counts = {one: Counter(len(cells) for _, cells in cuts[one] if len(cells) > 1) for one in cuts}
            return text, max(cuts, key=lambda one: counts[one].most_common(1)[0][::-1])
    return None


def _early(text: str, separator: str) -> list[Line]:
    early = "".join(islice(io.StringIO(text[:_GLANCE_LETTERS], newline=""), _GLANCE))
    try:
        return [(n, tuple(map(str.strip, cells))) for n, cells in _lines(early, separator) if _wording(cells)]
    except InputError:  # under the wrong separator, a long line is one huge cell
        return []


def _wording(cells: Sequence[str]) -> str:
    """A line's text, which is empty if it only draws a rule."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return "" if all(map(_RULE.fullmatch, filled)) else " ".join(filled)


def _reach(cells: Sequence[str]) -> int:
    return max(at for at, cell in enumerate(cells, 1) if cell)


def _holds(cells: Sequence[str], keys: Collection[str]) -> bool:
    return any(key_of(cell.lstrip("# ")) in keys for cell in cells)


def _headings(lines: list[Line], having: Collection[str]) -> list[Line]:
    """The lines above the data that could be the header: those with a wanted or usual name, or else those of words."""
    lines = [(n, cells) for n, cells in lines if any(cells[1:]) and (sum(map(bool, cells)) > 1 or not cells[0])]
    found, width = list[Line](), median_low([_reach(cells) for _, cells in lines[-5:]] or [0])
    for n, cells in lines:
        is_words = not any(map(is_number, cells)) or (n == 1 and not cells[0])  # a data frame may number its columns
        if _holds(cells, having) if having else is_words or _holds(cells[:1], _NAMING):
            found.append((n, cells))
        elif found and _reach(cells) >= width and not is_words:
            break
    return found if having else [line for line in found if _holds(line[1], _NAMING)] or found


def _header(lines: list[Line], having: Collection[str]) -> tuple[int, list[str]]:
    """The number and the names of the first possible header that is as wide as the rows."""
    found, rows = _headings(lines, having), [cells for _, cells in lines if any(cells[1:])][-5:]
    width, room = median_low(map(_reach, rows)), max(len(cells) for _, cells in lines[-5:])
    fitting = [line for line in found if width <= _reach(line[1]) <= room and not _REMARK.match(line[1][0])]
    start, names = (fitting or found)[0]
    if len(names) > MOST_COLUMNS:
        raise InputError(f"line {start} has over {MOST_COLUMNS:,} cells, which is the limit")
    above = dict(lines).get(start - 1, ("",))
    filled, needed = sum(map(bool, above)), sum(map(bool, names))
    is_row = filled == needed and any(map(is_number, above)) and not _REMARK.match(above[0])
    if is_row or ((start - 1, above) in found and 2 * filled > needed and not _holds(names, (*having, *_NAMING))):
        raise InputError(f"line {start - 1} or line {start} could start the table; delete what is above the header")
    return start, [names[0].lstrip("# ") if _REMARK.match(names[0]) else names[0], *names[1:]]


def _data(lines: list[Line], header: list[str]) -> list[Line]:
    """Without empty rows, remarks, rules, repeats of the header, and notes that stand apart at the end."""
    kept: list[Line] = []
    apart = None  # how many were kept before the last empty row, if only notes have come since
    for number, cells in lines:
        if len(cells) > 1 and cells[0][:1].isalnum() and cells[1][-1:].isalnum() and cells[0] != header[0]:
            kept.append((number, cells))  # most rows, and quickly
            apart = None
        elif not (filled := [cell.strip() for cell in cells if cell.strip()]):
            apart = len(kept) if apart is None else apart
        elif _REMARK.match(cells[0]) and (len(filled) == 1 or len(cells) != len(header)):
            if any(map(is_number, filled[1:])):
                raise InputError(f"line {number} could be a remark or a row; delete it, or give it all its cells")
        elif _wording(cells) and filled != list(filter(None, header)):
            kept.append((number, cells))
            apart = apart if len(filled) == 1 else None
    if marked := [str(n) for n, cells in kept if cells[0][:1] in "#/" and _REMARK.match(cells[0])]:
        warn(f"line {listed(marked)}: a full row is read as data, even if it starts like a remark")
    return kept[: apart or None]


def _columns(header: list[str], lines: list[Line], key: Callable[[str], str], *, guarded: bool) -> Table:
    names = list(map(key, header))
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"has two columns named {repeated[0]!r}; keep one")
    for number, cells in lines:
        if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
            raise InputError(f"line {number} has more cells than the header; quote numbers that hold a comma")
    rows = [cells if len(cells) >= len(names) else cells + ("",) * len(names) for _, cells in lines]
    clean = unguarded if guarded else str.strip
    found, headers = dict[str, Sequence[str]](), dict[str, str]()
    for at, (name, heading) in enumerate(zip(names, header, strict=True)):
        if name or (not found and not heading and any(row[at] for row in rows)):
            found[name], headers[name] = list(map(clean, map(itemgetter(at), rows))), heading
    return Table(headers, [number for number, _ in lines], found)


def _without_units(table: Table) -> Table:
    """A first row continues the header if it is all in brackets, or has no name and only words over numbers."""
    first = [cells[0] for cells in table.cells.values() if len(cells) > 1]
    given = {name: cell for name, cell in zip(table.cells, first, strict=False) if not is_missing(cell)}
    is_nameless = (given or "-" in first) and not first[0] and all(map(table.is_numeric, given))  # - means no unit
    is_units = is_nameless or (given and all(map(_UNIT.fullmatch, given.values())))
    return table.take(range(1, len(table))) if is_units and not any(map(is_number, first)) else table


def _without_totals(table: Table) -> Table:
    """The last rows go from one named Total, Mean or the like, if it holds just that of the rows above."""
    rows = range(max(2, len(table) - 10), len(table))
    labels = [rough(next(filter(None, (one[row] for one in table.cells.values())), "")).rstrip(":") for row in rows]
    for at, (row, label) in enumerate(zip(rows, labels, strict=True)):
        if label in _SUMMARIES and set(labels[at:]) <= {*_SUMMARIES, *_FOLLOWERS}:
            first, *names = (name for name, cells in table.cells.items() if cells[row])
            cells = [table.cells[name][row] for name in names]
            if label in map(rough, table.cells[first][:row]) or not all(map(is_number, cells)):
                continue
            values = np.ma.masked_invalid(table.matrix(names, missing=True))
            rounding = [0.51 * 0.1 ** len("".join(re.findall(r"[.,](\d*)$", cell))) + 1e-9 for cell in cells]
            if (abs(getattr(np.ma, _SUMMARIES[label])(values[:row], axis=0) - values[row]) <= rounding).filled(0).all():
                return table.take(range(row))
            if label in _TOTALS:
                raise InputError(f"line {table.lines[row]} is not the sum of the rows above; delete it, or rename it")
            warn(f"line {table.lines[row]} is read as data, since it is not the {label} of the rows above")
    return table
