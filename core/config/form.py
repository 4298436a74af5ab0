"""What Prefect's form may hand back, and what that means as options."""

from typing import Any

from .addresses import SECRET_NAMES

WRITTEN_PASSWORD = (
    r"://[^/:@]*:(?![0-9]+/|(\$\{[^}]*\}|x-oauth-basic)@)[^?]+@|https?://[^/:@?#$]+(:|:x-oauth-basic)?@"
    rf"|://.*[?&;]({SECRET_NAMES.removesuffix('|odbc_connect')})=(?!\$\{{)[^&;#]"
    r"|://.*=eyJ[\w-]+\.|odbc_connect=.*(PWD|Pwd|pwd)(=|%3[Dd])(?!\$\{)"
)
# With this in its schema, Prefect refuses a typed password before it stores the run. It quotes the `const`.
NO_PASSWORD: dict[str, Any] = {
    "if": {"type": "string", "pattern": WRITTEN_PASSWORD},
    "then": {"const": "An address with ${VARIABLE} or ${block:name} in place of its password or token"},
}


def without_blanks(options: dict[str, Any]) -> dict[str, Any]:
    """A field that was left empty, or emptied, is not given."""
    inner = {name: without_blanks(value) if isinstance(value, dict) else value for name, value in options.items()}
    return {name: value for name, value in inner.items() if value not in ("", None, {})}


def overridden(options: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """With only what `overrides` gives changed."""
    return options | {
        name: overridden(options.get(name) or {}, value) if isinstance(value, dict) else value
        for name, value in without_blanks(overrides).items()
    }
