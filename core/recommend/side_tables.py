"""Side tables of items and users: their ids, titles and features."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ..errors import InputError, listed, private, quoted
from ..tables.names import fold, match_names
from ..tables.values import as_frame, kind_of, to_measure, to_numbers, to_text
from .columns import CATEGORIES, QUANTITIES, SUFFIXES, id_names
from .interactions import Ids
from .linalg import truncated_svd

TITLES = ("title", "name", "productname", "itemname", "movietitle", "description")
STOCK_COLUMNS = ("stock", "instock", "stocklevel", "inventory", "available", "availability", "onhand", *QUANTITIES)
OUT_OF_STOCK = ("no", "n", "false", "none", "nil", "out", "outofstock", "soldout", "unavailable", "discontinued")
IN_STOCK = ("yes", "y", "true", "instock", "available", "low", "lowstock", "limited")
MAX_TOKENS, COLUMN_WIDTH, MAX_WIDTH = 3000, 24, 40


@dataclass(frozen=True)
class SideTable:
    """Side information on items or users: their ids, and their other columns."""

    ids: pd.Series
    columns: pd.DataFrame

    def only(self, names: list[str]) -> SideTable:
        return SideTable(self.ids, self.columns[names])

    def aligned(self, known: Ids) -> pd.DataFrame:
        """A row for each known id; the first, where the table repeats one."""
        positions = pd.Series(known.find(self.ids))
        first = positions[(positions >= 0) & ~positions.duplicated()]
        return self.columns.iloc[first.index].set_axis(first.to_numpy()).reindex(range(len(known)))

    def titles(self, known: Ids) -> np.ndarray | None:
        """The title of each known id, if a column has a name such as `title` or `name`."""
        names = {fold(name): name for name in self.columns.columns}
        name = next((names[title] for title in TITLES if title in names), None)
        return None if name is None else to_text(self.only([name]).aligned(known)[name]).fillna("").to_numpy(object)


def id_column(table: pd.DataFrame, role: str, likely: str = "") -> str:
    """The column named `likely`, else one with a usual name, else the first."""
    folded = {fold(name): name for name in table.columns}
    usual = [name for name in (*id_names(role), *SUFFIXES) if name in folded and not name.endswith("name")]
    return match_names([likely], table.columns).get(likely) or (folded[usual[0]] if usual else table.columns[0])


def in_stock(table: pd.DataFrame, likely: str = "") -> pd.Series:
    """The table's items, less any that a column such as `stock` or `available` says there are none of."""
    ids = table[id_column(table, "item", likely)]
    if (
        name := next((name for name in table.columns if fold(name) in STOCK_COLUMNS and name != ids.name), None)
    ) is None:
        return ids
    words, (amounts, unreadable) = to_text(table[name]).fillna("").map(fold), to_numbers(table[name])
    if (unknown := unreadable & ~words.isin(OUT_OF_STOCK + IN_STOCK).to_numpy()).any():
        raise InputError(
            f"Column {quoted(name)} holds {listed(table[name][unknown].unique(), 4, private)}. Write a "
            "number, or yes or no."
        )
    return ids[~(words.isin(OUT_OF_STOCK).to_numpy() | (amounts <= 0))]


def side_table(table: pd.DataFrame, role: str, likely: str, used: pd.Series) -> SideTable:
    """Split a table into ids and other columns, and check that it matches the ratings.

    `used` are the ids of the ratings, and `likely` is the name of their column.
    """
    table = as_frame(table)
    name = id_column(table, role, likely)
    sample = to_text(used.dropna().iloc[:: max(1, len(used) // 2000)])
    if len(sample) and sample.isin(to_text(table[name])).mean() < 0.2:
        raise InputError(
            f"The table of {role}s does not match the ratings: "
            f"its column {quoted(name)} lacks ids such as {listed(sample.unique()[:3], spell=private)}."
        )
    return SideTable(table[name], table.drop(columns=name))


def categories_in(events: pd.DataFrame, item: str, catalogue: SideTable | None) -> pd.Series | None:
    """Each item's category by its id, if the table of items or the events have a column with a usual name for it."""
    for table in filter(None, (catalogue, SideTable(events[item], events))):
        if name := next((name for name in table.columns.columns if fold(name) in CATEGORIES), None):
            return table.columns[name].set_axis(table.ids.to_numpy())[~table.ids.duplicated().to_numpy()]
    return None


def column_features(column: pd.Series, seed: int) -> np.ndarray:
    """Encode one side column.

    A number becomes its centred rank; categories, `a|b` lists and words become weighted counts, reduced by SVD.
    """
    kind = kind_of(column)
    if kind in ("number", "date"):
        values = pd.Series(to_measure(column, kind)[0]).rank(pct=True).fillna(0.5).to_numpy()
        return ((values - values.mean()) * 2)[:, None] if np.ptp(values) else np.empty((len(column), 0))
    text = to_text(column).fillna("").str.lower().reset_index(drop=True)
    is_list = text.str.contains("|", regex=False).mean() > 0.05 or text.nunique() <= max(30, len(text) / 20)
    tokens = (text.str.split(r"\s*[|;,]\s*", regex=True) if is_list else text.str.findall(r"\w\w+")).explode().dropna()
    counts = tokens[tokens != ""].value_counts()
    common = counts[(counts > 1) & (counts < len(text))].head(MAX_TOKENS)
    places = common.index.get_indexer(pd.Index(tokens))
    weights = np.log1p(len(text) / common.to_numpy())[places[places >= 0]].astype(np.float32)
    matrix = sparse.csr_array(
        (weights, (tokens.index[places >= 0], places[places >= 0])), shape=(len(text), len(common))
    )
    return _reduce_width(
        sparse.diags_array(1 / np.maximum(np.sqrt(matrix.multiply(matrix).sum(axis=1)), 1e-9)) @ matrix,
        COLUMN_WIDTH,
        seed,
    )


def _reduce_width(matrix: sparse.csr_array | np.ndarray, width: int, seed: int) -> np.ndarray:
    if matrix.shape[1] <= width:  # pyright: ignore[reportOptionalSubscript]
        return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    left, values, _ = truncated_svd(matrix, width, seed)
    return left * values


def stack_features(blocks: list[np.ndarray], seed: int) -> np.ndarray | None:
    """Stack feature blocks, reduced by SVD to at most MAX_WIDTH columns; None if there are no features."""
    blocks = [block for block in blocks if block.shape[1]]
    return _reduce_width(np.hstack(blocks), MAX_WIDTH, seed).astype(np.float32) if blocks else None


def features_of(table: SideTable | None, known: Ids, seed: int) -> np.ndarray | None:
    """The feature matrix of a side table, with a row for each known id; None if there are no features."""
    return (
        None
        if table is None
        else stack_features([column_features(column, seed) for _, column in table.aligned(known).items()], seed)
    )
