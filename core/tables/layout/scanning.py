"""One pass over a large, regular text that reads its plain numbers and copies only its other cells.

It decides nothing. Wherever a record or a number is not plain, it gives up, and `splitting` does the work.
"""

from collections.abc import Sequence
from itertools import pairwise

import numba
import numpy as np
import pyarrow as pa

from ...numeric.threads import compiled, each_in_parallel
from ..arrow import Cells, matches
from ..missing import blank_missing_words
from ..numbers import parse_numbers
from ..writing import unguard_formulas

BLOCK_BYTES = 4 << 20
EXPONENT = r"^-?\d(\.\d+)?[eE][-+]\d+$"
NEWLINE, RETURN, QUOTE, MINUS, POINT, ZERO = b'\n\r"-.0'
POWERS = 10.0 ** np.arange(22)
ONE, TEN = np.uint64(1), np.uint64(10)

# With no `fastmath`, which would change the last bit of a quotient.


def scan(data: bytes, start: int, separator: str, is_number: Sequence[bool]) -> list[Cells] | None:
    """Each column as numbers or as text, as `is_number` says. None if a record or a number is not plain."""
    edges = [start]
    while edges[-1] < len(data):
        edges.append(data.find(b"\n", edges[-1] + BLOCK_BYTES) + 1 or len(data))
    content = np.frombuffer(data, np.uint8)
    blocks = [content[a:b] for a, b in pairwise(edges)]
    blocks[-1] = np.frombuffer(data[edges[-2] :].rstrip(b"\r\n") + b"\n", np.uint8)
    firsts = np.cumsum([0, *each_in_parallel(_count_lines, blocks)])
    flags = np.array(is_number)
    numbers = np.empty((flags.sum(), firsts[-1]))
    has_point, has_missing = np.zeros((2, len(numbers)), bool)

    def scan_block(block: int) -> list[Cells] | None:
        text, first, rows = blocks[block], firsts[block], firsts[block + 1] - firsts[block]
        spans, odd = np.empty(((~flags).sum(), rows, 2), np.int32), np.empty((rows * len(numbers), 4), np.int32)
        seen = np.zeros((2, len(numbers)), bool)
        count = _scan(text, ord(separator), flags, numbers, first, spans, odd, seen[0], seen[1])
        if count < 0:
            return None
        if count:
            cells, (columns, places) = _copied(text, np.ascontiguousarray(odd[:count, 2:])), odd[:count, :2].T
            is_missing, is_float = np.asarray(blank_missing_words(cells).is_null()), matches(cells, EXPONENT)
            if not (is_missing | is_float).all():
                return None
            numbers[columns, first + places] = np.nan
            numbers[columns[is_float], first + places[is_float]] = parse_numbers(cells.filter(is_float))[0]
            seen[0, columns[is_float]] = seen[1, columns[is_missing]] = True
        has_point[seen[0]] = has_missing[seen[1]] = True
        return [unguard_formulas(_copied(text, column)) for column in spans]

    parts = each_in_parallel(scan_block, range(len(blocks)))
    if any(part is None for part in parts):
        return None

    def typed(at: int) -> Cells:
        array = pa.array(numbers[at], from_pandas=bool(has_missing[at]))
        return pa.chunked_array([array if has_point[at] else array.cast(pa.int64(), safe=False)])

    found = {True: iter(each_in_parallel(typed, range(len(numbers)))), False: map(pa.chunked_array, zip(*parts))}  # pyright: ignore
    return [next(found[flag]) for flag in is_number]


def _copied(text: np.ndarray, spans: np.ndarray) -> Cells:
    offsets, content, is_filled = _copy(text, spans)
    validity = None if is_filled.all() else pa.py_buffer(np.packbits(is_filled, bitorder="little"))
    return pa.Array.from_buffers(
        pa.large_string(), len(spans), [validity, pa.py_buffer(offsets), pa.py_buffer(content)]
    )  # pyright: ignore


@compiled
def _count_lines(text: np.ndarray) -> int:
    lines = np.int32(0)
    for at in range(len(text)):
        lines = np.int32(lines + (text[at] == NEWLINE))
    return int(lines)


@compiled
def _copy(text: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets = np.zeros(len(spans) + 1, np.int64)
    for row in range(len(spans)):
        offsets[row + 1] = offsets[row] + spans[row, 1] - spans[row, 0]
    content = np.empty(offsets[-1], np.uint8)
    for row in range(len(spans)):
        source, target = np.uint64(spans[row, 0]), np.uint64(offsets[row])
        for step in range(np.uint64(spans[row, 1] - spans[row, 0])):
            content[target + step] = text[source + step]
    return offsets, content, offsets[1:] > offsets[:-1]


@numba.njit(inline="always")
def _digits(text: np.ndarray, at: np.uint64, digits: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The `digits` so far followed by those from `at`, and where they end."""
    while np.uint64(text[at]) - np.uint64(ZERO) < TEN:
        digits = digits * TEN + (np.uint64(text[at]) - np.uint64(ZERO))
        at += ONE
    return digits, at


@compiled
def _quotient(digits: int, power: float) -> float:
    """Correctly rounded, although the digits have more bits than a float. The product is Dekker's exact one."""
    high = float(digits)
    quotient = high / power
    a, b = quotient * 134217729.0, power * 134217729.0
    a, b = a - (a - quotient), b - (b - power)
    product = quotient * power
    error = ((a * b - product) + a * (power - b) + (quotient - a) * b) + (quotient - a) * (power - b)
    return quotient + (((high - product) - error) + float(digits - int(high))) / power


@compiled
def _scan(
    text: np.ndarray,
    separator: int,
    is_number: np.ndarray,
    numbers: np.ndarray,
    first: int,
    spans: np.ndarray,
    odd: np.ndarray,
    has_point: np.ndarray,
    has_missing: np.ndarray,
) -> int:
    """Fill `numbers` from row `first`, and `spans` with where each cell of text is. Every line ends in a line feed.

    Other cells among numbers go to `odd`, as column, row, start and end. Returns their count, or -1 to give up.
    """
    at, count, last = np.uint64(0), 0, len(is_number) - 1
    for row in range(spans.shape[1]):
        number, word, is_filled = 0, 0, False
        for column in range(last + 1):
            start, is_read = at, False
            if is_number[column]:
                is_negative = text[at] == MINUS
                at += np.uint64(is_negative)
                opening, scale = at, 0
                digits, at = _digits(text, at, np.uint64(0))
                whole = np.int64(at - opening)
                is_read = 0 < whole <= 13 and (whole == 1 or text[opening] != ZERO)
                if text[at] == POINT:
                    point = at = at + ONE
                    while not digits and text[at] == ZERO:
                        at += ONE
                    zeros = np.int64(at - point) + (not digits)
                    digits, at = _digits(text, at, digits)
                    scale = np.int64(at - point)
                    is_read = is_read and 0 < scale < len(POWERS) and whole + scale - zeros <= 17
                is_read = is_read and (text[at] == separator or text[at] == NEWLINE or text[at] == RETURN)
                if is_read:
                    signed = np.int64(digits)
                    value = signed / POWERS[scale] if signed < 2**53 else _quotient(signed, POWERS[scale])
                    numbers[number, first + row] = -value if is_negative else value
                    is_filled = True
                    has_point[number] |= scale > 0
            if not is_read:
                is_quoted = text[start] == QUOTE
                at = start = start + np.uint64(is_quoted)
                closing = QUOTE if is_quoted else separator
                while text[at] != closing and text[at] != NEWLINE and text[at] != RETURN:
                    at += ONE
                is_filled = is_filled or (at > start and text[start] > 32)
                if not is_number[column]:
                    spans[word, row, 0], spans[word, row, 1] = start, at
                elif at > start:
                    odd[count, 0], odd[count, 1], odd[count, 2], odd[count, 3] = number, row, start, at
                    count += 1
                else:
                    numbers[number, first + row], has_missing[number] = np.nan, True
                if is_quoted and text[at] != QUOTE:
                    return -1
                at += np.uint64(is_quoted)
            number, word = number + is_number[column], word + (not is_number[column])
            at += np.uint64(column == last and text[at] == RETURN)
            if text[at] != (NEWLINE if column == last else separator):
                return -1
            at += ONE
        if not is_filled:
            return -1
    return count
