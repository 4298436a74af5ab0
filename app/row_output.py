"""Hand a command's rows to the user: in a file; else as JSON, as a table on a terminal, or as CSV into a pipe."""

import json
import sys
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
import pyarrow as pa

from ..core.errors import counted
from ..core.tables.arrow import as_series
from ..core.tables.column_types import in_type, to_series
from ..core.tables.csv_text import csv_blocks
from ..core.tables.sheet import as_text
from ..core.tables.values import as_array
from ..storage.outputs import write_parts
from .printing import answer, show, show_table

PREVIEW_ROWS = 20


def as_records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    plain = rows.assign(**{str(name): _plain(column) for name, column in rows.items()})
    return json.loads(plain.to_json(orient="records", date_format="iso", double_precision=15) or "[]")


def _plain(column: pd.Series) -> pd.Series:
    """In a dtype that JSON has. Other types are text."""
    if not isinstance(column.dtype, pd.ArrowDtype):
        return column
    cells = in_type(as_array(column), pa.float64()) if column.dtype.kind == "O" else as_array(column)
    is_plain = column.dtype.kind in "iufbM" or cells.type == pa.float64()
    return (to_series(cells) if is_plain else as_series(as_text(cells))).set_axis(column.index)


def deliver(
    parts: Iterable[pd.DataFrame],
    out: str | None,
    as_json: bool,
    facts: dict[str, Any],
    preview: list[str] | None = None,
) -> None:
    """`facts` go into the JSON. A terminal shows the columns of `preview`."""
    if out:
        count = write_parts(parts, out)
        origin = f", from version {facts['version']}" if "version" in facts else ""
        answer(as_json, facts | {"rows": count, "output": out}, f"Wrote {counted(count, 'row')} to {out}{origin}.")
    elif as_json:
        results = [record for part in parts for record in as_records(part)]
        answer(True, facts | {"rows": len(results), "results": results})
    elif sys.stdout.isatty():
        parts = iter(parts)
        rows = next(parts)
        shown = rows.head(PREVIEW_ROWS)[preview] if preview else rows.head(10 * PREVIEW_ROWS)
        show_table(list(shown.columns), shown.astype(object).to_numpy().tolist())
        if more := len(rows) - len(shown) + sum(map(len, parts)):
            show(f"And {counted(more, 'more row')}. Write them all with --out FILE.")
    else:
        for block in csv_blocks(parts):
            sys.stdout.buffer.write(block)


def run_on(cluster: str | None, workspace: str | None, name: str, work: Callable[[], None]) -> None:
    """On a cluster, the work is a Prefect run. Otherwise Prefect is not even imported."""
    if not cluster:
        return work()
    from ..storage.workspace import Workspace
    from .flow_runner import flow_runner, recorded

    with flow_runner(Workspace.at(workspace)):
        from ..flows.cluster import on_cluster

        return recorded(on_cluster(name, cluster, work))
