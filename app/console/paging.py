"""One page of a long list."""

from dataclasses import dataclass

PAGE_ROWS = 50


@dataclass(frozen=True)
class Paged:
    total: int
    wanted: int

    @property
    def last(self) -> int:
        return max(1, -(-self.total // PAGE_ROWS))

    @property
    def number(self) -> int:
        """Decisions shorten a list, so the page that was wanted may be gone."""
        return min(self.wanted, self.last)

    @property
    def slice(self) -> slice:
        return slice((self.number - 1) * PAGE_ROWS, min(self.number * PAGE_ROWS, self.total))
