"""What each kind of model supplies to the retraining chain, and what its steps hand to each other."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ...config.pipelines import RetrainConfig
from ...errors import counted
from ...metrics.comparison import QUALITY_LOST
from ...metrics.measures import Measure
from ...metrics.operating_point import OperatingPoint
from ...numeric.progress import silent
from ...predict.diagnosis import Diagnosis
from ...selection.select import SelectionResult
from ...splitting import TEST, Split
from ...tables.encoding import SourceFormat
from ...tables.labels import AnomalyLabel
from ...tables.roles import ColumnRoles
from ...validation import Contract, Outcome
from ...validation.entities import check_entities
from ..claims import Arrivals
from ..episode_log import EpisodeLog
from ..fitted_model import FittedModel
from ..label_checks import LabelProfile
from ..learned_rows import LearnedRows
from ..stored_version import StoredVersion
from ..training_periods import seconds_in

IGNORED = "dropped: the option ignore names it"


@dataclass(frozen=True)
class Selection:
    """The columns to learn from, and why each column was kept or dropped."""

    columns: tuple[str, ...]
    reasons: dict[str, str]
    notes: tuple[str, ...] = ()
    # The feature search that chose them, if there was one.
    search: SelectionResult | None = None


@dataclass(frozen=True)
class Fitted[Model: FittedModel]:
    """A candidate's two fits.

    `tested` was fitted without the test rows, and only it is ever compared. `final` is what goes live.
    """

    tested: Model
    final: Model
    # The keys of the rows that `tested` learned from.
    learned: np.ndarray
    notes: tuple[str, ...] = ()
    learned_rows: LearnedRows | None = None
    # What it chose from the data and callers rely on, which later versions must keep.
    settled: dict[str, str] = field(default_factory=dict)
    # Whether it underfits or overfits. This refits the model, so it is left until it is asked for.
    diagnose: Callable[[], Diagnosis | None] = lambda: None
    # The keys of the further rows that `final` learned from.
    refitted: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    # Numbers about `final` to report beside the scores.
    metrics: dict[str, float] = field(default_factory=dict)
    # The pipeline's episodes, if it is a model of series.
    episodes: EpisodeLog | None = None

    def for_source(self, source: SourceFormat) -> Self:
        tested = self.tested.for_source(source)
        return replace(
            self, tested=tested, final=tested if self.final is self.tested else self.final.for_source(source)
        )


@dataclass(frozen=True)
class Scores:
    """A model's measures on some test rows. The first is the primary metric, and the others must hold too."""

    measures: tuple[Measure, ...]
    count: int
    unit: str = "row"
    smallest_class: int | None = None
    # There is a column of labels, and it names no anomaly to test on.
    lacks_anomalies: bool = False


@dataclass(frozen=True)
class Assessment:
    """A candidate on all test rows. `fault` is a reason to reject it whatever the comparisons say."""

    metrics: dict[str, float]
    scores: Scores | None
    baseline: Measure | None
    baseline_name: str = "chance"
    fault: str = ""
    cautions: tuple[str, ...] = ()
    # It gives every row the same answer, so other folds need not be tried.
    is_constant: bool = False
    # For the report: the baseline's metrics, and the candidate's estimate for each test row.
    baseline_metrics: dict[str, float] = field(default_factory=dict)
    estimates: np.ndarray | None = None
    # The measure that must beat the baseline, if not the first of `scores`.
    signal: Measure | None = None
    # For a metric, where it is expected on the next period's rows.
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    # The metrics that are of the newest test rows alone, with how many those are.
    of_newest: dict[str, int] = field(default_factory=dict)
    # For a model that flags rows: what other thresholds would do.
    thresholds: tuple[OperatingPoint, ...] = ()

    def rows_behind(self, metric: str) -> str:
        """In words."""
        if metric in self.of_newest:
            return f"the newest {counted(self.of_newest[metric], 'test row')}"
        return counted(self.scores.count, f"test {self.scores.unit}") if self.scores and metric != "threshold" else ""


@dataclass(frozen=True)
class Review:
    """What the rows that are new to the live model show of it and of the candidate, beyond a comparison of scores."""

    # Each makes the candidate wait for a person. A `fault` rejects it.
    doubts: tuple[str, ...] = ()
    fault: str = ""
    # The live model's scores on those rows, and whether they were held against its claim.
    realised: tuple[Measure, ...] = ()
    has_judged_quality: bool = False
    # The labels as the candidate saw them.
    labels: LabelProfile | None = None


@dataclass(frozen=True)
class RunContext:
    """What a run knows besides its options and its batch."""

    now: datetime = field(default=datetime.max.replace(tzinfo=UTC))
    # The tables of items and users, by role.
    side_tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    # The live model's `Fitted.settled`.
    settled: dict[str, str] = field(default_factory=dict)
    progress: Callable[[str], None] = silent
    # By column, as the contract has them.
    anomaly_labels: dict[str, AnomalyLabel] = field(default_factory=dict)
    # The number of each row's batch, by position in the source.
    batches: np.ndarray | None = None
    episodes: EpisodeLog = field(default_factory=EpisodeLog)
    load_live: Callable[[], FittedModel | None] = lambda: None
    # The options for the threshold are those that follow from a person's choice of one.
    follows_a_choice: bool = False

    def batches_of(self, frame: pd.DataFrame) -> np.ndarray:
        return np.zeros(len(frame), int) if self.batches is None else self.batches[frame.index]


@dataclass(frozen=True)
class Recipe[Config: RetrainConfig, Model: FittedModel, Parts: Split, Selected: Selection](ABC):
    """The steps of retraining for one kind of model. A step depends only on the recipe and its own arguments."""

    must_beat_baseline: ClassVar[bool] = True
    # The share of its own test score that the live model must lose before a candidate waits for a person.
    quality_lost: ClassVar[float] = QUALITY_LOST
    # A batch with a smaller share of usable rows is blocked.
    min_usable_share: ClassVar[float] = 0.01
    # The roles whose column may hold one value for a whole batch, and those whose number of ids must not collapse.
    constant_roles: ClassVar[tuple[str, ...]] = ()
    entity_roles: ClassVar[tuple[str, ...]] = ()
    # Whether `clean` judges single rows, whose verdicts then last. Otherwise it judges users, on all that they did.
    screens_rows: ClassVar[bool] = True
    # The options that decide which rows are unusable.
    row_options: ClassVar[tuple[str, ...]] = ()

    config: Config
    roles: ColumnRoles
    context: RunContext

    @classmethod
    @abstractmethod
    def for_batch(cls, config: Config, frame: pd.DataFrame, context: RunContext) -> AnyRecipe:
        """Build the recipe for a batch. Refuses options that do not fit it, such as a wrong column name."""

    @property
    def n_folds(self) -> int:
        """The folds over which a small table must beat the baseline."""
        return 1

    def unusable(self, frame: pd.DataFrame) -> dict[int, str]:
        """Why a row is of no use to this kind of model, by index label."""
        return {}

    def extend_gate(self, outcome: Outcome, frame: pd.DataFrame, contract: Contract) -> Outcome:
        """The gate's outcome with the checks of this kind of model added. `frame` has the rows that it let through."""
        named = self.roles.columns
        outcome = check_entities(outcome, frame, contract, tuple(named[role] for role in self.entity_roles))
        outcome = outcome.refusing(self.unusable(frame), len(frame), self.min_usable_share)
        return outcome.allowing_constant(tuple(named[role] for role in self.constant_roles if role in named))

    def seconds(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's time, for the options that choose periods."""
        return seconds_in(frame, self.roles.time)

    def arrivals(self, parts: Split) -> Arrivals:
        times = parts.frame[self.roles.time] if self.roles.time else None
        return Arrivals(self.context.batches_of(parts.frame), times, int(np.count_nonzero(parts.part == TEST)))

    def claiming(
        self,
        found: Assessment,
        parts: Split,
        rows: np.ndarray,
        measured: Callable[[np.ndarray], Sequence[Measure]],
        weight: float = 1.0,
    ) -> Assessment:
        """With the `forecast` from these test rows."""
        claims = self.arrivals(parts).forecast(rows, measured, weight)
        metrics = claims.metrics | {key: value for key, value in found.metrics.items() if key not in claims.metrics}
        found = replace(found, of_newest=dict.fromkeys(claims.metrics, claims.newest) if claims.newest else {})
        return replace(found, metrics=metrics, intervals=claims.intervals, cautions=found.cautions + claims.cautions)

    def review(self, parts: Parts, fitted: Fitted[Model], live: StoredVersion | None) -> Review:
        return Review()

    def refitted(self, version: StoredVersion, parts: Parts) -> Model | None:
        """An earlier version's recipe, fitted to the candidate's rows, for a kind that gains by being fresh alone."""
        return None

    @abstractmethod
    def split(self, frame: pd.DataFrame, fold: int = 0) -> Parts: ...

    @abstractmethod
    def clean(self, parts: Parts) -> Parts: ...

    @abstractmethod
    def select(self, parts: Parts) -> Selected: ...

    @abstractmethod
    def fit(self, parts: Parts, selection: Selected) -> Fitted[Model]: ...

    @abstractmethod
    def score(self, model: Model, parts: Parts, rows: np.ndarray) -> Scores | None:
        """Measure a model on the test rows in the mask `rows`; None if they allow no measure."""

    @abstractmethod
    def assess(self, model: Model, parts: Parts) -> Assessment: ...


AnyRecipe = Recipe[Any, Any, Any, Any]
