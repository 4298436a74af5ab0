"""A source against a rules file, with no workspace."""

import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from ..core.config.pipelines import PARTITION_MB
from ..core.tables.options import ReadOptions
from ..core.validation.judging import judge_by_rules
from ..core.validation.learn import blank_contract
from ..core.validation.rulebook import Rulebook
from .opening import SourceRequest, open_source
from .partition_cache import PartitionCache
from .rule_files import with_references
from .source_rows import SourceRows


@dataclass(frozen=True)
class BrokenRule:
    """`count` rows break it, and `places` are where the first ones stand in the source."""

    check: str
    message: str
    columns: tuple[str, ...]
    count: int
    places: list[str]


@dataclass(frozen=True)
class RulesResult:
    rows: int
    failed: int
    broken: list[BrokenRule]


def check_source(source: str, options: ReadOptions, rulebook: Rulebook, shown_rows: int) -> RulesResult:
    contract = blank_contract().with_rulebook(rulebook)
    with tempfile.TemporaryDirectory(prefix="sluicegate-") as folder:
        cache = PartitionCache(Path(folder, "partitions"))
        opened = open_source(SourceRequest(source, options, contract, PARTITION_MB, Path(folder), cache))
        rows, broken = SourceRows(opened.partitions, opened.kinds, cache), []
        contract = with_references(contract.read_as(opened.partitions.reading), opened.kinds)
        for each in (findings := judge_by_rules(rows, contract, datetime.now(UTC))):
            first = rows.take(np.sort(each.rows)[:shown_rows], ())
            files = [""] * len(first) if first.files is None else [f"{Path(file).name}:" for file in first.files]
            places = [f"{file}{row}" for file, row in zip(files, first.rows)]
            broken.append(BrokenRule(each.check, each.message, each.columns, len(each.rows), places))
        return RulesResult(len(rows), len({row for each in findings for row in each.rows.tolist()}), broken)
