"""Searches among hashes, against plain Python."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sluicegate.core.tables.keys import has_twin, is_among, mix, number_repeats, positions_of

SIZES = st.sampled_from([0, 1, 7, 300, 5000])


def drawn(seed, size):
    return mix(np.random.default_rng(seed).integers(4000, size=size).astype(np.uint64))


@given(st.integers(0, 999), SIZES, SIZES, st.integers(0, 400))
def test_membership_twins_and_positions(seed, n_keys, n_known, shared):
    known = number_repeats(raw := drawn(seed, n_known))
    keys = np.append(known[:shared], drawn(seed + 1, n_keys))
    places = {key: place for place, key in enumerate(known.tolist())}
    assert len(places) == n_known
    assert positions_of(keys, known).tolist() == [places.get(key, -1) for key in keys.tolist()]
    assert is_among(keys, known).tolist() == [key in places for key in keys.tolist()]
    values, counts = np.unique(raw, return_counts=True)
    assert has_twin(raw).tolist() == np.isin(raw, values[counts > 1]).tolist()
