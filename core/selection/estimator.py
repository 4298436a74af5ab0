"""The scikit-learn estimator for feature selection."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..errors import InputError
from ..estimator_base import TableEstimator
from ..parameters import Count, Criterion, NonNegative, Seed, Task
from ..tables.labels import to_target
from ..tables.names import find_column
from .problem import SearchOptions
from .select import choose_columns


class FeatureSelector(TransformerMixin, TableEstimator):
    """Choose the columns worth predicting from. A categorical column is kept or dropped whole, and none may be kept.

    Parameters
    ----------
    method : str, default="auto"
        One of `sluicegate.core.selection.METHODS.names`.
    n_features : int, optional
        Keep exactly this many columns. Default: as many as `criterion` favours.
    criterion : {"ebic", "bic", "aic", "cv"} or float, default="ebic"
        A number is the price of a feature, in mean squared error or log loss.
    threshold : float, optional
        For the methods "association" and "weights". Default: significance under Holm's correction.
    estimator : scikit-learn estimator, optional
        The searches cross-validate it in place of a linear or logistic model.
    task : {"auto", "regression", "classification"}, default="auto"
        As for `Predictor`.
    random_state : int, default=0
        Fixes every random choice.

    Attributes
    ----------
    support_ : ndarray of bool
        Which columns are kept.
    notes_ : list of str
        What the search did that affects the result.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` was a frame with text names.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from sluicegate.core.selection import FeatureSelector
    >>> table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=["a", "b", "c", "noise"])
    >>> y = table["a"] - table["c"] + table.pop("noise")
    >>> FeatureSelector("forward").fit(table, y).get_feature_names_out().tolist()
    ['a', 'c']
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        n_features: Count | None = None,
        criterion: Criterion = "ebic",
        threshold: NonNegative | None = None,
        estimator: Any = None,
        task: Task = "auto",
        random_state: Seed | None = 0,
    ) -> None:
        self.method = method
        self.n_features = n_features
        self.criterion = criterion
        self.threshold = threshold
        self.estimator = estimator
        self.task = task
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Search for the columns. Rows with no target are left out."""
        frame, task = self._learn_columns(X), self.task
        if self.estimator is not None:
            if not hasattr(self.estimator, "fit"):
                raise InputError(
                    f"The 'estimator' parameter must be a scikit-learn estimator, and is {self.estimator!r}."
                )
            task = "classification" if is_classifier(self.estimator) else "regression"
        target, classes = to_target(self._target(y, len(frame)), task)
        options = SearchOptions(self.n_features, self.criterion, self.threshold, self.estimator, self.random_state or 0)
        self._chosen = choose_columns(frame, target, len(classes), self.method, options)
        self.support_ = np.isin(self._columns, self._chosen.kept)
        self.notes_ = self._chosen.choice.notes
        return self

    def get_support(self, indices: bool = False) -> np.ndarray:
        """A mask of the kept columns, or their positions."""
        check_is_fitted(self)
        return np.flatnonzero(self.support_) if indices else self.support_

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the kept columns."""
        support = self.get_support()
        if input_features is not None and len(input_features) != len(support):
            raise InputError(f"input_features should have length equal to number of features ({len(support)}).")
        return np.array(self._columns if input_features is None else input_features, dtype=object)[support]

    def transform(self, X: Any) -> Any:
        """The kept columns, unchanged. A frame stays a frame."""
        frame = self._known_columns(X)
        kept = frame[[find_column(name, frame.columns, "the selection") for name in self.get_feature_names_out()]]
        return kept.set_axis(X.index) if isinstance(X, pd.DataFrame) else kept.to_numpy()

    def explain(self, stability: bool = True) -> pd.DataFrame:
        """For each column: whether it is kept, why, and on what share of resamples it is."""
        check_is_fitted(self)
        return self._chosen.table(stability)
