"""The outlier step of the `clean` flow."""

import json
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..config.pipelines import CleanConfig
from ..errors import InputError, counted
from ..ledger.entries import FLAG, NOTABLE, OUTLIER, Ledger
from ..ledger.rows import slice_rows, slices
from ..numeric.distributed import distributed_map
from ..numeric.positions import together, without
from ..numeric.sampling import sample_rows
from ..outliers.detection import Detection, Detector, detect_outliers
from ..outliers.repair import repairs
from ..tables.labels import AnomalyLabel, to_flags
from ..tables.roles import ColumnRoles
from ..validation import Outcome
from ..validation.batch import Reader
from ..validation.contract import History
from .repairing import search_cells
from .row_errors import errors_among
from .screening import MIN_ROWS, Doubt, is_a_shift, unscreened, with_outliers


@dataclass(frozen=True)
class Cleaning:
    """What the outlier step found in this run. Rows are positions in the source."""

    detection: Detection | None = None
    # The rows that the model was fitted to.
    frame: pd.DataFrame | None = None
    outliers: frozenset[int] = frozenset()
    quarantined: dict[int, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # The outliers that are published as they are, and the groups of wrong cells.
    notable: dict[int, str] = field(default_factory=dict)
    cells: pd.DataFrame | None = None


def cleaning_roles(config: CleanConfig, frame: pd.DataFrame) -> ColumnRoles:
    """The columns that the options name. A name that the table lacks is refused."""
    if (config.method == "supervised") != bool(config.label):
        raise InputError("The method supervised and --label go together.")
    return ColumnRoles.named(frame.columns, config.ignore, label=config.label, group=config.group_by, time=config.time)


def detect(
    frame: pd.DataFrame,
    config: CleanConfig,
    labels: Mapping[str, AnomalyLabel],
    detector: Detector | None = None,
    flags_only: bool = False,
) -> Detection:
    """A `detector` that was fitted to other rows only judges these."""
    roles = cleaning_roles(config, frame)
    return detect_outliers(
        roles.features(frame, keeping=("group", "time")),
        config.method,
        group_by=config.group_by,
        time=config.time,
        threshold=config.threshold,
        labels=to_flags(frame[roles.label], labels.get(roles.label)) if roles.label else None,
        seed=config.seed,
        flags_only=flags_only,
        detector=detector,
    )


def doubts_in(frame: pd.DataFrame, detection: Detection, action: str) -> dict[int, Doubt]:
    """By index label. An outlier with no number to change is quarantined."""
    changes: dict[int, dict[str, list[float]]] = {}
    if action in ("clip", "impute"):
        for row, name, old, new, _ in repairs(frame, detection.outliers, action).itertuples(index=False):
            changes.setdefault(row, {})[name] = [old, new]
    doubts = {}
    for outlier in detection.outliers:
        row, columns = int(frame.index[outlier.row]), tuple(cell.column for cell in outlier.cells)
        remedy = {"flag": FLAG, "auto": NOTABLE}.get(action, json.dumps(changes[row]) if row in changes else "")
        doubts[row] = Doubt(outlier.reason if remedy == NOTABLE else outlier.sentence, columns, remedy)
    return doubts


def clean_table(outcome: Outcome, config: CleanConfig, labels: Mapping[str, AnomalyLabel]) -> tuple[Ledger, Cleaning]:
    """Find the wrong cells and outliers among the rows that have not been screened, and enter them in the ledger."""
    (ledger, cells), reader = search_cells(outcome.ledger, outcome.reader, config), outcome.reader
    cleaning, doubts = Cleaning(), {}
    for rows, context in unscreened(ledger, config.weighs_evidence) if config.finds_outliers else ():
        if len(rows) + len(context) < MIN_ROWS:
            cleaning = Cleaning(notes=(f"With under {MIN_ROWS} rows, no row can be told from the rest as an outlier.",))
            continue
        history = _history_for(rows, outcome)
        found, cleaning = _screen(rows, context, ledger, reader, config, labels, history)
        if len(context) and is_a_shift(len(found), len(rows)):
            found, cleaning = _screen(rows, context[:0], ledger, reader, config, labels, history)
        doubts |= found
    ledger = with_outliers(ledger, doubts, ~ledger.barred)
    rows = ledger.where(ledger.outliers & np.isin(ledger.marks["at"], list(doubts)))
    remedies = {row: doubts[row].remedy for row in rows[outcome.ledger.published[rows]].tolist()}
    return ledger, replace(
        cleaning,
        outliers=frozenset(remedies),
        quarantined={row: doubts[row].reason for row, remedy in remedies.items() if not remedy},
        notable={row: doubts[row].reason for row, remedy in remedies.items() if remedy == NOTABLE},
        cells=cells,
    )


def _history_for(rows: np.ndarray, outcome: Outcome) -> History:
    """What the gate knows, less the batches of these rows and later ones, as no row is its own precedent."""
    history, first = outcome.reader.contract.history, outcome.ledger.rows["batch"][rows].min()
    found = {
        name: getattr(history, name) or getattr(outcome.observation, name) for name in ("relations", "segment_columns")
    }
    return History(recent=[each for each in history.recent if 0 < each.batch < first], **found)


def _screen(
    rows: np.ndarray,
    context: np.ndarray,
    ledger: Ledger,
    reader: Reader,
    config: CleanConfig,
    labels: Mapping[str, AnomalyLabel],
    history: History,
) -> tuple[dict[int, Doubt], Cleaning]:
    """The model is fitted to the `rows` and their `context`, less those that earlier options took for outliers."""
    both, width = together(context, rows), len(ledger.book.columns)
    earlier = ledger.where(ledger.marks["doubted_by"] == OUTLIER) if config.method != "supervised" else both[:0]
    earlier = without(earlier, context)
    fitted = without(both, earlier) if len(both) - len(earlier) >= MIN_ROWS else both
    fitted, notes = fitted[sample_rows(len(fitted), slice_rows(width))], ()
    is_all = len(fitted) == len(both)
    detection = detect(
        frame := reader.frame(fitted), config, labels, flags_only=not is_all and config.threshold is None
    )

    def weighed(own: pd.DataFrame, detected: Detection) -> dict[int, Doubt]:
        if not config.weighs_evidence:
            return doubts_in(own, detected, "quarantine" if config.action == "auto" else config.action)
        errors = errors_among(own, np.isin(own.index, context), detected, cleaning_roles(config, own), history)
        return doubts_in(own, detected, "auto") | {int(own.index[at]): doubt for at, doubt in errors.items()}

    if is_all:
        found = weighed(frame, detection)
    else:
        detector = detection.detector

        def judged(part: np.ndarray) -> dict[int, Doubt]:
            return weighed(own := reader.frame(part), detect(own, config, labels, detector))

        found = dict(ChainMap(*distributed_map("screen a slice", judged, slices(both, width))))
    if len(both) > slice_rows(width):
        notes = (f"The outlier model comes from a sample of {counted(len(fitted), 'row')}.",)
    own = np.array(sorted(found), dtype=int)
    found = {row: found[row] for row in without(own, context).tolist()}
    return found, Cleaning(detection, frame, notes=notes + detection.notes)
