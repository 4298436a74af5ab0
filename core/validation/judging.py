"""Judge a source: what its ledger lacks, what people released or corrected, and what the source has lost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from ..errors import counted, quoted
from ..ledger.absence import Absence, judge_absence
from ..ledger.decisions import DecisionFile, apply_decisions
from ..ledger.entries import Ledger, RowVerdict, unpack
from ..ledger.reconciling import Identity, Reconciled, reconcile
from ..ledger.rows import RowSource, slices
from ..numeric.positions import rows_in, without
from ..tables.names import find_column, match_names
from .batch import Reader
from .batch_checks import Checks, Delivery, check_delivery
from .case import Case
from .checks import CHECKS, WRITTEN
from .contract import Contract, Observation, Suite
from .findings import Finding, blocks_among, entered, most_telling
from .holds import held_in, released_if_mended
from .outcome import Outcome
from .retrial import retry
from .row_checks import Group, check_rows, check_table_rules
from .suite import key_of, lifted_rules, rules_digest, usual_volume
from .uniqueness import check_keys, hashes_in


@dataclass(frozen=True)
class Occasion:
    """What a run knows besides its source and its contract."""

    now: datetime | None = None
    decisions: Sequence[DecisionFile] = ()
    # The flow's own options that decide which rows it can use.
    options: object = None
    # Whether the source is in the order of a cursor.
    is_ordered: bool = False
    # Whether a person vouches for every segment.
    trusts_parts: bool = False
    # Whether unusual values are left to a model.
    spares_values: bool = False


def identity_of(contract: Contract, rows: RowSource) -> Identity:
    terms = contract.terms
    kinds = {name: column.kind for name, column in terms.columns.items()} or rows.kinds
    inferred = [name for name in [key_of(terms)] if name and f"key:{name}" not in lifted_rules(terms, contract.history)]
    key = tuple(find_column(name, kinds, "the key") for name in terms.key) or tuple(n for n in inferred if n in kinds)
    return Identity(kinds, key, bool(terms.key), terms.source_is, terms.reading)


def judge(rows: RowSource, contract: Contract, occasion: Occasion) -> Outcome:
    """The order matters: a source that is not whole is no ground for settling a block."""
    now = reconcile(rows, contract.ledger, replace(identity_of(contract, rows), is_ordered=occasion.is_ordered))
    decided = apply_decisions(now.ledger, now.rows, list(occasion.decisions))
    reader = Reader.of(now.rows, contract, decided.ledger)
    ledger, absence = (
        _with_corrected_keys(_with_references_renewed(_with_doubts_lifted(decided.ledger, contract), contract), reader),
        _absence(now, contract),
    )
    findings = [replace(finding, of_source=True) for finding in _check_source(now, reader, absence, occasion.now)]
    if ledger.book.rules != rules_digest(contract.terms, occasion.options) and now.n_source:
        ledger, found = _check_old_rows(ledger, now, reader)
        findings += found
    new, lesson = now.new.copy(), None
    for block in ledger.book.open_blocks if not blocks_among(findings) else ():
        if block.segment:
            ledger = released_if_mended(ledger, block) if block.id in now.corrected else ledger
        elif block.id in now.corrected and (trial := retry(block, ledger, now, reader, new)):
            ledger, lesson, new[trial.cleared] = trial.checks.ledger, trial.checks, False
            findings += trial.checks.findings
    delivery = _delivery(now, ledger, new, absence)
    parts = [now.corrected[each.id] for each in ledger.book.open_blocks if each.segment and each.id in now.corrected]
    delivery = replace(
        delivery,
        may_hold=not (occasion.trusts_parts or blocks_among(findings)),
        spares_values=occasion.spares_values,
        corrects=bool(parts) and not len(without(delivery.arrived, np.unique(np.concatenate(parts)))),
    )
    if len(delivery.unjudged):
        checks = check_delivery(delivery, ledger, reader, now.hashes, ~new)
        ledger, findings = checks.ledger, findings + checks.findings
        lesson = checks if checks.case or blocks_among(checks.findings) else lesson
    released = ledger.where(ledger.marks["unchecked"] & (ledger.standing == RowVerdict.PUBLISHED))
    ledger, found = _check_released(ledger, released[~new[released]], reader, ~new)
    findings += [*found, *_refusals(ledger, decided.applied, decided.refusals)]
    has_news = bool(len(delivery.unjudged) or lesson or len(released) or len(decided.applied))
    findings += _remarks(ledger, now, has_news) if not blocks_among(findings) else ()
    findings, new_rows = most_telling(findings), now.new | (~now.known & ~ledger.barred)
    new_rows[released] = True
    observation = _observation(lesson, absence, contract)
    case = lesson.case if lesson else None
    return Outcome(
        tuple(findings),
        ledger,
        _reading_as(reader, observation),
        now,
        absence,
        without(delivery.unjudged, ledger.where(ledger.standing == RowVerdict.HELD)),
        new_rows,
        case,
        observation,
        lessons=lesson.lessons if lesson else {},
    )


def _reading_as(reader: Reader, observation: Observation) -> Reader:
    """With the missing-value codes that the batch showed."""
    known = reader.contract.terms.columns or observation.columns
    columns = {name: observation.columns.get(name, terms) for name, terms in known.items()}
    return replace(reader, contract=reader.contract.with_terms(columns=columns))


def _observation(lesson: Checks | None, absence: Absence, contract: Contract) -> Observation:
    facts = {
        "source_is": (absence.if_accepted if absence.is_unusual else None) or absence.source_is,
        "lost": len(absence.lost),
    }
    return (lesson.observation if lesson else Observation(reading=contract.terms.reading)).model_copy(update=facts)


def _absence(now: Reconciled, contract: Contract) -> Absence:
    terms, book = contract.terms, now.ledger.book
    if not now.carries_on or terms.source_is == "batches":
        return Absence(terms.source_is or ("batches" if len(now.before) and now.new.any() else None))
    volumes = usual_volume(contract.history, whole=False)
    absence = judge_absence(terms.source_is, now.turnover, book.losses, volumes, terms.limits.max_lost)
    # A first batch that is sent again with corrections, or cut short, says nothing of what the next one will be.
    is_early = not terms.source_is and not now.turnover.arrived and book.lessons < 2
    return replace(absence, source_is=None) if is_early else absence


def _with_doubts_lifted(ledger: Ledger, contract: Contract) -> Ledger:
    """Less those that came from a learned rule which a person deleted or edited, or from a key that is now declared."""
    lifted, doubts = set(lifted_rules(contract.terms, contract.history)), ledger.marks["doubted_by"]
    lifted |= set(contract.history.learned) if contract.terms.rules_only else set()
    lifted |= {rule for rule in contract.history.learned if contract.terms.spares_strays and rule.startswith("range")}
    if not (lifted or contract.terms.key):
        return ledger
    gone = [
        rules
        for rules in set(doubts) - {""}
        if all(rule in lifted or (contract.terms.key and rule.startswith("key:")) for rule in unpack(rules))
    ]
    return ledger.amended(np.isin(doubts, gone), doubt="", doubted_by="", unchecked=True)


def _with_references_renewed(ledger: Ledger, contract: Contract) -> Ledger:
    """A row that broke a reference is checked again when the other source changes. One that passed stays published."""
    if ledger.book.references == contract.references_digest:
        return ledger
    about = [each for each in set(ledger.marks["about"]) if not contract.references.keys().isdisjoint(unpack(each))]
    return ledger.amended(
        np.isin(ledger.marks["about"], about) & (ledger.marks["fault"] != ""), fault="", unchecked=True
    )


def _with_corrected_keys(ledger: Ledger, reader: Reader) -> Ledger:
    if not (reader.corrections and ledger.book.key):
        return ledger
    return ledger.with_rows(key=hashes_in(ledger.book.key, ledger, reader))


def _check_source(now: Reconciled, reader: Reader, absence: Absence, time: datetime | None) -> Iterator[Finding]:
    terms = reader.contract.terms
    if not now.n_source:
        yield Finding("block", "empty", "The batch has no rows; at least one is expected.")
        return
    if (reader.contract.history.batches and not terms.suite.expectations) or (
        terms.own_suite and not terms.own_suite.expectations
    ):
        yield Finding("block", "suite", "The suite has no expectations, so it would pass anything.")
    if absence.is_unusual:
        lost = f"{len(absence.lost):,} of the {counted(now.turnover.published, 'row')} that were published"
        yield Finding("block", "lost", f"The source has lost {lost}; up to {absence.allowed:,.0f} would be usual.")
    if time:
        for dates, allowed in terms.freshness:
            yield from _check_age(dates, allowed, now.n_source, reader, time)


def _check_age(dates: list[str], allowed: float, n_source: int, reader: Reader, time: datetime) -> Iterator[Finding]:
    """From the last rows back, as one that is fresh settles it."""
    ages: dict[str, float] = {}
    for rows in reversed(slices(np.arange(n_source), len(reader.rows.kinds))) if dates else ():
        frame = reader.batch(rows, dates).frame
        for name in (name for name in dates if name in frame and frame[name].notna().any()):
            age = (time.astimezone(UTC).replace(tzinfo=None) - frame[name].max()).total_seconds() / 86_400
            ages[name] = min(age, ages.get(name, age))
        if min(ages.values(), default=np.inf) <= allowed:
            return
    if ages:
        name = min(ages, key=ages.__getitem__)
        found = f"the newest date is {ages[name]:,.1f} days old; the contract allows {allowed:g}"
        yield Finding("block", "age", f"Column {quoted(name)}: {found}.", (name,))
    elif dates:
        yield Finding("block", "age", f"Column {quoted(dates[0])} has no date to show that it is fresh.", (dates[0],))


def _check_old_rows(ledger: Ledger, now: Reconciled, reader: Reader) -> tuple[Ledger, list[Finding]]:
    """The rules have changed, so every row must pass them again. One that is set aside does when it is released."""
    old = np.flatnonzero(~now.new & ~ledger.barred)
    ledger = ledger.amended(ledger.standing != RowVerdict.PUBLISHED, fault="", unchecked=True).with_book(rules="")
    if not len(old):
        return ledger, []
    group = Group(old, len(old), is_new=False)
    findings = [finding for finding in check_rows(group, reader) if finding.check != "ragged"]
    if not (now.new & ~now.revised).any():  # else the new rows answer for the batch
        latest = old[(batches := ledger.rows["batch"][old]) == batches.max()]
        fair = old if reader.contract.terms.source_is == "snapshot" else latest
        findings += check_table_rules(Case.of(fair, reader), reader)
    findings += check_keys(group, entered(ledger, findings), reader, now.known, with_inferred=False)
    if blocks_among(findings):
        return ledger, [
            replace(finding, rows=old[:0], reasons=(), of_source=True) for finding in blocks_among(findings)
        ]
    return entered(ledger, findings), findings


def _check_released(
    ledger: Ledger, rows: np.ndarray, reader: Reader, settled: np.ndarray
) -> tuple[Ledger, list[Finding]]:
    """Rows that a person let through are no batch, so however many of them are bad, they are only quarantined."""
    if not len(rows):
        return ledger, []

    def leniently(findings: Sequence[Finding]) -> list[Finding]:
        blamed = [replace(finding, effect="quarantine") for finding in findings if finding.reasons]
        return blamed + [replace(finding, of_source=True) for finding in findings if finding.check == "suite"]

    group = Group(rows, len(rows) + 1, is_new=False)
    ledger = entered(ledger, findings := leniently(check_rows(group, reader)))
    repeats = leniently(list(check_keys(group, ledger, reader, settled, with_inferred=True)))
    ledger = entered(ledger, repeats)
    return ledger, [each for each in findings + repeats if each.effect == "block" or ledger.barred[each.rows].any()]


def _delivery(now: Reconciled, ledger: Ledger, new: np.ndarray, absence: Absence) -> Delivery:
    """New rows are a fair sample. New versions are none, unless they are most of the table or it is a snapshot."""
    rows, is_revised = rows_in(new & ~ledger.barred), now.revised.copy()
    for block in (block for block in ledger.book.open_blocks if block.id in now.corrected):
        corrected = now.corrected[block.id]
        is_revised[corrected] = len(corrected) <= held_in(ledger, block).sum()
    arrived = without(rows, revised := rows[is_revised[rows]])
    if not (len(rows) and len(now.before) and now.carries_on):
        return Delivery(arrived, revised, arrived, whole=True)
    if absence.source_is == "snapshot" or (len(revised) and not absence.source_is and not len(arrived)):
        return Delivery(arrived, revised, np.flatnonzero(ledger.published), whole=True, has_volume=False)
    if len(revised) and len(revised) > ledger.published.sum() / 2:
        return Delivery(arrived, revised, rows[ledger.published[rows]], whole=True, has_volume=False)
    return Delivery(arrived, revised, arrived, whole=False, has_volume=bool((now.new & ~now.revised).any()))


def _refusals(ledger: Ledger, applied: np.ndarray, refusals: tuple[str, ...]) -> Iterator[Finding]:
    yield from (Finding("drift", "decision", refusal) for refusal in refusals)
    marks = ledger.marks
    if len(
        rows := ledger.where(
            np.isin(marks["decided_by"], applied) & (marks["decision"] == "keep") & (marks["fault"] != "")
        )
    ):
        first = ledger.marks_at(rows[:1])["fault"][0]
        message = f"{counted(len(rows), 'row')} marked keep cannot be kept, as in: {first}."
        yield Finding("drift", "decision", f"{message} Correct the value in the file, or change the rule.")


def _remarks(ledger: Ledger, now: Reconciled, has_news: bool) -> Iterator[Finding]:
    """On a source that passed. With held rows and nothing else to publish, it is blocked again."""
    is_idle, is_stopped = bool(ledger.barred.all() and not now.known.any()), False
    for block in (block for block in ledger.book.blocks if block.holds and block.id in now.corrected):
        if block.lessons <= ledger.book.lessons and (count := int(held_in(ledger, block).sum())):
            message = f"Block {block.id} still holds {counted(count, 'row')}. {block.reason}"
            stops = is_idle or (not has_news and block.passes == ledger.book.passes)
            yield Finding("block" if stops else "quarantine", "held", message, block.columns * stops)
            is_stopped |= stops
    if is_stopped:
        return
    if is_idle:
        yield Finding("block", "held", "Every row of the source is set aside, so there is nothing to publish.")
    elif not (now.new.any() or has_news):
        yield Finding("drift", "no new rows", "The source has no new rows.")


def judge_supplement(rows: RowSource, contract: Contract) -> Outcome:
    """A quarantine file that is fed back in is no fair sample and joins no ledger, so only its rows are judged."""
    outcome = judge(rows, contract.without_rows.with_terms(source_is="batches"), Occasion(trusts_parts=True))
    kept = [finding for finding in outcome.findings if CHECKS[finding.check].on_supplements]
    return replace(outcome, findings=tuple(kept), ledger=entered(outcome.reconciled.ledger, kept))


def judge_by_rules(rows: RowSource, contract: Contract, now: datetime) -> list[Finding]:
    """All that breaks the contract's rules file, however few rows do."""
    rulebook = contract.terms.rulebook
    own = Suite(expectations=rulebook.key_rules) if rulebook and rulebook.key else None
    outcome = judge(rows, contract.with_terms(rules_only=True, own_suite=own), Occasion(now))
    stated = match_names(rulebook.kinds if rulebook else {}, rows.kinds).values()
    return [
        each
        for each in outcome.findings
        if each.check in (*WRITTEN, "empty", "ragged") or (each.check == "unreadable" and each.columns[0] in stated)
    ]
