"""One pipeline and its feed. After each thing that happens, it holds the product to the model."""

import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from sluicegate.core.config.pipelines import CleanConfig, PredictorConfig
from sluicegate.core.errors import InputError
from sluicegate.storage.state import Pointer
from sluicegate.storage.workspace import Workspace
from warehouses import read, write

from . import harness
from .feed import COLUMNS, DEPOT, Feed
from .model import Entry, Model, ModelBlock
from .places import rows_in

RULE = {"type": "expect_column_values_to_not_be_in_set", "kwargs": {"column": "store", "value_set": [DEPOT]}}
# Good prices span two thirds of their top, and a learned range is padded by at most 13 spans.
WIDEST_RANGE = 11
tally = Counter()


def as_numbers(cells):
    return *cells[:4], *(float(cell) if cell not in ("", None) and cell == cell else None for cell in cells[4:])


class World:
    def __init__(self, flow, source_is, key, as_folder, suffix, is_declared, place):
        self.root = Path(tempfile.mkdtemp(prefix="simulator-"))
        self.flow, self.source_is, self.key, self.as_folder = flow, source_is, key, as_folder
        self.id_column = "ref" if key == "none" else "order_id"
        self.feed, self.model = (
            Feed(self.root / "feed", self.id_column),
            Model(key == "declared" and source_is != "batches"),
        )
        self.options = {"key": [self.id_column] * (key == "declared"), "source_is": source_is if is_declared else None}
        self.place = place(self.root, suffix)
        self.pipeline = Workspace.at(self.place.workspace).pipeline("orders")
        self.partition_mb, self.unit, self.takes_outages, self.before_accept = 48, 1, False, None
        # Rows of another unit are among the published ones, so any row may be taken for an outlier.
        self.is_mixed, self.top_price, self.sound_days = False, 30.0, 0
        self.last, self.has_lost_history, self.absent_rows, self.seen = None, False, Counter(), set()

    def close(self):
        self.place.close()
        shutil.rmtree(self.root)

    def config(self, **options):
        options = {"source": self.feed.export(options.pop("as_folder", self.as_folder)), "name": "orders"} | options
        options = {"workspace": self.place.workspace, "keep_runs": 3} | self.options | options
        if self.flow == "clean":
            return CleanConfig(**{"out": self.place.out, "partition_mb": self.partition_mb} | options)
        return PredictorConfig(target="weight", method="linear", selection="none", keep_versions=2, **options)

    @property
    def contract_file(self):
        return self.pipeline.store.locate(f"contracts/{self.flow}/contract.json")

    def toggle_rule(self):
        terms = json.loads(read(self.contract_file))
        self.model.has_rule = not self.model.has_rule
        terms["suite"]["expectations"] = [r for r in terms["suite"]["expectations"] if r != RULE] + [
            RULE
        ] * self.model.has_rule
        write(self.contract_file, json.dumps(terms).encode())

    def committed(self):
        """All that a run which does not commit must leave as it is."""
        state, versions = Pointer(self.pipeline).read().with_(takeovers=0), list(self.pipeline.registry.versions())
        return state, versions, read(self.contract_file), self.place.stored_output()

    def interrupted(self, work, crash):
        """Whether `work` committed before the crash. If it did not, it has changed nothing (invariant 7)."""
        before, said = self.committed(), ""
        try:
            with harness.failing_after(*crash):
                work()
        except harness.Killed:
            pass
        except InputError as error:
            said = str(error)
            assert harness.DISK.has_failed, said
        tally["crashes"] += harness.DISK.has_failed
        self.place.let_time_pass()
        if (after := self.committed())[0] == before[0]:
            assert after == before, "a run that did not commit changed something"
            return False
        assert "Nothing was replaced" not in said, "it committed, and said that it did not"
        return True

    def night(self, fault="", crash=None, **options):
        """`fault` is what was planted in the new rows."""
        tally["nights"] += 1
        config = self.config(**options)
        if crash:
            if self.interrupted(lambda: harness.run_flow(config), crash):
                self.check(self.pipeline.runs.last(self.flow).result, fault, is_complete=False)
                fault = ""
            elif self.last and crash[0] > (3 if self.place.is_local else 24):
                assert self.pipeline.status()["attention"], "a run failed, and nothing says so"
        self.check(result := harness.run_flow(config), fault)
        return result

    def rehearse(self, as_folder, partition_mb):
        """The same night in a copy of the workspace, with the source in another form, gives the same (invariant 6)."""
        copy, out = shutil.copytree(self.root / "workspace", self.root / "copy"), self.place.out.with_stem("rehearsal")
        other = harness.run_flow(
            self.config(workspace=copy, out=out, as_folder=as_folder, partition_mb=partition_mb, force=True)
        )
        result = self.night(force=True)
        facts = {"status", "metrics", "open_blocks", "findings", "batch", "rows_out", "rows_held", "rows_replaced"}
        assert other.model_dump(include=facts) == result.model_dump(include=facts)
        ours, theirs = (
            [(row["reason"], row["quarantine_id"]) for row in rows_in(each.quarantine)] for each in (result, other)
        )
        assert ours == theirs and (result.status == "blocked" or self.output() == self.output(out))
        shutil.rmtree(copy)

    @property
    def is_verbatim(self):
        return self.flow == "clean" and self.place.is_verbatim

    def output(self, path=None):
        """The published rows: as text from a CSV file, and else as numbers."""
        frame = self.place.output(*filter(None, [path])) if self.flow == "clean" else harness.fitted_rows[0]
        if self.is_verbatim:
            return [tuple(row.values()) for row in frame]
        assert not len(frame) or frame["price"].dtype.kind in "if", "a type was lost"
        frame = frame.assign(day=frame["day"].astype(str)).astype(object)
        return [as_numbers(cells) for cells in frame.where(frame.notna(), None).itertuples(index=False)]

    def check(self, result, fault, is_complete=True):
        model, rows = self.model, self.feed.rows
        new, is_news = [row for row in rows if row.subject not in model.entries], not self.seen.issuperset(rows)
        is_news = is_news and any(
            row not in self.seen and model.own_verdict(row) == "published" and not model.entry(row).block
            for row in rows
        )
        if fault.startswith("store"):
            self._enter_hold(result, fault, new)
            self._enter_pass(result, rows, new)
            self._check_rows(result, rows, is_complete)
        elif fault or self.has_lost_history:
            self._enter_block(result, fault or "lost", rows)
        elif result.status == "blocked":
            gained = [
                r
                for r, verdict in model.verdicts(rows).items()
                if verdict == "published" and model.published.get(r.ref) != r
            ]
            assert not (new or is_news or gained), f"a sound source was blocked: {result.message}"
        else:
            self._enter_pass(result, rows, new)
            self._check_rows(result, rows, is_complete)
        self.seen.update(rows)
        self._check_blocks(result, rows, is_complete)
        self.last = result
        tally[result.status] += 1

    @property
    def sees_segments(self):
        """After a few sound days in one unit."""
        return self.sound_days >= 4 and not self.is_mixed and self.flow == "clean"

    def _enter_hold(self, result, fault, new):
        assert result.status == "ok" and "held" in result.alerts, (
            f"the fault {fault} was not held alone: {result.message}"
        )
        self.model.blocks[number := result.open_blocks[-1].id] = ModelBlock(fault, unit=self.unit)
        self.model.entries |= {row.subject: Entry(block=number) for row in new if row.flaw == "store"}

    def _enter_block(self, result, fault, rows):
        model = self.model
        assert result.status == "blocked", f"the fault {fault} passed: {result.message}"
        assert result.rows_in == result.rows_quarantined == len(rows)
        number = result.open_blocks[-1].id
        block = model.blocks.setdefault(number, ModelBlock(fault, unit=rows[-1].unit))
        assert (block.fault, block.state, block.is_past) == (fault, "open", False), "two causes share a block"
        for row in (row for row in rows if row.subject not in model.entries):
            model.entries[row.subject] = Entry(block=number)

    def _enter_pass(self, result, rows, new):
        """Whether a row is an outlier is the product's call, unless it plainly is or is not. It makes it once."""
        model = self.model
        for block in model.blocks.values():
            block.is_past |= any(row.flaw != "edited" for row in new)
            block.state = "closed" if block.fault == "lost" and block.state == "open" else block.state
        if result.status == "unchanged":
            assert not new, "new rows were skipped"
            return
        self.sound_days += sum(not row.flaw for row in new) > 30
        reasons = {
            tuple(row[name] for name in (self.id_column, *COLUMNS[1:])): row["reason"]
            for row in rows_in(result.quarantine)
        }
        is_sure, false_alarms = self.flow == "clean" and not self.is_mixed, []
        has_context = sum(row.unit == self.unit and not row.flaw for row in model.published.values()) >= 100
        # What is like a row that a person kept is real.
        precedents = {row.flaw for row in model.published.values() if self.flow == "clean"}
        for row in rows:
            entry = model.entries.setdefault(row.subject, Entry())
            if row in model.screened or entry.decision or model.own_verdict(row) != "published":
                entry.is_doubted |= row.flaw == "stray" and row in new
                continue
            reason = reasons.get(row.cells, "")
            entry.is_doubted = "outlier" in reason or "far outside" in reason
            model.screened.add(row)
            if row in new and row.flaw == "stray":
                assert entry.is_doubted or row.flaw in precedents, f"a stray was published: {row}"
            if row in new and row.flaw == "currency" and is_sure and has_context and self.source_is != "batches":
                assert entry.is_doubted or row.flaw in precedents, f"another currency was published: {row}"
            false_alarms += [reason] * (entry.is_doubted and not row.flaw and is_sure)
        # Any test of outliers has a rare false alarm, which must then last like any other verdict.
        assert len(false_alarms) <= 1, f"good rows were quarantined: {false_alarms}"

    def _check_rows(self, result, rows, is_complete):
        """Invariants 1, 2, 4 and 5: each row is where the model has it, with its values. And 3: no bound moved."""
        model, verdicts = self.model, self.model.verdicts(rows)
        published, counts = (
            [row for row, verdict in verdicts.items() if verdict == "published"],
            Counter(verdicts.values()),
        )
        expected = [model.as_published(row).cells for row in published]
        if is_complete or self.flow != "clean":
            found = self.output()
            expected = expected if self.is_verbatim else list(map(as_numbers, expected))
            extra, lacking = Counter(found) - Counter(expected), Counter(expected) - Counter(found)
            assert not (extra or lacking), f"wrongly published: {list(extra)[:3]}; not published: {list(lacking)[:3]}"
            ordered = len(found) - result.rows_retained if self.place.is_ordered else 0
            assert found[:ordered] == expected[:ordered]
        aside = [model.as_published(row).cells for row in rows if verdicts[row] not in ("published", "replaced")]
        if result.status != "unchanged":
            listed = rows_in(result.quarantine)
            assert [tuple(row[name] for name in (self.id_column, *COLUMNS[1:])) for row in listed] == aside
            assert all(row["reason"] for row in listed)
        if (
            result.status != "unchanged"
            and any(model.as_published(row) != row for row in published)
            and self.flow == "clean"
        ):
            logged = [row["new"] for row in rows_in(result.quarantine.replace("quarantine.csv", "changes.csv"))]
            assert sorted(logged) == sorted(filter(None, (model.entry(row).corrected_price for row in published)))
        assert (result.rows_in, result.rows_out, result.rows_quarantined) == (len(rows), len(published), len(aside))
        assert (result.rows_held, result.rows_replaced) == (counts["held"], counts["replaced"])
        model.published = {row.ref: row for row in published}
        self.top_price = max(
            [self.top_price, *(float(model.as_published(r).price) for r in published if not model.entry(r).decision)]
        )
        for rule in self.pipeline.contracts()[0].load().contract.terms.suite.expectations:
            if rule.get("meta", {}).get("learned") == "range:price":
                assert rule["kwargs"]["max_value"] < WIDEST_RANGE * self.top_price, "a bad row moved a bound"

    def open_blocks(self):
        """By number, the rows that each holds. A batch that has been followed by others is still held."""
        model, rows, found = self.model, self.feed.rows, {}
        for number, block in model.blocks.items():
            here = len(model.held(rows, number))
            if block.state == "open" and (count := here + self.absent_rows.get(number, 0) or block.fault == "lost"):
                found[number] = int(count) if block.fault != "lost" else here
        return found

    def _check_blocks(self, result, rows, is_complete):
        """Invariant 10, and 6: the result, the page and the status agree."""
        found, status = {block.id: block.rows for block in result.open_blocks}, self.pipeline.status()
        assert found == {block["id"]: block["rows"] for block in status["open_blocks"]}
        if not self.has_lost_history:
            assert found == self.open_blocks(), (found, self.open_blocks())
        assert bool(result.attention) == bool(found) == ("Needs attention" in read(result.report).decode())
        assert not is_complete or bool(status["attention"]) == bool(found)
        assert status["live_version"] == result.live_version
        assert not is_complete or not list(self.root.glob(".draft-*"))

    def decide(self, action, crash=None, **which):
        """Returns what it showed. A kill leaves it done or not begun."""
        proposal = self.pipeline.propose(action, **which)
        if not (crash and self.interrupted(lambda: self.pipeline.decide.carry_out(proposal), crash)):
            self.pipeline.decide.carry_out(proposal)
        tally[action] += 1
        self.sound_days *= action == "reject" and "block" in which
        return " ".join(proposal.changes[self.flow])
