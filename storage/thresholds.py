"""A person's choice of threshold: the live version again, as a new one that flags other rows."""

from dataclasses import replace
from datetime import UTC, datetime

from ..core.errors import InputError
from ..core.pipelines.threshold_choice import goal_of
from .journal import LiveMove, check_stamp, stamp_of
from .registry import Card, Registry
from .state import Live, Pointer


def choose_threshold(registry: Registry, place: int, seen: str | None) -> LiveMove:
    """`place` is that of a point among the live card's `thresholds`. A candidate that waits goes on waiting."""
    with Pointer(registry.pipeline).held() as state:
        check_stamp(seen, stamp_of(state.live), registry.pipeline.name)
        card = registry.live_card()
        if not 0 <= place < len(card.thresholds) or card.thresholds[place].is_own:
            raise InputError(f"Version {card.version} has no other threshold in that place.")
        version = registry.add_with_threshold(_at_threshold(card, place))

        def moved(live: Live | None) -> Live:
            return (live or Live()).moved_to(version).model_copy(update={"waiting": live and live.waiting})

        return registry.move(moved, stamp_of(state.live), added=version)


def _at_threshold(card: Card, place: int) -> Card:
    """What depends on the threshold is claimed as the test rows had it, and with no interval."""
    point = card.thresholds[place]
    moved = point.metrics | {"threshold": point.threshold}
    watched = {"alarm_rate": moved["alarm_rate"]} if card.reference.get("alarm_rate") is not None else {}
    changes = {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "verdict": f"Version {card.version}, with the threshold {point.threshold:.4g} that a person chose.",
        "rejected": False,
        "metrics": {name: moved.get(name, value) for name, value in card.metrics.items() if name != "planted_recall"},
        "intervals": {name: ends for name, ends in card.intervals.items() if name not in moved},
        "reference": card.reference | watched,
        "thresholds": [replace(each, is_own=each is point) for each in card.thresholds],
        "goal": goal_of(point, card.config),
    }
    return card.model_copy(update=changes)
