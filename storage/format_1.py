"""Read a contract of format 1, which kept sets of row hashes, as one with a ledger. Its first commit replaces them."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.config.checking import validated
from ..core.errors import InputError, private, quoted
from ..core.ledger.book import Block, Book
from ..core.ledger.entries import OUTLIER, Ledger, pack
from ..core.ledger.register import Register
from ..core.ledger.rows import FrameRows
from ..core.ledger.succession import with_cells_hashed
from ..core.tables.arrow import as_series
from ..core.tables.keys import is_among, number_repeats, positions_of
from ..core.tables.names import sounds_like_key
from ..core.tables.options import ReadOptions
from ..core.tables.quarantine import without_bookkeeping
from ..core.tables.reading import type_sheet
from ..core.tables.sheet import as_text
from ..core.tables.writing import in_standard_style
from ..core.validation.contract import Accept, Contract, History, Observation, Pending, Terms
from ..core.validation.learn import blank_contract
from ..core.validation.suite import is_untouched, key_of, label_of, terms_digest
from .atomic import read_json
from .decision_files import read_decisions
from .documents import with_format
from .folders import PipelineFolder
from .runs import QUARANTINE, RunStore

BLOCKED, ACCEPTED, NEW_COLUMNS = "blocked", "accepted.json", "new-columns.json"
# All that passed is one batch, and what was blocked comes after it.
FIRST = 1


def has_contract(pipeline: PipelineFolder, flow: str) -> bool:
    return bool(
        pipeline.store.info(f"contracts/{flow}/contract.json") or pipeline.numbered(f"contracts/{flow}/{BLOCKED}")
    )


def remove_memory(pipeline: PipelineFolder, flow: str) -> None:
    for name in {BLOCKED, ACCEPTED, NEW_COLUMNS}.intersection(pipeline.store.names(f"contracts/{flow}")):
        pipeline.store.delete(f"contracts/{flow}/{name}")


def _numbered(folder: Path) -> dict[int, Path]:
    return dict(sorted((int(entry.name), entry) for entry in folder.glob("*") if entry.name.isdecimal()))


def _document(path: Path) -> dict[str, Any]:
    return with_format(path.read_bytes() if path.exists() else None, str(path))[0]


def _private(reason: str) -> str:
    """It did not mark the values that its messages quote, so all that follows the column counts as one."""
    return "\n".join(
        re.sub(r'(?<=": )(.*".*|.*such as.*)', lambda rest: private(rest[0], 500), line) for line in reason.split("\n")
    )


def _memory(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with np.load(folder / "rows.npz") as arrays:
            return read_json(folder / "memory.json"), dict(arrays)
    except Exception as error:  # numpy, zipfile and zlib each have their own
        remedy = f"Restore it, or delete {folder.parent.parent} to start a new contract."
        raise InputError(f"{folder} is damaged ({error}). {remedy}") from None


def read_contract(
    pipeline: PipelineFolder, flow: str, file: dict[str, Any] | None
) -> tuple[Contract, int, int | None] | None:
    """The contract, its last version, and for `monitor` the model that it started from. None if there is none."""
    if not has_contract(pipeline, flow):
        return None
    folder = pipeline.store.fetch(f"contracts/{flow}")
    states, contract, pending = _numbered(folder / "history"), blank_contract(), Pending()
    data, arrays = {"held": []}, {"seen": np.empty(0, np.uint64), "stray": np.empty(0, np.uint64)}
    if file is not None:
        if not isinstance(version := file.get("version"), int) or version not in states:
            raise InputError(
                f"{folder / 'contract.json'}: its version is not in its history. Put the number back as it was."
            )
        data, arrays = _memory(states[version])
        contract = _contract(file, data, folder)
    held = _held(data, arrays, contract.terms)
    if blocked := list(_numbered(folder / BLOCKED).values()):
        held, observation = _with_last_block(held, blocked[-1], arrays["seen"], contract)
        pending.observations[len(held)] = observation
    if (folder / NEW_COLUMNS).exists():
        pending.new_columns = Pending(new_columns=_document(folder / NEW_COLUMNS)["columns"]).new_columns
    if (folder / ACCEPTED).exists():
        before = blank_contract()
        if number := _document(folder / ACCEPTED)["before"]:
            then = _memory(states[number])
            before = _contract(_document(states[number] / "contract.json"), then[0], folder)
            if released := _held(*then, before.terms):
                _, *sides = zip(*released)
                rows, suspects = map(np.concatenate, sides)
                held.append((released[-1][0].with_(state="accepted", taught=True), rows, suspects))
        block = len(held) if held and held[-1][0].state == "accepted" else None
        pending.last_accept = Accept(terms=before.terms, history=before.history, block=block, batches=FIRST)
    ledger = _ledger(contract, arrays, held, RunStore(pipeline), flow)
    events = [read_json(state / "event.json")["event"] for state in states.values()] if flow == "monitor" else []
    watched = [int(event.split()[-1]) for event in events if event.startswith("started from")]
    contract = contract.with_terms(source_is="batches") if flow == "monitor" else contract
    return replace(contract, pending=pending, ledger=ledger), max(states, default=0), next(reversed(watched), None)


def _contract(file: dict[str, Any], memory: dict[str, Any], folder: Path) -> Contract:
    """Less a learned key that is no id, such as a postcode."""
    terms = validated(
        Terms, {key: value for key, value in file.items() if key != "version"}, str(folder / "contract.json")
    )
    history = History.model_validate(memory["history"])
    for profile in filter(None, (history.anchor, *history.recent)):
        profile.batch = FIRST
    if (key := key_of(terms)) and not sounds_like_key(key):
        label = f"key:{key}"
        terms.suite.expectations = [r for r in terms.suite.expectations if label_of(r) != label or not is_untouched(r)]
    return Contract(terms, history)


# A block, the ids of its rows, and those of its suspects.
Held = list[tuple[Block, np.ndarray, np.ndarray]]


def _held(data: dict[str, Any], arrays: dict[str, np.ndarray], terms: Terms) -> Held:
    """Of its fault it kept the words, and whether each suspect was bad in itself."""
    held = []
    for number, (is_exact, reason) in enumerate(data["held"]):
        columns = tuple(name for name in terms.columns if quoted(name) in reason.partition(": ")[0])
        block = Block(
            id=0, reason=_private(reason), faults=(("size" if is_exact else "gaps", columns),), overtaken=True
        )
        held.append((block, arrays[f"rows{number}"], arrays[f"suspects{number}"]))
    return held


def _with_last_block(held: Held, folder: Path, seen: np.ndarray, contract: Contract) -> tuple[Held, Observation]:
    data, arrays = _memory(folder)
    faults = [(check, names) for check, names in data["faults"] if check != "held"]
    observation = Observation.model_validate(data | {"faults": faults})
    rows = arrays["seen"][~is_among(arrays["seen"], seen)]
    is_latest = data["after_batches"] == contract.history.batches
    block = Block(
        id=0,
        reason=_private(data["reason"]),
        faults=observation.faults,
        runs=data["streak"],
        **dict.fromkeys(("passes", "lessons"), contract.history.batches - (not is_latest)),
        terms=terms_digest(contract.terms, contract.history),
    )
    if held and held[-1][0].reason in block.reason:
        return [*held[:-1], (block, *held[-1][1:])], observation
    for _, others, _ in held:
        rows = rows[~is_among(rows, others)]
    blames_rows = bool(block.columns) or "duplicates" in block.checks
    return [*held, (block, rows, rows if blames_rows else rows[:0])], observation


def _ledger(contract: Contract, arrays: dict[str, np.ndarray], held: Held, runs: RunStore, flow: str) -> Ledger:
    """Its digests are blank, so the first run checks every row again, and screens all but the earlier outliers anew."""
    seen, terms = arrays["seen"], contract.terms
    ids = np.concatenate([seen, *(rows for _, rows, _ in held)])
    ids = ids[np.sort(np.unique(ids, return_index=True)[1])]
    rows = Register(len(ids)).with_(id=ids, batch=np.full(len(ids), FIRST))
    kinds, count = {name: column.kind for name, column in terms.columns.items()}, contract.history.batches
    # With no key in the book, the first run gives each row its key.
    book = Book(columns=kinds, hashed_cells=tuple(kinds), batches=FIRST + len(held), passes=count, lessons=count)
    ledger = Ledger(rows, book=book)
    for number, (block, own, suspects) in enumerate(held, 1):
        at = np.sort(positions_of(own, rows["id"]))
        counts = {"lots": {FIRST + number: len(own)}, "suspects": len(suspects), "of_source": not len(own)}
        ledger = ledger.with_block(block.with_(id=number, **counts))
        fields = {
            "block": number,
            "suspect": is_among(rows["id"][at], suspects),
            "batch": FIRST + number,
            "lot": FIRST + number,
        }
        ledger = ledger.marked(at, judged=True, unchecked=True, **fields)
    strays = positions_of(arrays["stray"], rows["id"])
    ledger = ledger.marked(strays[strays >= 0], doubt="a value is far outside the usual range", doubted_by="range")
    if kinds:
        passed = [folder for folder, run in runs.finished(flow).items() if run.result.status in ("ok", "rejected")]
        latest = [folder for folder, run in runs.finished(flow).items() if run.result.status != "unchanged"]
        for folder in dict.fromkeys(passed[-1:] + latest[-1:]):
            ledger = _with_quarantine(ledger, runs.store.read(f"runs/{folder}/{QUARANTINE}") or b"", terms)
    return ledger.on(rows.take(np.arange(len(np.unique(seen)))))


def _with_quarantine(ledger: Ledger, content: bytes, terms: Terms) -> Ledger:
    """A quarantine file still has the outliers, and the cells by which to know later versions of the marked rows."""
    try:
        sheet = read_decisions(content, QUARANTINE)
        table = type_sheet(without_bookkeeping(sheet), ReadOptions(), in_standard_style(terms.reading))
        reasons = as_series(as_text(sheet.columns["reason"])).fillna("")
    except InputError, KeyError:
        return ledger
    listed, everyone = FrameRows(table.values, table.reading), ledger.rows
    rows = Register(len(table)).with_(id=number_repeats(listed.hashes(ledger.book.columns)))
    ledger, is_known = ledger.on(rows), is_among(rows["id"], everyone["id"])
    numbers = ledger.book.numbers
    outliers = np.flatnonzero(is_known & ledger.unmarked & reasons.str.contains(r" outlier(?:\)|, likely)").to_numpy())
    ledger = ledger.marked(
        outliers, doubt=reasons[outliers].tolist(), doubted_by=OUTLIER, about=pack(numbers), batch=FIRST
    )
    strays = ledger.where(ledger.marks["doubted_by"] == "range")
    for name in numbers:
        own = strays[reasons[strays].str.match(rf"{re.escape(name)} \S+ is far outside").to_numpy()]
        ledger = ledger.marked(own, doubt=reasons[own].tolist(), doubted_by=f"range:{name}", about=name)
    return with_cells_hashed(ledger, listed, table.reading).on(everyone)
