"""Use each library once, on a table of a few rows, so that processes forked from this one need not."""

import numpy as np
import pandas as pd

from .config.pipelines import CONFIGS
from .outliers import OutlierDetector
from .report.page import PAGES
from .report.plots import score_histogram
from .validation import check_contract, learn_contract


def rehearse() -> None:
    """It uses no OpenMP, whose threads a fork would wait for in vain."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc")).assign(kind=rng.choice(["x", "y"], 300))
    frame.loc[0, "a"] = 100
    check_contract(frame[150:], learn_contract(frame[:150]))
    OutlierDetector().fit_predict(frame)
    score_histogram(frame["b"].to_numpy(), 1.0, "", "", key=True)
    for name in PAGES.list_templates(["jinja", "css"]):
        PAGES.get_template(name)
    for config in CONFIGS.values():
        config.model_rebuild()
