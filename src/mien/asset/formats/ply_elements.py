"""The PLY container: a header, and tables of scalars and lists in text or binary."""

import re
import struct
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset.formats.text import parse_rows
from mien.asset.model import check_finite, check_triangle_count
from mien.errors import InputError

TYPES = {
    "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I", "float": "f", "double": "d",
    "int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q",
    "uint64": "Q", "float32": "f", "float64": "d",
}  # fmt: skip
ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
CUT_SHORT = "holds less data than its header says; the file is cut short"


class Property(NamedTuple):
    name: str
    type: str
    size_type: str | None  # for a list


class Column(NamedTuple):
    values: Array  # in the declared type; a list's rows follow each other
    sizes: Array | None = None  # for a list


class Header(NamedTuple):
    order: str  # of bytes, as `struct` writes it; empty for text
    layout: list[tuple[str, int, list[Property]]]  # each element's lower-case name, rows and properties
    comments: list[str]
    size: int  # in bytes


Element = dict[str, Column]


def read_header(data: bytes) -> Header:
    """`data` need only be the start of the file."""
    start = re.match(rb"(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r\n|\n|\r)", data, re.I)
    end = start and re.search(rb"[\r\n]end_header[ \t]*", data)
    if not start or not end:
        raise InputError("has no complete PLY header; it is cut short or another kind of file")
    size = end.end() + (2 if data[end.end() : end.end() + 2] == b"\r\n" and start[1] != b"\r" else 1)
    return Header(*_header(data[: end.start()].decode(errors="replace")), size)


def read_elements(data: bytes) -> tuple[dict[str, Element], list[str]]:
    """A file's elements by lower-case name, and its comments."""
    order, layout, comments, offset = read_header(data)
    if not order:  # text is read as a binary file of doubles
        data, offset = parse_rows([data[offset:]], "row")[0].tobytes(), 0
    elements = {}
    for name, count, properties in layout:
        stored = properties if order else [Property(p.name, "d", p.size_type and "d") for p in properties]
        element, offset = _read_table(data, offset, count, stored, order or "=")
        elements[name] = {p.name: _as_declared(element[p.name], p.type) for p in properties}
    return elements, comments


def scalars(element: Element, *spellings: str) -> Array | None:
    """The first set of scalar properties that an element has in full, side by side."""
    for names in map(str.split, spellings):
        if all(name in element and element[name].sizes is None for name in names):
            return np.stack([element[name].values for name in names], axis=1)
    return None


def _header(text: str) -> tuple[str, list[tuple[str, int, list[Property]]], list[str]]:
    order, comments = "", []
    layout: list[tuple[str, int, list[Property]]] = []
    for line in text.splitlines():
        try:
            match line.lower().split():
                case ["format", kind, *_]:
                    order = ORDERS[kind]
                case ["comment", *_]:
                    comments.append(line.strip()[len("comment") :].strip())
                case ["element", name, count]:
                    layout.append((name, max(int(count), 0), []))
                    check_triangle_count(int(count) if name == "face" else 0)
                case ["property", "list", size, kind, name]:
                    layout[-1][2].append(Property(name, TYPES[kind], TYPES[size]))
                case ["property", kind, name]:
                    layout[-1][2].append(Property(name, TYPES[kind], None))
                case ["property" | "element", *_]:
                    raise ValueError
        except (KeyError, IndexError, ValueError):
            raise InputError(f"the header line {line[:60]!r} is not valid PLY; export it again") from None
    return order, layout, comments


def _as_declared(column: Column, type: str) -> Column:
    """Text may hold integers beyond their declared type. Those stay as written, and do not wrap around."""
    values = column.values
    if type in "fd" or values.dtype == type:
        return column
    check_finite(values, "integers", 2**53)
    fitting = np.iinfo(type).min <= values.min(initial=0) and values.max(initial=0) <= np.iinfo(type).max
    return Column(values.astype(type if fitting else np.int64), column.sizes)


def _read_table(data: bytes, offset: int, count: int, properties: list[Property], order: str) -> tuple[Element, int]:
    if count * sum(struct.calcsize(order + (p.size_type or p.type)) for p in properties) > len(data) - offset:
        raise InputError(CUT_SHORT)
    if count and properties:
        # Nearly always every row's lists are as long as the first's, and the table is one array.
        first, _ = _read_rows(data, offset, 1, properties, order)
        fields: list[tuple[str, str, tuple[int, ...]]] = []
        for i, p in enumerate(properties):
            fields += [(f"size{i}", order + p.size_type, ())] if p.size_type else []
            fields.append((f"value{i}", order + p.type, first[p.name].values.shape))
        row = np.dtype(fields)
        if count * row.itemsize <= len(data) - offset:
            table = np.frombuffer(data, row, count, offset)
            sizes = {i: table[f"size{i}"] for i, p in enumerate(properties) if p.size_type}
            if all((size == size[0]).all() for size in sizes.values()):
                return {
                    p.name: Column(
                        table[f"value{i}"].ravel().astype(p.type), sizes[i].astype(int) if i in sizes else None
                    )
                    for i, p in enumerate(properties)
                }, offset + table.nbytes
    return _read_rows(data, offset, count if properties else 0, properties, order)


def _read_rows(data: bytes, offset: int, count: int, properties: list[Property], order: str) -> tuple[Element, int]:
    pieces: list[list[bytes]] = [[] for _ in properties]
    widths = [struct.calcsize(order + p.type) for p in properties]
    counters = [struct.Struct(order + p.size_type) if p.size_type else None for p in properties]
    for _ in range(count):
        for piece, width, counter in zip(pieces, widths, counters, strict=True):
            size = 1
            if counter:
                size = counter.unpack_from(data, offset)[0] if offset + counter.size <= len(data) else -1
                offset += counter.size
            if not 0 <= size * width <= len(data) - offset:
                raise InputError(CUT_SHORT)
            piece.append(data[offset : (offset := offset + int(size) * width)])
    return {
        p.name: Column(
            np.frombuffer(b"".join(piece), order + p.type).astype(p.type),
            np.array([len(row) // width for row in piece], int) if p.size_type else None,
        )
        for p, piece, width in zip(properties, pieces, widths, strict=True)
    }, offset


def encode_elements(elements: dict[str, dict[str, Array]], comments: list[str]) -> bytes:
    """A little-endian file. A column of shape (N, K) becomes a list."""
    # A type's character depends on the platform (int32 is "l" on Windows), but its `str`, such as "<i4", does not.
    names = {np.dtype("<" + code).str: name for name, code in reversed(TYPES.items())}
    header, tables = ["ply", "format binary_little_endian 1.0", *(f"comment {c}" for c in comments)], []
    for name, element in elements.items():
        count = len(next(iter(element.values())))
        header.append(f"element {name} {count}")
        blocks = []
        for key, values in element.items():
            stored = values.dtype.newbyteorder("<")
            header.append(f"property {'list uchar ' * (values.ndim - 1)}{names[stored.str]} {key}")
            blocks += [np.full((count, 1), values.shape[1], np.uint8)] if values.ndim == 2 else []
            blocks.append(np.ascontiguousarray(values, stored).reshape(count, -1).view(np.uint8))
        tables.append(np.hstack(blocks).tobytes())
    return "\n".join([*header, "end_header\n"]).encode() + b"".join(tables)
