"""What the gate remembers of each of the last batches: a few statistics for each segment, the whole being one more."""

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict

from .calendars import When

KEPT_PERIODS = 28
# A segment is a column and one of its values.
Segment = tuple[str, str]
WHOLE: Segment = ("", "")


class Readings(BaseModel):
    """One statistic, for the first so many segments of a period and for some subjects, which are mostly columns."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    subjects: list[str]
    content: bytes

    @classmethod
    def of(cls, subjects: Sequence[str], values: np.ndarray, evidence: np.ndarray) -> Readings:
        return cls(
            subjects=list(subjects),
            content=np.stack([values, np.broadcast_to(evidence, values.shape)], -1).astype("<f4").tobytes(),
        )

    @property
    def array(self) -> np.ndarray:
        """By segment and subject: the value, and a measure of what it rests on. NaN where it is not known."""
        return np.frombuffer(self.content, "<f4").reshape(-1, len(self.subjects), 2)


class Period(BaseModel):
    # Its number in the ledger, which the periods of a first load share.
    batch: int = 0
    when: When | None = None
    # The largest first. One that is not listed had no rows.
    segments: list[Segment]
    readings: dict[str, Readings]
    # Those that were broken, and so taught nothing.
    unknown: list[Segment] = []

    def at(
        self, statistic: str, segments: Sequence[Segment], subjects: Sequence[str], absent: float = np.nan
    ) -> np.ndarray:
        """By segment and subject. `absent` stands for a segment that had no rows, if the whole's reading is known."""
        if not (own := self.readings.get(statistic)):
            return np.full((len(segments), len(subjects), 2), np.nan)
        array = own.array
        padded = np.full((len(array) + 2, len(own.subjects) + 1, 2), np.nan)
        padded[:-2, :-1], padded[-2] = array, np.nan if np.isnan(array[0, 0, 0]) else absent
        places = dict(zip(self.segments, range(len(array)))) | dict.fromkeys(self.unknown, -1)
        known, columns = {column for column, _ in self.segments}, dict(zip(own.subjects, range(len(own.subjects))))
        rows = [places.get(each, -2 if each[0] in known else -1) for each in segments]
        return padded.take(rows, axis=0).take([columns.get(each, -1) for each in subjects], axis=1)

    def without(self, segment: Segment | None, picks: Callable[[str, str], bool]) -> Period:
        """Less the readings whose statistic and subject `picks` takes: of one segment, or with none of all."""
        readings = {}
        for name, own in self.readings.items():
            array, rows = own.array.copy(), [segment in (None, each) for each in self.segments[: len(own.array)]]
            array[..., 0][np.ix_(rows, [picks(name, subject) for subject in own.subjects])] = np.nan
            readings[name] = Readings(subjects=own.subjects, content=array.tobytes())
        return self.model_copy(update={"readings": readings})


def with_periods(past: Sequence[Period], new: Sequence[Period]) -> list[Period]:
    """The oldest go first. But a segment that stays broken keeps half of its past, so that it never heals by itself."""
    periods = [*past, *new]
    while len(periods) > KEPT_PERIODS:
        broken = [at for at, each in enumerate(periods) if not set(periods[-1].unknown).isdisjoint(each.unknown)]
        del periods[broken[0] if len(broken) > KEPT_PERIODS // 2 else 0]
    return periods
