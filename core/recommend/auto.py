from . import als
from .method import Fit, Setup


def fit(setup: Setup, **choices) -> Fit:
    ranker = als.fit_events(setup.data, setup.seed)
    return Fit("als", ranker, als.fit_ratings(setup.data, setup.seed) if setup.data.scale else ranker)
