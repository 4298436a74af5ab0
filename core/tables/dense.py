"""An encoded matrix with no missing values and no categories, for methods that need distances or weights."""

from dataclasses import dataclass

import numpy as np

from ..numeric.order_statistics import in_order, sorted_blocks
from ..numeric.sampling import sample_rows
from ..stored.form import Stored
from .encoding import Encoder

NUMBER, MISSING = -1, -2
LIMIT = 1e12


@dataclass(frozen=True, eq=False)
class Dense(Stored):
    """Output column `j` comes from input `source[j]`: its number, a flag for its missing values, or a flag for category
    `role[j]`.
    """

    source: np.ndarray
    role: np.ndarray
    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        dense = np.empty((len(matrix), len(self.source)), order="F")
        plain = self.role == NUMBER
        for index, source in zip(np.flatnonzero(plain).tolist(), self.source[plain].tolist()):
            np.subtract(matrix[:, source], self.centre[index], out=dense[:, index])
        for index in np.flatnonzero(~plain).tolist():
            values, role = matrix[:, self.source[index]], self.role[index]
            np.subtract(
                np.isnan(values) if role == MISSING else values == role, self.centre[index], out=dense[:, index]
            )
        for index in np.flatnonzero(np.isnan(dense.sum(axis=0))).tolist():
            column = dense[:, index]
            column[np.isnan(column)] = self.fill[index] - self.centre[index]
        dense /= self.scale
        return np.clip(dense, -LIMIT, LIMIT, out=dense)


def learn_dense(matrix: np.ndarray, encoder: Encoder, *, max_labels: int, for_weights: bool) -> Dense:
    """Standardise numbers, and fill missing ones with the median.

    `for_weights` suits a regression: it flags missing values, leaves out each commonest category and standardises
    the flags. Otherwise a flag is 0 or 1, so that a rare category is no farther away than any other.
    """
    rows = sample_rows(len(matrix), 100_000)
    is_number = np.array([feature.kind != "text" for feature in encoder.features], bool)
    numbers, outputs = _summaries(matrix, np.flatnonzero(is_number), rows), []
    for index, feature in enumerate(encoder.features):
        if is_number[index]:
            *standard, missing_share = numbers[index]
            outputs.append((index, NUMBER, *standard))
            shares = {MISSING: missing_share} if for_weights and 0 < missing_share < 1 else {}
        else:
            codes = np.nan_to_num(matrix[:, index][rows], nan=-1).astype(int) + 1
            missing_share, *labelled = (np.bincount(codes, minlength=len(feature.labels) + 1) / len(rows)).tolist()
            roles = range(int(for_weights), min(max_labels, len(feature.labels)))
            shares = ({MISSING: missing_share} if 0 < missing_share < 1 else {}) | {
                role: labelled[role] for role in roles
            }
        for role, share in shares.items():
            standard = (share, np.sqrt(share * (1 - share)) or 1.0) if for_weights else (0.0, 1.0)
            outputs.append((index, role, 0.0, *standard))
    source, role, fill, centre, scale = np.array(outputs, dtype=float).reshape(-1, 5).T.copy()
    return Dense(source.astype(int), role.astype(int), fill, centre, scale)


def _summaries(matrix: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> list[list[float]]:
    """For each of these columns: its median, mean and deviation, and its share of missing values."""
    table = np.zeros((matrix.shape[1], 4))
    for part, values in sorted_blocks(matrix, columns, rows):
        ordered = in_order(np.clip(values, -1e150, 1e150, out=values))
        median, count = np.nan_to_num(ordered.median), np.maximum(ordered.count, 1)
        missing = np.arange(len(rows)) >= ordered.count if (ordered.count < len(rows)).any() else False
        values[missing] = 0
        values -= (centre := values.sum(axis=1, keepdims=True) / count)
        values[missing] = 0
        scale = np.sqrt(np.einsum("ij,ij->i", values, values)[:, None] / count)
        scale[scale <= 1e-14 * np.abs(centre)] = 1
        table[part] = np.hstack([median, centre, scale, 1 - ordered.count / len(rows)])
    return table.tolist()
