"""Report sections for a recommender: its metrics against the baselines, and sample lists."""

import numpy as np

from ..pipelines.recipes.recommender import InteractionSplit, RecommenderRecipe
from ..recommend.model import FittedRecommender
from .blocks import DataTable, Section
from .plots import BLUE, GREY, logarithmic, new_axes, paired_bars, picture
from .retraining import RetrainingEvidence
from .selection import selection_section

SAMPLE_USERS, LIST_LENGTH, POPULARITY_PLOT_USERS = 3, 5, 300
MEANINGS = {
    "ndcg_at_10": ("NDCG@10", "how high the held-out items stand in the lists"),
    "recall_at_10": ("recall@10", "the share of held-out items that are listed"),
    "rmse": ("RMSE", "the error of predicted ratings; the baseline is the bias model"),
    "mae": ("MAE", "the mean absolute error of predicted ratings"),
    "coverage": ("coverage", "the share of the catalogue that is in some list"),
    "diversity": ("diversity", "how few users the items of a list have in common"),
    "freshness": ("freshness", "how new or little known the listed items are"),
    "explained": ("trust", "the share of items with a reason from the user's own history"),
    "turnover": ("persistence", "the share of a list that is replaced once it was shown and ignored"),
}


def recommender_sections(evidence: RetrainingEvidence[RecommenderRecipe, InteractionSplit]) -> list[Section]:
    found = evidence.evaluation.assessment
    sections = [_model_section(evidence.fitted.final, found.metrics, found.baseline_metrics)] if found.scores else []
    return [*sections, selection_section(evidence.selection)]


def _model_section(model: FittedRecommender, ours: dict[str, float], baseline: dict[str, float]) -> Section:
    rows = [
        (title, ours[name], baseline.get(name), meaning) for name, (title, meaning) in MEANINGS.items() if name in ours
    ]
    drawn = [name for name in ("ndcg_at_10", "recall_at_10", "coverage", "diversity", "freshness") if name in ours]
    sides = {
        label: [side.get(name, 0.0) for name in drawn] for label, side in (("model", ours), ("popularity", baseline))
    }
    bars = paired_bars([MEANINGS[name][0] for name in drawn], dict(sides), "higher is more")
    by_activity = model.data.users.values[np.argsort(np.diff(model.data.starts), kind="stable")]
    users = by_activity[(np.linspace(0.4, 0.95, SAMPLE_USERS) * len(by_activity)).astype(int)]
    lists = model.recommend(list(dict.fromkeys(users.tolist())), LIST_LENGTH, reasons=True).drop(columns="score")
    tables = [
        DataTable(["Metric", "Model", "Baseline", "Meaning"], rows, "On the held-out interactions"),
        DataTable(
            [name.capitalize() for name in lists.columns], lists.astype(object).to_numpy().tolist(), "Sample lists"
        ),
    ]
    spread = _popularity_plot(model, by_activity[:: max(1, len(by_activity) // POPULARITY_PLOT_USERS)])
    pictures = [
        picture(bars, "Against recommending what is popular", key=True),
        picture(spread, "How far down the catalogue the lists reach"),
    ]
    return Section("Recommender", (), pictures, tables)


def _popularity_plot(model: FittedRecommender, users: np.ndarray) -> object:
    """Plot the cumulative share of recommendations and of interactions, over the items by popularity."""
    order = np.argsort(-model.counts, kind="stable")
    listed = np.bincount(model.data.items.find(model.recommend(users)["item"]), minlength=len(order))
    axes = new_axes("items, the most chosen first", "% so far")
    places = np.unique(np.geomspace(1, len(order), 100).astype(int))
    for counts, look in (
        (listed, {"color": BLUE, "label": "of list places"}),
        (model.counts, {"color": GREY, "linestyle": "--", "label": "of interactions"}),
    ):
        axes.plot(places, 100 * np.cumsum(counts[order])[places - 1] / max(1, counts.sum()), **look)
    logarithmic(axes)
    return axes
