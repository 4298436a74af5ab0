"""load the live model > ingest > validate > score > gate > report > retrain if needed"""

from ..core.config.pipelines import MonitorConfig
from ..core.pipelines.result import RunResult
from ..tasks.ingest import ingest, unchanged_since
from ..tasks.monitoring import load_live, report_monitoring, retraining_for, score_batch
from ..tasks.report import report_unchanged
from ..tasks.run import start_run
from ..tasks.validate import gate, validate
from . import retraining
from .definition import pipeline_flow


@pipeline_flow
def monitor(config: MonitorConfig) -> RunResult:
    """Check and score a new batch with the live model, and retrain if the model no longer fits.

    Parameters
    ----------
    config : MonitorConfig
        The source and the options.

    Returns
    -------
    RunResult
        A blocked batch raises `Blocked`, which holds it. Its rows are scored all the same.

    Examples
    --------
    >>> from sluicegate import flows
    >>> from sluicegate.core.config import pipelines
    >>> _ = flows.retrain_anomaly(pipelines.AnomalyConfig(source="data/examples/pumps.csv", label="fault"))
    >>> config = pipelines.MonitorConfig(source="data/examples/pumps.csv")
    >>> flows.monitor(config).status
    'ok'
    """
    with start_run(config) as run:
        live = load_live(run)
        ingested = ingest(run)
        if last := unchanged_since(run, ingested):
            return report_unchanged(run, ingested, last)
        checked = validate(run, ingested)
        scores = score_batch(run, checked, live)
        result = report_monitoring(run, gate(run, checked, scores), scores)
    if needed := retraining_for(config, live, result):
        state = getattr(retraining, needed.flow)(needed, return_state=True)
        return result.followed_by(state.message, run.registry.live().version)
    return result
