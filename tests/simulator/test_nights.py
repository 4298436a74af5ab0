"""About 200 simulated nights. `benchmarks/simulate.py` plays as many as are asked for."""

import pytest

from simulator import harness, machine, places


@pytest.mark.parametrize("seed", [1, 2])
def test_the_promise_holds_night_after_night(seed):
    before = machine.tally.copy()
    with harness.without_a_server(skip_plain_rules=seed > 1):
        played = machine.play(seed, pipelines=2 * seed + 1) - before
    assert played["nights"] > 40 and all(played[event] for event in ("ok", "blocked", "crashes"))


def test_it_holds_with_a_workspace_in_s3_and_an_output_in_postgres(bucket, postgres):
    before = machine.tally.copy()
    with harness.without_a_server(skip_plain_rules=True):
        played = machine.play(3, pipelines=4, steps=12, place=places.Servers) - before
    assert played["nights"] > 30 and all(played[event] for event in ("ok", "blocked", "crashes"))
