"""Changes in the labels that are no drift: a rate that nothing explains, and a column that gives them away."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..errors import figure, private, quoted
from ..numeric.sampling import sample_rows
from ..splitting import equal_blocks

# A stretch of rows is judged from so many, and from a sample of so many.
LEAST_ROWS, STUDIED_ROWS = 50, 5000
# Many stretches and columns are tried, so a change counts from this many standard errors.
STANDARD_ERRORS = 4.0
# And only from this ratio of a class's share, or this many times the usual error of a number.
RATE_RATIO, MEAN_SHIFT = 1.5, 1.0
# A column's strength is the share of the target's uncertainty that it takes away alone. It leaks if it takes this
# share of the rest too: little for a column that said nothing, and most for a strong one, which real drift moves more.
STRENGTH_JUMPS = (0.1, 0.8)
# Its values go into so many bins by size, and one for each value with this share of the rows.
BINS, COMMON, PRIOR_ROWS = 8, 0.02, 5
LATE_LABELS = " (if labels come late, give --label-delay-days; to leave a period out, --exclude)"


class LabelProfile(BaseModel):
    """The labels as a version saw them."""

    # Among its newest rows: each class's share, or under "" the mean of a number.
    newest: dict[str, float] = {}
    strengths: dict[str, float] = {}
    rows: int = 0

    def following(self, earlier: LabelProfile | None, read: Sequence[str]) -> LabelProfile:
        """Only the columns that the model reads were checked, so no other may have grown stronger."""
        then = {name: value for name, value in (earlier.strengths if earlier else {}).items() if name not in read}
        strengths = {name: min(value, then.get(name, value)) for name, value in self.strengths.items()}
        return self.model_copy(update={"strengths": strengths})


@dataclass(frozen=True)
class Labelled:
    """Columns and a target: numbers, or positions among `classes`."""

    features: pd.DataFrame
    target: np.ndarray
    classes: tuple[str, ...]

    def take(self, rows: np.ndarray) -> Labelled:
        return Labelled(self.features.iloc[rows], self.target[rows], self.classes)

    @property
    def outcomes(self) -> np.ndarray:
        """A column for each class, or the numbers."""
        return np.eye(len(self.classes))[self.target.astype(int)] if self.classes else self.target[:, None]

    def strength(self, name: str) -> tuple[float, float]:
        """With its standard error. Each row's target is guessed from the other rows of its bin."""
        bins, outcomes = _bins(self.features[name]), self.outcomes
        prior, sums = outcomes.mean(axis=0), np.stack([np.bincount(bins, each) for each in outcomes.T], axis=1)
        guesses = (sums[bins] - outcomes + PRIOR_ROWS * prior) / (np.bincount(bins)[bins, None] - 1 + PRIOR_ROWS)
        if self.classes:
            plain, informed = (-np.log((outcomes * each).sum(axis=1)) for each in (prior, guesses))
        else:
            plain, informed = (np.square(outcomes - each)[:, 0] for each in (prior, guesses))
        left = informed.sum() / (total := max(plain.sum(), 1e-12))
        return float(1 - left) * bool(np.ptp(self.target)), float(np.linalg.norm(informed - left * plain) / total)

    def sample(self) -> Labelled:
        return self.take(sample_rows(len(self.target), STUDIED_ROWS, classes=self._codes))

    @property
    def _codes(self) -> np.ndarray | None:
        return self.target.astype(int) if self.classes else None

    def profile(self, newest: np.ndarray) -> LabelProfile:
        """`newest` are positions."""
        parts = [self.sample(), *[self.take(newest).sample()] * (LEAST_ROWS <= len(newest) < len(self.target))]
        means = self.take(newest).outcomes.mean(axis=0).tolist() if len(newest) else ()
        strengths = {name: max(0.0, *(part.strength(name)[0] for part in parts)) for name in self.features.columns}
        return LabelProfile(
            newest=dict(zip(self.classes or ("",), means)),
            strengths={name: round(float(value), 3) for name, value in strengths.items()},
            rows=len(self.target),
        )


def _bins(column: pd.Series) -> np.ndarray:
    codes = pd.factorize(column)[0] + 1
    if column.dtype.kind not in "iufM":
        return codes
    is_own = (codes == 0) | (np.bincount(codes)[codes] >= max(PRIOR_ROWS, COMMON * len(codes)))
    by_size = np.nan_to_num(column.rank().to_numpy(float, na_value=np.nan)) * BINS // (len(codes) + 1)
    return np.where(is_own, BINS + codes, by_size).astype(int)


def newest_stretches(rows: np.ndarray, times: np.ndarray | None) -> list[np.ndarray]:
    """These positions, and with `times` their newest half, quarter and so on."""
    ordered = rows if times is None else rows[np.argsort(times[rows], kind="stable")]
    counts = [len(rows) >> halvings for halvings in range(1 if times is None else 5)]
    return [ordered[-count:] for count in counts if count >= LEAST_ROWS]


def every_stretch(rows: np.ndarray, times: np.ndarray | None) -> list[np.ndarray]:
    """Also each quarter and each twelfth, so that what lies further back is not lost among later rows."""
    found = newest_stretches(rows, times)
    for count in (4, 12) if times is not None else ():
        assert times is not None
        blocks = equal_blocks(times[rows], count)
        found += [rows[blocks == block] for block in range(count - 1) if len(rows) >= count * 4 * LEAST_ROWS]
    return found


def _rate_change(rows: Labelled, estimates: np.ndarray, stretches: Sequence[np.ndarray], then: LabelProfile) -> str:
    """The clearest way in which the labels are not what a model expects, nor what its newest rows had; or nothing."""
    found = [each for at in stretches for each in _rate_changes(rows.take(at), estimates[at], then)]
    return max(found)[1] + LATE_LABELS if found else ""


def _rate_changes(rows: Labelled, estimates: np.ndarray, then: LabelProfile) -> Iterator[tuple[float, str]]:
    outcomes, count = rows.outcomes, len(rows.target)
    # The model's own rate is an estimate too.
    evidence = 1 / np.sqrt(1 / count + 1 / (then.rows or count))
    for name, seen, guesses in zip(rows.classes or ("",), outcomes.T, estimates.T):
        observed, expected = float(seen.mean()), float(guesses.mean())
        references = np.array([expected, then.newest.get(name, expected)])
        if rows.classes:
            unexplained = np.sqrt(np.mean(guesses * (1 - guesses)) / max(expected * (1 - expected), 1e-12))
            angles = np.abs(np.arcsin(np.sqrt(observed)) - np.arcsin(np.sqrt(references.clip(0, 1))))
            sizes = 2 * angles * evidence / max(unexplained, 0.5)
            is_large = np.maximum(observed, references) > RATE_RATIO * np.minimum(observed, references)
            text = f"{observed:.1%} of {count:,} new rows are {private(name)}, where {expected:.1%} were expected"
        else:
            errors = np.abs(observed - references) / max(float(np.std(seen - guesses)), 1e-12)
            sizes, is_large = errors * evidence, errors > MEAN_SHIFT
            text = (
                f"the target averages {figure(observed)} in {count:,} new rows, where {figure(expected)} was expected"
            )
        if (is_large & (sizes > STANDARD_ERRORS)).all():
            yield float(sizes[0]) * (2 if observed < expected else 1), text


def find_leak(rows: Labelled, names: Sequence[str], stretches: Sequence[np.ndarray], then: LabelProfile) -> str:
    """The column that has most clearly begun to give the target away, in words; or nothing."""
    found = []
    for part in (rows.take(at).sample() for at in stretches):
        for name in names if np.ptp(part.target) else ():
            (strength, error), before = part.strength(name), then.strengths.get(name, 0.0)
            jump = strength - before - (1 - before) * np.interp(before, (0, 1), STRENGTH_JUMPS)
            if jump > (STANDARD_ERRORS - 1) * error:
                text = f"alone it explains {strength:.0%} of it in {len(part.target):,} rows, and before {before:.0%}"
                found.append((jump, f"{quoted(name)} has begun to give the target away: {text}"))
    return max(found, default=(0, ""))[1]


def label_doubt(
    rows: Labelled, names: Sequence[str], estimates: np.ndarray, stretches: Sequence[np.ndarray], then: LabelProfile
) -> str:
    """A leak in one of the columns `names`, or else a change of rate; or nothing."""
    return (then.rows and find_leak(rows, names, stretches, then)) or _rate_change(rows, estimates, stretches, then)
