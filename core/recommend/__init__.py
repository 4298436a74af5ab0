"""Recommend items from ratings or events."""

from typing import TYPE_CHECKING

from ..lazy import Family, exports

if TYPE_CHECKING:
    from .estimator import Recommender

METHODS = Family(
    __name__,
    {
        "auto": "a rating model and a ranking model, each chosen on validation",
        "popular": "what most users like",
        "bias": "the mean, plus an offset for each user and item",
        "als": "latent factors by alternating least squares, weighted for implicit feedback",
    },
)

__all__ = ["METHODS", "Recommender"]
__getattr__ = exports(__name__, Recommender="estimator")
