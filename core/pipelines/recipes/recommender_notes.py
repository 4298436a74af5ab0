"""What a recommender's run found in its table, in words."""

import pandas as pd

from ...errors import figure, quoted
from ...recommend.model import FittedRecommender
from ...recommend.sequences import SESSION_PAUSE
from ...splitting import EARLIEST_DATE, TimeSpan
from ...tables.encoding import DAY


def spelled_time(seconds: float) -> str:
    if seconds < EARLIEST_DATE:
        return figure(seconds)
    return f"{pd.Timestamp(seconds, unit='s'):%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def describe_period(period: TimeSpan | None) -> tuple[str, ...]:
    if not period:
        return ()
    days = period.length / DAY
    span = "" if period.end < EARLIEST_DATE else f", which is {figure(days)} day{'s' * (days != 1)}"
    return (f"The test is all that came after {spelled_time(period.start)}{span}. Scores are for such a period.",)


def describe_model(model: FittedRecommender) -> list[str]:
    data = model.data
    kind = "ratings from {} to {}".format(*map(figure, data.scale)) if data.scale else "events"
    roles = ", ".join(f"{role} {quoted(name)}" for role, name in model.columns.items())
    notes = [f"The model is {model.method}, on {kind}: {roles}.", *map(str, filter(None, [model.event_types]))]
    if model.sequences is not None and "session" not in model.columns and model.sequences.present > EARLIEST_DATE:
        notes.append(f"No column names the sessions, so a pause of over {SESSION_PAUSE // 60} minutes ends one.")
    if data.repeatable is not None and data.repeats:
        notes.append(
            f"People choose {data.repeatable.sum():,} of the {data.shape[1]:,} items again. "
            "Only those are offered to a user who has them."
        )
    elif not data.scale:
        notes.append("People do not choose an item again, so none is offered to a user who has it.")
    return notes
