"""How often the encoding and the layout of a text are found, beside the libraries that detect them.

python benchmarks/detection.py [encodings dialects]
"""

import csv
import io
import itertools
import random
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
from sluicegate.storage import read_table
from sluicegate.storage.formats import detect_encoding
from timing import DATA, run_parts

CODE_PAGES = {
    "cp1252": "de fr es pt it sv da fi",
    "cp1250": "cs pl hu sk hr sl",
    "cp1251": "ru uk bg",
    **{"cp1253": "el", "cp1254": "tr", "cp1257": "lt lv", "cp932": "ja", "gbk": "zh", "cp949": "ko"},
}


def encodings():
    """Tables of the names of currencies in 24 languages, from the Unicode CLDR, each in its usual code page."""
    import cchardet
    import chardet
    import charset_normalizer
    from babel import Locale

    detectors = {"sluicegate (chardetng)": detect_encoding} | {
        library.__name__: lambda data, library=library: library.detect(data)["encoding"]
        for library in (charset_normalizer, chardet, cchardet)
    }
    for rows in (1, 5, 60):
        right, rng, count = Counter(), random.Random(rows), 0
        for page, language in ((page, each) for page, names in CODE_PAGES.items() for each in names.split()):
            names = [name for name in Locale(language).currencies.values() if not name.isascii()]
            names = [name for name in names if name.encode(page, "ignore").decode(page) == name]
            for _ in range(10 if names else 0):
                text = "n;name;amount\n" + "".join(f"{n};{rng.choice(names)};{n},50\n" for n in range(rows))
                count += 1
                for name, detect in detectors.items():
                    with suppress(UnicodeError, LookupError, TypeError):
                        right[name] += text.encode(page).decode(detect(text.encode(page))) == text
        print(f"{rows} rows, {count} files:", ", ".join(f"{name} {hits / count:.0%}" for name, hits in right.items()))


def dialects():
    """The first rows of public tables, saved with each separator, way of quoting and preamble."""
    import clevercsv
    import duckdb

    def by_sniffer(sniffer):
        def shape(path):
            dialect = sniffer.sniff(text := path.read_text("utf-8"))
            rows = list(csv.reader(io.StringIO(text), delimiter=dialect.delimiter))
            # It only names the dialect, so it is spared finding the header.
            return (size := Counter(map(len, rows)).most_common(1)[0])[1] - 1, size[0]

        return shape

    readers = {
        "sluicegate": lambda path: read_table(path, date_order="dmy", decimal=".").shape,
        "DuckDB": lambda path: duckdb.read_csv(str(path)).df().shape,
        "CleverCSV": by_sniffer(clevercsv.Sniffer()),
        "csv.Sniffer": by_sniffer(csv.Sniffer()),
    }
    preambles = ["", "Monthly export\n\n", "Site:{0}North\nUnit:{0}mm\n\n", "# A remark, on the file\n" * 50]
    right, seconds, count = Counter(), Counter(), 0
    with tempfile.TemporaryDirectory() as folder:
        for source in sorted((DATA / "tables").glob("*.csv")):
            table = read_table(source).dropna(axis=1, how="all").head(30)
            for mark, quoting, preamble in itertools.product(",;\t|", (csv.QUOTE_MINIMAL, csv.QUOTE_ALL), preambles):
                text = preamble.format(mark) + pd.DataFrame(table).to_csv(sep=mark, quoting=quoting, index=False)
                (path := Path(folder, f"{count}.txt")).write_text(text, "utf-8")
                count += 1
                for name, shape in readers.items():
                    start = time.perf_counter()
                    with suppress(Exception):
                        right[name] += shape(path) == table.shape
                    seconds[name] += time.perf_counter() - start
    for name in readers:
        print(f"{name}: {right[name] / count:.1%} of {count} right, {1000 * seconds[name] / count:.0f} ms each")


if __name__ == "__main__":
    run_parts(encodings, dialects)
