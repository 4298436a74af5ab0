"""ingest > validate > GATE > split > clean outliers > select features > fit > evaluate > promote > report"""

from collections.abc import Callable
from typing import TypeVar

import pandas as pd

from ..core.anomaly.recipe import AnomalyRecipe
from ..core.config.pipelines import AnomalyConfig, PredictorConfig, RecommenderConfig, RetrainConfig
from ..core.evaluate.recipe import Recipe
from ..core.predict.recipe import PredictorRecipe
from ..core.recommend.recipe import RecommenderRecipe
from ..core.result import RunResult
from ..tasks import retraining as steps
from ..tasks.ingest import ingest, unchanged_since
from ..tasks.report import report_unchanged
from ..tasks.run import start_run
from ..tasks.validate import gate, validate
from .definition import pipeline_flow

Config = TypeVar("Config", bound=RetrainConfig)


def retrain(config: Config, recipe: Callable[[Config, pd.DataFrame], Recipe]) -> RunResult:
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
    """Retrain a model of normal behaviour, and promote it unless it is worse."""
    return retrain(config, AnomalyRecipe)


@pipeline_flow
def retrain_recommender(config: RecommenderConfig) -> RunResult:
    """Retrain a recommender, and promote it unless it is worse."""
    return retrain(config, RecommenderRecipe)


@pipeline_flow
def retrain_predictor(config: PredictorConfig) -> RunResult:
    """Retrain a model that predicts one column, and promote it unless it is worse."""
    return retrain(config, PredictorRecipe)
