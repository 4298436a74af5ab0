"""Report sections for a recommender: its backtest, its metrics against the baselines, and sample lists."""

import numpy as np

from ..metrics.names import name_of
from ..pipelines.recipes.base import Assessment
from ..pipelines.recipes.recommender import RecommenderRecipe
from ..pipelines.recipes.recommender_notes import spelled_time
from ..pipelines.recipes.recommender_testing import InteractionSplit, PeriodScores, RankingAssessment
from ..recommend.model import FittedRecommender
from .blocks import DataTable, Section
from .plots import BLUE, GREY, logarithmic, new_axes, paired_bars, picture
from .retraining import RetrainingEvidence
from .selection import selection_section

SAMPLE_USERS, LIST_LENGTH, POPULARITY_PLOT_USERS = 3, 5, 300
MEANINGS = {
    "ndcg_at_10": "how high the held-out items stand in lists that were made beforehand",
    "next_item_ndcg_at_10": "how high a user's last choice stands, with their earlier events posted",
    "recall_at_10": "the share of held-out items that are listed",
    "rmse": "the error of predicted ratings; the baseline is the bias model",
    "mae": "the mean absolute error of predicted ratings",
    "coverage": "the share of the catalogue that is in some list",
    "diversity": "how few users the items of a list have in common",
    "freshness": "how new or little known the listed items are",
    "explained": "the share of items with a reason from the user's own history",
    "turnover": "the share of a list that is replaced once it was shown and ignored",
}


def recommender_sections(evidence: RetrainingEvidence[RecommenderRecipe, InteractionSplit]) -> list[Section]:
    found = evidence.evaluation.assessment
    sections = [_backtest_section(found.backtest)] if isinstance(found, RankingAssessment) and found.backtest else []
    sections += [_model_section(evidence.fitted.final, found)] if found.scores else []
    return [*sections, selection_section(evidence.selection)]


def _backtest_section(backtest: tuple[PeriodScores, ...]) -> Section:
    names = list(dict.fromkeys(name for each in backtest for name in each.baselines))
    header = ["After", "Up to", "Users", *(each.name for each in backtest[-1].measures)]
    rows = [
        (
            *map(spelled_time, (each.period.start, each.period.end)),
            each.users,
            *(measure.value for measure in each.measures),
            *map(each.baselines.get, names),
        )
        for each in backtest
    ]
    axes, ends = new_axes("the period up to", "NDCG@10"), [spelled_time(each.period.end) for each in backtest]
    lead = [each.measures[0] for each in backtest]
    errors = [2 * each.standard_error for each in lead]
    axes.errorbar(ends, [each.value for each in lead], errors, color=BLUE, marker="o", capsize=3, label="model")
    for name, line in zip(names, ("--", ":")):
        axes.plot(
            ends, [each.baselines.get(name, np.nan) for each in backtest], line, color=GREY, marker=".", label=name
        )
    axes.set_ylim(0, 1.35 * axes.get_ylim()[1])
    axes.set_xticks(range(len(ends)), [end.partition(" ")[0] for end in ends])
    axes.margins(x=0.2)
    lines = ["Each period is tested on a fit to the rows before it. The last is the candidate's test."]
    table = DataTable(header + [f"NDCG@10 of {name}" for name in names], rows)
    return Section("Backtest", lines, [picture(axes, "NDCG@10 by period, with two standard errors", key=True)], [table])


def _model_section(model: FittedRecommender, found: Assessment) -> Section:
    ours, baseline = found.metrics, found.baseline_metrics
    rows = [(name_of(key), ours[key], baseline.get(key), meaning) for key, meaning in MEANINGS.items() if key in ours]
    drawn = [key for key in ("ndcg_at_10", "recall_at_10", "coverage", "diversity", "freshness") if key in ours]
    sides = {"model": ours, found.baseline_name: baseline}
    values = {label: [side.get(key, 0.0) for key in drawn] for label, side in sides.items()}
    bars = paired_bars([name_of(key) for key in drawn], dict(values), "higher is more")
    by_activity = model.data.users.values[np.argsort(np.diff(model.data.starts), kind="stable")]
    users = by_activity[(np.linspace(0.4, 0.95, SAMPLE_USERS) * len(by_activity)).astype(int)]
    lists = model.recommend(list(dict.fromkeys(users.tolist())), LIST_LENGTH, reasons=True).drop(columns="score")
    tables = [
        DataTable(
            ["Metric", "Model", found.baseline_name.capitalize(), "Meaning"], rows, "On the held-out interactions"
        ),
        DataTable(
            [name.capitalize() for name in lists.columns], lists.astype(object).to_numpy().tolist(), "Sample lists"
        ),
    ]
    spread = _popularity_plot(model, by_activity[:: max(1, len(by_activity) // POPULARITY_PLOT_USERS)])
    pictures = [
        picture(bars, f"Against {found.baseline_name}", key=True),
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
