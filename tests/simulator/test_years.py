"""A few simulated weeks of retraining. `benchmarks/years.py` plays whole years."""

import pytest

from simulator import harness, year


@pytest.mark.parametrize(
    ("name", "has_person", "options"),
    [("prices_in_time", False, {"method": "linear", "selection": "none"}), ("unlabelled_pumps", True, {})],
)
def test_a_worse_model_stays_out_and_healthy_weeks_call_nobody(name, has_person, options):
    with harness.without_a_server(skip_plain_rules=True):
        counts = year.play(name, 1, 5, has_person, **options)
    assert counts["worse"] > 0 == counts["worse went live"] and counts["healthy"] > 2 and not counts["disturbed"]
