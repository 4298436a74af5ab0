"""What each kind of model supplies to the one retraining chain."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from ..progress import silent
from ..tables.encoding import Spelling
from .measures import Measure
from .splits import Acquaintance, Parts

IGNORED = "dropped: the option ignore names it"


@dataclass(frozen=True)
class Selection:
    """The columns to learn from, why each column was kept or dropped, and what else the fit needs."""

    columns: tuple[str, ...]
    reasons: dict[str, str]
    state: Any = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fitted:
    """`tested` was made without the test rows, and only it is ever compared. `final` is what goes live."""

    tested: Any
    final: Any
    learned: np.ndarray
    notes: tuple[str, ...] = ()
    # What `Recipe.diagnose` needs of the fit.
    state: Any = None
    acquaintance: Acquaintance | None = None
    # What it chose from the data and callers rely on, which later versions must keep.
    settled: dict[str, str] = field(default_factory=dict)

    def reading(self, spelling: Spelling) -> "Fitted":
        """The models, told how a raw file spells its gaps and dates."""
        tested = self.tested.reading(spelling)
        return replace(self, tested=tested, final=tested if self.final is self.tested else self.final.reading(spelling))


@dataclass(frozen=True)
class Scores:
    """A model on some test rows. The first measure leads, and the others must hold too."""

    measures: tuple[Measure, ...]
    count: int
    unit: str = "row"
    smallest_class: int | None = None
    # Set when the measures say nothing about one model against another, with what to report instead.
    alarm_rate: float | None = None
    # There is a column of labels, and it names no anomaly to test on.
    is_quiet: bool = False


@dataclass(frozen=True)
class Assessment:
    """A candidate on all test rows. `fault` is a reason to reject it whatever the comparisons say."""

    metrics: dict[str, float]
    scores: Scores | None
    baseline: Measure | None
    fault: str = ""
    cautions: tuple[str, ...] = ()
    evidence: dict[str, Any] = field(default_factory=dict)
    # It gives every row the same answer, so no other fold could speak for it.
    is_constant: bool = False


@dataclass(frozen=True)
class Circumstances:
    """What a run knows besides the batch: the time, by role any side tables, and what the live model settled."""

    now: datetime
    side: dict[str, pd.DataFrame] = field(default_factory=dict)
    settled: dict[str, str] = field(default_factory=dict)


class Recipe(ABC):
    """Made from a configuration and the batch. It refuses a wrong column name before anything is stored."""

    baseline_label = "chance"
    must_beat_baseline = True
    # A small table must beat the baseline over this many folds, and not on one test part.
    folds = 1
    # A batch with a smaller share of usable rows is blocked.
    least_usable = 0.01
    # Columns that may hold one value for a whole batch.
    may_be_constant: tuple[str, ...] = ()
    # Columns of ids whose number of distinct values must not collapse.
    entities: tuple[str, ...] = ()
    # Told of long steps.
    progress: Callable[[str], None] = staticmethod(silent)

    @property
    def named_roles(self) -> dict[str, str]:
        """For a model that reads its columns by role, such as user or item: the column of each."""
        return {}

    def prepare(self, frame: pd.DataFrame, circumstances: Circumstances) -> None:  # noqa: B027
        """Take what it needs of the circumstances, and refuse them if they do not fit the batch."""

    def unusable(self, frame: pd.DataFrame) -> dict[int, str]:
        """Rows that this kind of model can do nothing with, by index label."""
        return {}

    @abstractmethod
    def split(self, frame: pd.DataFrame, fold: int = 0) -> Parts: ...

    @abstractmethod
    def clean(self, parts: Parts) -> Parts: ...

    @abstractmethod
    def select(self, parts: Parts) -> Selection: ...

    @abstractmethod
    def fit(self, parts: Parts, selection: Selection) -> Fitted: ...

    @abstractmethod
    def score(self, model: Any, parts: Parts, rows: np.ndarray) -> Scores | None:
        """Measure a model on the test rows in the mask `rows`; None if they allow no measure."""

    @abstractmethod
    def assess(self, model: Any, parts: Parts) -> Assessment: ...

    def diagnose(self, parts: Parts, selection: Selection, fitted: Fitted) -> Any:
        """Anything with a `sentence` on how well the model fits, for the report. It has no say in promotion."""
        return None
