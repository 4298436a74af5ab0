"""What the support vector machines share: from margins, one class against the rest, to rough probabilities."""

from typing import Any

import numpy as np

from ..tables.dense import Dense
from .method import TrainingSet

# Log odds for each unit of margin, before calibration.
SHARPNESS = 2.5


def is_trivial(dataset: TrainingSet, dense: Dense) -> bool:
    """Whether there is nothing to learn: no feature, or a constant target."""
    return not len(dense.source) or bool(np.ptp(dataset.target) == 0)


def present_classes(dataset: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
    """The classes that get a one-against-rest SVM (of two, the second), and log odds that rule out absent ones."""
    counts = np.bincount(dataset.target.astype(int), minlength=dataset.n_classes)
    present = np.flatnonzero(counts)
    return present[1:] if len(present) == 2 else present, np.where(counts > 0, 0.0, -15.0)


def verify(margins: np.ndarray, model: Any, features: np.ndarray) -> None:
    """Check that margins computed from the extracted weights match scikit-learn's."""
    expected = getattr(model, "decision_function", model.predict)(features)
    if not np.allclose(margins.ravel(), np.ravel(expected), atol=1e-5):
        raise RuntimeError("This version of scikit-learn lays out its machines in a way that sluicegate does not know.")
