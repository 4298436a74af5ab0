"""Catch a quantity in another of its known units, which moves too little for the check of sizes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import permutations, product
from statistics import median

import numpy as np

from ..errors import figure, quoted
from ..tables.names import sounds_like_temperature
from .case import Case
from .findings import Finding
from .suite import keeps_growing


@dataclass(frozen=True)
class Quantity:
    is_named: Callable[[str], bool]
    # In each unit it is factor * the first unit + offset.
    units: dict[str, tuple[float, float]]
    least_jump: float


QUANTITIES = [
    Quantity(sounds_like_temperature, {"Celsius": (1.0, 0.0), "Fahrenheit": (1.8, 32.0), "Kelvin": (1.0, 273.15)}, 20),
]


def check_units(case: Case) -> Iterator[Finding]:
    """A column that left all its recent values in one jump, and is among them again once converted."""
    for (name, now), quantity in product(case.profile.columns.items(), QUANTITIES):
        if not (now.quantiles and case.batch.columns[name].kind == "number" and quantity.is_named(name)):
            continue
        past = [profile for profile in case.history.with_values(name) if profile.quantiles]
        # A column called t is as likely to be the time.
        if not past or now.rising or keeps_growing(case.history, name):
            continue
        low, high = min(each.quantiles[0] for each in past), max(each.quantiles[-1] for each in past)
        usual, last = median(now.quantiles), median(past[-1].quantiles)
        if abs(usual - last) < quantity.least_jump or (now.quantiles[5] <= high and now.quantiles[-6] >= low):
            continue
        for (new, (factor, offset)), (old, (old_factor, old_offset)) in permutations(quantity.units.items(), 2):
            if low <= (usual - offset) / factor * old_factor + old_offset <= high:
                message = (
                    f"Column {quoted(name)}: values look like {new} where they were {old} "
                    f"(their median is {figure(usual)}, and was {figure(last)})."
                )
                yield Finding("block", "size", message, (name,), np.flatnonzero(case.frame[name].notna()))
                break
