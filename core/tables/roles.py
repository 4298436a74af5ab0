"""Which columns of a table play which part: the target, the label, the group, the time, the user and so on."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from .names import find_column


@dataclass(frozen=True)
class ColumnRoles:
    """For each role, the name of its column as the table spells it, or None."""

    target: str | None = None
    label: str | None = None
    group: str | None = None
    user: str | None = None
    item: str | None = None
    rating: str | None = None
    time: str | None = None
    event: str | None = None
    session: str | None = None
    ignored: tuple[str, ...] = ()

    @classmethod
    def named(cls, columns: Iterable[str], ignore: Iterable[str] = (), **names: str | None) -> ColumnRoles:
        """From names as a person typed them, by role. A name that is not among `columns` is refused."""
        columns = list(columns)
        found = {role: find_column(name, columns, f"the {role}") for role, name in names.items() if name}
        return cls(**found, ignored=tuple(find_column(name, columns, "ignore") for name in ignore))

    @property
    def columns(self) -> dict[str, str]:
        """The roles that have a column."""
        return {role: name for role, name in vars(self).items() if isinstance(name, str)}

    def by_role(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The columns that have a role, each under the name of its role."""
        return pd.DataFrame({role: frame[name] for role, name in self.columns.items()}, copy=False)

    def features(self, frame: pd.DataFrame, keeping: Iterable[str] = ()) -> pd.DataFrame:
        """The frame less the ignored columns and those with a role, apart from the roles in `keeping`."""
        taken = {name for role, name in self.columns.items() if role not in keeping}
        return frame.drop(columns=list(taken.union(self.ignored)))
