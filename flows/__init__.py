"""The Prefect flows. Each reads like its diagram, and holds no logic."""

from .. import tasks as tasks  # turns telemetry off before Prefect is imported
from .cleaning import clean
from .retraining import retrain_anomaly, retrain_predictor, retrain_recommender

__all__ = ["clean", "retrain_anomaly", "retrain_predictor", "retrain_recommender"]
