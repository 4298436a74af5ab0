"""Find the wrong cells of a table's text, with no labels."""

from .finding import find_errors

__all__ = ["find_errors"]
