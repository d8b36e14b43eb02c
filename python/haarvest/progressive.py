"""A progressive colour JPEG, rewritten without loss as a grey JPEG of its luma (ITU-T T.81, annexes B, C and G).

libjpeg keeps two bytes for every sample of a progressive file until the last scan, also for the chroma that a grey
model never reads. Most scans hold one component, and are kept or dropped whole. Only those of the DC coefficients,
one for each block of 8×8 pixels, mix the components and must be coded anew.
"""

import re
from array import array
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_FRAME, _HUFFMAN, _END, _SCAN, _QUANTISATION, _INTERVAL, _ADOBE = 0xC2, 0xC4, 0xD9, 0xDA, 0xDB, 0xDD, 0xEE
_MOST_BITS = 11  # Of a difference between two DC coefficients.
# A Huffman table in which a code and the bits that follow it are always 16 bits together, so nothing needs packing.
_EVEN_TABLE = bytes([0, *[0] * 4, *[1] * 12, *range(_MOST_BITS, -1, -1)])


class _Frame(NamedTuple):
    height: int
    width: int
    sampling: dict[int, tuple[int, int]]
    """Each component's blocks across and down in one unit of a mixed scan. The luma is first."""


def luma_only(content: bytes) -> list[bytes] | None:
    """The grey file in pieces, or None if this one is unusual or damaged, and so is best left to libjpeg."""
    try:
        return _pieces(content)
    except (ValueError, LookupError, ArithmeticError):
        return None


def _pieces(content: bytes) -> list[bytes]:
    pieces, frame, interval = [content[:2]], _Frame(0, 0, {}), 0
    tables: dict[int, bytes] = {}
    start = _next_marker(content, 2)
    while (kind := content[start + 1]) != _END:
        header_end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        body, end = content[start + 4 : header_end], _next_marker(content, header_end)
        if kind == _FRAME:
            frame = _frame_of(body)
            pieces.append(_segment(_FRAME, body[:5] + bytes([1, body[6], 0x11, body[8]])))
        elif kind == _SCAN:
            names, luma = body[1:-3:2], next(iter(frame.sampling), -1)
            if luma in names[1:] or not {*names} <= frame.sampling.keys():
                raise ValueError("a scan's components are not the frame's")
            if list(names) == [luma]:
                pieces.append(content[start:end])
            elif luma in names:
                scan = _luma_dc_scan(frame, body, content[header_end:end], tables, interval)
                pieces.append(_segment(_INTERVAL, bytes(2)) + scan + _segment(_INTERVAL, interval.to_bytes(2)))
        elif kind in (_HUFFMAN, _QUANTISATION, _INTERVAL):
            pieces.append(content[start:end])
            interval = int.from_bytes(body) if kind == _INTERVAL else interval
            while kind == _HUFFMAN and body:
                size = 17 + sum(body[1:17])
                tables[body[0]], body = body[1:size], body[size:]
        elif kind < 0xE0 or (kind == _ADOBE and body[11:12] == b"\0"):
            raise ValueError("it is coded in another way, or holds RGB")
        start = end
    return [*pieces, content[start : start + 2]]


def _next_marker(content: bytes, start: int) -> int:
    if found := _MARKER.search(content, start):
        return found.start()
    raise ValueError("it is cut short")


def _segment(kind: int, body: bytes) -> bytes:
    return bytes([0xFF, kind]) + (len(body) + 2).to_bytes(2) + body


def _frame_of(body: bytes) -> _Frame:
    sampling = {name: divmod(factors, 16) for name, factors in zip(body[6::3], body[7::3], strict=True)}
    if len(sampling) != 3 or bytes(sampling) == b"RGB" or np.argmax(list(sampling.values()), axis=0).any():
        raise ValueError("its first component is not luma at full size")
    return _Frame(int.from_bytes(body[1:3]), int.from_bytes(body[3:5]), sampling)


def _luma_dc_scan(frame: _Frame, header: bytes, data: bytes, tables: dict[int, bytes], interval: int) -> bytes:
    """A mixed scan goes unit by unit, and a scan of one component row by row."""
    across, down = frame.sampling[header[1]]
    rows, columns = -(-frame.height // (8 * down)), -(-frame.width // (8 * across))
    named = zip(header[1:-3:2], header[2:-3:2], strict=True)
    unit = [table >> 4 for name, table in named for _ in range(frame.sampling[name][0] * frame.sampling[name][1])]
    interval = min(interval or rows * columns, rows * columns)
    runs = [run.rstrip(b"\xff").replace(b"\xff\0", b"\xff") for run in _RESTART.split(data)]
    blocks = [len(unit) * min(interval, rows * columns - first) for first in range(0, rows * columns, interval)]
    if header[-3:-1] != bytes(2) or any(not n <= 8 * len(run) <= 32 * n for run, n in zip(runs, blocks, strict=True)):
        raise ValueError("a scan has the wrong length")

    def by_row(luma: NDArray[Any]) -> NDArray[Any]:
        grid = luma.reshape(rows, columns, down, across).swapaxes(1, 2).reshape(rows * down, -1)
        return grid[: -(-frame.height // 8), : -(-frame.width // 8)].ravel()

    if header[-1] >> 4:  # It refines each coefficient by one plain bit.
        bits = [np.unpackbits(np.frombuffer(run, np.uint8), count=n) for run, n in zip(runs, blocks, strict=True)]
        table, coded = b"", np.packbits(by_row(np.concatenate(bits).reshape(-1, len(unit))[:, : across * down]))
    else:
        changes = _differences(runs, blocks, [tables[number] for number in unit], across * down)
        each_run = np.pad(changes, (0, -len(changes) % (interval * across * down))).reshape(len(runs), -1)
        values = each_run.cumsum(axis=1, dtype=np.int32).ravel()[: len(changes)]
        table, coded = _segment(_HUFFMAN, _EVEN_TABLE), _evenly_coded(np.diff(by_row(values), prepend=np.int32(0)))
    start = _segment(_SCAN, bytes([1, header[1], 0]) + header[-3:])
    return table + start + coded.tobytes().replace(b"\xff", b"\xff\0")


def _differences(runs: list[bytes], blocks: list[int], unit: list[bytes], lumas: int) -> Any:
    """What each luma block adds to the one before. `unit` has the Huffman table of each block of a unit."""
    stream = np.frombuffer(b"".join([*runs, bytes(6)]), np.uint8).astype(np.int32)
    triples = stream[:-2] << 16 | stream[1:-1] << 8 | stream[2:]
    # Where a block starts depends on all before it. So NumPy finds the length of a block that would start at each
    # bit, which leaves Python one addition for each block.
    lookups = {table: _lookup(table) for table in set(unit)}
    lengths = {
        table: np.stack([length.take(triples >> (8 - bit) & 0xFFFF) for bit in range(8)], axis=1).tobytes()
        for table, (length, _) in lookups.items()
    }
    starts, in_turn, end = array("i"), [lengths[table] for table in unit], 0
    for run, count in zip(runs, blocks, strict=True):
        at, end = end, end + 8 * len(run)
        for length_at in islice(cycle(in_turn), count):
            starts.append(at)
            at += length_at[at]
        if not end - 8 < at <= end:
            raise ValueError("a scan is damaged")

    def sixteen_bits(places: NDArray[Any]) -> Any:
        return triples[places >> 3] >> (8 - (places & 7)) & 0xFFFF

    own = np.frombuffer(starts, np.int32).reshape(-1, len(unit))[:, :lumas].ravel()
    length, size = (column[sixteen_bits(own)].astype(np.int32) for column in lookups[unit[0]])
    if not length.all() or size.max() > _MOST_BITS:
        raise ValueError("a scan is damaged")
    bits = sixteen_bits(own + length - size) >> (16 - size)
    return np.where(2 * bits >> size, bits, bits + 1 - (1 << size))


def _lookup(table: bytes) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """For any 16 bits: the length of the block that they start, or 0, and how many of its bits are the value."""
    code_lengths, sizes = np.repeat(np.arange(1, 17), list(table[:16])), np.frombuffer(table[16:], np.uint8)
    length, size = (np.repeat(column, 1 << (16 - code_lengths)) for column in (code_lengths + sizes, sizes))
    unused = (0, (1 << 16) - len(length))
    return np.pad(length, unused).astype(np.uint8), np.pad(size, unused)


def _evenly_coded(differences: NDArray[Any]) -> NDArray[Any]:
    size = np.frexp(differences.astype(np.float32))[1]
    if size.max() > _MOST_BITS:
        raise ValueError("a coefficient is out of range")
    bits = (differences - (differences < 0)) & ((1 << size) - 1)
    return np.asarray((1 << (_MOST_BITS + 1)) - (2 << size) + bits, ">u2")
