import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.ledger.register import FIELDS
from sluicegate.core.validation import check_contract, learn_contract, update_contract
from sluicegate.storage.contracts import ContractStore
from sluicegate.storage.state import Pointer
from sluicegate.storage.workspace import Workspace


def batch(seed, unit=1):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"price": unit * rng.lognormal(3, 0.3, 100), "region": rng.choice(["north", "south"], 100)})


def save(store, change):
    stored = store.load()
    state = store.write(stored, change(stored.contract), "followed", [])
    Pointer(store.pipeline).commit(lambda old: old.with_flow("clean", state))
    store.tidy()


@pytest.fixture
def store(workspace):
    store = ContractStore(Workspace.at(workspace).pipeline("orders"), "clean")
    save(store, lambda _: learn_contract(batch(0)))
    return store


def passes(store, frame):
    return check_contract(frame, store.load().contract).passed


def decide(store, action):
    store.pipeline.decide.carry_out(proposal := store.pipeline.propose(action))
    return proposal.changes["clean"]


def arrives(store, frame):
    save(store, lambda contract: update_contract(contract, frame))


def edit(store, change):
    terms = json.loads(Path(store.path).read_text())
    change(terms)
    Path(store.path).write_text(json.dumps(terms))


def test_a_contract_loads_as_it_was_saved(store):
    arrives(store, batch(1, 100))
    loaded, learned = store.load().contract, update_contract(learn_contract(batch(0)), batch(1, 100))
    assert (loaded.terms, loaded.history, loaded.pending) == (learned.terms, learned.history, learned.pending)
    assert loaded.ledger.book == learned.ledger.book and len(loaded.ledger.marks) == 100
    assert loaded.ledger.marks.tolist() == learned.ledger.marks.tolist()
    assert all(loaded.ledger.rows[name].tolist() == learned.ledger.rows[name].tolist() for name in FIELDS)


def test_the_suite_is_one_that_great_expectations_loads(store):
    from great_expectations import ExpectationSuite

    suite = json.loads(Path(store.path).read_text())["suite"]
    assert len(ExpectationSuite(**suite).expectations) == len(suite["expectations"]) == 6


def test_accept_shows_what_changes_ends_the_block_and_can_be_undone(store):
    for seed in (1, 2):
        arrives(store, batch(seed, 100))
    assert [(block.id, block.rows, block.runs) for block in store.state().open_blocks] == [(1, 200, 2)]
    shown = store.pipeline.propose("accept").changes["clean"]
    assert any(line.startswith('The upper quartile of "price" is 2,') for line in shown)
    assert not passes(store, batch(3, 100))
    assert decide(store, "accept") == shown and not store.state().open_blocks
    for seed in range(3, 8):
        assert passes(store, batch(seed, 100))
        arrives(store, batch(seed, 100))
    assert "stay unless you reject them" in decide(store, "undo")[-1]
    assert not passes(store, batch(9, 100))
    events = [entry["event"] for entry in store.history()]
    assert (events[1], events[-1]) == ("accepted", "accept undone")


def test_accept_refuses_what_it_did_not_show(store):
    arrives(store, batch(1, 100))
    proposal = store.pipeline.propose("accept")
    arrives(store, batch(2, 100))
    with pytest.raises(InputError, match="changed orders since this was shown"):
        store.pipeline.decide.carry_out(proposal)
    assert not passes(store, batch(3, 100))


def test_an_edit_of_a_file_that_was_opened_before_a_run_is_merged_with_what_that_learned(store):
    opened = Path(store.path).read_text()
    for seed in (1, 2):
        arrives(store, batch(seed, 1.2 * seed))
    learned = store.load().contract.terms
    Path(store.path).write_text(opened)
    edit(store, lambda terms: (terms["limits"].update(size_factor=9), terms["suite"]["expectations"].pop()))
    terms = store.load().contract.terms
    assert terms.limits.size_factor == 9 and terms.suite.expectations == learned.suite.expectations[:-1]


def test_there_must_be_something_to_accept_or_undo(store):
    with pytest.raises(InputError, match="no blocked batch"):
        decide(store, "accept")
    with pytest.raises(InputError, match="no accept to undo"):
        decide(store, "undo")
    arrives(store, batch(1).head(0))
    with pytest.raises(InputError, match="empty batch cannot be accepted"):
        decide(store, "accept")


def test_a_limit_edited_by_hand_takes_effect(store):
    edit(store, lambda terms: terms["limits"].update(size_factor=2))
    assert not passes(store, batch(1, 3))


@pytest.mark.parametrize(("label", "kwargs"), [("range:price", {"max_value": 20}), ("volume", {"min_value": 500})])
def test_accepting_never_moves_an_edited_rule(store, label, kwargs):
    def tighten(terms):
        next(r for r in terms["suite"]["expectations"] if r["meta"]["learned"] == label)["kwargs"].update(kwargs)

    edit(store, tighten)
    arrives(store, batch(1))
    with pytest.raises(InputError, match="a rule that a person wrote"):
        decide(store, "accept")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda terms: terms["limits"].update(size_facter=2), "size_facter"),
        (lambda terms: terms["columns"]["price"].update(kind="float"), "kind"),
        (lambda terms: terms["suite"].update(expectations=["positive"]), "expectations"),
        (lambda terms: terms.update(version=99), "Put the number back"),
        (lambda terms: terms.update(version=[1]), "Put the number back"),
        (lambda terms: terms.update(format=99), "Upgrade sluicegate"),
    ],
)
def test_a_mistaken_edit_is_named(store, change, message):
    edit(store, change)
    with pytest.raises(InputError, match=f"(?s)contract.json.*{message}"):
        store.load()


def test_damaged_files_fail_closed(store):
    (Path(store.path).with_name("ledger") / store.state().memory).write_bytes(b"cut")
    with pytest.raises(InputError, match="is damaged"):
        store.load()
    Path(store.path).write_text("{")
    with pytest.raises(InputError, match="cannot be read"):
        store.load()
