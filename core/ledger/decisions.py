"""Enter people's decisions in the ledger. A line is applied once, and stands until it is changed or overruled."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..errors import InputError, counted, quoted
from ..tables.arrow import as_series
from ..tables.keys import hash_texts, is_among, positions_of
from ..tables.quarantine import LABEL, ROW_ID, decisions_in, without_bookkeeping
from ..tables.review import corrections_in
from ..tables.sheet import Sheet, as_text
from ..tables.table import Table
from .entries import LINE, Ledger, pack, unpack
from .format_1 import rows_named
from .rows import RowSource


@dataclass(frozen=True)
class DecisionFile:
    name: str
    sheet: Sheet
    # It came from a run of another flow, whose rows need not be in this source.
    is_foreign: bool = False


@dataclass(frozen=True)
class Decided:
    ledger: Ledger
    # The signatures of the lines that this run applied, and a sentence on each sort that it could not.
    applied: np.ndarray
    refusals: tuple[str, ...] = ()


def was_read(ledger: Ledger, names: list[str]) -> np.ndarray:
    """A mask of the files from which the ledger has decisions."""
    return is_among(hash_texts(np.array(names, dtype=object)), ledger.lines["file"])


def apply_decisions(ledger: Ledger, rows: RowSource, files: list[DecisionFile]) -> Decided:
    """Of two new decisions on one row, that of the later file stands."""
    decided = Decided(ledger, np.empty(0, np.uint64))
    for file in files:
        own = _apply(decided.ledger, rows, file)
        decided = Decided(own.ledger, np.append(decided.applied, own.applied), decided.refusals + own.refusals)
    return decided


def _apply(ledger: Ledger, rows: RowSource, file: DecisionFile) -> Decided:
    words, name = decisions_in(file.sheet), hash_texts(np.array([file.name], dtype=object))[0]
    sheet, words = file.sheet.where(words != ""), words[words != ""]
    text = [as_text(cells).fill_null("").to_pylist() for cells in sheet.columns.values()]
    signatures = hash_texts(np.array([pack((file.name, repr(line))) for line in zip(*text)], dtype=object))
    own = ledger.lines[ledger.lines["file"] == name]
    taken_back = is_among(ledger.marks["decided_by"], own["signature"][~is_among(own["signature"], signatures)])
    ledger = ledger.amended(taken_back, decision="", decided_by=0, corrections="", unchecked=True)
    is_done, is_told = (is_among(signatures, own["signature"][part]) for part in (own["applied"], slice(None)))
    if is_done.all() and len(own) == len(words):
        return Decided(ledger, signatures[:0])
    ids = as_series(as_text(sheet.columns[ROW_ID])).fillna("").str.strip().str.lower()
    lines = _lines_by_row(ledger, rows, ids[~is_done])
    marks, keeps = ledger.marks_at(lines.index.to_numpy()), words[lines.to_numpy()] == "keep"
    is_final = keeps & np.isin(marks["block"], [each.id for each in ledger.book.blocks if each.state == "rejected"])
    is_done[lines.to_numpy()] = True
    problems = {
        "it names no row of the source. It may have changed, or gone": ~is_done & ~is_told & (not file.is_foreign),
        "its block was rejected for good": np.isin(np.arange(len(words)), lines[is_final]),
    }
    refusals = tuple(
        f"{file.name}: {counted(int(mask.sum()), 'decision')} not applied, as in row {sheet.rows[mask][0]}: {why}."
        for why, mask in problems.items()
        if mask.any()
    )
    lines, marks, keeps = lines[~is_final], marks[~is_final], keeps[~is_final]
    try:
        corrections = _corrections(ledger, rows, sheet, lines[keeps], ids)
    except InputError as error:
        raise InputError(f"{quoted(file.name)}: {error}") from None
    edits, blocks = [corrections.get(row, {}) for row in lines.index], {b.id: b.columns for b in ledger.book.blocks}
    about = [
        pack((*unpack(about), *blocks.get(block, ()), *edit) or ledger.book.key)
        for about, block, edit in zip(marks["about"], marks["block"].tolist(), edits)
    ]
    ledger = ledger.marked(
        lines.index.to_numpy(),
        decision=words[lines.to_numpy()],
        decided_by=signatures[lines.to_numpy()],
        corrections=[json.dumps(edit) if edit else "" for edit in edits],
        about=about,
        changed="",
        fault="",
        unchecked=True,
    )
    read = np.zeros(len(words), LINE)
    read["file"], read["signature"], read["applied"] = name, signatures, is_done
    ledger = replace(ledger, lines=np.append(ledger.lines[ledger.lines["file"] != name], read))
    return Decided(ledger, signatures[lines.to_numpy()], refusals)


def _labels(ids: pd.Series, letter: str) -> pd.Series:
    own = ids[ids.str.fullmatch(letter + "[0-9a-f]{16}")]
    return pd.Series(np.array([int(text[1:], 16) for text in own], np.uint64), own.index)


def _lines_by_row(ledger: Ledger, rows: RowSource, ids: pd.Series) -> pd.Series:
    """For the position of each row that is named, or is a later version with the same verdict, the last such line."""
    labels, marks = _labels(ids, LABEL), ledger.marks
    lineages = pd.DataFrame({"label": marks["label"], "lineage": marks["lineage"]})
    present = pd.DataFrame({"lineage": marks["lineage"], "row": marks["at"]})[marks["at"] >= 0]
    named = labels.rename("label").rename_axis("line").reset_index()
    found = [
        named.merge(lineages).merge(present),
        named.assign(row=positions_of(labels.to_numpy(), ledger.rows["id"])),
        rows_named(rows, _labels(ids, "r"), _labels(ids, "c")),
    ]
    pairs = pd.concat([each[["row", "line"]].astype(int) for each in found]).sort_values(["row", "line"])
    return pairs[pairs["row"] >= 0].drop_duplicates("row", keep="last").set_index("row")["line"]


def _corrections(
    ledger: Ledger, rows: RowSource, sheet: Sheet, lines: pd.Series, ids: pd.Series
) -> dict[int, dict[str, str | None]]:
    """By position. A cell that changed in the source after the line was written is no correction."""
    own, positions = without_bookkeeping(sheet), lines.index.to_numpy()
    if not (len(lines) and own.columns) or not isinstance(table := rows.take(positions), Table):
        return {}
    marks, found = ledger.marks_at(positions), {}
    is_earlier = _labels(ids, LABEL).reindex(lines, fill_value=0).to_numpy() != marks["label"]
    for name, cells in corrections_in(table, own, lines.reset_index(drop=True)).items():
        for place, text in zip(cells.index.tolist(), cells):
            if not (is_earlier[place] and name in unpack(str(marks["changed"][place]))):
                found.setdefault(int(positions[place]), {})[name] = None if pd.isna(text) else str(text)
    return found
