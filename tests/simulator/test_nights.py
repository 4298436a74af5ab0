"""About 100 simulated nights. `benchmarks/simulate.py` plays as many as are asked for."""

from simulator import harness, machine, places


def test_the_promise_holds_night_after_night():
    before = machine.tally.copy()
    with harness.without_a_server():
        played = machine.play(1, pipelines=3) - before
    assert played["nights"] > 40 and all(played[event] for event in ("ok", "blocked", "crashes"))


def test_it_holds_with_a_workspace_in_s3_and_an_output_in_postgres(bucket, postgres):
    before = machine.tally.copy()
    with harness.without_a_server(skip_plain_rules=True):
        played = machine.play(3, pipelines=4, steps=12, place=places.Servers) - before
    assert played["nights"] > 30 and all(played[event] for event in ("ok", "blocked", "crashes"))
