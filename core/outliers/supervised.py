"""Extra trees that learn from labelled outliers. The score is the share of trees that vote for one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..metrics.thresholds import sweep
from ..numeric.forest import Forest, Tree, build_forest, concatenate_forests
from ..numeric.sampling import sample_rows
from ..numeric.threads import each_in_parallel
from ..splitting import FOLDS, anomaly_folds
from .method import DetectorFit, DetectorInput, Scorer

MAX_ROWS, TREES_PER_FOLD = 50_000, 60


@dataclass(frozen=True, eq=False)
class TreeVotes(Scorer):
    """Scores the trees' mean probability that a row is an outlier."""

    forest: Forest

    def score(self, points: np.ndarray) -> np.ndarray:
        return self.forest.total(points)[:, 0] / len(self.forest.roots)


def fit_votes(points: np.ndarray, truth: np.ndarray, folds: np.ndarray, seed: int) -> tuple[TreeVotes, np.ndarray]:
    """Fit extra trees for each fold. Returns the trees of all folds together, and each row's out-of-fold score."""
    # scikit-learn's forest resets the process's warning filters around each tree, which threads would leave reset.
    from sklearn.tree import ExtraTreeClassifier

    single = np.asarray(points, np.float32)

    def grow(fold: int) -> tuple[Forest, np.ndarray]:
        held = (folds == fold) if (folds != fold).any() else np.zeros(len(folds), bool)
        settings: dict[str, Any] = {"criterion": "entropy", "max_features": 0.3, "max_depth": 30}
        state, known = np.random.RandomState(seed + fold), (np.asfortranarray(single[~held]), truth[~held])
        first, expected = np.ascontiguousarray(single[folds == fold][:50]), []

        def next_tree() -> Tree:
            model: Any = ExtraTreeClassifier(random_state=state, **settings).fit(*known, check_input=False)
            expected.append(model.predict_proba(first, check_input=False) @ model.classes_)
            return _tree(model.tree_, model.classes_)

        # One at a time, as scikit-learn's trees take four times the memory of ours.
        forest = build_forest((next_tree() for _ in range(TREES_PER_FOLD)), points.shape[1], np.float32)
        scores = TreeVotes(forest).score(points[folds == fold])
        if not np.allclose(scores[:50], np.mean(expected, axis=0)):
            raise RuntimeError(
                "This version of scikit-learn lays out its trees in a way that sluicegate does not know."
            )
        return forest, scores

    grown, scores = each_in_parallel(grow, range(FOLDS)), np.empty(len(truth))
    for fold, (_, held_out) in enumerate(grown):
        scores[folds == fold] = held_out
    return TreeVotes(concatenate_forests([forest for forest, _ in grown])), scores


def _tree(tree: Any, classes: np.ndarray) -> Tree:
    return Tree(
        tree.feature,
        tree.threshold,
        tree.children_left,
        tree.children_right,
        np.zeros(tree.node_count, bool),
        tree.value[:, 0] @ classes,
    )


def labelled_rows(setup: DetectorInput) -> np.ndarray:
    """The positions of the rows to train a classifier on.

    Unlabelled rows count as normal unless some are labelled 0.
    """
    if setup.labels is None or not (setup.labels == 1).any() or not (setup.labels != 1).any():
        raise InputError(
            "The method supervised needs labels: 1 for each known outlier, and 0 or nothing for other rows."
        )
    known = np.flatnonzero(~np.isnan(setup.labels)) if (setup.labels == 0).any() else np.arange(len(setup.labels))
    if len(known) > MAX_ROWS:
        setup.notes.append(f"Trained the classifier on a sample of about {MAX_ROWS:,} of the {len(known):,} rows.")
    return known[sample_rows(len(known), MAX_ROWS, setup.seed, (setup.labels[known] == 1).astype(int))]


def fit(setup: DetectorInput) -> DetectorFit:
    rows = labelled_rows(setup)
    truth = np.asarray(setup.labels)[rows] == 1
    folds = anomaly_folds(truth, None if setup.time_blocks is None else setup.time_blocks[rows], setup.seed)
    scorer, held_out = fit_votes(setup.points[rows], truth, folds, setup.seed)
    scores = scorer.score(setup.points) if len(rows) < len(setup.points) else np.empty(len(rows))
    scores[rows] = held_out
    return DetectorFit(scorer, scores, max(sweep(np.asarray(setup.labels) == 1, scores).choose(), 1e-9))
