"""The few numbers that a ledger keeps of every row."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

FIELDS = {
    "id": np.dtype("u8"),  # a hash of its values, and of which copy of them it is
    "key": np.dtype("u8"),  # 0 if it has none
    "batch": np.dtype("u4"),  # the one that it arrived in
    "dated": np.dtype("u4"),  # with no key, a hash of its first date, which tells an edit of it from another row
    "screened": np.dtype("?"),  # the outlier step has seen it
    "loaded": np.dtype("u8"),  # a stamp of what an output table has of it, or 0
    "surrogate": np.dtype("u8"),  # what stands for its key there, if it has none
}


@dataclass(frozen=True, eq=False)
class Register:
    """By column, so that a change to one copies no other. A column of one value takes no room."""

    length: int = 0
    # Less those that are all zeros.
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name] if name in self.columns else np.zeros(self.length, FIELDS[name])

    def with_(self, **columns: np.ndarray) -> Register:
        kept = {name: values for name, values in self.columns.items() if name not in columns}
        given = {
            name: _compact(values.astype(FIELDS[name], copy=False)) for name, values in columns.items() if values.any()
        }
        return Register(self.length, kept | given)

    def take(self, positions: np.ndarray) -> Register:
        """A position of -1 gives a row of zeros."""
        columns = {name: values[positions] for name, values in self.columns.items()}
        for values in columns.values():
            values[positions < 0] = 0
        return Register(len(positions), columns)


def _compact(values: np.ndarray) -> np.ndarray:
    return (
        np.broadcast_to(values[0], len(values)) if values[-1] == values[0] and (values == values[0]).all() else values
    )
