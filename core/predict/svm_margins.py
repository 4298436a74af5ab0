"""What the support vector machines share: from margins, one class against the rest, to rough probabilities."""

from typing import Any

import numpy as np

from ..tables.dense import Dense
from .method import TrainingSet

# Log odds for each unit of margin, until calibration has its say.
SHARPNESS = 2.5


def is_trivial(dataset: TrainingSet, dense: Dense) -> bool:
    return not len(dense.source) or bool(np.ptp(dataset.target) == 0)


def present_classes(dataset: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
    """The classes that get a machine (of two, the second), and log odds that rule out those with no rows."""
    counts = np.bincount(dataset.target.astype(int), minlength=dataset.n_classes)
    present = np.flatnonzero(counts)
    return present[1:] if len(present) == 2 else present, np.where(counts > 0, 0.0, -15.0)


def verify(margins: np.ndarray, model: Any, features: np.ndarray) -> None:
    expected = getattr(model, "decision_function", model.predict)(features)
    if not np.allclose(margins.ravel(), np.ravel(expected), atol=1e-5):
        raise RuntimeError("This version of scikit-learn lays out its machines in a way that sluicegate does not know.")
