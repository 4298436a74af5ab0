"""The options of each flow."""

import json
import re
from copy import copy
from datetime import date
from os import PathLike, fspath
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from .. import anomaly, outliers, predict, recommend, selection
from ..form_layout import as_form
from ..parameters import Criterion, Feedback, Share, SourceIs, Task
from ..tables.options import ReadOptions
from .addresses import default_name, is_database, redacted
from .events import NOTIFIED_BY_DEFAULT, Event
from .form import NO_PASSWORD
from .spans import bounds_of

if TYPE_CHECKING:
    OutlierMethod = str
    CleaningMethod = str
    AnomalyMethod = str
    SelectionMethod = str
    SelectionOrNone = str
    PredictorMethod = str
    RecommenderMethod = str
else:
    OutlierMethod = Literal[(*outliers.METHODS.names, "none")]
    CleaningMethod = Literal[(*(name for name in outliers.METHODS.names if name != "supervised"), "none")]
    AnomalyMethod = Literal[anomaly.METHODS.names]
    SelectionMethod = Literal[selection.METHODS.names]
    SelectionOrNone = Literal[(*selection.METHODS.names, "none")]
    PredictorMethod = Literal[predict.METHODS.names]
    RecommenderMethod = Literal[recommend.METHODS.names]

PARTITION_MB = 48


def _no_secret(address: str) -> str:
    if redacted(address) != address:
        raise ValueError(
            "it holds a password or token, which Prefect would store. Write ${VARIABLE} or ${block:name} in its place"
        )
    return address


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(
            "a name is up to 100 letters, digits, dots, dashes and underscores, and starts with neither dot nor dash"
        )
    return name


Address = Annotated[str, Field(min_length=1, json_schema_extra=NO_PASSWORD), AfterValidator(_no_secret)]
Name = Annotated[str, AfterValidator(check_name)]
Period = Annotated[str, AfterValidator(lambda period: bounds_of(period) and period)]
LabelDelay = Annotated[
    float | None, Field(ge=0, description="Leave out the newest so many days, whose labels are not all in yet.")
]


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True, defer_build=True
    )


class PipelineConfig(Options):
    model_config = ConfigDict(json_schema_extra=as_form)

    flow: ClassVar[str]
    # The fields that are local paths when they are not URLs.
    paths: ClassVar[tuple[str, ...]] = (
        "source",
        "workspace",
        "suite",
        "rules",
        "decisions",
        "out",
        "items",
        "users",
        "retrain_source",
    )

    # The options that decide which rows are outliers.
    screening_options: ClassVar[frozenset[str]] = frozenset(
        ("outliers", "group_by", "time", "label", "target", "ignore", "threshold", "action")
    )

    source: Address = Field(description="A file, folder, glob, URL or database URL.")
    name: Name | None = Field(
        default=None, description="The pipeline's name. Default: the source's stem, less a trailing date."
    )
    workspace: str | None = Field(default=None, description="The folder or bucket for contracts, runs and models.")
    suite: str | None = Field(
        default=None, description="Your own Great Expectations suite, as JSON. It is kept with the contract."
    )
    rules: str | None = Field(default=None, description="A rules file, in YAML. Runs without it keep its last rules.")
    decisions: str | None = Field(
        default=None, description="A quarantine or decisions file with rows marked keep or drop."
    )
    key: list[str] = Field(
        default=[],
        description="The columns that identify a row, whose latest version wins. It is kept with the contract.",
    )
    source_is: SourceIs | None = Field(
        default=None, description="What it means that a row is absent. Default: inferred on the second run."
    )
    segment_by: list[str] = Field(
        default=[],
        description="Columns whose values can each go wrong alone, such as a store; or none. Default: inferred.",
    )
    holidays: list[str] = Field(
        default=[], description="Countries such as GB, and dates, on which a batch or a segment may be small or absent."
    )
    cursor: str | None = Field(
        default=None, description="A column that rises when a row changes: read only those rows. It needs a key."
    )
    cursor_overlap: float = Field(
        default=3600, ge=0, description="Read again this far back, for late commits: in seconds, or the cursor's units."
    )
    seed: int = Field(default=0, ge=0, lt=2**31, description="Fixes the split and every random choice.")
    force: bool = Field(default=False, description="Run even if nothing has changed since the last run.")
    notify: Address | None = Field(
        default=None, description="A webhook URL, best as ${VARIABLE}, or a Prefect block such as slack-webhook/team."
    )
    notify_on: list[Event] = Field(default=NOTIFIED_BY_DEFAULT, description="The events to notify of.")
    keep_runs: int = Field(default=100, ge=1, description="How many of this flow's runs to keep.")
    cluster: str | None = Field(
        default=None, description="Work on Dask: a number of local workers, or a scheduler's address."
    )
    read: ReadOptions = ReadOptions()

    @model_validator(mode="before")
    @classmethod
    def _paths_as_text(cls, options: Any) -> Any:
        if not isinstance(options, dict):
            return options
        return {key: fspath(value) if isinstance(value, PathLike) else value for key, value in options.items()}

    @field_validator("key", "segment_by", "holidays", "approve", "exclude", mode="before", check_fields=False)
    @classmethod
    def _one_as_a_list(cls, given: Any) -> Any:
        """YAML reads a date as one."""
        values = [given] if isinstance(given, str | date) else given
        return (
            [str(each) if isinstance(each, date) else each for each in values] if isinstance(values, list) else values
        )

    @property
    def essentials(self) -> str:
        """The options that shape a run's result."""
        return self.model_dump_json(
            exclude={"force", "notify", "notify_on", "keep_runs", "keep_versions", "cluster", "workspace"}
        )

    def differences_from(self, then: dict[str, Any]) -> str:
        """In words, of the options that shape the result and are no path."""
        now = {key: value for key, value in json.loads(self.essentials).items() if key not in (*self.paths, "name")}
        changed = [key for key, value in now.items() if value != then.get(key, value)]
        return ", ".join(f"{key} is {json.dumps(now[key])} and was {json.dumps(then[key])}" for key in changed)

    @property
    def pipeline(self) -> str:
        return self.name or default_name(
            self.read.table if self.read.table and is_database(self.source) else self.source
        )


class CleanConfig(PipelineConfig):
    """Check a table against its contract, and set its outliers aside."""

    flow: ClassVar[str] = "clean"
    screening_options: ClassVar[frozenset[str]] = PipelineConfig.screening_options | {"method", "rules_only"}

    out: Address | None = Field(
        default=None,
        description="A .csv, .tsv, .csv.gz, .parquet or .xlsx file, here or in a bucket, or a database URL.",
    )
    out_table: str | None = Field(
        default=None, description="The table to load, as NAME or SCHEMA.NAME. Default: NAME_clean."
    )
    load: Literal["mirror", "accumulate"] | None = Field(
        default=None, description="Whether the table equals the published rows, or keeps earlier ones. Default: mirror."
    )
    rules_only: bool = Field(default=False, description="Remove only the rows that break a written rule.")
    method: OutlierMethod = Field(default="auto", description="How to find outliers.")
    action: Literal["auto", "quarantine", "flag", "clip", "impute"] = Field(
        default="auto", description="What to do with an outlier. With auto, only evidence of an error removes it."
    )
    repair: Literal["approved", "sure"] = Field(
        default="approved", description="Which wrong cells of text to repair: those approved, or the sure ones too."
    )
    approve: list[str] = Field(
        default=[], description="The ids of repairs that a run listed. They are kept with the contract."
    )
    group_by: str | None = Field(default=None, description="Also judge each value within its group in this column.")
    time: str | None = Field(
        default=None, description="Also judge each value against its neighbours in this column's order."
    )
    label: str | None = Field(
        default=None, description="The column that marks known outliers, for the method supervised."
    )
    ignore: list[str] = Field(default=[], description="Columns that play no part in finding outliers or wrong cells.")
    threshold: float | None = Field(
        default=None, description="The score above which a row is an outlier. Default: from the data."
    )
    partition_mb: float = Field(
        default=PARTITION_MB, gt=0, description="A source over four times this size is cleaned in partitions of it."
    )

    @property
    def finds_outliers(self) -> bool:
        return self.method != "none" and not self.rules_only

    @property
    def weighs_evidence(self) -> bool:
        """Labels that a person gave are evidence enough."""
        return self.action == "auto" and self.method != "supervised"


class RetrainConfig(PipelineConfig):
    kind: ClassVar[str]

    keep_versions: int = Field(default=20, ge=1, description="How many model versions to keep.")
    approval: Literal["auto", "manual"] = Field(
        default="auto", description="Which candidates wait for a person: those that need a look, or with manual all."
    )
    window_days: float | None = Field(default=None, gt=0, description="Learn only from the last so many days.")
    exclude: list[Period] = Field(
        default=[], description="Days or periods not to learn from, such as 2026-03-01 or 2026-03-01..2026-03-05."
    )


class AnomalyConfig(RetrainConfig):
    """Retrain a model of normal behaviour, and promote it unless it is worse."""

    flow: ClassVar[str] = "retrain_anomaly"
    kind: ClassVar[str] = "anomaly"

    label: str | None = Field(default=None, description="The column that is 1 for an anomaly and 0 for a normal row.")
    outliers: CleaningMethod = Field(default="auto", description="How to clean the training rows.")
    method: AnomalyMethod = Field(default="auto", description="The kind of model.")
    time: str | None = Field(
        default=None, description="The column that orders the rows; or none, to score each row alone. Default: found."
    )
    group_by: str | None = Field(
        default=None, description="The column that names each series, such as a host; or none. Default: found."
    )
    label_delay_days: LabelDelay = None
    ignore: list[str] = Field(default=[], description="Columns not to learn from.")
    false_alarm_rate: Share = Field(
        default=0.01, description="With no labels, the share of normal rows that may be flagged."
    )
    precision: Share | None = Field(default=None, description="Set the threshold for this precision, not the best F1.")
    recall: Share | None = Field(default=None, description="Set the threshold for this recall, not the best F1.")
    gaussianize: bool = Field(default=True, description="Make skewed features more Gaussian.")
    ratios: bool = Field(default=True, description="Add ratios of columns that help on validation.")

    @model_validator(mode="after")
    def _goal_needs_labels(self) -> Self:
        if (self.precision or self.recall) and (not self.label or (self.precision and self.recall)):
            raise ValueError("Give precision or recall, not both, and a label to measure it by")
        return self


class RecommenderConfig(RetrainConfig):
    """Retrain a recommender, and promote it unless it is worse."""

    flow: ClassVar[str] = "retrain_recommender"
    kind: ClassVar[str] = "recommender"

    outliers: Literal["auto", "none"] = Field(
        default="auto", description="Whether to set bot-like and shilling users aside."
    )  # pyright: ignore
    user: str | None = Field(default=None, description="The user column, if its name is not a usual one.")
    item: str | None = Field(default=None, description="The item column, if its name is not a usual one.")
    rating: str | None = Field(default=None, description="The column of ratings or counts, or none.")
    time: str | None = Field(default=None, description="The time column, or none.")
    event: str | None = Field(default=None, description="The column with the type of each event, or none.")
    session: str | None = Field(default=None, description="The column that names each visit or order, or none.")
    target_event: str | None = Field(default=None, description="The type of event to recommend for. Default: found.")
    event_weights: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field(
        default={}, description="What each type of event counts for, such as view=1. Default: learned."
    )
    horizon_days: float | None = Field(
        default=None, gt=0, description="The days that a list is made for and tested on. Default: about a week."
    )
    items: Address | None = Field(default=None, description="A table of items, with their titles and features.")
    users: Address | None = Field(default=None, description="A table of users, with their features.")
    matrix: bool = Field(default=False, description="The source has a row for each user and a column for each item.")
    min_rating: float | None = Field(default=None, description="The lowest possible rating. Default: from the data.")
    max_rating: float | None = Field(default=None, description="The highest possible rating. Default: from the data.")
    method: RecommenderMethod = Field(default="auto", description="The kind of model.")
    feedback: Feedback = Field(default="auto", description="Whether the numbers are ratings or counts.")
    half_life_days: float | None = Field(
        default=None, gt=0, description="Count an interaction for half after this many days."
    )
    settings: dict[str, float] = Field(default={}, description="Settings of the method, such as factors=32.")


class PredictorConfig(RetrainConfig):
    """Retrain a model that predicts one column, and promote it unless it is worse."""

    flow: ClassVar[str] = "retrain_predictor"
    kind: ClassVar[str] = "predictor"

    target: str = Field(description="The column to predict.")
    task: Task = Field(default="auto", description="Whether the target is a number or a class.")
    method: PredictorMethod = Field(default="auto", description="The kind of model.")
    settings: dict[str, float] = Field(default={}, description="Settings of the method, such as penalty=1.")
    outliers: CleaningMethod = Field(default="auto", description="How to clean the training rows.")
    selection: SelectionOrNone = Field(default="auto", description="How to choose columns.")
    n_features: int | None = Field(default=None, ge=0, description="Keep exactly this many columns.")
    criterion: Criterion = Field(default="ebic", description="ebic, bic, aic, cv, or the price of a feature.")
    selection_threshold: float | None = Field(
        default=None, ge=0, description="The threshold of association or weights."
    )
    group: str | None = Field(default=None, description="Hold out whole groups of this column.")
    time: str | None = Field(default=None, description="Hold out the newest fifth by this column.")
    label_delay_days: LabelDelay = None
    ignore: list[str] = Field(default=[], description="Columns not to learn from.")
    positive: str | None = Field(
        default=None,
        description="The class that precision and recall are about. Default: as the live model, or the rarer.",
    )
    best_f1: bool = Field(default=False, description="Set the threshold for the best F1, not at one half.")
    precision: Share | None = Field(default=None, description="Set the threshold for this precision.")
    recall: Share | None = Field(default=None, description="Set the threshold for this recall.")


class MonitorConfig(PipelineConfig):
    """Check and score a new batch with the live model, and retrain if the model no longer fits."""

    flow: ClassVar[str] = "monitor"

    out: Address | None = Field(default=None, description="Where to write the scores: a file, or a database URL.")
    retrain: bool = Field(default=True, description="Retrain with the live model's options when the rule says so.")
    retrain_source: Address | None = Field(default=None, description="What to retrain on. Default: as the live model.")


def _as_predictor(name: str) -> Any:
    return copy(PredictorConfig.model_fields[name])


class SelectConfig(Options):
    """The options of `sluicegate select`."""

    target: str = _as_predictor("target")
    task: Task = _as_predictor("task")
    method: SelectionMethod = Field(default="auto", description="How to choose columns.")
    n_features: int | None = _as_predictor("n_features")
    criterion: Criterion = _as_predictor("criterion")
    threshold: float | None = _as_predictor("selection_threshold")
    ignore: list[str] = _as_predictor("ignore")
    stability: bool = Field(default=True, description="Repeat the selection on ten resamples.")
    seed: int = _as_predictor("seed")
    read: ReadOptions = ReadOptions()


class CheckConfig(Options):
    """The options of `sluicegate check`."""

    rules: str | None = Field(
        default=None, description="The rules file. Default: NAME.rules.yaml, by the source's name."
    )
    read: ReadOptions = ReadOptions()


class BacktestConfig(Options):
    """The options of `sluicegate backtest`."""

    time: str | None = Field(default=None, description="The column of dates. Default: the one that spans the least.")
    period: Literal["day", "week", "month"] | None = Field(
        default=None, description="What one batch is. Default: the shortest with 30 rows."
    )
    key: list[str] = _as_predictor("key")
    segment_by: list[str] = _as_predictor("segment_by")
    holidays: list[str] = _as_predictor("holidays")
    read: ReadOptions = ReadOptions()


CONFIGS: dict[str, type[PipelineConfig]] = {
    config.flow: config for config in (CleanConfig, AnomalyConfig, RecommenderConfig, PredictorConfig, MonitorConfig)
}
