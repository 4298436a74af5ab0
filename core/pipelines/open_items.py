"""What waits for a person, in the words that every page and message uses."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from ..errors import counted, listed
from .result import BlockSummary, EpisodeRecord


class Trouble(IntEnum):
    """From the worst. Down to `UNSENT`, a pipeline needs attention."""

    DAMAGED = 0
    FAILED = 1
    BLOCK = 2
    MISSING = 3
    OVERDUE = 4
    WAITING = 5
    NEW_NORMAL = 6
    UNSENT = 7
    TO_RUN = 8
    EPISODES = 9
    QUARANTINE = 10


@dataclass(frozen=True)
class OpenItem:
    pipeline: str
    trouble: Trouble
    headline: str
    # What to do about it on the command line, and the part of the pipeline's pages that does the same.
    advice: str = ""
    page: str = ""
    # It may quote a row.
    detail: str = ""
    # The rows or episodes that it is about.
    size: int = 0
    # The flow whose next run may settle it.
    flow: str = ""

    @property
    def needs_attention(self) -> bool:
        return self.trouble <= Trouble.UNSENT

    @property
    def sentence(self) -> str:
        return f"{self.headline}: {self.advice}." if self.advice else self.headline


def worst_first(items: Iterable[OpenItem]) -> list[OpenItem]:
    return sorted(items, key=lambda item: (item.trouble, -item.size))


def attention_for(items: Iterable[OpenItem]) -> list[str]:
    return [item.sentence for item in items if item.needs_attention]


def failure_item(name: str, flow: str, message: str, page: str = "") -> OpenItem:
    return OpenItem(
        name,
        Trouble.FAILED,
        f"The last run of {flow} failed",
        f"see `sluicegate status {name}`",
        page,
        message,
        flow=flow,
    )


def quarantine_item(name: str, flow: str, rows: int) -> OpenItem:
    headline = f"{counted(rows, 'quarantined row')} of {flow} to review"
    return OpenItem(name, Trouble.QUARANTINE, headline, f"see `sluicegate report {name}`", f"rows/{flow}", size=rows)


def open_items(
    name: str,
    blocks: Sequence[BlockSummary],
    failures: Mapping[str, str],
    waiting: int | None,
    episodes: Sequence[EpisodeRecord],
) -> Iterator[OpenItem]:
    """`failures` has a message for each flow."""
    for block in blocks:
        holds = f"and holds {counted(block.rows, 'row')}" if block.rows else "as rows are lacking"
        yield OpenItem(
            name,
            Trouble.BLOCK if block.rows else Trouble.MISSING,
            f"Block {block.id} of {block.flow} is open, {holds}",
            f"see `sluicegate contract show {name}`",
            f"blocks/{block.id}?flow={block.flow}",
            block.reason,
            block.rows,
        )
    yield from (failure_item(name, flow, message) for flow, message in failures.items())
    if waiting:
        advice = f"run `sluicegate promote {name} {waiting}` or `sluicegate dismiss {name}`"
        yield OpenItem(name, Trouble.WAITING, f"Version {waiting} waits for approval", advice, "models")
    advice = f"see `sluicegate episodes {name}`"
    if asking := [each for each in episodes if each.asks]:
        numbers = f"episode{'s' * (len(asking) > 1)} {listed((each.id for each in asking), spell=str)}"
        headline = f"A new normal? A change has lasted, in {numbers}"
        yield OpenItem(name, Trouble.NEW_NORMAL, headline, advice, "episodes", asking[-1].sentence(), len(asking))
    if others := [each for each in episodes if each.verdict == "open" and not each.asks]:
        headline = f"{counted(len(others), 'episode')} to mark as real or normal"
        yield OpenItem(name, Trouble.EPISODES, headline, advice, "episodes", others[-1].sentence(), len(others))
