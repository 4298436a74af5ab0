"""A period as a person types it."""

import re
from datetime import UTC, datetime, timedelta


def bounds_of(period: str) -> tuple[float, float]:
    """Its start, and the first moment after it, in seconds since 1970. An end with no time of day is that whole day."""
    ends = re.split(r"\s*(?:\.\.|/| to )\s*", period.strip())
    try:
        first, last = (datetime.fromisoformat(end) for end in (ends * 2 if len(ends) == 1 else ends))
    except ValueError:
        raise ValueError("a period is a day such as 2026-03-01, or two days or times with .. between them") from None
    last += timedelta(days=1) if ":" not in ends[-1] else timedelta(seconds=1)
    start, stop = (each.replace(tzinfo=each.tzinfo or UTC).timestamp() for each in (first, last))
    if stop <= start:
        raise ValueError("a period must not end before it starts")
    return start, stop
