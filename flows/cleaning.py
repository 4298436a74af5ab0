"""ingest > validate > gate > clean outliers > write > report"""

from ..core.config.pipelines import CleanConfig
from ..core.pipelines.cleaning import cleaning_roles
from ..core.pipelines.result import RunResult
from ..tasks.cleaning import clean_outliers, report_clean, write_clean
from ..tasks.ingest import ingest, unchanged_since
from ..tasks.report import report_unchanged
from ..tasks.run import start_run
from ..tasks.validate import gate, validate
from .definition import pipeline_flow


@pipeline_flow
def clean(config: CleanConfig) -> RunResult:
    """Check a table against its contract, set its outliers aside, and write the rest.

    Parameters
    ----------
    config : CleanConfig
        The source and the options.

    Returns
    -------
    RunResult
        A blocked batch raises `Blocked`, which holds it.

    Examples
    --------
    >>> from sluicegate import flows
    >>> from sluicegate.core.config import pipelines
    >>> config = pipelines.CleanConfig(source="data/examples/orders-2026-03-01.csv")
    >>> flows.clean(config).status
    'ok'
    """
    with start_run(config) as run:
        ingested = ingest(run)
        if last := unchanged_since(run, ingested):
            return report_unchanged(run, ingested, last)
        approved = gate(run, validate(run, ingested, cleaning_roles))
        cleaning = clean_outliers(run, approved)
        written = write_clean(run, approved, cleaning)
        return report_clean(run, approved, cleaning, written)
