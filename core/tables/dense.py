"""From an encoded matrix to one with no gaps and no categories, for methods that need distances or weights."""

from dataclasses import dataclass

import numpy as np

from ..frozen import Frozen
from ..sampling import sample_rows
from .encoding import Encoder

NUMBER, GAP = -1, -2
LIMIT = 1e12


@dataclass(frozen=True, eq=False)
class Dense(Frozen):
    """Output column `j` comes from input `source[j]`: its number, a flag for its gaps, or a flag for category
    `role[j]`.
    """

    source: np.ndarray
    role: np.ndarray
    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        dense = np.empty((len(matrix), len(self.source)), order="F")
        for index, (source, role) in enumerate(zip(self.source.tolist(), self.role.tolist())):
            values, column = matrix[:, source], dense[:, index]
            if role == NUMBER:
                np.subtract(values, self.centre[index], out=column)
                column[np.isnan(column)] = self.fill[index] - self.centre[index]
            else:
                column[:] = (np.isnan(values) if role == GAP else values == role) - self.centre[index]
            column /= self.scale[index]
        return np.clip(dense, -LIMIT, LIMIT, out=dense)


def learn_dense(matrix: np.ndarray, encoder: Encoder, *, max_labels: int, for_weights: bool) -> Dense:
    """Standardise numbers, and fill their gaps with the median.

    `for_weights` suits a regression: it flags gaps, leaves out each commonest category and standardises the flags.
    Otherwise a flag is 0 or 1, so that a rare category is no farther away than any other.
    """
    rows = sample_rows(len(matrix), 100_000)
    outputs = []
    for index, feature in enumerate(encoder.features):
        values = matrix[:, index] if len(rows) == len(matrix) else matrix[:, index][rows]
        gaps = np.isnan(values)
        roles = [GAP] if gaps.any() and not gaps.all() and (for_weights or feature.kind == "text") else []
        if feature.kind == "text":
            roles += range(int(for_weights), min(max_labels, len(feature.labels)))
        else:
            real = np.clip(values[~gaps] if not gaps.all() else np.zeros(1), -1e150, 1e150)
            centre, scale = float(real.mean()), float(real.std())
            outputs.append((index, NUMBER, np.median(real), centre, scale if scale > 1e-14 * abs(centre) else 1.0))
        for role in roles:
            share = float(np.mean(gaps if role == GAP else values == role))
            standard = (share, np.sqrt(share * (1 - share)) or 1.0) if for_weights else (0.0, 1.0)
            outputs.append((index, role, 0.0, *standard))
    source, role, fill, centre, scale = np.array(outputs, dtype=float).reshape(-1, 5).T.copy()
    return Dense(source.astype(int), role.astype(int), fill, centre, scale)
