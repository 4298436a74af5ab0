"""A contract, and a change to one, in words."""

from ..errors import figure, listed, private, quoted
from .contract import Contract, Rule
from .rulebook import note_of
from .suite import check_of, is_untouched, key_of, type_of

SOURCES = {
    "batches": "The source is taken as batches: each run brings other rows, and the output holds those alone.",
    "growing": "The source is taken as growing: its new rows are the batch, and a loss of old ones blocks.",
    "window": "The source is taken as a window: its new rows are the batch, and about as many old ones may leave.",
    "snapshot": "The source is taken as a snapshot: its rows are edited in place, and it is judged as a whole.",
}


def describe_rule(rule: Rule) -> str:
    if said := note_of(rule, "says"):
        return said
    kwargs = rule.get("kwargs") if isinstance(rule.get("kwargs"), dict) else {}
    arguments = [_argument(key, value) for key, value in (kwargs or {}).items() if key != "batch_id"]
    return f"{type_of(rule)}({', '.join(arguments)})"


def _argument(name: str, value: object) -> str:
    """A set of values, or a condition, may spell what rows hold."""
    return (
        f"{name}={private(value, 70)}"
        if name in ("value_set", "value_pairs_set", "row_condition")
        else f"{name}={value!r}"[:80]
    )


def _briefly(rule: Rule) -> str:
    if not is_untouched(rule):
        return f"fixed: {describe_rule(rule)}"
    kwargs = rule["kwargs"]
    return {
        "columns": lambda: "every column is present",
        "volume": lambda: f"at least {kwargs['min_value']:,} rows",
        "key": lambda: "unique",
        "gaps": lambda: f"at most {1 - kwargs['mostly']:.0%} missing",
        "categories": lambda: f"usually {listed(kwargs['value_set'], 4)}",
        "range": lambda: f"a stray outside {figure(kwargs['min_value'])} to {figure(kwargs['max_value'])}",
    }[check_of(rule)]()


def describe_columns(contract: Contract) -> list[tuple[str, str, str]]:
    """The name, kind and rules of each column, then the rules about the whole table."""
    terms, rules = contract.terms, {}
    for rule in terms.suite.expectations + terms.own_rules:
        if note_of(rule, "says") and type_of(rule) == "expect_column_to_exist":
            continue
        column = rule["kwargs"].get("column") if isinstance(rule.get("kwargs"), dict) else None
        rules.setdefault(column if column in terms.columns else None, []).append(_briefly(rule))
    described = []
    for name, column in terms.columns.items():
        sizes = [past.size for past in contract.history.with_values(name) if past.size and column.kind == "number"]
        extras = [f"upper quartile {figure(size)}" for size in sizes[-1:]] + [
            f"{figure(code)} means missing" for code in column.missing_codes
        ]
        described.append(
            (name, column.kind, "; ".join(extras + rules.get(name, []) + ["outages accepted"] * column.gaps_accepted))
        )
    facts = [f"key {listed(terms.key)}"] * bool(terms.key) + [f"source_is {terms.source_is}"] * bool(terms.source_is)
    segments = contract.history.segment_columns if terms.segment_by is None else terms.segment_by
    facts += [f"segments by {listed(segments)}"] * bool(segments) + [*map(str, contract.history.relations)]
    return [*described, ("(the table)", "", "; ".join(facts + rules.get(None, [])))]


def describe_changes(old: Contract, new: Contract) -> list[str]:
    """What accepting a batch changes, in words."""
    before, after = old.terms.columns, new.terms.columns
    changes = [f"Column {quoted(name)} is no longer expected." for name in before if name not in after]
    kept = {name: terms for name, terms in after.items() if name in before and before[name].kind == terms.kind}
    changes += [f"Column {quoted(name)} is expected, as {after[name].kind}." for name in after if name not in kept]
    if new.terms.source_is != old.terms.source_is:
        changes.append(SOURCES[new.terms.source_is or "batches"])
    if old.terms.key and not new.terms.key:
        changes.append(f"The key {listed(old.terms.key)} is dropped. Give --key to declare another.")
    if new.history == old.history:
        return changes
    for name, terms in kept.items():
        was = before[name]
        if terms.may_be_constant > was.may_be_constant:
            changes.append(f"Column {quoted(name)} may be constant.")
        if terms.max_unreadable != was.max_unreadable:
            changes.append(
                f"Up to {terms.max_unreadable:.0%} of {quoted(name)} may be unreadable; those rows are quarantined."
            )
        then, now = old.history.with_values(name)[-1:], new.history.with_values(name)[-1:]
        if then and now and len(new.history.of(name)) == 1:
            if then[0].size and now[0].size:
                changes.append(
                    f"The upper quartile of {quoted(name)} is {figure(now[0].size)}, not {figure(then[0].size)}."
                )
            elif now[0].shares:
                changes.append(f"The categories of {quoted(name)} are {listed(now[0].shares, spell=private)}.")
    if old.history.recent and new.history.recent:
        then, now = old.history.recent[-1], new.history.recent[-1]
        if now.rows < 0.6 * then.rows and now.whole == then.whole:
            changes.append(f"A batch has about {now.rows:,} rows, not {then.rows:,}.")
        if now.duplicates > then.duplicates + 0.1:
            changes.append(f"{now.duplicates:.0%} of the rows may be duplicates.")
    if key_of(old.terms) not in (None, key_of(new.terms)):
        changes.append(f"Column {quoted(key_of(old.terms))} need not be unique.")
    return [*changes, "Learned bounds follow this batch."]
