"""The outlier step of the `clean` flow."""

from collections.abc import Collection
from dataclasses import dataclass, field

import pandas as pd

from ..config.pipelines import CleanConfig
from ..errors import InputError
from ..tables.labels import to_flags
from ..tables.names import find_column
from .repair import repairs
from .survey import Detector, Survey, survey_table

MIN_ROWS = 10


@dataclass(frozen=True)
class Cleaning:
    """Rows are index labels of the frame that was cleaned."""

    survey: Survey | None = None
    quarantined: dict[int, str] = field(default_factory=dict)
    flagged: dict[int, str] = field(default_factory=dict)
    changes: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()

    @property
    def outliers(self) -> set[int]:
        return {*self.quarantined, *self.flagged, *(() if self.changes is None else self.changes["row"])}


def judged_columns(config: CleanConfig, frame: pd.DataFrame) -> list[str]:
    """Refuses a wrong column name."""
    if (config.method == "supervised") != bool(config.label):
        raise InputError("The method supervised and --label go together.")
    for option, name in (("--group-by", config.group_by), ("--time", config.time)):
        if name:
            find_column(name, frame.columns, option)
    left_out = {
        find_column(name, frame.columns, "--ignore or --label") for name in (*config.ignore, config.label) if name
    }
    return [name for name in frame.columns if name not in left_out]


def clean_table(
    frame: pd.DataFrame,
    config: CleanConfig,
    vouched: Collection[int],
    detector: Detector | None = None,
    flags_only: bool = False,
) -> Cleaning:
    """`vouched` are the rows that a person chose to keep. A `detector` from a sample judges one partition."""
    if config.method == "none":
        return Cleaning()
    if len(frame) < (1 if detector else MIN_ROWS):
        return Cleaning(notes=(f"With under {MIN_ROWS} rows, no row can be told from the rest as an outlier.",))
    labels = to_flags(frame[find_column(config.label, frame.columns, "--label")]) if config.label else None
    survey = survey_table(
        frame[judged_columns(config, frame)],
        config.method,
        group_by=config.group_by,
        time=config.time,
        threshold=config.threshold,
        labels=labels,
        seed=config.seed,
        flags_only=flags_only,
        detector=detector,
    )
    outliers = [outlier for outlier in survey.outliers if frame.index[outlier.row] not in vouched]
    reasons = {int(frame.index[outlier.row]): outlier.sentence for outlier in outliers}
    if config.action in ("quarantine", "flag"):
        return Cleaning(
            survey, *((reasons, {}) if config.action == "quarantine" else ({}, reasons)), notes=survey.notes
        )
    changes = repairs(frame, outliers, config.action)
    mended = set(changes["row"])
    return Cleaning(survey, {row: why for row, why in reasons.items() if row not in mended}, {}, changes, survey.notes)
