import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sluicegate.core.numeric.positions import rows_in, together, without

MASKS = st.lists(st.booleans(), max_size=30).map(lambda flags: np.array(flags, bool))


@given(MASKS, MASKS)
def test_sorted_positions_behave_as_sets(ours, theirs):
    rows, others = rows_in(ours), np.flatnonzero(theirs)
    assert without(rows, others).tolist() == sorted(set(rows) - set(others))
    assert together(rows, others).tolist() == sorted(set(rows) | set(others))
