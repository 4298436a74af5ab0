"""Text whose columns are set apart by spaces."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .cell_kinds import usual_size

WORDS, PHRASES = r'"[^"]*"|\S+', r"\S+(?: \S+)*"
MAX_TITLES = 30


@dataclass(frozen=True)
class Alignment:
    """Cells are the matches of `pattern`, or lie between `edges` where some are empty."""

    pattern: str = WORDS
    edges: tuple[int, ...] = ()

    def split(self, line: str) -> list[str]:
        if not self.edges:
            return self._matches(line)
        spaced = line.expandtabs().rstrip()
        if all(edge >= len(spaced) or " " in spaced[edge - 1 : edge + 1] for edge in self.edges[1:]):
            return [spaced[a:b].strip() for a, b in pairwise((*self.edges, None))]
        cells = self._matches(line)
        return cells if len(cells) == len(self.edges) else [spaced.strip()]  # a title, or a value that is too wide

    def _matches(self, line: str) -> list[str]:
        return [cell.strip('"') for cell in re.findall(self.pattern, line)]


def find_alignment(lines: Sequence[str]) -> Alignment:
    """The way of splitting under which the most lines in a row have the same number of cells."""
    lines = [line for line in lines if line.strip()]

    def regular_lines(alignment: Alignment) -> tuple[int, int]:
        widths = np.array([len(alignment.split(line)) for line in lines])
        rows = np.flatnonzero(widths == (usual := usual_size(widths)))
        return (len(rows), usual) if usual > 1 and len(rows) > 0.98 * np.ptp(rows) else (0, 0)

    found = {alignment: regular_lines(alignment) for alignment in (Alignment(WORDS), Alignment(PHRASES))}
    best = max(
        found,
        key=lambda alignment: (found[alignment][0] > len(lines) / 2, found[alignment][0] * found[alignment][1] ** 0.1),
    )
    count, width = found[best]
    if count == len(lines):
        return best
    words = [len(line.split()) for line in lines]
    top = words.index(usual) if words.count(usual := usual_size(words)) > 0.8 * len(lines) else 0
    # A header may have another number of words than the rows, but has room between them as they do.
    top -= top > 0 and lines[top - 1].strip().count("  ") > usual / 2
    edges = _gutters([line.expandtabs() for line in lines[top:]])
    return Alignment(edges=edges) if len(edges) >= width + (count > 0.9 * len(lines)) and len(edges) > 1 else best


def _gutters(lines: list[str]) -> tuple[int, ...]:
    """Where cells start, going by the places that every line leaves blank. A title would fill most of them."""
    body = [line for line in lines if "  " in line.strip()] or lines
    length = max(map(len, body))
    marks = np.array([line.ljust(length) for line in body], f"U{length}").view(np.uint32).reshape(-1, length) != 32
    best: tuple[int, ...] = ()
    for top in range(min(MAX_TITLES, max(1, len(marks) // 2))):
        used = marks[top:].any(axis=0)
        starts = [*(np.flatnonzero(used[1:] & ~used[:-1]) + 1)[int(not used[0]) :].tolist(), length]
        # A gutter with nothing under it in the header, or nothing below the header, is a space inside a cell.
        edges = (0, *(a for a, b in pairwise(starts) if marks[top, a:b].any() and marks[top + 1 :, a:b].any()))
        best = edges if len(edges) >= 2 * len(best) else best
    return best
