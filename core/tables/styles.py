"""The decimal mark or date order of each column: from its own cells, its neighbours and earlier batches."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ..errors import InputError, private, quoted
from .arrow import Cells, matches, pc
from .column_types import Kind
from .dates import order_votes
from .numbers import decimal_votes
from .options import ReadOptions
from .table import ColumnReading

STRAY_SHARE = 0.05


class Ambiguous(InputError):
    """Nothing settles a column's decimal mark or date order."""


@dataclass(frozen=True)
class Survey:
    """A column's kind, and for which decimal mark or date order its cells speak."""

    kind: Kind
    votes: dict[str, int] = field(default_factory=dict)
    example: str = ""
    cells: int = 0
    # Its commas may part the items of a list, such as 4,12 and 1,5.
    may_be_lists: bool = False

    @property
    def is_firm(self) -> bool:
        """Whether more cells speak than might be mistyped."""
        most = max((count for style, count in self.votes.items() if style not in ("either", "doubt")), default=0)
        return most > max(self.cells * STRAY_SHARE, self.cells > 4)


def survey(kind: Kind, sample: Cells, cells: Cells) -> Survey:
    if kind == "number":
        votes, count = decimal_votes(sample), len(sample)
        if votes["either"] and not (votes["."] or votes[","]):
            votes, count = decimal_votes(cells), len(cells) - cells.null_count
        marked = sample.filter(matches(sample, r"[.,]\d{3}(\D|$)" if votes["either"] else "[.,]"))
        example = marked[0].as_py() if len(marked) else ""
        return Survey(kind, votes, example, count, bool(votes[","]) and _may_be_lists(sample, marked))
    if kind == "date" and len(sample) and not matches(sample, r"^\d{4}").all():
        return Survey(kind, order_votes(cells), sample[0].as_py(), len(cells) - cells.null_count)
    return Survey(kind)


def _may_be_lists(sample: Cells, marked: Cells) -> bool:
    """A list has no signs and no padding, and amounts seldom lack both them and a fixed number of decimals."""
    widths = pc.binary_length(pc.replace_substring_regex(marked, r"^.*,", ""))
    is_fixed = len(marked) == len(sample) and pc.count_distinct(widths).as_py() == 1
    return not is_fixed and bool(matches(sample, r"^(0|[1-9]\d*)(,[1-9]\d*)?$").all())


class Styles:
    """What the columns of one sheet say together."""

    def __init__(self, surveys: Iterable[Survey], options: ReadOptions, separator: str | None) -> None:
        self.options, self.separator = options, separator
        self.firm, self.weak = Counter[str](), Counter[str]()
        for each in surveys:
            (self.firm if each.is_firm else self.weak).update(each.votes)

    def holds_lists(self, survey: Survey) -> bool:
        """Whether commas are no decimal marks in this column, as the others have decimal points."""
        has_points = self.options.decimal == "." or (self.firm["."] > 0 and not self.options.decimal)
        return survey.may_be_lists and survey.is_firm and has_points

    def settle(self, name: str, survey: Survey, earlier: ColumnReading | None) -> str | None:
        """The option, else what the column shows, else the other columns, else earlier batches."""
        if not survey.votes:
            return earlier.style if earlier and earlier.kind == survey.kind else None
        is_number, separator = survey.kind == "number", self.separator
        styles = (".", ",") if is_number else ("dmy", "mdy")
        if stated := self.options.decimal if is_number else self.options.date_order:
            return stated
        if earlier and earlier.style == "ymd":
            return "ymd"  # no cell can show it, so only a person can have said it
        has_point = is_number and "." in survey.example
        usual = earlier.style if earlier and earlier.style in styles else None
        if separator == "," and (has_point or (is_number and self.firm["."])):
            usual = "."
        own, firm, weak = (_winner(votes, styles) for votes in (survey.votes, self.firm, self.weak))
        if own and (
            survey.is_firm or own == firm or not (survey.votes["either"] or (is_number and usual == firm == "."))
        ):
            return own
        # Columns of one file seldom differ in date order, but one may well have been typed with another decimal mark.
        if found := (usual or own) if own and is_number else (firm or usual or own or weak):
            return found
        if not survey.votes["either"]:
            return None
        if is_number and (separator == "," or (has_point and separator != ";" and not survey.votes.get("doubt"))):
            return "."
        choice = (
            'have a decimal mark or a thousands mark. Say which with --decimal "." or --decimal ","'
            if is_number
            else "have the day, the month or the year first. Say which with --date-order dmy, mdy or ymd"
        )
        raise Ambiguous(f"Column {quoted(name)} is ambiguous: values such as {private(survey.example)} may {choice}.")


def _winner(votes: Mapping[str, int], styles: tuple[str, ...]) -> str | None:
    best = max(styles, key=lambda style: votes.get(style, 0))
    return best if votes.get(best) else None
