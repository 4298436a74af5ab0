"""The steps of `clean` for a source in partitions. Each pass over them is spread, on a cluster if there is one."""

from collections import ChainMap, Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.config.pipelines import CleanConfig
from ..core.errors import counted
from ..core.numeric.distributed import distributed_map
from ..core.outliers.detection import Detector
from ..core.pipelines.cleaning import Cleaning, clean_table, cleaning_roles
from ..core.tables.keys import find_key
from ..core.tables.options import ReadOptions
from ..core.tables.review import Review, apply_decisions
from ..core.tables.roles import ColumnRoles
from ..core.tables.sheet import Sheet
from ..core.tables.stacking import with_absent_columns
from ..core.tables.table import ColumnReading
from ..core.tables.writing import with_date_formats
from ..core.validation import Contract, Finding
from ..core.validation import partitioned as gate
from ..core.validation.batch import align
from ..core.validation.contract import anomaly_labels
from ..core.validation.growth import Growth
from ..core.validation.suite import is_untouched
from ..storage import partition_cache as partition_cache
from ..storage.partition_rows import read_pieces
from ..storage.partitions import Partition
from .cleaning import Written, sort_rows, write_files
from .ingest import Ingested
from .logs import say
from .run import Run
from .step import step
from .validate import Approved, Checked


@dataclass(frozen=True)
class Reader:
    """All that a worker needs to read any partition the same way."""

    options: ReadOptions
    contract: Contract
    decisions: list[Sheet]

    def read(self, partition: Partition) -> Review:
        table = partition.read(self.options, known := self.contract.terms.reading)
        return apply_decisions(with_absent_columns(table, known) if partition.of_folder else table, self.decisions)


@dataclass(frozen=True)
class Hashed:
    """At `places`, each partition's hashes of its rows and of the `unique` columns. They depend on `basis`."""

    ingested: Ingested
    basis: object
    key: str | None
    unique: list[gate.Columns]
    places: list[Path]


@dataclass(frozen=True)
class PartitionPlan:
    """Partition `i` holds the rows from `edges[i]`. Its sorted rows go to `places[i]`, and are there unless it is
    `fresh`.
    """

    edges: np.ndarray
    hashed: list[Path]
    places: list[Path]
    fresh: list[int]


def _reader(run: Run[CleanConfig], ingested: Ingested, contract: Contract) -> Reader:
    return Reader(run.config.read, replace(contract, seen=contract.seen[:0], held=()), ingested.decisions)


def _cache(run: Run[CleanConfig]) -> partition_cache.PartitionCache:
    return partition_cache.PartitionCache(run.pipeline.folder / "partitions")


def _hash_partitions(run: Run[CleanConfig], ingested: Ingested) -> Hashed:
    """A column that is empty or absent so far takes its type, in all, from the first partition that has values."""
    contract, known = ingested.contract, ingested.contract.terms.reading
    reader, kinds = _reader(run, ingested, contract), {name: column.kind for name, column in known.columns.items()}
    basis = kinds, run.config.read.given(), ingested.edits_sha256
    is_first = not contract.history.batches
    key = find_key(ingested.table.values) if is_first else None
    unique = gate.unique_columns(contract, key)
    places = [_cache(run).place(partition.identity, basis, unique) for partition in ingested.partitions]

    def hash_one(job: tuple[Partition, Path]) -> dict[str, ColumnReading]:
        table = reader.read(job[0]).table
        filled = {
            name: column
            for name, column in table.reading.columns.items()
            if kinds.get(name) == "empty" != column.kind or (is_first and name not in kinds)
        }
        if not filled:
            partition_cache.put_hashes(job[1], gate.hash_partition(table.values, reader.contract, unique))
        return filled

    jobs = [job for job in zip(ingested.partitions, places) if not job[1].exists()]
    if filled := ChainMap(*distributed_map("hash a partition", hash_one, jobs)):
        reading = known.model_copy(update={"columns": known.columns | dict(filled)})
        return _hash_partitions(run, replace(ingested, contract=contract.read_as(reading)))
    return Hashed(ingested, basis, key, unique, places)


def _census(hashed: Hashed) -> tuple[gate.Census, np.ndarray]:
    repeats = {
        names: gate.repeated_rows(partition_cache.joined_hashes(hashed.places, line)[0])
        for line, names in enumerate(hashed.unique, 1)
    }
    hashes, edges = partition_cache.joined_hashes(hashed.places, 0)
    return gate.take_census(hashes, repeats, hashed.ingested.contract, hashed.key), edges


@step("validate")
def validate_partitions(run: Run[CleanConfig], ingested: Ingested) -> tuple[Checked[ColumnRoles], PartitionPlan]:
    hashed = _hash_partitions(run, ingested)
    ingested, basis, (census, edges) = hashed.ingested, hashed.basis, _census(hashed)
    config, contract, partitions = run.config, ingested.contract, ingested.partitions
    reader = _reader(run, ingested, contract)
    growth, spans = census.case.growth, [slice(start, stop) for start, stop in zip(edges.tolist(), edges[1:].tolist())]
    across = gate.by_partition(
        {row: why for f in census.findings for row, why in zip(f.rows.tolist(), f.reasons)}, edges
    )
    rules = [rule for rule in contract.terms.suite.expectations if not is_untouched(rule)]
    places = [_cache(run).place(p.identity, basis, config.essentials, rules, own) for p, own in zip(partitions, across)]
    fresh = [
        i for i, place in enumerate(places) if growth.new[spans[i]].any() or partition_cache.counts_at(place) is None
    ]
    read = fresh or [len(partitions) - 1]
    rates = gate.sampling_rates(growth, [spans[i] for i in read], ingested.table.values.shape[1])

    def check_one(job: tuple[Partition, int, Growth]) -> tuple[list[Finding], pd.DataFrame]:
        (partition, start, own), review = job, reader.read(job[0])
        values = with_date_formats(review.table.values, review.table)
        found = gate.check_partition(review.table, own, reader.contract, review.kept)
        drawn = gate.draw_sample(values, own, found, rates, config.seed)
        where = f"In {partition.chunks[0].file}, from row {review.table.rows[:1].sum():,}: "
        placed = [replace(finding, message=where + finding.message, rows=finding.rows + start) for finding in found]
        return placed, values.iloc[drawn].set_axis(drawn + start)

    jobs = ((partitions[i], spans[i].start, gate.growth_at(growth, spans[i])) for i in read)
    found, samples = zip(*distributed_map("check a partition", check_one, jobs))
    outcome = gate.conclude(census, [finding for each in found for finding in each], pd.concat(samples), run.started)
    plan = cleaning_roles(config, outcome.frame) if outcome.passed else None
    return Checked(ingested, outcome, plan, outcome.quarantined, int(edges[-1])), PartitionPlan(
        edges, hashed.places, places, fresh
    )


@step("write")
def write_partitions(
    run: Run[CleanConfig], approved: Approved[ColumnRoles], cleaning: Cleaning, division: PartitionPlan
) -> Written:
    config = run.config
    partitions = approved.ingested.partitions
    reader = _reader(run, approved.ingested, approved.contract)
    detector: Detector | None = cleaning.detection.detector if cleaning.detection else None
    stopped = gate.by_partition(approved.quarantined, division.edges)
    labels = anomaly_labels(approved.contract.terms.columns)

    def clean_one(job: tuple[Partition, dict[int, str], Path]) -> None:
        review = reader.read(job[0])
        reasons = job[1] | review.dropped
        frame = align(review.table.values, reader.contract).frame[list(reader.contract.terms.columns)]
        own = clean_table(frame.drop(index=list(reasons)), config, review.kept, detector, anomaly_labels=labels)
        partition_cache.put_rows(job[2], *sort_rows(config, review.table, reasons, own))

    list(
        distributed_map(
            "clean a partition", clean_one, ((partitions[i], stopped[i], division.places[i]) for i in division.fresh)
        )
    )
    counts = sum(filter(None, map(partition_cache.counts_at, division.places)), Counter())
    written = write_files(run, lambda name: read_pieces([place / name for place in division.places]), counts)
    _cache(run).keep_only(division.hashed + division.places)
    note = (
        f"Cleaned {len(division.fresh):,} of {counted(len(partitions), 'partition')}; any others are as they were. "
        f"Distributions and the outlier model come from a sample of {counted(len(approved.frame), 'row')}."
    )
    say(note)
    return replace(written, notes=(note,))
