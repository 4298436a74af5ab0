"""Options that overrule how a source is read."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from ..form_layout import as_form


class ReadOptions(BaseModel):
    """How to read the source. Leave these empty unless `sluicegate inspect` shows a wrong guess."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, coerce_numbers_to_str=True, json_schema_extra=as_form
    )

    format: Literal["csv", "excel", "parquet", "json"] | None = Field(
        default=None, description="The file format, if its name and content mislead."
    )
    encoding: str | None = Field(default=None, description="The text encoding, if it is detected wrongly.")
    separator: str | None = Field(default=None, description="The field separator: one character, 'tab' or 'space'.")
    quoting: Literal["standard", "backslash", "none"] | None = Field(
        default=None, description="Whether a quote inside quotes is doubled or escaped, or quotes are ordinary text."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="Whether 01/02/24 has the day, the month or the year first."
    )
    header_row: int | None = Field(
        default=None, ge=0, description="The row of column names, from 1; 0 if there is none."
    )
    keep_footer: bool = Field(
        default=False, description="Read closing rows that look like totals or footnotes as data."
    )
    sheet: str | None = Field(default=None, description="The sheet of a workbook. Default: the largest visible one.")
    one_page: bool = Field(default=False, description="Read a page of JSON although it tells of further pages.")
    table: str | None = Field(default=None, description="The table to read from a database URL.")
    query: str | None = Field(default=None, description="The SQL query to read from a database URL.")
    types: dict[str, Literal["number", "date", "boolean", "text"]] = Field(
        default={}, description="Column types, such as zip=text."
    )
    missing: list[str] = Field(default=[], description="More spellings of a missing value.")
    detect_codes: bool = Field(
        default=True, description="Treat recurring codes such as -200 or 9999 as missing values."
    )

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator)
        if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n'):
            raise ValueError("must be one ASCII character, 'tab' or 'space'")
        return separator

    def given(self) -> dict[str, object]:
        return self.model_dump(exclude_defaults=True)

    def over(self, earlier: ReadOptions) -> ReadOptions:
        """These options, completed by the earlier ones that no later file can show for itself."""
        lasting = earlier.model_dump(
            include={
                "encoding",
                "quoting",
                "sheet",
                "one_page",
                "header_row",
                "keep_footer",
                "missing",
                "detect_codes",
            },
            exclude_defaults=True,
        )
        return ReadOptions.model_validate(lasting | self.given())
