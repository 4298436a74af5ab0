"""Detect bots, and shilling attacks: groups of fake profiles that push or nuke one item."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ..errors import figure
from ..outliers.distance_fences import distance_fence
from .interactions import Interactions
from .linalg import truncated_svd

MIN_USERS, MIN_ATTACKERS = 100, 6
# The shares of the users who count as atypical by each signal, and the share of those that an attack needs.
ATYPICAL_SHARES, ATTACKER_SHARE, SIGNIFICANCE = (0.03, 0.08), 0.12, 1e-5
POPULARITY_BANDS = 8


def find_bots_and_shills(data: Interactions, seed: int) -> dict[int, str]:
    """The reason for each suspect, by position among the users."""
    return {} if data.shape[0] < MIN_USERS else _shills(data, seed) | _bots(data)


def _per_user(data: Interactions, values: np.ndarray) -> np.ndarray:
    """The mean of `values` over each user's entries."""
    return np.bincount(data.user, values, data.shape[0]) / np.maximum(np.diff(data.starts), 1)


def _bots(data: Interactions) -> dict[int, str]:
    """Users who are far more active than others; or very active, with one rating throughout or over one a second."""
    counts = np.diff(data.starts)
    usual, active = float(np.median(counts)), counts >= np.quantile(counts, 0.9)
    busy = active & (counts >= 50)
    signs = {
        f"far more than other users do (the median is {figure(usual)})": counts
        > max(distance_fence(counts * 1.0), 10 * np.quantile(counts, 0.98))
    }
    if data.scale:
        varied = _per_user(data, data.value**2.0) - _per_user(data, data.value) ** 2 > 1e-6 * np.ptp(data.scale) ** 2
        signs["all with the same rating"] = busy & ~varied & (varied[active].mean() > 0.5)
    if data.time is not None:
        times = pd.Series(data.time).groupby(data.user)
        pace = ((times.max() - times.min()).reindex(range(len(counts))) / counts).to_numpy()
        signs["at more than one a second"] = (
            busy & (pace < 1) & (np.mean(pace[active] < 1) < 0.2) & (np.nanmedian(data.time) > 1e8)
        )
    return {
        int(user): f"has {counts[user]:,} items, {sign}: likely a bot"
        for sign, found in signs.items()
        for user in np.flatnonzero(found)
    }


def _profile_signals(data: Interactions, seed: int) -> list[np.ndarray]:
    """Signals of a fake profile, adjusted for profile size. Each is a rank from 0, the most atypical, to 1."""
    counts, sizes = np.bincount(data.item, minlength=data.shape[1]), np.maximum(np.diff(data.starts), 1)
    left, values, _ = truncated_svd(
        data.matrix((sizes[data.user] * np.sqrt(counts[data.item])).astype(np.float32) ** -0.5), 16, seed, passes=1
    )
    signs = [_per_user(data, np.log(counts[data.item])), np.log(((left * values)[:, 1:] ** 2).sum(axis=1) + 1e-12)]
    if data.scale:
        mean = data.value.mean(dtype=float)
        others = (np.bincount(data.item, data.value - mean)[data.item] - (data.value - mean)) / (
            counts[data.item] + 2
        ) + mean
        deviations = data.value - others
        # Made-up ratings copy each item's mean too well, or ignore it.
        signs += [
            np.log(_per_user(data, deviations**2) + 1e-9),
            _per_user(data, (data.value - _per_user(data, data.value)[data.user]) * (others - mean)),
        ]
    trend = np.vander(np.log(sizes) - np.log(sizes).mean(), 3)
    signals = [_ranks(sign - trend @ np.linalg.lstsq(trend, sign)[0]) for sign in signs]
    # A careful fake is only a little atypical by any one signal, but so in its items, factors and ratings at once.
    return [*signals, _ranks(sum(signals[:3], np.zeros(len(sizes))))]


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(values)) / len(values)


def _shills(data: Interactions, seed: int) -> dict[int, str]:
    """The atypical users behind an item whose extreme ratings come from such users far more than is usual.

    The comparison is with equally popular items, by a binomial test.
    """
    signals, found = _profile_signals(data, seed), {}
    counts = np.bincount(data.item, minlength=data.shape[1])
    bands = (np.log(np.maximum(counts, 1)) / np.log(counts.max() + 1) * POPULARITY_BANDS).astype(int)
    extremes = {"chose": np.ones(len(data.item), bool)}
    if data.scale:
        extremes = {
            "gave the top rating to": data.value >= data.scale[1],
            "gave the lowest rating to": data.value <= data.scale[0],
        }
    for verb, entries in extremes.items():
        user, item = data.user[entries], data.item[entries]
        total, attacks = np.bincount(item, minlength=len(counts)), {}
        for signal in signals:
            for share in ATYPICAL_SHARES:
                atypical = np.bincount(item[signal[user] < share], minlength=len(counts))
                usual = (np.bincount(bands, atypical)[bands] - atypical + 2 * share) / (
                    np.bincount(bands, total)[bands] - total + 2
                )
                p_values = bdtrc(atypical - 1, total, np.clip(1.5 * usual, share / 2, 1)) * np.sum(
                    total >= MIN_ATTACKERS
                )
                pushed = (
                    (atypical >= max(MIN_ATTACKERS, ATTACKER_SHARE * share * len(signal)))
                    & (p_values < SIGNIFICANCE * 100)
                    & (atypical >= 0.3 * total)
                )
                for target in np.flatnonzero(pushed).tolist():
                    attacks[target] = min(
                        attacks.get(target, (np.inf, signal)), (p_values[target], signal), key=lambda attack: attack[0]
                    )
        for target, (_, signal) in attacks.items():
            members = user[(item == target) & (signal[user] < 0.25)]
            if not _share_a_niche(data, members, target):
                reason = (
                    f"is one of {len(members):,} users with unnatural profiles who {verb} item "
                    f"{data.items.values[target]}: likely shilling"
                )
                found |= dict.fromkeys(members.tolist(), reason)
    return found


def _share_a_niche(data: Interactions, members: np.ndarray, target: int) -> bool:
    """Whether the users share several otherwise uncommon items, as fans of a niche do and shills do not."""
    theirs = np.bincount(data.rows(members).item, minlength=data.shape[1])
    others = (np.bincount(data.item, minlength=data.shape[1]) - theirs) / data.shape[0]
    theirs[target] = 0
    return int(np.sum((theirs >= 0.4 * len(members)) & (theirs / len(members) > 4 * others + 0.25))) >= 3
