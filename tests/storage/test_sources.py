import bz2
import gzip
import json
import lzma
import re
import threading
import zipfile
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import fsspec
import pandas as pd
import pytest
import xlsxwriter
from sluicegate.app.flags import by_reference
from sluicegate.core.config.addresses import redacted
from sluicegate.core.config.form import WRITTEN_PASSWORD
from sluicegate.core.config.pipelines import CleanConfig
from sluicegate.core.errors import InputError
from sluicegate.core.tables.options import ReadOptions
from sluicegate.storage import fetching, read_table, sources
from sluicegate.storage.secrets import revealed

TEXT = "name,zip,price\nZoë Müller,01234,1.5\nAndré,56789,2.25\n"
VALUES = {"name": ["Zoë Müller", "André"], "zip": ["01234", "56789"], "price": [1.5, 2.25]}
FRAME = pd.DataFrame(VALUES)
PUBLIC = [
    *("air_quality.csv", "horse_colic.csv", "montreal_bikes.csv", "pink_sheet.xlsx"),
    *("skab_valve1_0.csv", "telco_churn.csv", "wine_red.csv", "world_bank_gdp.csv"),
]
WRITERS = {
    "bom.csv": lambda path: path.write_text(TEXT, "utf-8-sig"),
    "utf16.txt": lambda path: path.write_text(TEXT.replace(",", "\t"), "utf-16"),
    "windows.csv": lambda path: path.write_text(TEXT, "cp1252"),
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(TEXT.encode())),
    "gzip-by-content": lambda path: path.write_bytes(gzip.compress(TEXT.encode())),
    "t.csv.bz2": lambda path: path.write_bytes(bz2.compress(TEXT.encode())),
    "t.csv.xz": lambda path: path.write_bytes(lzma.compress(TEXT.encode())),
    "t.zip": lambda path: FRAME.to_csv(path, index=False),
    "t[1].csv": lambda path: FRAME.to_csv(path, index=False),
    "t.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "t.ods": lambda path: FRAME.to_excel(path, index=False),
    "t.parquet": FRAME.to_parquet,
    "records.json": lambda path: FRAME.to_json(path, orient="records"),
    "columns.json": FRAME.to_json,
    "split.json": lambda path: FRAME.to_json(path, orient="split"),
    "envelope.json": lambda path: path.write_text(
        json.dumps({"page": 1, "fields": [{"n": 1}] * 3, "rows": FRAME.to_dict("records")})
    ),
    "t.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_tables_need_no_options(datasets, name):
    expected = json.loads((datasets / "tables/EXPECTED.json").read_bytes())[name]
    table = read_table(datasets / "tables" / name)
    assert (len(table), list(table)) == (expected["rows"], expected["columns"])
    assert [c for c in table if table[c].isna().all()] == expected["empty_columns"]
    assert [c for c in table if table[c].dtype.kind == "M"] == expected["date"]
    assert [c for c in table if table[c].dtype.kind in "if" and table[c].notna().any()] == expected["numeric"]
    checked = table[expected["checksum"]["column"]]
    assert checked.sum() == pytest.approx(expected["checksum"]["sum"])
    assert checked.isna().sum() == expected["checksum"]["missing"]
    for column in expected["date"]:
        assert [str(table[column].min()), str(table[column].max())] == expected["date_range"]


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_table(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert read_table(tmp_path / name).to_dict("list") == VALUES


@pytest.mark.parametrize("word", ["€58.85", "£5", "José €", "½", "😀", "北京", "20°C"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_symbols_survive_in_each_encoding_that_has_them(tmp_path, word, encoding):
    word = word.encode(encoding, "ignore").decode(encoding) + " each"
    (path := tmp_path / "t.csv").write_text("city,price\n" + f"London,{word}\n" * 300, encoding)
    assert set(read_table(path)["price"]) == {word.strip()}


def test_errors_in_a_workbook_are_cells_that_cannot_be_read(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["ratio", 0.5, 1.5, 2.5])
        sheet.write_formula(4, 0, "=1/0", None, "#DIV/0!")
        sheet.write_column(0, 1, ["n", 1, 2, 3, 4])
    assert read_table(path)["ratio"].tolist() == [0.5, 1.5, 2.5, "#DIV/0!"]


def test_an_unnamed_index_is_kept_unless_it_only_numbers_the_rows(tmp_path):
    for index, names in ((pd.date_range("2024-01-01", periods=2), [*VALUES, "index"]), ([7, 3], [*VALUES])):
        FRAME.set_axis(index).to_parquet(path := tmp_path / "t.parquet")
        assert list(read_table(path)) == names


def test_a_named_encoding(tmp_path):
    (path := tmp_path / "t.csv").write_text("город,n\nМосква,1\n", "cp1251")
    assert read_table(path, encoding="cp1251").to_dict("list") == {"город": ["Москва"], "n": [1]}


def test_the_largest_sheet_is_read_unless_one_is_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"about": ["prices"]}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False)
    assert read_table(path).to_dict("list") == VALUES
    assert list(read_table(path, sheet="Notes")) == ["about"]
    with pytest.raises(InputError, match='Its sheets are "Notes", "Data"'):
        read_table(path, sheet="Other")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_real_numbers_are_not_misread_beside_text_with_decimal_commas(tmp_path, name):
    frame, path = pd.DataFrame({"real": [Decimal("1.234"), Decimal("2.345")], "typed": ["1,5", "2,5"]}), tmp_path / name
    frame.to_parquet(path) if name == "t.parquet" else frame.astype({"real": float}).to_excel(path, index=False)
    assert read_table(path)["typed"].tolist() == ["1,5", "2,5"]
    table = read_table(path, types={"typed": "number"}).astype(float)
    assert table.to_dict("list") == {"real": [1.234, 2.345], "typed": [1.5, 2.5]}


def test_json_is_flattened_and_options_apply_to_it(tmp_path):
    records = [{"id": 2**53 + 1, "n": -7, "on": 20240102, "to": {"zip": "007"}}, {"id": None, "n": 3, "to": None}]
    (path := tmp_path / "t.json").write_text(json.dumps(records))
    table = read_table(path, missing=["-7"], types={"on": "date"})
    assert list(table) == ["id", "n", "on", "to.zip"]
    assert table.loc[0, ["id", "on", "to.zip"]].tolist() == [2**53 + 1, pd.Timestamp("2024-01-02"), "007"]
    assert table["n"].isna().tolist() == [True, False]


def test_a_folder_and_a_glob_stack_files_by_column_name(tmp_path):
    files = {"day-1.csv": "a,b\n1,x\n", "day-2.csv": "B,A\ny,2\n", ".day-3.csv": "a,b\n3,z\n", "README.md": "Hello"}
    (tmp_path / "_temporary").mkdir()
    for name, text in (files | {"_temporary/day-4.csv": "a,b\n4,z\n"}).items():
        (tmp_path / name).write_text(text)
    for source in (tmp_path, tmp_path / "day-*.csv", tmp_path.as_uri()):
        assert read_table(source).to_dict("list") == {"a": [1, 2], "b": ["x", "y"]}
    table = sources.read_source(str(tmp_path), ReadOptions())
    assert (table.rows.tolist(), table.files.tolist()) == ([2, 2], [str(tmp_path / f"day-{n}.csv") for n in (1, 2)])
    (tmp_path / "other.csv").write_text("c,d\n1,2\n")
    with pytest.raises(InputError, match=r"other\.csv is another table"):
        read_table(tmp_path)


@pytest.mark.parametrize("separator", [";", "\t"])
def test_each_file_of_a_folder_is_read_in_its_own_style(tmp_path, separator):
    (tmp_path / "1.csv").write_text("a;b;on\n1,5;1.234;13/01/2024\n2,5;2.345;02/01/2024\n")
    (tmp_path / "2.csv").write_text("a;b;on\n3.5;1.234;01/14/2024\n4.5;2.345;02/01/2024\n".replace(";", separator))
    table = read_table(tmp_path)
    assert table[["a", "b"]].to_dict("list") == {"a": [1.5, 2.5, 3.5, 4.5], "b": [1234, 2345, 1.234, 2.345]}
    assert table["on"].dt.strftime("%d %b").tolist() == ["13 Jan", "02 Jan", "14 Jan", "01 Feb"]


def test_a_file_does_not_borrow_the_style_of_one_with_another_separator(tmp_path):
    (tmp_path / "de.csv").write_text("on;price\n25/03/2024;1,50\n26/03/2024;1,60\n")
    (tmp_path / "us.csv").write_text("on,price\n3/14/2024,1.737\n3/4/2024,1.738\n")
    assert read_table(tmp_path)["price"].tolist() == [1.5, 1.6, 1.737, 1.738]
    (tmp_path / "us.csv").write_text("on,price\n3/4/2024,1.737\n")
    with pytest.raises(InputError, match="ambiguous"):
        read_table(tmp_path)


def test_a_quarantine_file_among_data_files_is_refused(tmp_path):
    (tmp_path / "day.csv").write_text("a,b\n1,x\n")
    (tmp_path / "quarantine.csv").write_text("source_row,reason,decision,a,b,quarantine_id\n2,odd,keep,2,y,r01\n")
    assert read_table(tmp_path / "quarantine.csv").to_dict("list") == {"a": [2], "b": ["y"]}
    with pytest.raises(InputError, match="a quarantine file among data files"):
        read_table(tmp_path)


def test_fsspec_urls(tmp_path):
    fsspec.filesystem("memory").pipe("/sources-test/t.csv", TEXT.encode())
    assert read_table("memory://sources-test/*.csv").to_dict("list") == VALUES
    with zipfile.ZipFile(path := tmp_path / "two.zip", "w") as archive:
        archive.writestr("t.csv", TEXT)
        archive.writestr("other.csv", "a\n1\n")
    with pytest.raises(InputError, match="holds 2 files"):
        read_table(path)
    assert read_table(f"zip://t.csv::{path}").to_dict("list") == VALUES


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "It is empty"),
        ("t.csv", b"<!DOCTYPE html><p>Log in", "HTML or XML page"),
        ("t.csv", b"\x00\x01\xff\xfe\x81" * 99, "--encoding"),
        ("t.csv", "a,b\n1,2\n".encode("utf-16-be"), "utf-16-be with no BOM.*--encoding"),
        ("t.csv.gz", gzip.compress(TEXT.encode())[:-9], "damaged or cut short"),
        ("t.xlsx", b"PK\x03\x04 cut", "cannot be opened as a workbook"),
        ("t.parquet", b"a,b", "cannot be opened as Parquet"),
        ("t.json", b'[{"a": 1}, {"a"', "not a JSON table"),
        ("t.json", rb'[{"a": "\ud800"}]', "no character"),
    ],
    ids=range(9),
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_table(tmp_path / name)


def test_a_mistyped_name_gets_a_suggestion(tmp_path):
    (tmp_path / "orders.csv").write_text(TEXT)
    with pytest.raises(InputError, match=r'Did you mean "orders\.csv"'):
        read_table(tmp_path / "ordres.csv")


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "sparse.csv").open("wb") as file:
        file.truncate(fetching.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit of 8 GB"):
        read_table(path)


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a\n" + b"1\n" * 4000))
    monkeypatch.setattr(fetching, "MAX_BYTES", 8002)
    assert len(read_table(path)) == 4000
    monkeypatch.setattr(fetching, "MAX_BYTES", 8001)
    with pytest.raises(InputError, match="larger than the limit"):
        read_table(path)


@pytest.fixture
def server(monkeypatch):
    """Answers each request with the next of `server.answers`, and the table once they run out."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            http.requests.append(self.path)
            answer, body = http.answers.pop(0) if http.answers else 200, TEXT.encode()
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("Content-Length", str(2**40 if answer == "huge" else len(body)))
            if answer == 429:
                self.send_header("Retry-After", http.retry_after)
            self.end_headers()
            self.wfile.write(body[:-18] if answer == "cut" else body)

        def log_message(self, *arguments):
            pass

    monkeypatch.setattr(fetching, "RETRY_SECONDS", (0, 0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.retry_after = "0"
        http.answers, http.requests, http.url = [], [], f"http://127.0.0.1:{http.server_port}/t.csv"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


@pytest.mark.parametrize("answers", [[], [503, 429], ["cut"]])
def test_passing_faults_are_retried(server, answers):
    server.answers += answers
    assert read_table(server.url).to_dict("list") == VALUES
    assert len(server.requests) == len(answers) + 1


@pytest.mark.parametrize(
    ("answers", "message"), [([404], "no such file"), ([403], "403"), ([500] * 4, "500"), (["huge"], "larger than")]
)
def test_other_faults_are_not_retried_and_retries_end(server, answers, message):
    server.answers += answers
    with pytest.raises(InputError, match=message):
        read_table(server.url)
    assert len(server.requests) == len(answers)


def test_a_server_is_asked_again_when_it_says(server, monkeypatch):
    monkeypatch.setattr(fetching.time, "sleep", (waits := []).append)
    server.answers, server.retry_after = [429], "7"
    assert len(read_table(server.url)) and waits == [7]
    server.answers, server.retry_after = [429], "Fri, 01 Jan 2100 00:00:00 GMT"
    with pytest.raises(InputError, match="asks us to come back"):
        read_table(server.url)


def test_a_signed_address_is_sent_as_it_is_and_through_the_proxy(server, monkeypatch):
    signed = "?X-Amz-Credential=A%2F2026%2Fs3&X-Amz-Signature=a%2Bb%3D%7E&name=a%20b%3Ac"
    read_table(server.url + signed)
    read_table(server.url + "?name=a b")
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/t.csv"))
    monkeypatch.delenv("no_proxy", False), monkeypatch.delenv("NO_PROXY", False)
    read_table("http://127.0.0.1:9/t.csv")
    assert server.requests == [f"/t.csv{signed}", "/t.csv?name=a%20b", "http://127.0.0.1:9/t.csv"]


@pytest.mark.parametrize(
    "address",
    [
        "https://x.test/api?code=hunter2",
        "https://x.test/t.csv?a=1&jwt=hunter2",
        "https://x.test/t.csv?t=eyJhunter2.e30.abc",
        "https://hunter2@x.test/t.csv",
        "https://hunter2:x-oauth-basic@x.test/t.csv",
        "mssql+pyodbc:///?odbc_connect=DRIVER%3Dx%3BUID%3Dme%3BPWD%3Dhunter2",
        "mssql+pyodbc:///?odbc_connect=DRIVER={x};UID=me;PWD=hunter2;APP=a",
    ],
)
def test_each_kind_of_secret_is_known(address):
    assert re.search(WRITTEN_PASSWORD, address)
    reference = by_reference(address)
    assert "hunter2" not in redacted(address) + reference
    assert not re.search(WRITTEN_PASSWORD, CleanConfig(source=reference).source)
    with revealed(reference) as filled:
        assert filled == address


def test_what_is_no_secret_stays():
    for address in ("postgresql://me@db/shop", "https://me:${WORD}@x.test/a?zipcode=75001", "https://x.test/@me/t.csv"):
        assert redacted(address) == address and not re.search(WRITTEN_PASSWORD, address)


def test_a_secret_reaches_the_server_and_no_error(server, monkeypatch):
    with pytest.raises(InputError, match="TABLE_TOKEN is not set"):
        read_table(server.url + "?token=${TABLE_TOKEN}")
    monkeypatch.setenv("TABLE_TOKEN", "hunter2")
    for source in (server.url + "?token=${TABLE_TOKEN}", server.url + "?token=hunter2"):
        server.answers.append(403)
        with pytest.raises(InputError, match="403") as refusal:
            read_table(source)
        assert server.requests.pop() == "/t.csv?token=hunter2"
        assert "hunter2" not in str(refusal.value)


def test_inspect_shows_each_decision_and_writes_the_table(cli, tmp_path):
    (tmp_path / "t.csv").write_text("Prices\n\non;zip;price\n01/02/2024;01234;1,50\n03/04/2024;56789;n/a\n")
    refused = cli("inspect", "t.csv")
    assert (refused.code, "--date-order" in refused.err) == (2, True)
    shown = cli("inspect", "t.csv", "--date-order", "dmy", "--out", "out.csv", "--json").json
    assert [column["type"] for column in shown["columns"]] == ["date", "text", "number"]
    for decision in ("separated by ';'", "Header in row 3", "day first", "Decimal commas", '"n/a"', "kept as text"):
        assert decision in " ".join(shown["decisions"])
    assert (tmp_path / "out.csv").read_text() == "on,zip,price\n2024-02-01,01234,1.50\n2024-04-03,56789,\n"


@pytest.mark.parametrize(
    ("words", "encoding"),
    [("Běžný účet, příkaz", "cp1250"), ("Przelew środków z konta głównego", "cp1250"), ("Оплата заказа", "cp1251")],
)
def test_other_code_pages_are_detected(tmp_path, words, encoding):
    (path := tmp_path / "t.csv").write_text("n;note\n" + f"1;{words}\n" * 5, encoding)
    assert set(read_table(path)["note"]) == {words}
