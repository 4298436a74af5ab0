"""The outliers among a model's training rows."""

import numpy as np
import pandas as pd

from ..numeric.sampling import sample_rows
from .detection import detect_outliers

ROWS_AT_ONCE = 100_000


def outliers_among(
    frame: pd.DataFrame, rows: np.ndarray, method: str, seed: int
) -> tuple[dict[int, str], tuple[str, ...]]:
    """Detect outliers among the rows at these positions, in blocks if they are many.

    Returns each outlier's reason by index label, and notes.
    """
    blocks, detector, notes = np.array_split(rows, -(-len(rows) // ROWS_AT_ONCE)), None, ()
    if len(blocks) > 1:
        sample = frame.iloc[rows[sample_rows(len(rows), ROWS_AT_ONCE, seed)]]
        detector = detect_outliers(sample, method, seed=seed, flags_only=True).detector
        notes = (f"Fitted the outlier model on a sample of {ROWS_AT_ONCE:,} of the {len(rows):,} training rows.",)
    found = {}
    for block in blocks:
        detection = detect_outliers(frame.iloc[block], method, seed=seed, flags_only=True, detector=detector)
        found |= {int(frame.index[int(block[outlier.row])]): outlier.sentence for outlier in detection.outliers}
        notes = notes or detection.notes
    return found, notes
