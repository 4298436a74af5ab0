"""The outlier step of the `clean` flow."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import pandas as pd

from ..config.pipelines import CleanConfig
from ..errors import InputError
from ..outliers.detection import Detection, Detector, detect_outliers
from ..outliers.repair import repairs
from ..tables.labels import AnomalyLabel, to_flags
from ..tables.roles import ColumnRoles

MIN_ROWS = 10


@dataclass(frozen=True)
class Cleaning:
    """The result of the outlier step. Rows are index labels of the frame that was cleaned."""

    detection: Detection | None = None
    quarantined: dict[int, str] = field(default_factory=dict)
    flagged: dict[int, str] = field(default_factory=dict)
    changes: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()

    @property
    def outliers(self) -> set[int]:
        return {*self.quarantined, *self.flagged, *(() if self.changes is None else self.changes["row"])}


def cleaning_roles(config: CleanConfig, frame: pd.DataFrame) -> ColumnRoles:
    """The columns that the options name. A name that the table lacks is refused."""
    if (config.method == "supervised") != bool(config.label):
        raise InputError("The method supervised and --label go together.")
    return ColumnRoles.named(frame.columns, config.ignore, label=config.label, group=config.group_by, time=config.time)


def clean_table(
    frame: pd.DataFrame,
    config: CleanConfig,
    vouched: Collection[int],
    detector: Detector | None = None,
    flags_only: bool = False,
    anomaly_labels: Mapping[str, AnomalyLabel] | None = None,
) -> Cleaning:
    """Detect outliers, and quarantine, flag or repair them as `config.action` says.

    `vouched` are the rows that a person chose to keep. A `detector` from a sample judges one partition.
    """
    if config.method == "none":
        return Cleaning()
    if len(frame) < (1 if detector else MIN_ROWS):
        return Cleaning(notes=(f"With under {MIN_ROWS} rows, no row can be told from the rest as an outlier.",))
    roles = cleaning_roles(config, frame)
    labels = to_flags(frame[roles.label], (anomaly_labels or {}).get(roles.label)) if roles.label else None
    detection = detect_outliers(
        roles.features(frame, keeping=("group", "time")),
        config.method,
        group_by=config.group_by,
        time=config.time,
        threshold=config.threshold,
        labels=labels,
        seed=config.seed,
        flags_only=flags_only,
        detector=detector,
    )
    outliers = [outlier for outlier in detection.outliers if frame.index[outlier.row] not in vouched]
    reasons = {int(frame.index[outlier.row]): outlier.sentence for outlier in outliers}
    if config.action in ("quarantine", "flag"):
        return Cleaning(
            detection, *((reasons, {}) if config.action == "quarantine" else ({}, reasons)), notes=detection.notes
        )
    changes = repairs(frame, outliers, config.action)
    repaired = set(changes["row"])
    return Cleaning(
        detection, {row: why for row, why in reasons.items() if row not in repaired}, {}, changes, detection.notes
    )
