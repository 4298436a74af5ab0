"""Show how a source is read."""

from typing import Any

from ...core.config.addresses import redacted
from ...core.config.checking import validated
from ...core.tables.options import ReadOptions
from ..flags import Json, Out, Source, WorkspaceFolder, by_reference, with_flags
from ..printing import show, show_json, show_table


@with_flags(ReadOptions)
def inspect(
    source: Source, options: dict[str, Any], out: Out = None, workspace: WorkspaceFolder = None, as_json: Json = False
) -> None:
    """Show how a source is read: its columns, their types, and each decision taken."""
    import numpy as np

    from ...core.tables.summary import summarise
    from ...storage.outputs import check_destination, rows_for, write_rows
    from ...storage.sources import read_source

    if out:
        check_destination(out, source)
    table = read_source(by_reference(source), validated(ReadOptions, options))
    columns, decisions = summarise(table)
    if out:
        write_rows(rows_for(out, table, np.arange(len(table))), by_reference(out), "inspected")
    if as_json:
        show_json(
            {
                "status": "ok",
                "rows": len(table),
                "columns": columns,
                "decisions": decisions,
                "output": out and redacted(out),
            }
        )
        return
    show(f"{len(table):,} rows and {len(columns):,} columns.", "")
    show_table(
        ["Column", "Type", "Stored as", "Missing", "Distinct", "Examples"],
        (
            [c["name"], c["type"], c["stored_as"], c["missing"], c["distinct"], ", ".join(c["examples"])]
            for c in columns
        ),
    )
    show("", *decisions, "`sluicegate inspect --help` lists the options that overrule these decisions.")
