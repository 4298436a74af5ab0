"""The outliers among a model's training rows."""

import numpy as np
import pandas as pd

from ..sampling import sample_rows
from .survey import survey_table

ROWS_AT_ONCE = 100_000


def outliers_among(
    frame: pd.DataFrame, rows: np.ndarray, method: str, seed: int
) -> tuple[dict[int, str], tuple[str, ...]]:
    """Of the rows at these positions: each outlier's reason by index label, and notes. Many are judged in blocks."""
    blocks, detector, notes = np.array_split(rows, -(-len(rows) // ROWS_AT_ONCE)), None, ()
    if len(blocks) > 1:
        sample = frame.iloc[rows[sample_rows(len(rows), ROWS_AT_ONCE, seed)]]
        detector = survey_table(sample, method, seed=seed, flags_only=True).detector
        notes = (f"Fitted the outlier model on a sample of {ROWS_AT_ONCE:,} of the {len(rows):,} training rows.",)
    found = {}
    for block in blocks:
        survey = survey_table(frame.iloc[block], method, seed=seed, flags_only=True, detector=detector)
        found |= {int(frame.index[int(block[outlier.row])]): outlier.sentence for outlier in survey.outliers}
        notes = notes or survey.notes
    return found, notes
