"""True and false as people write them."""

import numpy as np
import pyarrow as pa

from .arrow import Cells, flags, pc
from .missing import blank_missing_words

TRUE, FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
TRUTH: dict[str, bool] = {word: word in TRUE for word in TRUE + FALSE}
# Only these make a column boolean by themselves: yes and no may gain a maybe, and 1 and 0 a 2.
TRUE_OR_FALSE = r"(?i)^\s*(true|false)\s*$"


def parse_booleans(cells: Cells) -> tuple[Cells, np.ndarray]:
    """The values, and which cells hold something that is neither true, false nor missing."""
    words = pc.utf8_lower(blank_missing_words(cells))
    values = pc.take(pa.array(list(TRUTH.values())), pc.index_in(words, pa.array(list(TRUTH), words.type)))
    return values, flags(pc.and_(pc.is_null(values), pc.is_valid(words)))
