import pytest
from sluicegate.core.tables.delimited import split_text
from sluicegate.core.tables.kinds import type_sheet
from sluicegate.core.tables.layout import find_table
from sluicegate.core.tables.options import ReadOptions


@pytest.fixture(scope="session")
def read():
    """`read(text, **options)` is the table in a piece of text."""

    def read_text(text, known=None, **given):
        options = ReadOptions(**given)
        sheet = find_table(split_text(text.encode(), options.separator), options.header_row, options.keep_footer)
        return type_sheet(sheet, options, known)

    return read_text
