"""What the pipelines, the command line and the service need of any fitted model."""

from typing import Protocol, Self

import pandas as pd

from ..tables.encoding import SourceFormat


class FittedModel(Protocol):
    @property
    def method(self) -> str: ...

    @property
    def input_columns(self) -> list[str]:
        """The columns that it was fitted on."""
        ...

    def score(self, data: pd.DataFrame) -> pd.DataFrame:
        """The model's outputs for each row, under the index of `data`."""
        ...

    def for_source(self, source: SourceFormat) -> Self:
        """The same model, reading missing-value codes and dates as this source writes them."""
        ...

    def warm_up(self) -> None:
        """Score once, to load the compiled kernels and lookup tables that the model uses."""
        ...
