"""PostgreSQL to PostgreSQL: a whole table against dlt, and what a night costs with a cursor.

python benchmarks/warehouse.py [copying nights streaming]; SLUICEGATE_TEST_POSTGRES names a database to write to.
"""

import os
import time
from contextlib import contextmanager
from statistics import median

import psycopg
from sluicegate.app.flow_runner import flow_runner
from sluicegate.core.config.pipelines import CleanConfig
from sluicegate.storage.workspace import Workspace
from timing import measured, ratio_line, run_parts, sluicegate

URL = os.environ.get("SLUICEGATE_TEST_POSTGRES", "")
NIGHT_ROWS, TIMED_NIGHTS = 20_000, 5
MEASURES = ", ".join(
    f"round((20 * (random() + random() + random()) + 20)::numeric, 3)::float8 AS x{n}" for n in range(16)
)
DLT = """
import sys, dlt
from dlt.sources.sql_database import sql_table
url, backend, form = sys.argv[1:]
rows = sql_table(url, table="orders", schema="bench", backend=backend, chunk_size=100_000)
database = dlt.destinations.postgres(url if url.count(":") > 2 else url.replace("@", ":none@"))  # it wants a password
pipeline = dlt.pipeline("copy", destination=database, dataset_name="bench_dlt", pipelines_dir="dlt")
pipeline.run(rows, write_disposition="replace", loader_file_format=form)
"""


def sql(*statements):
    with psycopg.connect(URL, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


@contextmanager
def schema():
    dropped = "DROP SCHEMA IF EXISTS bench, bench_dlt, bench_dlt_staging CASCADE"
    sql(dropped, "CREATE SCHEMA bench")
    try:
        yield
    finally:
        sql(dropped)


def orders(first, count):
    """20 columns. An order comes every second."""
    columns = "n AS id, (ARRAY['north', 'south', 'east'])[1 + n % 3] AS store, (1 + 5 * random())::int AS quantity"
    stamp = "timestamp '2020-01-01' + n * interval '1 second' AS updated_at"
    return f"SELECT {columns}, {MEASURES}, {stamp} FROM generate_series({first}, {first + count - 1}) n"


def create(table, count):
    sql(f"CREATE TABLE bench.{table} AS {orders(1, count)}", f"ALTER TABLE bench.{table} ADD PRIMARY KEY (id)")
    sql(f"CREATE INDEX ON bench.{table} (updated_at)", f"VACUUM ANALYZE bench.{table}")


def copying(folder):
    with schema():
        create("orders", 1_000_000)
        peers, quiet = {}, {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(folder)}
        for backend, form in (("pyarrow", "csv"), ("connectorx", "csv"), ("connectorx", "parquet")):
            peers[f"dlt, {backend} to {form}"] = measured(
                "-c", DLT, URL, backend, form, cwd=folder, env=quiet, python=os.environ.get("DLT_PYTHON")
            )[0]
            sql("DROP SCHEMA bench_dlt CASCADE")
        command = "clean", URL, "--table", "bench.orders", "--out", URL
        sluicegate("clean", URL, "--query", "SELECT * FROM bench.orders LIMIT 50000", "--name", "warm", cwd=folder)
        for name, more in (("cleaned", ()), ("gated", ("--method", "none"))):
            seconds, memory, _ = sluicegate(*command, *more, "--name", name, "--out-table", f"bench.{name}", cwd=folder)
            ratio_line(f"1M x 20 {name}, from the command line, {memory:.2f} GB", seconds, peers, "2x")
        with flow_runner(Workspace.at(folder / "workspace")) as run_flow:
            for name in ("warm", "flow"):
                start, options = time.perf_counter(), {"out": URL, "out_table": f"bench.{name}", "name": name}
                run_flow(
                    CleanConfig(source=URL, read={"table": "bench.orders"}, workspace=folder / "workspace", **options)
                )
            ratio_line("1M x 20 cleaned, as a flow on a running server", time.perf_counter() - start, peers, "2x")


def nights(folder):
    """Each night also ships 200 old orders, from all over the table. The two pipelines take turns."""
    with schema(), flow_runner(Workspace.at(folder / "workspace")) as run_flow:
        for load in ("mirror", "accumulate"):
            configs, seconds = {}, {}
            for past in (NIGHT_ROWS, 2_000_000):
                create(name := f"{load}_{past}", past)
                options = {
                    "out": URL,
                    "out_table": f"bench.{name}_clean",
                    "load": load,
                    "key": "id",
                    "cursor": "updated_at",
                }
                configs[past] = CleanConfig(
                    source=URL, read={"table": f"bench.{name}"}, workspace=folder / "workspace", **options
                )
                run_flow(configs[past])
                sql(f"VACUUM ANALYZE bench.{name}_clean")
            for night in range(TIMED_NIGHTS):
                for past, config in configs.items():
                    first, table = past + night * NIGHT_ROWS + 1, config.read.table
                    sql(
                        f"INSERT INTO {table} {orders(first, NIGHT_ROWS)}",
                        f"UPDATE {table} SET store = 'north', updated_at = timestamp '2020-01-01' + interval "
                        f"'{first} s' "
                        f"WHERE id IN (SELECT generate_series({night + 1}, {past}, {past // 200}))",
                    )
                    start, result = time.perf_counter(), run_flow(config)
                    seconds.setdefault(past, []).append(time.perf_counter() - start)
                    assert result.status == "ok", result.message
            few, many = map(median, seconds.values())
            print(
                f"20,000 x 20 new rows, {load}: {few:.2f} s after 20,000 and {many:.2f} s after 2M = "
                f"{many / few:.2f}x (target 1.3x)",
                flush=True,
            )


def streaming(folder):
    with schema():
        create("orders", 6_000_000)
        seconds, memory, _ = sluicegate(
            "clean", URL, "--table", "bench.orders", "--out", URL, "--out-table", "bench.clean", cwd=folder
        )
        print(f"6M x 20: {seconds:.0f} s, {memory:.2f} GB")


if __name__ == "__main__":
    run_parts(copying, nights, streaming)
