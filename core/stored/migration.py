"""Bring what an earlier release stored up to the current format, as it is read. The files stay as they are."""

from typing import Any

FORMAT = 2

# Format 1 named each class by the module and name that it had then.
TAG_OF_FORMAT_1_CLASS = {
    ".forest.Forest": "forest",
    ".outliers.neighbours.Index": "neighbour_index",
    ".tables.encoding.Encoder": "encoder",
    ".tables.encoding.Feature": "encoder_feature",
    ".tables.dense.Dense": "dense_encoder",
    ".outliers.space.Space": "feature_space",
    ".outliers.fences.Fences": "fences",
    ".outliers.survey.Detector": "outlier_detector",
    ".outliers.auto.Automatic": "auto_outlier_scorer",
    ".outliers.bags.Bags": "subsample_distance",
    ".outliers.columnwise.Columnwise": "columnwise_scorer",
    ".outliers.dbscan.LeastRadius": "dbscan_scorer",
    ".outliers.ensemble.Ensemble": "scorer_ensemble",
    ".outliers.evidence.Evidence": "tail_tests",
    ".outliers.hierarchical.JoiningHeight": "single_linkage_scorer",
    ".outliers.isolation_forest.Isolation": "isolation_forest",
    ".outliers.knn.Neighbourly": "neighbour_distance",
    ".outliers.local_ratio.LocalRatio": "local_ratio",
    ".outliers.lof.LocalOutlierFactor": "local_outlier_factor",
    ".outliers.mahalanobis.Ellipsoid": "mahalanobis",
    ".outliers.supervised.Votes": "tree_votes",
    ".outliers.views.View": "identity_view",
    ".outliers.views.Whitened": "whitened_view",
    ".outliers.views.Ranked": "ranked_view",
    ".outliers.views.Viewed": "view_scorer",
    ".anomaly.model.FrozenAnomalyModel": "anomaly_model",
    ".anomaly.features.Features": "anomaly_features",
    ".anomaly.features.Derived": "derived_feature",
    ".anomaly.transforms.Transform": "power_transform",
    ".anomaly.auto.Guided": "semi_supervised_scorer",
    ".anomaly.gaussian.Gaussian": "gaussian",
    ".anomaly.multivariate_gaussian.MultivariateGaussian": "multivariate_gaussian",
    ".predict.model.FrozenPredictor": "predictor",
    ".predict.blending.Blend": "blend",
    ".predict.blending.Calibrated": "calibrated",
    ".predict.boosted_trees.Boosted": "boosted_trees",
    ".predict.gaussian_svm.KernelMachine": "kernel_machine",
    ".predict.linear.Linear": "linear_model",
    ".predict.logarithmic.Exponentiated": "log_linear_model",
    ".recommend.model.FrozenRecommender": "recommender",
    ".recommend.interactions.Ids": "ids",
    ".recommend.interactions.Interactions": "interactions",
    ".recommend.ease.Ease": "ease",
    ".recommend.factors.Factors": "latent_factors",
    ".recommend.links.Links": "item_similarities",
    ".recommend.item_knn.ItemCorrected": "item_knn_ratings",
    ".recommend.user_knn.Peers": "user_neighbours",
    ".recommend.user_knn.PeerCorrected": "user_knn_ratings",
    ".recommend.mixture.BuyAgain": "buy_again",
    ".recommend.mixture.Mixture": "ranker_mixture",
    ".evaluate.splits.Acquaintance": "learned_rows",
}


def migrate_model(data: Any, written_in: int) -> Any:
    """A flattened model of format `written_in`, as the current format would have written it."""
    return _with_tags(data) if written_in == 1 else data


def _with_tags(data: Any) -> Any:
    match data:
        case {"class": str(name), "fields": dict(state)}:
            tag = TAG_OF_FORMAT_1_CLASS.get(name, name)
            return {"tag": tag, "fields": {key: _with_tags(item) for key, item in state.items()}}
        case {"dict": dict(items)}:
            return {"dict": {key: _with_tags(item) for key, item in items.items()}}
        case list():
            return [_with_tags(item) for item in data]
    return data
