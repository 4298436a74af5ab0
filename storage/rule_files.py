"""Rules files as YAML, and the other sources that they refer to."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.config.addresses import redacted
from ..core.config.checking import validated
from ..core.errors import InputError
from ..core.tables.identity import as_kind
from ..core.tables.keys import distinct, hash_column
from ..core.tables.names import find_column, match_names
from ..core.tables.options import ReadOptions
from ..core.tables.table import Reading
from ..core.validation.contract import Contract
from ..core.validation.rulebook import Reference, Rulebook
from .relative_paths import anchored
from .secrets import BlockLoader
from .sources import read_source
from .yaml_files import read_yaml, yaml_line

SUFFIX = ".rules.yaml"
EXAMPLES = """
# A column may also have: unique, pattern, references. And the table:
# compare: [shipped_at >= ordered_at]
# freshness: {column: ordered_at, max_age: 2 days}
"""


def read_rulebook(file: str) -> Rulebook:
    """The sources of its references are relative to its folder."""
    data = read_yaml(path := Path(file).expanduser(), as_text=True)
    if not isinstance(data, dict) or not (data := {key: value for key, value in data.items() if value != ""}):
        raise InputError(f"{file} holds no rules. `sluicegate contract export NAME` drafts some.")
    rulebook, columns = validated(Rulebook, data, file), {}
    for name, rules in rulebook.columns.items():
        if other := rules.references:
            if redacted(other.source) != other.source:
                raise InputError(
                    f"{file}: the source of a reference holds a password. Write ${{VARIABLE}} in its place."
                )
            other = other.model_copy(update={"source": anchored(other.source, path.resolve().parent)})
        columns[name] = rules.model_copy(update={"references": other})
    return rulebook.model_copy(update={"columns": columns})


def rulebook_text(rulebook: Rulebook, name: str) -> str:
    """With a line for each column."""
    data: dict[str, Any] = rulebook.model_dump(exclude_defaults=True)
    lines = [f"# The rules of {name}. This draft holds what its batches showed; keep what must be true."]
    for section, value in data.items():
        if section == "columns":
            lines += ["columns:", *(f"  {yaml_line(column)}: {yaml_line(rules)}" for column, rules in value.items())]
        else:
            lines.append(f"{section}: {yaml_line(value)}")
    return "\n".join(lines) + "\n" + EXAMPLES


def with_references(
    contract: Contract,
    kinds: Mapping[str, str],
    load_block: BlockLoader | None = None,
    on_content: Callable[[bytes], None] = lambda content: None,
) -> Contract:
    """With the values that its references allow now, read as the `kinds` of the columns that refer to them."""
    stated = contract.terms.rulebook.references if contract.terms.rulebook else {}
    found = {
        own: _allowed(name, stated[name], kinds[own], load_block) for name, own in match_names(stated, kinds).items()
    }
    for hashes in found.values():
        on_content(hashes.tobytes())
    return replace(contract, references=found)


def _allowed(name: str, other: Reference, kind: Any, load_block: BlockLoader | None) -> np.ndarray:
    column, options = other.column or name, ReadOptions(table=other.table, query=other.query, sheet=other.sheet)
    known = Reading(stated={column: kind} if kind != "empty" else {})
    try:
        table = read_source(other.source, options, known, load_block, only=column)
        column = find_column(column, table.values.columns, "references")
    except InputError as error:
        raise InputError(f"The reference of {name} cannot be read. {error}") from None
    read = table.reading.columns[column]
    return distinct(hash_column(as_kind(table.values[column], read.kind, read.style)[0]))
