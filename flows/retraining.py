"""ingest > validate > GATE > split > clean outliers > select features > fit > evaluate > promote > report"""

from ..core.config.pipelines import AnomalyConfig, PredictorConfig, RecommenderConfig, RetrainConfig
from ..core.pipelines.recipes.anomaly import AnomalyRecipe
from ..core.pipelines.recipes.base import AnyRecipe
from ..core.pipelines.recipes.predictor import PredictorRecipe
from ..core.pipelines.recipes.recommender import RecommenderRecipe
from ..core.pipelines.result import RunResult
from ..tasks import retraining as steps
from ..tasks.ingest import ingest, unchanged_since
from ..tasks.report import report_unchanged
from ..tasks.run import start_run
from ..tasks.validate import gate, validate
from .definition import pipeline_flow


def retrain(config: RetrainConfig, recipe: type[AnyRecipe]) -> RunResult:
    """Run the retraining chain for the kind of model that `recipe` describes."""
    with start_run(config) as run:
        steps.check_kind(run)
        ingested = ingest(run)
        if last := unchanged_since(run, ingested):
            return report_unchanged(run, ingested, last)
        checked = validate(run, ingested, recipe)
        approved = gate(run, checked)
        parts = steps.split(approved)
        parts = steps.clean_training_rows(approved, parts)
        selection = steps.select_features(approved, parts)
        fitted = steps.fit(approved, parts, selection)
        evaluated = steps.evaluate(run, approved, parts, selection, fitted)
        promoted = steps.promote(run, approved, fitted, evaluated)
        return steps.report_retraining(run, approved, parts, selection, fitted, evaluated, promoted)


@pipeline_flow
def retrain_anomaly(config: AnomalyConfig) -> RunResult:
    """Retrain a model of normal behaviour, and promote it unless it is worse.

    Parameters
    ----------
    config : AnomalyConfig
        The source and the options.

    Returns
    -------
    RunResult
        A blocked batch raises `Blocked`, which holds it.

    Examples
    --------
    >>> from sluicegate import flows
    >>> from sluicegate.core.config import pipelines
    >>> config = pipelines.AnomalyConfig(source="data/examples/pumps.csv", label="fault")
    >>> flows.retrain_anomaly(config).status
    'ok'
    """
    return retrain(config, AnomalyRecipe)


@pipeline_flow
def retrain_recommender(config: RecommenderConfig) -> RunResult:
    """Retrain a recommender, and promote it unless it is worse.

    Parameters
    ----------
    config : RecommenderConfig
        The source and the options.

    Returns
    -------
    RunResult
        A blocked batch raises `Blocked`, which holds it.

    Examples
    --------
    >>> from sluicegate import flows
    >>> from sluicegate.core.config import pipelines
    >>> config = pipelines.RecommenderConfig(source="data/examples/ratings.csv", method="ease")
    >>> flows.retrain_recommender(config).status
    'ok'
    """
    return retrain(config, RecommenderRecipe)


@pipeline_flow
def retrain_predictor(config: PredictorConfig) -> RunResult:
    """Retrain a model that predicts one column, and promote it unless it is worse.

    Parameters
    ----------
    config : PredictorConfig
        The source and the options.

    Returns
    -------
    RunResult
        A blocked batch raises `Blocked`, which holds it.

    Examples
    --------
    >>> from sluicegate import flows
    >>> from sluicegate.core.config import pipelines
    >>> config = pipelines.PredictorConfig(source="data/examples/customers.csv", target="churned")
    >>> flows.retrain_predictor(config).status
    'ok'
    """
    return retrain(config, PredictorRecipe)
