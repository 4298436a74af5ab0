"""Compare each column's distribution with its past: stuck values and recoding block; drift is reported."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc, chdtrc

from ..errors import figure, private, quoted
from ..tables.dates import MONTHS
from .case import Case
from .findings import Finding
from .profile import ColumnProfile
from .suite import keeps_growing

DRIFT_SIZE, DRIFT_CHANCE = 0.1, 0.01
# A rarer category may be one customer's orders, which come and go together.
LEAST_RECODED = 0.01
PERIOD = re.compile(rf"\d|^({'|'.join(MONTHS)}|(mon|tues|wednes|thurs|fri|satur|sun)day)", re.IGNORECASE)


def distance(now: ColumnProfile, then: ColumnProfile) -> tuple[float, float]:
    """How far apart two distributions are, from 0 to 1, and the chance of that between samples of one.

    Kolmogorov-Smirnov for numbers; total variation, with a chi-squared test, for categories.
    """
    pairs = now.count * then.count / max(1, now.count + then.count)
    if now.quantiles and then.quantiles:
        points = np.array(now.quantiles + then.quantiles)
        below = [np.searchsorted(side.quantiles, points, "right") / len(side.quantiles) for side in (now, then)]
        shift = float(np.abs(below[0] - below[1]).max())
        return shift, min(1.0, 2 * float(np.exp(-2 * pairs * shift**2)))
    if now.shares and then.shares:
        labels = sorted(now.shares | then.shares)
        new, old = (np.array([side.shares.get(label, 0) for label in labels]) for side in (now, then))
        pooled = (new * now.count + old * then.count) / (now.count + then.count)
        statistic = pairs * ((new - old) ** 2 / pooled).sum()
        return float(np.abs(new - old).sum() / 2), float(chdtrc(max(1, len(labels) - 1), statistic))
    return 0.0, 1.0


def check_distributions(case: Case) -> Iterator[Finding]:
    for name, now in case.profile.columns.items():
        if not now.count or not (past := case.history.with_values(name)):
            continue
        terms = case.batch.columns[name]
        if fault := (not terms.may_be_constant and _stuck(case, name, now, past)) or _recoded(case, name, now, past):
            yield fault
            continue
        shift, chance = distance(now, past[-1])
        if (
            terms.kind != "date"
            and shift > DRIFT_SIZE
            and chance < DRIFT_CHANCE
            and not keeps_growing(case.history, name)
        ):
            yield Finding(
                "drift", "drift", f"Column {quoted(name)} drifted by {shift:.2f}: {change_of(now, past[-1])}.", (name,)
            )


def change_of(now: ColumnProfile, then: ColumnProfile) -> str:
    if now.quantiles and not (now.shares and then.shares):
        new, old = (f"{figure(side.quantiles[12])} to {figure(side.quantiles[37])}" for side in (now, then))
        return f"the middle half of its values is {new}, and was {old}"
    label = max(
        sorted(now.shares | then.shares), key=lambda label: abs(now.shares.get(label, 0) - then.shares.get(label, 0))
    )
    return f"{private(label)} is {now.shares.get(label, 0):.0%} of its values, and was {then.shares.get(label, 0):.0%}"


def _stuck(case: Case, name: str, now: ColumnProfile, past: list[ColumnProfile]) -> Finding | None:
    if now.mode_share < 0.95 or now.count < 5:
        return None
    # The chance that a value equals the one before, allowing for how little of the column has been seen.
    count = sum(profile.count for profile in past)
    chance = max(
        max(profile.mode_share, profile.repeat_share) for profile in past if profile.count >= min(5, count / len(past))
    )
    chance = min(1.0, chance + 2 * np.sqrt(chance * (1 - chance) / count) + 1 / count)
    if (now.mode_share < 1 and chance > 0.5) or bdtrc(
        round(now.mode_share * now.count) - 2, now.count - 1, chance
    ) > 1e-4:
        return None
    column = case.frame[name]
    value = column.mode().iloc[0]
    message = (
        f"Column {quoted(name)} is stuck: {now.mode_share:.0%} of its values are {private(value)}; "
        f"its commonest value had {past[-1].mode_share:.0%}."
    )
    return Finding("block", "stuck", message, (name,), column.index[column == value].to_numpy())


def _recoded(case: Case, name: str, now: ColumnProfile, past: list[ColumnProfile]) -> Finding | None:
    """A regular category vanished, and a new one took its share."""
    if not all(profile.shares for profile in (now, *past)):
        return None
    last = past[-1]
    is_period = last.repeat_share > 0.8 and any(PERIOD.search(label) for label in last.shares)
    if (is_period and (len(past) < 3 or bool(now.quantiles))) or (now.quantiles and min(now.count, last.count) < 50):
        return None
    regular = {label: min(profile.shares.get(label, 0) for profile in past) for label in last.shares}
    known = Counter(label for profile in past for label in profile.shares)
    # The chance that a category has all its rows in the earlier batch, were both drawn alike.
    vanished = {
        label: share
        for label, share in regular.items()
        if label not in now.shares
        and share
        and ((share >= LEAST_RECODED and _all_on_one_side(share, now, past) < 0.01) or _is_clockwork(label, past))
    }
    arrived = {label: share for label, share in now.shares.items() if label not in known}
    if not vanished or not 1 / 3 < sum(arrived.values()) / sum(vanished.values()) < 3:
        return None
    old, new = (max(side, key=lambda label: side[label]) for side in (vanished, arrived))
    message = (
        f"Column {quoted(name)}: {private(old)} had {vanished[old]:.0%} of the rows and is gone, "
        f"and the new {private(new)} has {arrived[new]:.0%}."
    )
    column = case.frame[name]
    labels = [float(label) for label in arrived] if now.quantiles else list(arrived)
    return Finding("block", "recoded", message, (name,), column.index[column.isin(labels)].to_numpy())


def _is_clockwork(label: str, past: list[ColumnProfile]) -> bool:
    shares = [profile.shares.get(label, 0) for profile in past]
    return len(past) >= 4 and max(shares) < 1.1 * min(shares)


def _all_on_one_side(share: float, now: ColumnProfile, past: list[ColumnProfile]) -> float:
    before = sum(profile.count for profile in past)
    return (before / (before + now.count)) ** (share * before)
