import json

import numpy as np
import pandas as pd
import pytest
from sluicegate.core.errors import InputError
from sluicegate.core.validation import check_contract, learn_contract
from sluicegate.storage.contracts import ContractStore
from sluicegate.storage.workspace import Workspace


def batch(seed, unit=1):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"price": unit * rng.lognormal(3, 0.3, 100), "region": rng.choice(["north", "south"], 100)})


@pytest.fixture
def store(workspace):
    store = ContractStore(Workspace.at(workspace).pipeline("orders"), "clean")
    store.save(learn_contract(batch(0)), "learned")
    return store


def block(store, frame):
    outcome = check_contract(frame, contract := store.load())
    return store.note_block(outcome.observation, contract.terms.reading, outcome.blocks[0].message)


def edit(store, change):
    terms = json.loads(store.path.read_text())
    change(terms)
    store.path.write_text(json.dumps(terms))


def test_a_contract_loads_as_it_was_saved(store):
    loaded, learned = store.load(), learn_contract(batch(0))
    assert (loaded.terms, loaded.history) == (learned.terms, learned.history)
    assert loaded.seen.tolist() == learned.seen.tolist()


def test_the_suite_is_one_that_great_expectations_loads(store):
    from great_expectations import ExpectationSuite

    suite = json.loads(store.path.read_text())["suite"]
    assert len(ExpectationSuite(**suite).expectations) == len(suite["expectations"]) == 6


def test_accept_shows_what_changes_ends_the_blocks_and_can_be_undone(store):
    assert [block(store, batch(seed, 100)) for seed in (1, 2)] == [1, 2]
    changes = store.pipeline.accept(dry_run=True)
    assert changes["clean"][0].startswith('Values of "price" are typically 2,')
    assert not check_contract(batch(3, 100), store.load()).passed
    assert store.pipeline.accept() == changes
    assert check_contract(batch(3, 100), store.load()).passed
    for _ in range(5):
        store.save(store.load(), "followed")
    store.pipeline.undo_accept()
    assert not check_contract(batch(3, 100), store.load()).passed
    events = [entry["event"] for entry in store.history()]
    assert (events[0], events[2], events[-1]) == ("learned", "accepted", "accept undone")


def test_there_must_be_something_to_accept_or_undo(store):
    with pytest.raises(InputError, match="no blocked batch"):
        store.pipeline.accept()
    with pytest.raises(InputError, match="no accept to undo"):
        store.pipeline.undo_accept()
    block(store, batch(1).head(0))
    with pytest.raises(InputError, match="empty batch cannot be accepted"):
        store.pipeline.accept()


def test_a_limit_edited_by_hand_takes_effect(store):
    edit(store, lambda terms: terms["limits"].update(size_factor=2))
    assert not check_contract(batch(1, 3), store.load()).passed


@pytest.mark.parametrize(("label", "kwargs"), [("range:price", {"max_value": 20}), ("volume", {"min_value": 500})])
def test_accepting_never_moves_an_edited_rule(store, label, kwargs):
    def tighten(terms):
        next(r for r in terms["suite"]["expectations"] if r["meta"]["learned"] == label)["kwargs"].update(kwargs)

    edit(store, tighten)
    block(store, batch(1))
    with pytest.raises(InputError, match="a rule that a person wrote"):
        store.pipeline.accept()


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
    next(store.path.parent.rglob("rows.npz")).write_bytes(b"cut")
    with pytest.raises(InputError, match="is damaged"):
        store.load()
    store.path.write_text("{")
    with pytest.raises(InputError, match="cannot be read"):
        store.load()
