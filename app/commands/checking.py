"""Apply a rules file to a source, and store nothing."""

from pathlib import Path
from typing import Any

import typer

from ...core.config.addresses import default_name, redacted
from ...core.config.checking import validated
from ...core.config.pipelines import CheckConfig
from ...core.errors import InputError, counted
from ..flags import Json, Source, by_reference, with_flags
from ..printing import EXIT_CODES, answer

SHOWN_ROWS = 10


@with_flags(CheckConfig)
def check(source: Source, options: dict[str, Any], as_json: Json = False) -> None:
    """Apply a rules file to a table. It stores nothing, and exits with 3 if any row breaks a rule."""
    from ...storage.checking import check_source
    from ...storage.rule_files import SUFFIX, read_rulebook

    config = validated(CheckConfig, options)
    if not (file := config.rules) and not Path(file := default_name(config.read.table or source) + SUFFIX).exists():
        raise InputError(f"Give --rules FILE, as there is no {file}. `sluicegate contract export NAME` drafts one.")
    checked = check_source(by_reference(source), config.read, read_rulebook(file), SHOWN_ROWS)
    status, rules = "blocked" if checked.broken else "ok", counted(len(checked.broken), "rule")
    verdict = f"it breaks {rules} of {file}" if checked.broken else f"every rule of {file} holds"
    lines = [f"{redacted(source)}: {counted(checked.rows, 'row')}; {verdict}."]
    for each in checked.broken:
        more = f" and {each.count - len(each.places):,} more" if each.count > len(each.places) else ""
        lines += [f"  {each.message}", *[f"    Rows: {', '.join(each.places)}{more}"] * bool(each.places)]
    facts = {"status": status, "rows_in": checked.rows, "rows_failed": checked.failed, "message": lines[0]}
    answer(as_json, facts | {"findings": [vars(each) for each in checked.broken]}, *lines)
    raise typer.Exit(EXIT_CODES[status])
