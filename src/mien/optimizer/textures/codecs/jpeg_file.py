"""Writes quantised DCT coefficients as a progressive JFIF file (ITU-T T.81, annexes B, C and G).

The image libraries that we use accept only pixels, not coefficients. A progressive file codes a run of empty blocks as
one symbol, so unimportant parts of a texture take almost no bytes. There is one scan for all DC values, then one for
each plane's AC values.
"""

import heapq
import struct
from collections.abc import Sequence

import numpy as np

from mien.arrays import Array
from mien.runtime.jit import helper, kernel, whole

ZIGZAG = np.array(sorted(range(64), key=lambda k: (k // 8 + k % 8, k // 8 if (k // 8 + k % 8) % 2 else k % 8)))
SIXTEEN_ZEROS = 0xF0
_LONGEST_CODE, _LONGEST_RUN = 16, 0x7FFF
_BITS = np.array([value.bit_length() for value in range(1 << 15)], np.uint8)


def dc_order(plane: Array, sampling: int) -> Array:
    """A plane's blocks in the order of the DC scan, which takes them in squares of `sampling` a side."""
    rows, columns = plane.shape[:2]
    squares = np.arange(rows * columns).reshape(rows // sampling, sampling, columns // sampling, sampling)
    return squares.transpose(0, 2, 1, 3).ravel()


def write_jpeg(size: tuple[int, int], planes: Sequence[Array], steps: Sequence[Array]) -> bytes:
    """`planes` are Y, Cb and Cr as (rows, columns, 64) int16, and `steps` their tables, all in zigzag order.

    Chroma may have half the rows and columns if both sides are multiples of 16.
    """
    samplings = [len(plane) // len(planes[-1]) for plane in planes]
    frame = [byte for k, sampling in enumerate(samplings) for byte in (k + 1, 17 * sampling, k)]
    pieces = [
        b"\xff\xd8",
        _segment(0xE0, b"JFIF\0\1\1\0\0\1\0\1\0\0"),
        _segment(0xDB, b"".join(bytes([k]) + table.astype(np.uint8).tobytes() for k, table in enumerate(steps))),
        _segment(0xC2, struct.pack(">BHHB", 8, size[1], size[0], len(planes)) + bytes(frame)),
    ]
    units = [
        dc_tokens(plane[..., 0].ravel()[dc_order(plane, sampling)]).reshape(-1, sampling**2)
        for plane, sampling in zip(planes, samplings, strict=True)
    ]
    tokens = np.hstack([unit + 256 * min(k, 1) for k, unit in enumerate(units)]).ravel()
    pieces.append(_scan(tokens, {k: min(k, 1) for k in range(len(planes))}, ac=False))
    pieces += [_scan(ac_tokens(plane.reshape(-1, 64)), {k: 0}, ac=True) for k, plane in enumerate(planes)]
    return b"".join([*pieces, b"\xff\xd9"])


def _segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def _scan(tokens: Array, tables: dict[int, int], *, ac: bool) -> bytes:
    """A scan with its own best Huffman codes. `tables` gives each of its planes' table."""
    counts = symbol_counts(tokens)
    codes, lengths, definitions = np.zeros(512, np.int64), np.zeros(512, np.int64), b""
    for table in sorted(set(tables.values())):
        own = _code_lengths(counts[256 * table :][:256])
        symbols, code = sorted(own, key=lambda symbol: (own[symbol], symbol)), 0
        for symbol in symbols:  # `code` is kept left-aligned
            codes[256 * table + symbol], lengths[256 * table + symbol] = code >> (16 - own[symbol]), own[symbol]
            code += 1 << (16 - own[symbol])
        definitions += bytes([16 * ac + table, *np.bincount(list(own.values()), minlength=17)[1:].tolist(), *symbols])
    header = [len(tables), *(byte for plane, table in tables.items() for byte in (plane + 1, 16 * table))]
    header += [1, 63, 0] if ac else [0, 0, 0]
    return _segment(0xC4, definitions) + _segment(0xDA, bytes(header)) + _pack(tokens, codes, lengths).tobytes()


def _code_lengths(counts: Array) -> dict[int, int]:
    """Huffman code lengths. A dummy symbol reserves the code of all ones, which JPEG forbids.

    If a code is too long, the counts of rare symbols are raised and the codes are built again.
    """
    least = 1
    while True:
        heap = sorted([(0, [-1]), *((max(int(counts[s]), least), [int(s)]) for s in np.flatnonzero(counts))])
        lengths = {symbols[0]: 0 for _, symbols in heap}
        while len(heap) > 1:
            (one, first), (other, second) = heapq.heappop(heap), heapq.heappop(heap)
            heapq.heappush(heap, (one + other, first + second))
            for symbol in first + second:
                lengths[symbol] += 1
        if lengths.pop(-1) <= _LONGEST_CODE and max(lengths.values()) <= _LONGEST_CODE:
            return lengths
        least *= 2


def symbol_counts(tokens: Array) -> Array:
    """A token holds its table and symbol in bits 0–8, the number of bits that follow in 9–12, and those bits above."""
    return np.bincount(tokens & 511, minlength=512)


@helper
def bit_count(value: int) -> int:
    return whole(_BITS[abs(value)])


@helper
def _token(zeros: int, value: int) -> int:
    bits = bit_count(value)
    return 16 * zeros + bits | bits << 9 | (value if value >= 0 else value + (1 << bits) - 1) << 13


@helper
def _run_token(run: int) -> int:
    bits = bit_count(run) - 1
    return 16 * bits | bits << 9 | (run - (1 << bits)) << 13


@kernel
def dc_tokens(values: Array) -> Array:
    tokens = np.empty(len(values), np.int32)
    for i in range(len(values)):
        tokens[i] = _token(0, whole(values[i]) - (whole(values[i - 1]) if i else 0))
    return tokens


@kernel
def ac_tokens(blocks: Array) -> Array:
    tokens = np.empty(np.count_nonzero(blocks) + 4 * len(blocks) + 1, np.int32)
    count = run = 0  # the run is of blocks that end in zeros
    for block in range(len(blocks)):
        zeros = 0
        for k in range(1, 64):
            if blocks[block, k] == 0:
                zeros += 1
                continue
            if run:
                tokens[count], count, run = _run_token(run), count + 1, 0
            while zeros > 15:
                tokens[count], count, zeros = SIXTEEN_ZEROS, count + 1, zeros - 16
            tokens[count], count, zeros = _token(zeros, whole(blocks[block, k])), count + 1, 0
        run += zeros > 0
        if run == _LONGEST_RUN or (run and block == len(blocks) - 1):
            tokens[count], count, run = _run_token(run), count + 1, 0
    return tokens[:count]


@kernel
def _pack(tokens: Array, codes: Array, lengths: Array) -> Array:
    data = np.empty(8 * len(tokens) + 2, np.uint8)
    count = held = waiting = 0
    for i in range(len(tokens) + 1):
        if i < len(tokens):
            symbol, bits = tokens[i] & 511, tokens[i] >> 9 & 15
            value, bits = codes[symbol] << bits | tokens[i] >> 13, bits + lengths[symbol]
        else:  # ones fill the last byte
            value, bits = (1 << -waiting % 8) - 1, -waiting % 8
        held, waiting = (held & 255) << bits | value, waiting + bits
        while waiting >= 8:
            waiting -= 8
            data[count], data[count + 1] = held >> waiting & 255, 0
            count += 2 if data[count] == 255 else 1  # byte stuffing: a zero follows 0xFF, or it would be a marker
    return data[:count]
