"""How a contract's terms change. Bounds follow batches that pass; structure changes only when a person accepts."""

from dataclasses import replace

from ..ledger.entries import Ledger, unpack
from .checks import NEW_MEANING
from .contract import RECENT_BATCHES, Contract, History, Observation, Terms
from .periods import WHOLE, with_periods
from .profile import Profile
from .statistics import STATISTICS
from .suite import is_untouched, key_of, lifted_rules, relearn


def blank_contract() -> Contract:
    """What a first batch is checked against: all that needs no history."""
    return Contract(Terms(columns={}))


def follow(contract: Contract, observation: Observation) -> Contract:
    contract = contract.with_terms(source_is=contract.terms.source_is or observation.source_is)
    if observation.profile is None:
        return contract
    if not contract.history.batches:
        return accept(contract, observation)
    columns = {name: observation.columns.get(name, terms) for name, terms in contract.terms.columns.items()}
    recent = [*contract.history.recent, _only(observation.profile, set(columns))][-RECENT_BATCHES:]
    history = _with_statistics(contract.history, observation).model_copy(update={"recent": recent})
    return _with_suite(contract.with_terms(columns=columns), history, key_of(contract.terms))


def accept(contract: Contract, observation: Observation) -> Contract:
    """Reset the statistics that the batch failed, or with no fault all of them, and take in its columns."""
    faults = {
        check: {n for c, names in observation.faults if c == check for n in names} for check, _ in observation.faults
    }
    contract = replace(contract, history=_with_statistics(_reset(contract.history, observation), observation))
    if observation.segment:  # its new sizes and missing values will show in the whole batch too
        faults = {check: names for check, names in faults.items() if check in ("size", "gaps")}
        if not faults or observation.segment == WHOLE:
            return contract
    if "lost" in faults:
        contract = contract.with_terms(source_is=observation.source_is)
    if observation.profile is None:
        return contract
    renewed = set().union(*(faults.get(check, ()) for check in NEW_MEANING))
    gone = faults.get("columns", set()) if faults else contract.terms.columns.keys() - observation.columns.keys()
    columns = {name: terms for name, terms in contract.terms.columns.items() if name not in gone}
    profiles = dict(observation.profile.columns)
    for name, found in observation.columns.items():
        terms = columns.get(name, found)
        changes = {"missing_codes": list(dict.fromkeys(terms.missing_codes + found.missing_codes))}
        changes |= {"kind": found.kind} if terms.kind == "empty" or name in renewed else {}
        changes |= {"missing_codes": []} if found.kind == "text" else {}
        more = {
            "anomaly_label": terms.anomaly_label or found.anomaly_label,
            "max_unreadable": max(terms.max_unreadable, found.max_unreadable),
            "may_be_constant": terms.may_be_constant or name in faults.get("stuck", ()),
        }
        columns[name] = terms.model_copy(update=changes | more)
        if found.kind == "text" and profiles[name].quantiles:
            del profiles[name]  # it was profiled as the numbers that it no longer holds
    profile = observation.profile.model_copy(update={"columns": profiles})
    recent = [_only(past, columns.keys() - renewed) for past in contract.history.recent]
    if "volume" in faults:
        recent = [past.model_copy(update={"sets_volume": False}) for past in recent]
    earlier = contract.history.anchor.columns if contract.history.anchor else {}
    # Sizes tend to move together, so a person who accepts one has looked at the level of all.
    failed = set().union(*faults.values()) if faults and "size" not in faults else set(profiles)
    # An outage says nothing of a column's size, so there the earlier anchor stands.
    anchored = {
        name: column if name in renewed or (name in failed and column.size) else earlier.get(name, column)
        for name, column in profiles.items()
    }
    anchor, recent = profile.model_copy(update={"columns": anchored}), [*recent, profile][-RECENT_BATCHES:]
    history = contract.history.model_copy(update={"anchor": anchor, "recent": recent})
    key = key_of(contract.terms)
    key = key if key in columns and key not in faults.get("key", ()) and "duplicates" not in faults else observation.key
    declared = contract.terms.key if columns.keys() >= set(contract.terms.key) else []
    return _with_suite(contract.with_terms(columns=columns, key=declared), history, key)


def _with_statistics(history: History, observation: Observation) -> History:
    if not observation.periods:
        return history
    earlier = [
        each for each in history.periods if not (observation.segment and each.batch == observation.periods[-1].batch)
    ]
    periods = with_periods(earlier, observation.periods)
    return history.model_copy(
        update={"periods": periods} | {name: getattr(observation, name) for name in ("segment_columns", "relations")}
    )


def _reset(history: History, observation: Observation) -> History:
    """Less the past of the statistics that a batch failed, in its segment or in all. An outage resets none."""
    if not observation.faults:
        return history

    def has_failed(statistic: str, subject: str) -> bool:
        own = STATISTICS[statistic].check
        return any(
            (check == own != "gaps" or (check in NEW_MEANING and own in ("size", "relation")))
            and (not names or not set(names).isdisjoint(unpack(subject)))
            for check, names in observation.faults
        )

    segment = None if observation.segment == WHOLE else observation.segment
    return history.model_copy(update={"periods": [each.without(segment, has_failed) for each in history.periods]})


def unlearn(contract: Contract, batch: int) -> Contract:
    """Less what one batch taught. If it taught everything, the next batch is a first one, and people's rules stay."""
    history = contract.history
    recent = [profile for profile in history.recent if profile.batch != batch]
    anchor = history.anchor if history.anchor and history.anchor.batch != batch else next(iter(recent), None)
    if anchor is None:
        return afresh(contract).with_terms(columns={}, source_is=None)
    periods = [period for period in history.periods if period.batch != batch]
    if len(recent) == len(history.recent) and anchor is history.anchor and len(periods) == len(history.periods):
        return contract
    changes = {"periods": periods, "anchor": anchor, "recent": recent or [anchor], "batches": history.batches - 1}
    return _with_suite(contract, history.model_copy(update=changes), key_of(contract.terms))


def afresh(contract: Contract) -> Contract:
    """With no history, and only the rules that people wrote, edited or deleted."""
    terms = contract.terms
    suite = terms.suite.model_copy(
        update={"expectations": [r for r in terms.suite.expectations if not is_untouched(r)]}
    )
    return replace(contract.with_terms(suite=suite), history=History(learned=lifted_rules(terms, contract.history)))


def overtaken(ledger: Ledger) -> Ledger:
    """For a contract that a person has moved. That is no ground for trying the blocks that it made before."""
    blocks = tuple(block.with_(overtaken=True) if block.holds else block for block in ledger.book.blocks)
    return ledger.with_book(blocks=blocks)


def _only(profile: Profile, names: set[str]) -> Profile:
    return profile.model_copy(update={"columns": {n: column for n, column in profile.columns.items() if n in names}})


def _with_suite(contract: Contract, history: History, key: str | None) -> Contract:
    rules, learned = relearn(contract.terms, history, key)
    contract = contract.with_terms(suite=contract.terms.suite.model_copy(update={"expectations": rules}))
    return replace(contract, history=history.model_copy(update={"learned": learned, "batches": history.batches + 1}))
