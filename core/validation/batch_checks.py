"""All the checks of a batch, on a fair sample of rows and on new versions of known ones."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import chain

import numpy as np

from ..ledger.entries import Ledger
from ..numeric.positions import together, values_at, without
from ..tables.keys import is_repeat
from ..tables.values import kind_of
from . import structure
from .batch import Reader
from .case import Case
from .checks import CHECKS
from .contract import ColumnTerms, Observation
from .distributions import check_distributions
from .findings import Finding, blocks_among, entered
from .holds import block_of, with_holds, with_returns
from .row_checks import Group, check_rows, check_table_rules
from .rules import check_summaries
from .segment_checks import Segmented
from .sizes import check_sizes
from .swaps import check_swaps
from .uniqueness import check_keys, infer_key
from .units import check_units

# New versions are no fair sample, so values that they lack block only if this share of the source lacks them.
EDITED_AWAY = 0.1
# So many new rows of a snapshot show a stuck number.
FAIR_ROWS = 30
# With under this share of its rows, a batch is short, and not merely some of its segments.
LEAST_FULL = 0.45


@dataclass(frozen=True)
class Delivery:
    """Positions of the rows that have had no verdict, and of the `fair` sample that speaks for them."""

    arrived: np.ndarray
    revised: np.ndarray
    fair: np.ndarray
    # Whether the sample is a whole table, and whether its size says anything.
    whole: bool
    has_volume: bool = True
    # Whether a part of it may be held while the rest goes on.
    may_hold: bool = True
    # Whether the rows that arrived are all corrections of such parts.
    corrects: bool = False
    # Whether unusual values are left to a model.
    spares_values: bool = False

    def heeded(self, findings: Iterable[Finding]) -> list[Finding]:
        return [each for each in findings if not (self.spares_values and CHECKS[each.check].of_values)]

    @cached_property
    def unjudged(self) -> np.ndarray:
        return together(self.arrived, self.revised)


@dataclass(frozen=True)
class Checks:
    """What the checks of one delivery found, and the ledger with the rows that they quarantine."""

    findings: list[Finding]
    ledger: Ledger
    case: Case | None
    observation: Observation
    # For each block that holds a part of the batch, what accepting it would teach.
    lessons: dict[int, Observation] = field(default_factory=dict)


def check_delivery(
    delivery: Delivery, ledger: Ledger, reader: Reader, hashes: np.ndarray, settled: np.ndarray
) -> Checks:
    """`hashes` are of all the source's rows, and `settled` masks those that have had their verdict.

    If the batch is sound without some segments, or a run of rows, only those are held.
    """
    case = Case.of(delivery.fair, reader, delivery.whole) if len(delivery.fair) else None
    if not (case and np.array_equal(delivery.fair, delivery.arrived)):
        return _check_whole(delivery, case, ledger, reader, hashes, settled)

    def check(rows: np.ndarray, is_part: bool) -> Checks:
        own = case if len(rows) == len(case.positions) else Case.of(rows, reader, delivery.whole) if len(rows) else None
        has_volume = delivery.has_volume and (not is_part or (not parts.makes_up and parts.fullness < LEAST_FULL))
        part = replace(delivery, arrived=rows, fair=rows, has_volume=has_volume)
        checks = _check_whole(part, own, ledger, reader, hashes, settled)
        found = [each for each in checks.findings if not (parts.explains(each) or (is_part and parts.skews(each)))]
        return replace(checks, findings=found)

    repeats = is_repeat(values_at(hashes, case.positions))[np.searchsorted(case.positions, case.sampled)]
    parts, batch = Segmented(case, repeats), int(ledger.rows["batch"][case.positions].max())
    if delivery.corrects or parts.is_only({block.segment for block in ledger.book.open_blocks}):
        parts = replace(parts, makes_up=True)
    found = delivery.heeded(parts.findings(reader)) if delivery.may_hold else []
    holds = [each for each in found if each.effect == "hold"]
    held = reduce(together, (each.rows for each in found), case.positions[:0])
    if holds and len(holds) == len(found) and (parts.makes_up or len(held) <= len(case.positions) / 2):
        checks = check(without(delivery.arrived, held), is_part=True)
        if not blocks_among(checks.findings):
            return _with_parts_held(checks, holds, parts, batch)
    checks = check(delivery.arrived, parts.makes_up)
    if not blocks_among(checks.findings):  # most of the batch is broken, though in no way that shows in the whole
        checks.findings.extend(
            replace(each, effect="block", rows=each.suspects if each.segment else each.rows)
            for each in found
            if len(each.rows)
        )
    observation = checks.observation.model_copy(update=parts.lesson(checks.ledger.barred, [], batch))
    ledger = checks.ledger if blocks_among(checks.findings) else with_returns(checks.ledger, parts.period.segments)
    return replace(checks, observation=observation, ledger=ledger)


def _with_parts_held(checks: Checks, holds: list[Finding], parts: Segmented, batch: int) -> Checks:
    seen = checks.observation
    ledger = with_returns(with_holds(checks.ledger, holds, batch, bool(seen.profile)), parts.period.segments)
    as_it_came = parts.lesson(checks.ledger.barred, [], batch) | {
        "profile": parts.case.profile.model_copy(update={"batch": batch})
    }
    lessons = {
        block.id: seen.model_copy(update=as_it_came | {"faults": block.faults, "segment": block.segment})
        for block in filter(None, (block_of(ledger, each) for each in holds))
    }
    return Checks(
        [*holds, *checks.findings],
        ledger,
        checks.case,
        seen.model_copy(update=parts.lesson(ledger.barred, holds, batch)),
        lessons,
    )


def _check_whole(
    delivery: Delivery, case: Case | None, ledger: Ledger, reader: Reader, hashes: np.ndarray, settled: np.ndarray
) -> Checks:
    rows, contract = delivery.unjudged, reader.contract
    if case:  # every slice is read with the codes that the sample showed
        known = contract.terms.columns or case.batch.columns
        columns = {name: case.batch.columns.get(name, terms) for name, terms in known.items()}
        reader = replace(reader, contract=contract.with_terms(columns=columns))
    counted = together(rows, delivery.fair)
    group = Group(rows, len(counted) if case else int((~ledger.barred).sum()))
    findings = check_rows(group, reader, case)
    if case:
        findings += [*check_table_rules(case, reader), *_placed(case, check_sample(case, delivery.has_volume))]
    findings += _check_edits(delivery, ledger, reader)
    copies = rows[(hashes != ledger.rows["id"])[rows]]
    limits = contract.terms.limits
    findings += structure.check_resent(rows, copies, hashes, ledger.rows["id"]) if not delivery.whole else ()
    findings += structure.check_duplicates(counted, hashes, copies, contract.history, limits.duplicate_rise)
    findings = [
        _within(finding, rows) if len(counted) > len(rows) else finding for finding in delivery.heeded(findings)
    ]
    ledger = entered(ledger, findings)
    repeats = list(check_keys(group, ledger, reader, settled, with_inferred=True))
    ledger, findings = entered(ledger, repeats), findings + repeats
    observation = _observe(case, findings, ledger, reader) if case else Observation(reading=contract.terms.reading)
    if observation.profile:
        facts = {"duplicates": float(is_repeat(values_at(hashes, counted)).mean()), "sets_volume": delivery.has_volume}
        profile = observation.profile.model_copy(update=facts | {"batch": int(ledger.rows["batch"][rows].max())})
        observation = observation.model_copy(update={"profile": profile})
    return Checks(findings, ledger, case, observation)


def check_sample(case: Case, with_volume: bool) -> Iterator[Finding]:
    """The checks for which a sample of the rows will do. Their rows are positions in that sample."""
    yield from check_summaries(case, with_volume)
    yield from structure.check_volume(case) if with_volume else ()
    for check in (structure.check_columns, check_swaps, check_sizes, check_units, check_distributions):
        yield from check(case)
    yield from structure.check_freshness(case)


def _placed(case: Case, findings: Iterator[Finding]) -> Iterator[Finding]:
    """A row that the sample left out cannot be cleared of a fault that it showed."""
    for finding in findings:
        unseen = without(case.positions, case.sampled) if len(finding.rows) else finding.rows
        yield replace(finding, rows=together(np.sort(case.sampled[finding.rows]), unseen))


def _within(finding: Finding, rows: np.ndarray) -> Finding:
    """Other rows arriving never withdraw an old one."""
    own = np.isin(finding.rows, rows)
    reasons = tuple(reason for reason, is_own in zip(finding.reasons, own) if is_own)
    return replace(finding, rows=finding.rows[own], reasons=reasons)


def _check_edits(delivery: Delivery, ledger: Ledger, reader: Reader) -> Iterator[Finding]:
    """A wrong unit in a few rows hardly moves a whole table, so rows that are not the sample are also judged alone."""
    n_source, kept = len(ledger), ledger.where((ledger.marks["decision"] == "keep") | (ledger.marks["remedy"] != ""))
    for rows, is_arrival in ((delivery.revised, False), (delivery.arrived, True)):
        if not np.array_equal(rows, delivery.fair) and len(rows := without(rows, kept)):
            case = Case.of(rows, reader, whole=False)
            yield from _placed(case, chain(check_swaps(case), check_sizes(case, are_edited=True), check_units(case)))
            if is_arrival and len(rows) >= FAIR_ROWS:
                stuck = (each for each in check_distributions(case) if each.check == "stuck")
                yield from _placed(case, (each for each in stuck if each.columns[0] in ledger.book.numbers))
            if len(rows) >= EDITED_AWAY * n_source and not delivery.whole:
                gaps = (each for each in blocks_among(check_summaries(case, False)) if each.check == "gaps")
                yield from (each for each in _placed(case, gaps) if len(each.rows) >= EDITED_AWAY * n_source)


def _observe(case: Case, findings: list[Finding], ledger: Ledger, reader: Reader) -> Observation:
    blocks, columns = blocks_among(findings), dict(case.batch.columns)
    for finding in (finding for finding in blocks if finding.check == "unreadable"):
        name, share = finding.columns[0], len(finding.rows) / len(case.positions)
        if share > 0.5 or (kind_of(case.batch.source[name]) == "text" and share > 0.3):
            columns[name] = ColumnTerms(kind="text")
        else:
            columns[name] = columns[name].model_copy(update={"max_unreadable": min(1.0, round(1.5 * share + 0.01, 2))})
    # A key is looked for only when it can be adopted, which is with the first batch.
    terms = case.contract.terms
    key = None if case.history.batches or terms.key or terms.rules_only else infer_key(case, reader)
    reading = case.contract.terms.reading
    return Observation(profile=case.profile_without(ledger.barred), columns=columns, reading=reading, key=key)
