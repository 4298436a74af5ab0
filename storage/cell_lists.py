"""The repairs that earlier runs listed, of which a person may approve some."""

from collections.abc import Sequence

from pydantic import TypeAdapter

from ..core.errors import InputError, listed
from ..core.tables.repair import Repair
from .runs import REPAIRS, RunStore

PROPOSED = TypeAdapter(list[Repair])


def with_approved(known: list[Repair], ids: Sequence[str], runs: RunStore) -> list[Repair]:
    """A later approval for the same cells replaces the earlier one."""
    wanted, found = set(ids) - {each.id for each in known}, []
    for run in reversed(runs.finished("clean") if wanted else ()):
        if wanted and (content := runs.store.read(f"runs/{run}/{REPAIRS}")):
            found += [each for each in PROPOSED.validate_json(content) if each.id in wanted]
            wanted -= {each.id for each in found}
    if wanted:
        raise InputError(
            f"No run that is kept lists the repair {listed(sorted(wanted))}. The ids are in its cells.csv."
        )
    return list({(each.column, each.value, each.where, each.equals): each for each in (*known, *found)}.values())
