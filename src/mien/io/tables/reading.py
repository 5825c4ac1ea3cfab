"""Finds the table in a text file: its separator, its header, and the rows that are data."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from statistics import fmean, median

from mien.errors import InputError, warn
from mien.io.files import PathLike, read_text
from mien.io.tables.cells import is_missing, is_number, key_of, loose, number_of
from mien.io.tables.table import ID_COLUMNS, Table

Line = tuple[int, tuple[str, ...]]  # the garbage collector passes over tuples of text, but would walk every list

MOST_COLUMNS = 100_000
_SEPARATORS = ",;\t| "
_GLANCE, _GLANCE_LETTERS = 100, 1 << 20  # the header must be among these first lines, and letters
_END = "\uffff"  # no text holds this
_REMARK = re.compile(r"\s*(#\s|#$|```|//\s)")
_RULE = re.compile(r":?[-=]{3,}:?|:-+:?|-+:")
_GUARDED = re.compile(r"""'([=+@-].*)|="(.*)"|"(.*)\"""", re.DOTALL)
_UNIT = re.compile(r"[(\[].*[)\]]")
_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "sum": sum, "mean": fmean, "average": fmean, "avg": fmean, "median": median,
}  # fmt: skip
_FOLLOWERS = ("min", "max", "sd", "std", "count")  # they count only under another summary: Max may be a person


def read_table(path: PathLike, *, having: Collection[str] = (), key: Callable[[str], str] = key_of) -> Table:
    """The header is the fullest early line of words that, if `having` is given, holds one of those keys.

    Titles, remarks, empty rows and columns, a row of units, repeats of the header and totals are passed over.
    """
    text, separator, start, header = _located(_text(path), having)
    lines = _data([line for line in _lines(text, separator, whole=True) if line[0] > start], header)
    if lines and len(lines[0][1]) == len(header) + 1 and re.search(rf'^"1"[{separator}]', text, re.MULTILINE):
        header = ["", *header]  # R gives its row numbers no heading
    return _without_totals(_without_units(_columns(header, lines, key, guarded="'" in text or '"' in text)))


def has_column(path: PathLike, name: str) -> bool:
    """Whether a table has that column. One that cannot be read has none."""
    try:
        return bool(_located(_text(path), (name,)))
    except InputError:
        return False


def _text(path: PathLike) -> str:
    text = read_text(path)
    if text.startswith(("PK\x03\x04", "\ufffd\ufffd\x11")):
        raise InputError("is a spreadsheet or an archive; save the table as CSV UTF-8")
    if "\0" in text:
        raise InputError("is not UTF-8 text; save it as CSV UTF-8")
    return text.replace("\ufeff", "").rstrip("\x1a")  # what joining files leaves, on Windows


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


def _located(text: str, having: Collection[str]) -> tuple[str, str, int, list[str]]:
    """The table's text and separator, and its header's line and cells."""
    if found := _header(text, having):
        return text, *found
    # A spreadsheet that expects another separator puts each line into one cell, and saves it in quotes.
    if text.startswith('"'):
        text = "\n".join(cells[0] if cells else "" for _, cells in _lines(text, "\x1f"))
        if found := _header(text, having):
            return text, *found
    wanted = f"a column named {next(iter(having))!r}" if having else "the names of two or more columns"
    raise InputError(f"has no header with {wanted}")


def _header(text: str, having: Collection[str]) -> tuple[str, int, list[str]] | None:
    early = "".join(islice(io.StringIO(text[:_GLANCE_LETTERS], newline=""), _GLANCE))
    ranked: list[tuple[tuple[int, ...], str, int, list[str]]] = []
    for separator in _SEPARATORS:
        if separator == " " and ranked:
            break
        try:
            lines = [(n, tuple(map(str.strip, cells))) for n, cells in _lines(early, separator) if any(cells)]
        except InputError:  # under the wrong separator, a long line is one huge cell
            continue
        for at, (number, cells) in enumerate(lines):
            if len(cells) > MOST_COLUMNS and separator != " ":
                raise InputError(f"line {number} has over {MOST_COLUMNS:,} cells, which is the limit")
            remark, later = bool(_REMARK.match(cells[0])), lines[at + 1 : at + 10]
            names = [cells[0].lstrip("# ") if remark else cells[0], *cells[1:]]
            fits = separator != " " or (later and len(later[0][1]) == len(names))
            if fits and _could_head(names, having, first=not at):
                ranked.append(((*_merit(number, names, later, remark=remark), -at), separator, number, names))
    return max(ranked, key=lambda found: found[0])[1:] if ranked else None


def _merit(number: int, names: list[str], later: list[Line], *, remark: bool) -> tuple[int, ...]:
    """What tells a header from a title, a remark, or a row of words, the surest sign first."""
    width = sum(map(bool, names)) + (not names[0])
    room, (following, row) = max((len(cells) for _, cells in later), default=width), later[0] if later else (0, ())
    over_numbers = any(map(is_number, row)) and not any(name and is_missing(name) for name in names)
    names_rows = any(key_of(name) in ID_COLUMNS for name in names)
    return room > 1, not remark, room >= width, width, following == number + 1 or not later, names_rows, over_numbers


def _could_head(cells: list[str], having: Collection[str], *, first: bool) -> bool:
    if sum(map(bool, cells)) + (not cells[0]) < 2:
        return False
    if having:
        return any(key_of(cell) in having for cell in cells if not cell[-1:].isdecimal() or cell[0].isalpha())
    # A data frame's columns may be numbered.
    return not any(map(is_number, cells)) or key_of(cells[0]) in ID_COLUMNS or (first and not cells[0])


def _data(lines: list[Line], header: list[str]) -> list[Line]:
    """Without empty rows, remarks, rules, repeats of the header, and notes that stand apart at the end."""
    kept: list[Line] = []
    apart = None  # how many were kept before the last empty row, if no full row has come since
    for line in lines:
        cells = line[1]
        if (
            len(cells) > 1
            and cells[0][-1:].isalnum()
            and cells[0][0] not in "#/` "
            and cells[1][-1:].isalnum()
            and cells[0] != header[0]
        ):
            kept.append(line)  # most rows, and quickly
            apart = None
        elif not (filled := [cell.strip() for cell in cells if cell.strip()]):
            apart = len(kept) if apart is None else apart
        elif not (_REMARK.match(cells[0]) or all(map(_RULE.fullmatch, filled)) or filled == list(filter(None, header))):
            kept.append(line)
            apart = apart if len(filled) == 1 else None
    return kept[: apart or None]


def _columns(header: list[str], lines: list[Line], key: Callable[[str], str], *, guarded: bool) -> Table:
    names = list(map(key, header))
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"has two columns named {repeated[0]!r}; keep one")
    for number, cells in lines:
        if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
            raise InputError(f"line {number} has more cells than the header; quote numbers that hold a comma")
    rows = [cells if len(cells) >= len(names) else cells + ("",) * len(names) for _, cells in lines]
    clean = _unguarded if guarded else str.strip
    found: dict[str, Sequence[str]] = {}
    headers = {}
    for at, (name, heading) in enumerate(zip(names, header, strict=True)):
        if name or (not found and not heading and any(row[at] for row in rows)):
            found[name], headers[name] = list(map(clean, map(itemgetter(at), rows))), heading
    return Table(headers, [number for number, _ in lines], found)


def _unguarded(cell: str) -> str:
    """Without what keeps a text from being run as a formula or read as a number, or quotes that followed a space."""
    if (cell := cell.strip()).startswith(("'", '"', "=")) and (found := _GUARDED.fullmatch(cell)):
        return found[1] or found[2] or found[3] or ""
    return cell


def _without_units(table: Table) -> Table:
    """A first row with words only over numbers, or only in brackets, continues the header."""
    given = {name: cells[0] for name, cells in table.cells.items() if cells and cells[0]}
    if not given or len(table) < 2 or any(map(is_number, given.values())):
        return table
    over_numbers = all(table.is_numeric(name) or is_missing(cell) for name, cell in given.items())
    # In a table without ids, a row of NA is somebody, and the rows after it must keep their places.
    is_somebody = len(given) == len(table.cells) and all(map(is_missing, given.values()))
    if (over_numbers and not is_somebody) or all(map(_UNIT.fullmatch, given.values())):
        return table.take(range(1, len(table)))
    return table


def _without_totals(table: Table) -> Table:
    """A last row named Total goes. One named Mean or the like goes only if it is that of the rows above."""
    count = len(table)
    labels = {row: _label(table, row) for row in range(max(2, count - 10), count)}
    while labels.get(count - 1) in ("total", "totals", "grand total", *_SUMMARIES, *_FOLLOWERS):
        count -= 1
    while count < len(table) and not _is_summary(table, count, labels[count]):
        count += 1
    if count == len(table):
        return table
    warn(f"line {table.lines[count]} sums up the rows above it, and is passed over")
    return table.take(range(count))


def _label(table: Table, row: int) -> str:
    return loose(next((cells[row] for cells in table.cells.values() if cells[row]), "")).removesuffix(":")


def _is_summary(table: Table, row: int, label: str) -> bool:
    _, *columns = (cells for cells in table.cells.values() if cells[row])
    if label in _FOLLOWERS or not all(is_number(cells[row]) for cells in columns):
        return False
    if label not in _SUMMARIES or not columns:
        return not any(_label(table, above) == label for above in range(row))
    for cells in columns:
        mark = "," if any("," in cell for cell in cells) and not any("." in cell for cell in cells) else "."
        values = [value for cell in cells[:row] if math.isfinite(value := number_of(cell, mark))]
        rounding = 0.51 / 10 ** min(len(cells[row].partition(mark)[2]), 15)
        if not values or not math.isclose(_SUMMARIES[label](values), number_of(cells[row], mark), abs_tol=rounding):
            return False
    return True
