"""The report section for the gate: its findings, with each failed or drifting column drawn over its reference."""

from collections.abc import Mapping

import numpy as np

from ..ledger.entries import unpack
from ..validation import Contract, Outcome
from ..validation.periods import WHOLE
from ..validation.profile import LEVELS, ColumnProfile
from ..validation.statistics import STATISTICS
from ..validation.surprises import Trace
from .blocks import DataTable, Picture, Section
from .plots import BLUE, GREY, RED, logarithmic, new_axes, paired_bars, picture

MAX_PICTURES, MAX_FINDINGS, MAX_LABELS, BINS = 9, 200, 8, 18
EFFECTS = {"block": "blocks", "hold": "holds a part", "quarantine": "quarantines", "drift": "remark"}


def gate_section(outcome: Outcome, before: Contract) -> Section:
    """The gate's findings and their plots. `before` is the contract that the batch was checked against."""
    if not outcome.findings:
        first = "This first batch passed the checks that need no history, and made the contract."
        return Section("Gate", ["Every check passed." if before.history.batches else first])
    checks = {name: finding.check for finding in reversed(outcome.findings) for name in finding.columns}
    named = {name: checks[name] for finding in outcome.findings if not finding.trace for name in finding.columns}
    references = {name: past[-1] for name in named if (past := before.history.with_values(name))}
    held = [observation.profile for observation in before.pending.observations.values()]
    profile = outcome.case.profile if outcome.case else next(reversed(held), None)
    rows = [(EFFECTS[finding.effect], finding.message) for finding in outcome.findings[:MAX_FINDINGS]]
    pictures = comparisons(named, profile.columns if profile else {}, references, "reference")
    pictures = [_over_time(each.trace) for each in outcome.findings if each.trace][:MAX_PICTURES] + pictures
    return Section("Gate", (), pictures, [DataTable(["Effect", "Finding"], rows)])


def _over_time(trace: Trace) -> Picture:
    """A statistic in each of the last periods, and the limits of this one. It names no segment."""
    statistic, values = STATISTICS[trace.statistic], np.array(trace.values)
    axes, places = new_axes("periods before this one", left=0.2), np.arange(1 - len(values), 1)
    low, high = np.nanmin([*values, trace.expected]), np.nanmax([*values, trace.expected])
    low, high = low - 0.1 * (high - low), high + 0.1 * (high - low)
    axes.axhspan(max(low, trace.low), min(high, trace.high), color=GREY, alpha=0.3, linewidth=0, label="would pass")
    axes.plot(places[:-1], values[:-1], "o-", color=BLUE, markersize=3, linewidth=1)
    axes.plot(0, values[-1], "o", color=RED, label="this batch")
    axes.set_ylim(low, high)
    axes.locator_params(axis="x", integer=True)
    axes.yaxis.set_major_formatter(lambda value, _: statistic.spell(value))
    about = [" ".join(trace.segment).strip(), ", ".join(unpack(trace.subject)), statistic.words]
    return picture(axes, ": ".join(filter(None, about)), key=trace.segment == WHOLE)


def comparisons(
    checks: Mapping[str, str], batch: Mapping[str, ColumnProfile], references: Mapping[str, ColumnProfile], label: str
) -> list[Picture]:
    """Plot columns of the batch over their references. `checks` maps each column to the check that it failed."""
    names = [
        name for name in checks if name in batch and name in references and checks[name] not in ("unreadable", "stale")
    ]
    drawn = (_compare(name, checks[name], batch[name], references[name], label) for name in names[:MAX_PICTURES])

    def names_values(name: str) -> bool:
        """A key picture leaves the workspace."""
        return checks[name] != "gaps" and bool(batch[name].shares)

    return [
        picture(axes, f"{name}: this batch over its {label}", key=place < 2 and not names_values(name))
        for place, (name, axes) in enumerate(filter(None, drawn))
    ]


def _compare(name: str, check: str, now: ColumnProfile, then: ColumnProfile, label: str) -> tuple[str, object] | None:
    if check == "gaps" or not now.count:
        sides = {side: [100 * p.gaps, 100 * (1 - p.gaps)] for side, p in (("this batch", now), (label, then))}
        return name, paired_bars(["missing", "present"], dict(sides), "% of rows")
    if now.shares and then.shares:
        labels = sorted(
            now.shares | then.shares, key=lambda each: -max(now.shares.get(each, 0), then.shares.get(each, 0))
        )
        labels = labels[:MAX_LABELS]
        sides = {
            side: [100 * p.shares.get(each, 0) for each in labels] for side, p in (("this batch", now), (label, then))
        }
        return name, paired_bars(labels, dict(sides), "% of rows")
    if not (now.quantiles and then.quantiles):
        return None
    axes, values = new_axes(name, "% of rows"), np.array(now.quantiles + then.quantiles)
    low, high = values.min(), values.max()
    if low > 0 and high > 30 * low:
        edges = np.geomspace(low / 1.2, high * 1.2, 2 * BINS)
        logarithmic(axes)
    else:
        margin = (high - low) / 20 or 1.0
        edges = np.linspace(low - margin, high + margin, BINS + 1)
    shares = [100 * np.diff(np.interp(edges, side.quantiles, LEVELS, left=0, right=1)) for side in (now, then)]
    axes.stairs(shares[1], edges, fill=True, color=GREY, label=label)
    axes.stairs(shares[0], edges, color=BLUE, linewidth=1.8, label="this batch")
    return name, axes
