"""The error that a user can fix, and how messages spell things."""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches

STRAIGHT = str.maketrans("“”", '""')
PRIVATE = re.compile("“[^”]*”?")


class InputError(ValueError):
    """Bad usage or unreadable input. The message says where, what was found and what to do."""


def follows_an_interrupt(error: BaseException | None) -> bool:
    """Ctrl-C in the middle of a library's own bookkeeping can come out as any error."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or follows_an_interrupt(error.__context__))


def quoted(value: object, limit: int = 60) -> str:
    """A name or an option as one short line in double quotes. What comes from a row is `private`."""
    text = "".join(character if character.isprintable() else " " for character in str(value)).translate(STRAIGHT)
    return f'"{text[:limit]}…"' if len(text) > limit else f'"{text}"'


def private(value: object, limit: int = 60) -> str:
    """What comes from a row, or may. Its curly quotes tell `without_values` to keep it in the workspace."""
    return f"“{quoted(value, limit)[1:-1]}”"


def without_values(text: str) -> str:
    return PRIVATE.sub("“…”", text)


def listed(values: Iterable[object], limit: int = 12, spell: Callable[[object], str] = quoted) -> str:
    items = list(values)
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(spell, items[:limit])) + rest


def figure(value: float) -> str:
    """Four significant digits, and whole numbers in full."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def suggestion(word: str, choices: Iterable[str]) -> str:
    close = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {quoted(close[0])}?" if close else ""
