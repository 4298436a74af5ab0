import pytest
from sluicegate.core.tables.layout.text import text_sheet
from sluicegate.core.tables.options import ReadOptions
from sluicegate.core.tables.reading import type_sheet


@pytest.fixture(scope="session")
def read():
    """`read(text, **options)` is the table in a piece of text."""

    def read_text(text, known=None, **given):
        options = ReadOptions(**given)
        return type_sheet(text_sheet(text.encode(), options)[0], options, known)

    return read_text
