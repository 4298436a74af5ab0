"""Keep the Prefect database of a workspace from growing for ever.

Prefect's own vacuum runs only in a lasting server, and goes by age, which is no bound on a pipeline that runs often.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

KEPT_RUNS, EVENT_DAYS = 100, 7
# A run's name starts with its pipeline's, unless it ended before it got one.
PRUNE = f"""
PRAGMA foreign_keys = ON;
BEGIN IMMEDIATE;
CREATE TEMP TABLE spent AS SELECT id FROM (
    SELECT id, row_number() OVER (
        PARTITION BY flow_id, substr(name, 1, instr(name, ' ')) ORDER BY state_timestamp DESC
    ) AS age
    FROM flow_run WHERE state_type IN ('COMPLETED', 'FAILED', 'CRASHED', 'CANCELLED')
) WHERE age > {KEPT_RUNS};
CREATE TEMP TABLE old AS
    SELECT event_id AS id FROM event_resources WHERE resource_id IN (SELECT 'prefect.flow-run.' || id FROM spent)
    UNION SELECT id FROM events WHERE occurred < datetime('now', '-{EVENT_DAYS} days');
DELETE FROM event_resources WHERE event_id IN old;
DELETE FROM events WHERE id IN old;
DELETE FROM log WHERE flow_run_id IN spent;
DELETE FROM artifact_collection WHERE flow_run_id IN spent;
DELETE FROM artifact WHERE flow_run_id IN spent;
DELETE FROM flow_run WHERE id IN spent;
COMMIT;
"""


def prune(database: Path) -> None:
    """SQLite uses the freed pages again. If it is busy, the next time will do."""
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(database, timeout=5, autocommit=True)) as connection,
    ):
        connection.executescript(PRUNE)
