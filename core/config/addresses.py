"""Paths and URLs as text: what they point to, and which parts are secret."""

import re
from collections.abc import Callable
from urllib.parse import unquote

REFERENCE = re.compile(r"\$\{((?:block:)?[\w-]+)\}")
DATABASE = re.compile(r"(sqlite|postgres(ql)?|mysql|mariadb|mssql|oracle|duckdb|snowflake|redshift|trino)(\+\w+)?://")
BUCKET = re.compile(r"(s3a?|gs|az|abfss?)://")
PASSWORD = re.compile(r"(://[^/:@]*:)(?!\d+/)([^?]+)(?=@)")
# A web address that names a user and no password, or the one that stands in for none, has a token there.
USER_TOKEN = re.compile(r"(https?://)([^/:@?#\s]+)(?=(?::|:x-oauth-basic)?@)")
SECRET_NAMES = (
    r"[\w-]*(?:password|passwd|pwd|token|secret|key|signature|sig|credentials?|jwt|auth|authorization|bearer|ticket)"
    r"|(?:auth|access)?[_-]?code|pass|sas|session(?:_?id)?|odbc_connect"
)
# A parameter that is named as a secret, or holds a JSON Web Token. A connection string runs on past its semicolons.
TOKEN = re.compile(
    rf"([?&;](?:(?:{SECRET_NAMES})=|[\w-]+=(?=eyJ[\w-]+\.)))((?<=odbc_connect=)[^&#]+|[^&;#]+)", re.IGNORECASE
)
EXTENSIONS = re.compile(r"(\.[A-Za-z][A-Za-z0-9]{0,7}){1,2}$")
TRAILING_DATE = re.compile(
    r"[-_ .]*(?<!\d)((19|20)\d\d([-_.]?[01]\d([-_.]?[0-3]\d([-_ T]?\d\d([-_.:h]?\d\d){0,2}Z?)?)?|[-_]?[WQ]\d\d?)"
    r"|\d\d?[-_.]\d\d?[-_.](19|20)\d\d)$"
)


def is_database(address: str) -> bool:
    return bool(DATABASE.match(address))


def is_bucket(address: str) -> bool:
    return bool(BUCKET.match(address))


def is_local(address: str) -> bool:
    return "://" not in address and not address.startswith("${")


def _is_no_secret(found: re.Match[str]) -> bool:
    if found[1].endswith("odbc_connect="):
        written = re.findall(r"(?i)(?:pwd|password|token)=([^;]*)", unquote(found[2]))
        return all(map(REFERENCE.fullmatch, written))
    return bool(REFERENCE.fullmatch(found[2])) or found[2] == "x-oauth-basic"


def replace_secrets(address: str, substitute: Callable[[str], str]) -> str:
    """Replace each password or token that is written out in a URL."""
    if "://" not in address:
        return address
    for pattern, decode in ((USER_TOKEN, unquote), (TOKEN, str), (PASSWORD, unquote)):
        address = pattern.sub(
            lambda found, decode=decode: found[0] if _is_no_secret(found) else found[1] + substitute(decode(found[2])),
            address,
        )
    return address


def redacted(address: str) -> str:
    return replace_secrets(address, lambda _: "***")


def default_name(source: str) -> str:
    """The stem without a trailing date, so that each day's file meets yesterday's contract."""
    path = source.partition("?")[0] if "://" in source else source
    for part in reversed(re.split(r"[/\\]", path)):
        stem = TRAILING_DATE.sub("", re.sub(r"[*?]|\[.*\]", "", EXTENSIONS.sub("", part)))
        if name := re.sub(r"[^\w.-]+", "-", stem).strip("-_.")[:80]:
            return name
    return "table"
