"""A run's report, as one HTML page that loads nothing."""

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ..errors import figure
from ..result import RunResult

SHOWN_ROWS, SHOWN_COLUMNS = 200, 30

PAGES = Environment(
    loader=PackageLoader(__package__ or "", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
PAGES.filters["figure"] = figure


def run_page(result: RunResult, quarantine: pd.DataFrame, reasons: dict[str, str]) -> str:
    shown = quarantine.iloc[:SHOWN_ROWS, :SHOWN_COLUMNS].drop(columns=["decision", "quarantine_id"], errors="ignore")
    return PAGES.get_template("run.jinja").render(
        result=result, quarantine=shown.astype(object).fillna(""), reasons=reasons
    )
