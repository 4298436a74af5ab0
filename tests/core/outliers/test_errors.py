"""One column's evidence of an error."""

import numpy as np
import pytest
from sluicegate.core.outliers.errors import errors_in

RNG = np.random.default_rng(0)
PRICES, ORDERS = RNG.uniform(10, 30, 500).round(2), np.ceil(RNG.pareto(1.2, 2000) * 3)


def errors(usual, added, precedents=0, is_spread=True, **options):
    values = np.append(usual, added).astype(float)
    is_precedent = np.arange(len(values)) < len(usual) + precedents if precedents else np.zeros(len(values), bool)
    found = errors_in(values, is_precedent, lambda *_: is_spread, **options)
    return {values[row]: why for row, why in found.items()}


@pytest.mark.parametrize(
    ("usual", "added", "why"),
    [
        (PRICES, [1999.0], "19.99 with its decimal point slipped"),
        (PRICES, [0.25], "25 with its decimal point slipped"),
        (PRICES, PRICES[:20] * 100, "decimal point slipped"),
        ([4.99] * 499, [499.0], "4.99 with its decimal point slipped"),
        (PRICES, [-999.0], "code"),
        (ORDERS, [9999.0], "code"),
        (PRICES, [-420.0], "far from all other values"),
        (ORDERS, [3e8], "far from all other values"),
    ],
)
def test_errors_are_found_and_named(usual, added, why):
    found = errors(usual, added)
    assert set(found) == set(added) and all(why in each for each in found.values())


@pytest.mark.parametrize(
    ("usual", "added"),
    [
        (ORDERS, [-12, -1, -100, 2 * ORDERS.max()]),
        ([1] * 499, [10]),
        (RNG.integers(170, 600, 300), [2, 19, 22]),
        ([0.0] * 499, [250.0]),
        ([199, 299, 249, 99, 449, 499] * 50, [999]),
        (PRICES, RNG.uniform(60, 72, 10)),
        (PRICES, [38.0, np.nan]),
    ],
)
def test_long_tails_counts_and_populations_are_real(usual, added):
    assert not errors(usual, added)


def test_what_was_published_is_a_precedent_and_one_customer_is_no_population():
    assert not errors(PRICES, [640.0, 650.0], precedents=1) and not errors(PRICES, [650.0], seen=(10, 700))
    assert list(errors(PRICES, [2500.0, 208.0], precedents=1)) == [208]
    assert len(errors(PRICES, RNG.uniform(60, 72, 10), is_spread=False)) == 10


@pytest.mark.parametrize("draw", ["normal", "lognormal", "exponential", "standard_cauchy", "random"])
def test_healthy_columns_hardly_ever_lose_a_row(draw):
    rng = np.random.default_rng(1)
    assert sum(len(errors(getattr(rng, draw)(size=size), [])) for size in (30, 200, 2000) * 30) <= 5
