"""What one threshold does. It needs no NumPy, as the card of every model holds some."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OperatingPoint:
    """What a threshold does on the test rows. With no labelled positive, every flag counts as a false alarm."""

    threshold: float
    is_own: bool
    caught: int
    missed: int
    # Weighed, so that the positives have their real share.
    false_alarms: float
    negatives: float

    @property
    def has_labels(self) -> bool:
        return bool(self.caught + self.missed)

    @property
    def metrics(self) -> dict[str, float]:
        caught, positives, flags = self.caught, self.caught + self.missed, self.caught + self.false_alarms
        rates = {
            "alarm_rate": flags / (positives + self.negatives),
            "false_alarm_rate": self.false_alarms / self.negatives,
        }
        if not positives:
            return rates
        return rates | {
            "precision": caught / (flags or 1),
            "recall": caught / positives,
            "f1": 2 * caught / (flags + positives),
            "accuracy": 1 - (self.missed + self.false_alarms) / (positives + self.negatives),
        }
