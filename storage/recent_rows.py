"""The last readings that `monitor` saw, which its next run scores against. They are kept with the run."""

import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..core.anomaly.series.readings import SeriesRows
from ..core.stored.form import flatten, restore
from .runs import RECENT, RunStore


def write_recent(folder: Path, readings: SeriesRows) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    form = json.dumps(flatten(readings, arrays := [])).encode()
    np.savez_compressed(folder / RECENT, *arrays, np.frombuffer(form, np.uint8))


def read_recent(runs: RunStore) -> SeriesRows | None:
    """Of the last run that has them whole."""
    for run in reversed(runs.names("monitor")):
        if content := runs.store.read(f"runs/{run}/{RECENT}"):
            with suppress(ValueError, zipfile.BadZipFile):
                *arrays, form = np.load(io.BytesIO(content), allow_pickle=False).values()
                return restore(json.loads(form.tobytes()), arrays)
    return None
