"""Quotes as files have them, rewritten as RFC 4180 has them."""

import re
from typing import Literal

import pyarrow as pa

from ...errors import InputError
from ..arrow import pc

Quoting = Literal["standard", "backslash", "none"]
DOUBLED, ESCAPED = r'"[^"]*(?:""[^"]*)*"', r'"[^"\\]*(?:\\[\s\S][^"\\]*)*"'
# Files with these separators often have no quoting at all.
SELDOM_IN_VALUES = "\t|"


class UnclosedQuote(InputError):
    @classmethod
    def in_row(cls, row: int) -> UnclosedQuote:
        return cls(
            f"Row {row} opens a quote that runs on over the lines below it. Close or remove that quote, "
            "or give --quoting none if quotes in this file are ordinary characters."
        )


def _mark(separator: str) -> str:
    return rf"\x{ord(separator):02x}"


def _obeys(data: bytes, separator: str, quoted: str) -> bool:
    """Whether each field that opens with a quote is one `quoted` piece of text."""
    ends = rf"{_mark(separator)}\r\n"
    field = rf'(?: *{quoted} *| *(?:[^" {ends}][^{ends}]*)?)'
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(data)])  # pyright: ignore
    return pc.match_substring_regex(whole, rf"\A(?:{field}[{ends}])*{field}\z")[0].as_py()


def _enclosed(text: bytes) -> bytes:
    return b'"' + text.replace(b'"', b'""') + b'"'


def with_standard_quotes(
    data: bytes, separator: str, quoting: Quoting | None, rows_above: int = 0
) -> tuple[bytes, Quoting]:
    """The text, and its `quoting` if none is given: the first that the whole of it obeys."""
    mark = _mark(separator)
    start, rest, end = rf"(?<![^\r\n{mark}])", rf"[^\r\n{mark}]*", rf" *(?![^\r\n{mark}])"
    if b'"' not in data and quoting != "backslash":
        return data, quoting or "standard"
    if quoting in (None, "standard") and _obeys(data, separator, DOUBLED):
        if not re.search(rf'{mark} +"'.encode(), data[: 1 << 20]):
            return data, "standard"
        quoting = "standard"
    if quoting == "backslash" or (not quoting and b'\\"' in data and _obeys(data, separator, ESCAPED)):
        escapes = re.compile(rf'\\(["\\\n{mark}])'.encode())
        fields = rf"{start}(?: *({ESCAPED}){end}|((?:[^\\\r\n{mark}]*\\[\n{mark}])+{rest}))".encode()
        return re.sub(fields, lambda f: _enclosed(escapes.sub(rb"\1", f[2] or f[1][1:-1])), data), "backslash"
    opened = re.compile(rf'{start} *(?:({DOUBLED}){end}|"([^\r\n]*?)"{end}|("{rest}))'.encode())
    if not quoting and separator in SELDOM_IN_VALUES:
        forms = [field.lastindex for field in opened.finditer(data[: 1 << 20])]
        quoting = "none" if forms.count(1) <= 0.75 * len(forms) else None
    if quoting == "none":
        return re.sub(rf'{start} *"{rest}'.encode(), lambda field: _enclosed(field[0]), data), "none"

    def mended(field: re.Match[bytes]) -> bytes:
        """Some writers do not double the quotes inside a field, and some fields only begin with a quotation."""
        whole, undoubled, bare = field.groups()
        if whole or (bare and bare.count(b'"') % 2 and len(data[field.end() :].splitlines()) <= 1):
            return whole or bare  # the second is a last line that was cut short
        if undoubled is not None:
            first, _, others = undoubled.partition(separator.encode())
            if first.count(b'"') % 2 == 0 or not others:
                return _enclosed(undoubled)
            return _enclosed(b'"' + first) + separator.encode() + opened.sub(mended, others + b'"')
        if bare.count(b'"') % 2 and separator not in SELDOM_IN_VALUES:
            raise UnclosedQuote.in_row(rows_above + len(data[: field.end()].splitlines()))
        return _enclosed(bare)

    return opened.sub(mended, data), "standard"
