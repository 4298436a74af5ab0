"""Judge a batch's segments, runs and relations by their statistics, and gather what the batch teaches."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import counted, private, quoted
from ..ledger.entries import unpack
from ..tables.names import sounds_like_calendar_part, sounds_like_id
from .batch import Reader
from .calendars import cut, time_column
from .case import Case
from .checks import CHECKS, LACKS
from .distributions import check_distributions
from .findings import Finding, blocks_among
from .periods import KEPT_PERIODS, WHOLE, Period, Segment
from .relations import learn_relations
from .segments import FILE, MOST_COLUMNS, file_labels, find_segment_columns, recurring
from .statistics import STATISTICS, Measured, Subjects, rows_by_label
from .suite import is_counter
from .surprises import Expected, Trace, surprises

SETTLED_PERIODS, NEARLY_FULL = 4, 0.7


@dataclass(frozen=True)
class Segmented:
    """A batch with its statistics. `repeats` says of each sampled row whether it repeats an earlier one."""

    case: Case
    repeats: np.ndarray
    # It only makes up for what was held or absent, so it lacks the other segments for a reason.
    makes_up: bool = False

    @cached_property
    def _frame(self) -> pd.DataFrame:
        table, frame, known = self.case.batch.table, self.case.frame, self.case.contract.terms.columns
        frame = frame[[name for name in frame if name in known or not known]]
        return frame if table is None or table.files is None else frame.assign(**{FILE: file_labels(table.files)})

    @cached_property
    def subjects(self) -> Subjects:
        """They are found in the first batches, which may be small, and then stay."""
        history, frame, stated = self.case.history, self._frame, self.case.contract.terms.segment_by
        numbers = [
            name
            for name, terms in self.case.batch.columns.items()
            if terms.kind == "number"
            and name in frame
            and not (sounds_like_id(name) or sounds_like_calendar_part(name) or is_counter(history, name))
        ]
        columns, relations = history.segment_columns, history.relations
        if len(history.periods) < SETTLED_PERIODS:
            entities = {name for past in history.recent for name in past.distinct}
            found = find_segment_columns(frame[[name for name in frame if name not in entities]])
            columns = stated or list(dict.fromkeys([*found, *columns]))[:MOST_COLUMNS]
            relations = relations or learn_relations(frame, numbers)
        return Subjects(columns if stated is None else stated, numbers, relations)

    @cached_property
    def _all(self) -> Measured:
        return Measured(self._frame, self.repeats, self.subjects, len(self.case.positions) / len(self.case.sampled))

    @cached_property
    def _thinned(self) -> tuple[Measured, np.ndarray]:
        return self._all.thinned()

    @cached_property
    def period(self) -> Period:
        return self._thinned[0].period()

    @property
    def _may_lack(self) -> bool:
        return self.makes_up or self.case.is_holiday

    @cached_property
    def fullness(self) -> float:
        """Its rows, as a share of the fewest that are usual then. NaN if that is not known."""
        usual = Expected("rows", self.period, self.case.history.periods, [WHOLE])
        return float(np.square(usual.values / np.fmax(usual.low, 1)).item())

    def is_only(self, segments: Collection[Segment | None]) -> bool:
        """Whether these segments of one column are all that it has, and it is from no later day than the last batch."""
        when, last = self.case.when, next((each.when for each in self.case.history.periods[-1:]), None)
        own = [each for each in self.period.segments if each != WHOLE]
        has_others = {column for column, label in own if (column, label) not in segments}
        return bool({column for column, _ in own} - has_others) and not (when and last and when.last > last.last)

    def findings(self, reader: Reader) -> list[Finding]:
        """The segments of one column that explain the most, and then what is left to explain without their rows."""
        past, stated = self.case.history.periods, self.case.contract.terms.segment_by
        if not past:
            return []
        (measured, places), period, found = self._thinned, self.period, []
        columns = recurring(self.subjects.segment_columns, past) if stated is None else list(stated)
        while traces := [each for each in surprises(period, past, columns) if self._counts(each, not found)]:
            # A broken segment may well stand in one run, and both show in the whole.
            first = min(traces, key=lambda each: (each.segment == WHOLE, not STATISTICS[each.statistic].is_a_run))
            chosen = {each.segment: each for each in reversed(traces) if each.segment[0] == first.segment[0]}
            chosen = {WHOLE: first} if first.segment == WHOLE else chosen
            found += (new := [self._finding(each, measured, places, reader) for each in reversed(chosen.values())])
            rest = np.flatnonzero(~np.isin(self.case.sampled[places], np.concatenate([each.rows for each in new])))
            if first.segment == WHOLE or len(rest) < len(places) / 2:
                break
            measured, places = measured.take(rest), places[rest]
            period, columns = measured.period(), [name for name in columns if name != first.segment[0]]
        return found

    def explains(self, finding: Finding) -> bool:
        """Whether a column's size moved only as its mix did: its segments are far apart, and each is where it was."""
        past, readings = self.case.history.periods, self.period.readings.get("level")
        if finding.check != "size" or not (past and readings) or finding.columns[0] not in readings.subjects:
            return False
        level, at = (
            Expected("level", self.period, past, self.period.segments),
            readings.subjects.index(finding.columns[0]),
        )
        now, apart = level.values[:, at], np.log(self.case.limits.steady_size_factor)
        moves = np.abs(now - now.clip(level.low[:, at], level.high[:, at]))
        for name in self.subjects.segment_columns:
            own = ~np.isnan(moves) & [column == name for column, _ in level.segments]
            if own.any() and np.ptp(now[own]) > apart and moves[own].max() < apart / 2:
                return True
        return False

    def skews(self, finding: Finding) -> bool:
        """Whether a finding on categories may come only of the segments that are held or absent.

        If the whole batch has it too, and lacks no rows, then their rows are there under other values.
        """
        if not CHECKS[finding.check].moves_on or not set(self.subjects.numbers).isdisjoint(finding.columns):
            return False
        if self.makes_up or finding.effect != "block":
            return True
        is_absence = self.fullness < NEARLY_FULL and set(finding.columns) <= set(self.subjects.segment_columns)
        return is_absence or all(
            each.columns != finding.columns for each in blocks_among(check_distributions(self.case))
        )

    def _counts(self, trace: Trace, with_volume: bool) -> bool:
        """The whole batch has checks of its own for all but runs and relations."""
        statistic, terms = STATISTICS[trace.statistic], self.case.batch.columns.get(trace.subject)
        is_a_part = statistic.is_a_run and np.sin(trace.values[-1]) ** 2 <= 0.5
        if trace.segment == WHOLE and statistic.check != "relation" and not is_a_part:
            return False
        if statistic.check in LACKS:
            return with_volume and not self._may_lack
        is_allowed = terms and {
            "gaps": terms.gaps_accepted,
            "stuck": terms.may_be_constant or terms.kind != "number",
        }.get(statistic.check)
        return not is_allowed and trace.subject != FILE

    def _finding(self, trace: Trace, measured: Measured, places: np.ndarray, reader: Reader) -> Finding:
        case, statistic = self.case, STATISTICS[trace.statistic]
        columns, is_sampled = unpack(trace.subject), len(places) < len(case.positions)
        relation = next((each for each in self.subjects.relations if each.subject == trace.subject), None)
        about = f"For {relation}, " if relation else f"In column {quoted(trace.subject)}, " if trace.subject else ""
        said = f"{about}{trace.words}." if about else f"{trace.words[0].upper()}{trace.words[1:]}."
        if statistic.check == "pause":
            return Finding("hold", "pause", f"Rows seem to be lacking. {said}", segment=WHOLE, trace=trace)
        if statistic.is_a_run:
            subjects, starts, stops = measured.runs[trace.statistic]
            run = case.sampled[places[starts[(at := subjects.index(trace.subject))] : stops[at]]]
            rows, where = case.positions[(case.positions >= run[0]) & (case.positions <= run[-1])], "A run of {}"
        elif trace.segment == WHOLE:
            return Finding(
                "block",
                statistic.check,
                said,
                columns[:1] if trace.statistic == "usual" else columns,
                case.positions,
                trace=trace,
            )
        else:
            rows = (
                self._rows_of(trace.segment, reader)
                if is_sampled
                else case.sampled[places[measured.segments.get(trace.segment, places[:0])]]
            )
            where = f"{self.spelt(trace.segment)}, with {{}}"
        lead = where.replace("{}", counted(len(rows), "row")) if len(rows) else f"{self.spelt(trace.segment)} is absent"
        rows = rows[: 0 if statistic.check == "absent" else None]
        marks = {
            "gaps": case.frame[trace.subject].isna().to_numpy() if statistic.check == "gaps" else None,
            "duplicates": self.repeats,
        }.get(statistic.check)
        suspects = rows if marks is None else np.setdiff1d(rows, case.sampled[~marks], assume_unique=True)
        columns = columns[:1] if trace.statistic == "usual" else columns
        return Finding(
            "hold",
            statistic.check,
            f"{lead}. {said}",
            columns,
            rows,
            segment=trace.segment,
            suspects=suspects,
            trace=trace,
        )

    def spelt(self, segment: Segment) -> str:
        """A segment may be a customer, so its value leaves the workspace only if a person named its column."""
        spell = quoted if segment[0] in (self.case.contract.terms.segment_by or ()) else private
        return f"File {spell(segment[1])}" if segment[0] == FILE else f"Segment {segment[0]} {spell(segment[1])}"

    def _rows_of(self, segment: Segment, reader: Reader) -> np.ndarray:
        batch = reader.batch(self.case.positions, [segment[0]] * (segment[0] != FILE))
        column = (
            file_labels(batch.table.files)
            if segment[0] == FILE and batch.table and batch.table.files is not None
            else batch.frame[segment[0]]
        )
        return self.case.positions[rows_by_label(column).get(segment[1], np.empty(0, int))]

    def lesson(self, bad: np.ndarray, holds: list[Finding], batch: int) -> dict[str, object]:
        """For the batch's `Observation`. `bad` is a mask of the source's rows."""
        good = np.flatnonzero(~bad[self.case.sampled])
        rows = self._all.take(good) if len(good) < len(self.repeats) else self._all
        periods = list(self._of_a_long_table(rows)) if not self.case.history.periods else []
        if len(good) and not periods:
            periods = [self.period if rows is self._all else rows.thinned()[0].period()]
        if holds or self._may_lack:
            periods = [each.without(None, lambda name, _: STATISTICS[name].check in LACKS) for each in periods]
        facts = {"batch": batch, "unknown": [each.segment for each in holds if each.segment and each.segment != WHOLE]}
        return {
            "periods": [each.model_copy(update=facts) for each in periods],
            "segment_columns": list(self.subjects.segment_columns),
            "relations": [each.following(rows.thinned()[0].frame) for each in self.subjects.relations],
        }

    def _of_a_long_table(self, rows: Measured) -> Iterator[Period]:
        """So the gate starts with a past. The first and the last period may be cut short."""
        for own in list(cut(time_column(rows.frame))[1].values())[1:-1][-KEPT_PERIODS:]:
            yield rows.take(own).thinned()[0].period()
