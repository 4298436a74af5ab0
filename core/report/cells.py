"""Report sections for what was published with a remark: wrong cells, and notable rows."""

import pandas as pd

from ..errors import counted, private, quoted
from ..tables.quarantine import ROW_ID
from .blocks import DataTable, Section

SHOWN_GROUPS, NAMED_GROUPS, SHOWN_ROWS, SHOWN_COLUMNS = 100, 3, 50, 20


def describe_groups(groups: pd.DataFrame) -> str:
    """Those that were not repaired, the largest first."""
    left = groups[groups["repaired"] < groups["rows"]]
    named = [
        f"in {quoted(each['column'])}, {private(each['value'], 30)}"
        + (f" to {private(each['suggestion'], 30) if each['suggestion'] else 'blank'}" if each["id"] else "")
        + f", {counted(each['rows'], 'row')}"
        + f" ({each['id']})" * bool(each["id"])
        for each in left.head(NAMED_GROUPS).to_dict("records")
    ]
    count = counted(int((left["rows"] - left["repaired"]).sum()), "cell")
    return f"Text that looks wrong was left as it is in {count}: {'; '.join(named)}." if named else ""


def cells_section(groups: pd.DataFrame) -> Section:
    shown = groups.head(SHOWN_GROUPS)
    rows = [
        [each[name] for name in ("id", "column", "value")]
        + [each["suggestion"] or "(blank)", each["rows"], each["repaired"], "yes" * each["sure"], each["reason"]]
        for each in shown.to_dict("records")
    ]
    lines = ["To repair a group in this run's rows and all others, run again with --approve and its id."]
    lines += [f"These are the largest of the {len(groups):,} groups in cells.csv."] * (len(shown) < len(groups))
    header = ["Id", "Column", "Value", "Suggestion", "Rows", "Repaired", "Sure", "Reason"]
    return Section("Text that looks wrong", lines, (), [DataTable(header, rows)])


def notable_section(rows: pd.DataFrame) -> Section:
    shown = rows.head(SHOWN_ROWS).drop(columns=["decision", ROW_ID]).iloc[:, :SHOWN_COLUMNS]
    line = f"{counted(len(rows), 'row')} stood out with no sign of an error, and stayed. notable.csv has them all."
    return Section(
        "Notable rows", [line], (), [DataTable(list(shown.columns), shown.astype(object).to_numpy().tolist())]
    )
