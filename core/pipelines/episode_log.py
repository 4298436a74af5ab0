"""A pipeline's episodes from run to run. One that goes on, or is found again, keeps its number."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..anomaly.series.episodes import FOLLOWED, Episode, persists
from ..anomaly.series.model import FittedSeriesModel
from ..anomaly.series.readings import Cadence
from ..anomaly.series.windows import SHAPE_WINDOWS
from .alerts import Alert
from .result import EpisodeRecord

# A message lists so many new episodes. Each still raises its event.
TOLD = 10


@dataclass(frozen=True)
class EpisodeLog:
    records: tuple[EpisodeRecord, ...] = ()
    # The numbers of those that this run found first, and of those that it first saw persist.
    new: tuple[int, ...] = ()
    lasting: tuple[int, ...] = ()

    def entering(self, found: Sequence[Episode], model: FittedSeriesModel, is_news: bool = True) -> EpisodeLog:
        """Without `is_news`, they are history, of which nobody need be told."""
        records, new, lasting = {each.id: each for each in self.records}, [*self.new], [*self.lasting]
        by_entity, cadence = defaultdict(list), model.cadence
        for record in self.records:
            by_entity[record.entity].append(record.id)
        for episode in found:
            own = (records[number] for number in by_entity[episode.entity])
            before = next((record for record in own if _is_part_of(episode, record, cadence)), None)
            if before is None:
                facts = vars(episode) | {"id": max(records, default=0) + 1, "is_dated": cadence.is_dated}
                before = EpisodeRecord.model_validate(facts | {"column": model.columns.entity or ""})
                by_entity[episode.entity].append(before.id)
                new += [before.id] * is_news
            span = Episode(episode.entity, min(before.start, episode.start), max(before.end, episode.end))
            has_lasted = episode.is_steady and persists(span, cadence.memory)
            is_asked = is_news and has_lasted and not before.persists
            lasting += [before.id] * (is_asked and before.verdict == "open")
            changes = {"start": span.start, "end": span.end, "peak": float(max(before.peak, episode.peak))}
            records[before.id] = before.model_copy(
                update=changes | {"persists": before.persists or has_lasted, "was_asked": before.was_asked or is_asked}
            )
        return EpisodeLog(tuple(records.values()), tuple(new), tuple(lasting))

    def numbered(self, numbers: Sequence[int]) -> list[EpisodeRecord]:
        wanted = set(numbers)
        return [record for record in self.records if record.id in wanted]

    @property
    def news(self) -> tuple[str, ...]:
        return tuple(record.sentence() for record in self.numbered(self.new[:TOLD]))

    def alerts(self, name: str, is_declared: bool) -> Iterator[Alert]:
        for place, record in enumerate(new := self.numbered(self.new)):
            more = f" There are {len(new) - TOLD:,} more: see `sluicegate episodes {name}`." * (
                place == TOLD - 1 < len(new) - 1
            )
            start, end = record.span
            details = {"episode": record.id, "start": start, "end": end, "drivers": record.drivers}
            details |= {"entity": record.entity} if is_declared else {}
            yield Alert("anomaly", record.sentence(is_declared) + more, details, is_quiet=place >= TOLD)
        for place, record in enumerate(self.numbered(self.lasting)):
            answer = f"Run `sluicegate episodes {name} --normal {record.id}`, or --real."
            message = f"A new normal? {record.sentence(is_declared)} It has lasted, and will soon be flagged no more."
            yield Alert("needs-a-look", f"{message} {answer}", {"episode": record.id}, is_quiet=place >= TOLD)


def _is_part_of(episode: Episode, record: EpisodeRecord, cadence: Cadence) -> bool:
    """What wavers about the threshold is one episode, so the longer one has lasted, the longer it may pause."""
    near = cadence.pause * cadence.step
    reach = record.end + max(near, (record.end - record.start) / 4)
    if record.persists and episode.peak < record.peak:  # the level moves at last, which shows too
        reach = max(reach, record.start + FOLLOWED * cadence.memory + max(SHAPE_WINDOWS) * cadence.step)
    return episode.start <= reach and episode.end >= record.start - near


def as_episode(record: EpisodeRecord) -> Episode:
    return Episode(record.entity, record.start, record.end, is_steady=record.persists)
