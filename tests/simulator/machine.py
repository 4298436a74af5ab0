"""The things that can happen to a pipeline. Hypothesis picks their order, and each one's seed picks its details."""

import csv
import io
from dataclasses import replace
from pathlib import Path
from random import Random

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test
from warehouses import write

from .feed import COLUMNS, DEPOT, STORES, UNREADABLE, price
from .model import Entry, ModelBlock
from .places import Files, rows_in
from .world import World, tally

SEEDS = st.integers(0, 2**32).map(Random)
WINDOW_DAYS, LONGEST_RUN = 6, 90
PARTITION_SIZES = (48, 48, 0.004, 0.002)


def maybe_crash(random, longest=LONGEST_RUN):
    """After how many writes, and whether by a kill or a full disk."""
    is_fatal = random.random() < 0.7
    return (random.randrange(longest if is_fatal else longest // 3), is_fatal) if random.random() < 0.25 else None


def carries_on(machine):
    return machine.world.source_is != "batches"


def has_blocks(machine):
    return bool(machine.world.open_blocks())


class Nights(RuleBasedStateMachine):
    world, place = None, Files

    @initialize(random=SEEDS)
    def start(self, random):
        flow = "retrain_predictor" if random.random() < 0.05 else "clean"
        source_is = random.choice(("growing", "growing", "window", "batches")) if flow == "clean" else "growing"
        key, suffix = random.choice(("declared", "inferred", "none")), random.choice(("csv", "csv", "parquet"))
        self.world = world = World(
            flow,
            source_is,
            key,
            random.random() < 0.5,
            suffix,
            source_is == "window" or random.random() < 0.3,
            self.place,
        )
        for _ in range(3):
            world.feed.add_day(random, 1)
        world.night(crash=maybe_crash(random))
        self._deliver(random)
        world.night()

    def teardown(self):
        if self.world:
            self.world.close()

    def _deliver(self, random, unit=None):
        world, feed = self.world, self.world.feed
        if world.source_is == "batches":
            waiting = (world.model.entry(row) for row in feed.rows)
            world.absent_rows.update(entry.block for entry in waiting if not entry.decision)
        rows = feed.add_day(random, unit or world.unit)
        for day in sorted(feed.days)[: -{"batches": 1, "window": WINDOW_DAYS}.get(world.source_is, 10**6)]:
            del feed.days[day]
        return rows

    def _pick(self, random, count, *verdicts, lone=False):
        """Rows with these verdicts, in the unit of the day unless they are in a block."""
        world, rows = self.world, self.world.feed.rows
        found, refs = world.model.verdicts(rows), [row.ref for row in rows]

        def fits(row):
            block = world.model.blocks.get(world.model.entry(row).block)
            in_unit = row.unit == world.unit or (block and block.fault != "lost" and not block.is_the_new_normal)
            return found[row] in verdicts and in_unit and refs.count(row.ref) == 1 and row in world.seen

        fitting = [row for row in rows if fits(row) and not (lone and (row.flaw or world.model.entry(row) != Entry()))]
        return random.sample(fitting, min(count, len(fitting)))

    def _ship(self, random, count):
        rows = self._pick(random, count, "published") + self._pick(random, 3, "quarantined", "rejected")
        rows += [row for row in self._pick(random, 999, "published") if self.world.model.entry(row).decision]
        rows += self._pick(random, random.choice((0, 5, 99)), "held")
        rows = [row for row in dict.fromkeys(rows) if row.status in ("paid", "open")]
        for row in rows if carries_on(self) else rows[-3:]:
            self.world.feed.edit(row, self.world.feed.version(row, status="shipped"))

    @rule(random=SEEDS)
    def a_day_with_a_few_bad_rows(self, random):
        world, rows = self.world, self._deliver(random)
        plants = [("unreadable", {"price": UNREADABLE}), ("depot", {"store": DEPOT})]
        if random.random() < 0.5:
            plants += [("currency", {"price": price(random, world.unit, 9)}) for _ in range(3)]
        else:
            plants += [("stray", {"price": price(random, world.unit, 30_000)})] * (not world.is_mixed)
        for at, (flaw, cells) in zip(random.sample(range(len(rows)), len(plants)), plants):
            rows[at] = (
                replace(rows[at], flaw=flaw, **cells) if flaw == "currency" or random.random() < 0.7 else rows[at]
            )
        world.night(crash=maybe_crash(random))

    @rule(random=SEEDS)
    def a_day_with_updates_deletes_and_late_rows(self, random):
        world, feed = self.world, self.world.feed
        if carries_on(self):
            self._ship(random, random.randrange(8))
            for row in self._pick(random, random.randrange(3), "published", lone=True):
                feed.edit(row)
            for day in random.sample(sorted(feed.days), min(len(feed.days), random.randrange(3))):
                feed.days[day].append(feed.order(random, day, world.unit))
        self._deliver(random)
        world.night(crash=maybe_crash(random))

    @rule(random=SEEDS)
    def orders_ship(self, random):
        self._ship(random, random.randrange(6))
        self.world.night(crash=maybe_crash(random))

    @precondition(lambda self: self.world.model.has_declared_key)
    @rule(random=SEEDS)
    def new_versions_under_a_key(self, random):
        world, feed = self.world, self.world.feed
        rows, today = self._pick(random, 4, "published", lone=True), self._deliver(random)
        for row, is_bad in zip(rows, (False, True, False, False)):
            cells = {"price": UNREADABLE, "flaw": "edited"} if is_bad else {"status": "cancelled"}
            if row in feed.rows and row.status != "cancelled":  # the model cannot tell exact copies apart
                new = feed.version(row, **cells)
                today.append(new) if random.random() < 0.5 else feed.edit(row, new)
        world.night(crash=maybe_crash(random))

    @rule(random=SEEDS)
    def a_broken_day(self, random):
        world = self.world
        for _ in range(random.choice((1, 1, 2))):
            if world.takes_outages or random.random() < 0.6:
                self._deliver(random, unit=101 - world.unit)
                fault = f"unit {101 - world.unit}"
            else:
                rows, fault = self._deliver(random), "outage"
                rows[:] = [replace(row, count="") for row in rows]
            world.night(fault, maybe_crash(random))

    @precondition(lambda self: self.world.sees_segments)
    @rule(random=SEEDS)
    def a_broken_store(self, random):
        """On a long day, so that it has enough rows to be judged by."""
        world, store, rows = self.world, random.choice(STORES), self._deliver(random)
        rows += [replace(world.feed.order(random, world.feed.today, world.unit), store=each) for each in STORES * 20]
        rows[:] = [
            replace(row, price=price(random, world.unit, 100), flaw="store") if row.store == store else row
            for row in rows
        ]
        world.night(f"store {store}", maybe_crash(random))
        rows, number = [row for row in rows if row.flaw], max(world.open_blocks())
        if carries_on(self) and random.random() < 0.5:
            for row in rows:
                world.feed.edit(row, world.feed.version(row, price=price(random, world.unit), flaw="edited"))
        else:
            world.decide("reject", maybe_crash(random, 24), block=number)
            world.model.blocks[number].state = "rejected"
        world.night(crash=maybe_crash(random))

    @precondition(has_blocks)
    @rule(random=SEEDS)
    def a_repair(self, random):
        world, model = self.world, self.world.model
        block = model.blocks[number := random.choice(sorted(world.open_blocks()))]
        rows = model.held(world.feed.rows, number)
        if block.fault != "outage" and block.unit == world.unit:
            return
        if not block.was_repaired and carries_on(self) and len(rows) > 30 and random.random() < 0.4:
            rows = rows[: len(rows) // 4]
        block.was_repaired = True
        for row in (row for row in rows if block.fault != "outage" or row.unit == world.unit):
            cells = {"count": str(min(5, int(float(row.weight) // 2)))}
            cells = cells if block.fault == "outage" else {"price": price(random, world.unit), "unit": world.unit}
            world.feed.edit(row, world.feed.version(row, flaw="edited", **cells))
        world.night(crash=maybe_crash(random))

    @precondition(has_blocks)
    @rule(random=SEEDS)
    def an_accept(self, random):
        world, blocks = self.world, self.world.open_blocks()
        number = random.choice(sorted(blocks))
        shown = world.decide("accept", maybe_crash(random, 24), block=None if number == max(blocks) else number)
        block, world.before_accept = world.model.blocks[number], (number, world.unit, world.takes_outages)
        assert f"The {blocks[number]:,} rows that were blocked" in shown
        block.state, block.is_the_new_normal = "accepted", "Later batches have passed" not in shown
        assert not (block.is_past and block.is_the_new_normal), "a block from the past became the new normal"
        if block.is_the_new_normal and block.fault == "outage":
            world.takes_outages, world.is_mixed = True, world.is_mixed or block.unit != world.unit
        elif block.is_the_new_normal:
            world.unit, world.top_price = block.unit, max(world.top_price, 30 * block.unit)
        if random.random() < 0.7:
            world.night(crash=maybe_crash(random))

    @precondition(lambda self: self.world.before_accept)
    @rule(random=SEEDS)
    def an_undo(self, random):
        world = self.world
        world.decide("undo", maybe_crash(random, 24))
        number, unit, world.takes_outages = world.before_accept
        world.is_mixed |= unit != world.unit
        block, world.unit, world.before_accept = world.model.blocks[number], unit, None
        block.state, block.is_the_new_normal = "open", False
        world.night(crash=maybe_crash(random))

    @precondition(has_blocks)
    @rule(random=SEEDS)
    def a_reject(self, random):
        number = random.choice(sorted(self.world.open_blocks()))
        self.world.decide("reject", maybe_crash(random, 24), block=number)
        self.world.model.blocks[number].state = "rejected"
        self.world.night()

    @precondition(lambda self: carries_on(self) and len(self.world.model.published) > 100)
    @rule(random=SEEDS)
    def a_batch_is_withdrawn(self, random):
        world, rows = self.world, self._deliver(random)
        world.decide("reject", maybe_crash(random, 24), batch=world.night().batch)
        world.model.blocks[number := -world.feed.today] = ModelBlock("withdrawn", "rejected")
        for row in rows:
            world.model.entries[row.subject].block = number
        world.night()

    @precondition(lambda self: self.world.last.rows_quarantined and self.world.last.status != "unchanged")
    @rule(random=SEEDS)
    def decisions_on_rows(self, random):
        world, model, path = self.world, self.world.model, self.world.last.quarantine
        verdicts, lines = model.verdicts(world.feed.rows), rows_in(path)
        by_cells = {
            row.cells: row
            for row in world.feed.rows
            if verdicts[row] in ("quarantined", "held") and not model.entry(row).decision
        }
        named = [
            (line, row)
            for line in lines
            if (row := by_cells.get(tuple(line[n] for n in (world.id_column, *COLUMNS[1:]))))
        ]
        refused = False
        for line, row in random.sample(named, min(len(named), 3)):
            entry = model.entries[row.subject]
            entry.decision = line["decision"] = random.choice(("keep", "keep", "drop"))
            if entry.decision == "keep" and random.random() < 0.4:
                entry.corrected_price = line["price"] = price(random, world.unit)
            refused |= entry.decision == "keep" and model.is_faulty(row)
        name = f"{world.last.run}.csv"
        target = random.choice(
            (path, path.replace(".csv", " (1).csv"), world.pipeline.store.locate(name), world.root / name)
        )
        writer = csv.DictWriter(file := io.StringIO(newline=""), list(lines[0]))
        writer.writeheader()
        writer.writerows(lines)
        write(target, file.getvalue().encode())
        if random.random() < 0.3:
            self._ship(random, 0)
        result = world.night(decisions=target if isinstance(target, Path) else None)
        assert refused == any("cannot be kept" in finding.message for finding in result.findings), (
            "a refusal was silent"
        )

    @rule(random=SEEDS)
    def a_rule_is_edited(self, random):
        self.world.toggle_rule()
        self.world.night(crash=maybe_crash(random))

    @precondition(lambda self: carries_on(self) and self.world.last.status != "blocked" and not has_blocks(self))
    @rule(random=SEEDS)
    def history_is_lost(self, random):
        world, feed = self.world, self.world.feed
        self._deliver(random)
        world.night()
        lost = {day: feed.days[day] for day in sorted(feed.days)[:3]}
        staying = {row.ref for day, rows in feed.days.items() if day not in lost for row in rows}
        count = len({row.ref for rows in lost.values() for row in rows} & world.model.published.keys() - staying)
        if count < 105 or len(world.model.published) - count < 40:
            return
        feed.days, world.has_lost_history = {day: rows for day, rows in feed.days.items() if day not in lost}, True
        number = world.night(crash=maybe_crash(random)).open_blocks[-1].id
        world.has_lost_history = False
        if random.random() < 0.5:
            feed.days |= lost
        else:
            assert f"The {count} rows that the source lost" in world.decide("accept", block=number)
            world.model.blocks[number].state, world.before_accept = "accepted", None
        world.night()

    @rule(random=SEEDS)
    def a_rerun_in_another_form(self, random):
        world = self.world
        world.partition_mb = random.choice(PARTITION_SIZES)
        world.as_folder ^= random.random() < 0.3
        if world.place.stored_output() and world.last.status != "blocked" and random.random() < 0.3:
            world.night()
            world.place.damage_output()
        elif random.random() < 0.3:
            write(world.pipeline.store.locate("state.json"), b"{")
        world.night(force=random.random() < 0.3)

    @precondition(lambda self: self.world.flow == "clean" and self.place.is_local)
    @rule(random=SEEDS)
    def a_rehearsal(self, random):
        rows = self._deliver(random)
        rows[5] = replace(rows[5], flaw="borderline", price=price(random, self.world.unit, 2))
        self.world.rehearse(not self.world.as_folder, random.choice(PARTITION_SIZES))


def play(number, pipelines, steps=20, place=Files):
    """Play so many pipelines from this seed. Returns the counts of what has happened in this process."""
    options = settings(
        max_examples=pipelines,
        stateful_step_count=steps,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        derandomize=False,
        database=None,
        deadline=None,
    )
    run_state_machine_as_test(seed(number)(type("Nights", (Nights,), {"place": place})), settings=options)
    return tally
