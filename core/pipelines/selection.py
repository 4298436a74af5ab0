"""The work of `sluicegate select`."""

from collections.abc import Callable

import pandas as pd

from ..config.pipelines import SelectConfig
from ..selection.problem import SearchOptions
from ..selection.select import SelectionResult, choose_columns
from ..tables.labels import to_target
from ..tables.roles import ColumnRoles


def choose_for_target(frame: pd.DataFrame, config: SelectConfig, progress: Callable[[str], None]) -> SelectionResult:
    """Select among the columns of a table that still holds its target."""
    roles = ColumnRoles.named(frame.columns, config.ignore, target=config.target)
    target, classes = to_target(frame[roles.columns["target"]], config.task)
    options = SearchOptions(config.n_features, config.criterion, config.threshold, seed=config.seed, progress=progress)
    return choose_columns(roles.features(frame), target, len(classes), config.method, options)
