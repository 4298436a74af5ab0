"""Choose the columns worth predicting from, and say why."""

from typing import TYPE_CHECKING

from ..lazy import Family, exports

if TYPE_CHECKING:
    from .estimator import FeatureSelector

METHODS = Family(
    __name__,
    {
        "auto": "keeps columns that matter non-linearly or together, and drops redundant ones",
        "association": "correlation with the target",
        "univariate": "an F or chi-squared test for each column",
        "weights": "the size of standardised regression weights",
        "best_subset": "the exact best set",
        "forward": "add the best column until the score stops improving",
        "backward": "remove the worst column until the score stops improving",
        "rfe": "fit, drop the smallest weight, and repeat",
    },
)

__all__ = ["METHODS", "FeatureSelector"]
__getattr__ = exports(__name__, FeatureSelector="estimator")
