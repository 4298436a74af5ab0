"""A pipeline's contract for one flow: the file that people edit, every earlier state, and the last blocked batch."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from ..core.config.checking import validated
from ..core.errors import InputError, listed
from ..core.tables.table import Reading
from ..core.validation.contract import ColumnTerms, Contract, HeldBatch, History, Suite, Terms
from ..core.validation.findings import WRITTEN, Observation
from ..core.validation.learn import accept, blank_contract
from ..core.validation.profile import Profile
from .atomic import json_text, published, read_json, remove, write_text
from .documents import read_stored, stored_text, write_stored
from .folders import PipelineFolder, numbered

# Earlier states keep their terms for good, and their memory of rows only this long.
KEPT_MEMORIES = 3


def read_suite(path: str) -> Suite:
    return validated(Suite, read_json(Path(path).expanduser()), path)


def _write_rows(
    folder: Path, data: dict[str, Any], seen: np.ndarray, stray: np.ndarray, held: tuple[HeldBatch, ...]
) -> None:
    arrays = {"seen": seen, "stray": stray}
    for number, batch in enumerate(held):
        arrays |= {f"rows{number}": batch.rows, f"suspects{number}": batch.suspects}
    folder.mkdir(exist_ok=True)
    np.savez(folder / "rows.npz", allow_pickle=False, **arrays)
    data = data | {"held": [[batch.exact, batch.reason] for batch in held]}
    (folder / "memory.json").write_text(json.dumps(data), encoding="utf-8")


def _read_rows(folder: Path) -> tuple[dict[str, Any], np.ndarray, np.ndarray, tuple[HeldBatch, ...]]:
    data = read_json(folder / "memory.json")
    try:
        with np.load(folder / "rows.npz") as arrays:
            held = tuple(
                HeldBatch(arrays[f"rows{n}"], arrays[f"suspects{n}"], *rest) for n, rest in enumerate(data["held"])
            )
            return data, arrays["seen"], arrays["stray"], held
    except Exception as error:  # numpy, zipfile and zlib each have their own
        raise InputError(
            f"{folder} is damaged ({error}). Restore it, or delete {folder.parent.parent} to start a new contract."
        ) from None


@dataclass(frozen=True)
class ContractStore:
    pipeline: PipelineFolder
    flow: str

    @property
    def path(self) -> Path:
        return self.pipeline.folder / "contracts" / self.flow / "contract.json"

    @property
    def _states(self) -> Path:
        return self.path.with_name("history")

    @property
    def _blocked(self) -> Path:
        return self.path.with_name("blocked")

    @property
    def _waiting(self) -> Path:
        return self.path.with_name("new-columns.json")

    def load(self) -> Contract:
        """A blank contract if there is none yet."""
        return self._load(self.path) if self.path.exists() else blank_contract()

    def _load(self, path: Path) -> Contract:
        data = read_stored(path)
        version = data.pop("version", None)
        if not isinstance(version, int) or (state := numbered(self._states).get(version)) is None:
            raise InputError(f"{path}: its version is not in {self._states}. Put the number back as it was.")
        memory, *rows = _read_rows(state)
        return Contract(validated(Terms, data, str(path)), History.model_validate(memory["history"]), *rows)  # pyright: ignore[reportArgumentType]

    def save(self, contract: Contract, event: str, changes: list[str] | None = None) -> int:
        """The state is written first and `contract.json` last, so a kill leaves the old contract or the new."""
        version = max(numbered(self._states), default=0) + 1
        text = stored_text({"version": version} | contract.terms.model_dump(mode="json"))
        with published(self._states / f"{version:05d}") as draft:
            _write_rows(draft, {"history": contract.history.model_dump()}, contract.seen, contract.stray, contract.held)
            (draft / "contract.json").write_text(text, encoding="utf-8")
            entry = {"event": event, "time": datetime.now(UTC).isoformat(timespec="seconds"), "changes": changes or []}
            (draft / "event.json").write_text(json_text(entry), encoding="utf-8")
        write_text(self.path, text)
        spared = {*list(numbered(self._states))[-KEPT_MEMORIES:], self.before_last_accept()}
        for state in {path.parent for path in self._states.glob("[0-9]*/rows.npz")}:
            if int(state.name) not in spared:
                remove(state / "rows.npz")
                remove(state / "memory.json")
        return version

    def history(self, last: int | None = None) -> list[dict[str, Any]]:
        states = list(numbered(self._states).items())[-(last or 0) :]
        return [{"version": version} | read_json(state / "event.json") for version, state in states]

    def before_last_accept(self) -> int | None:
        marker = self.path.with_name("accepted.json")
        return read_stored(marker)["before"] if marker.exists() else None

    def note_block(self, observation: Observation, reading: Reading, reason: str) -> int:
        """Keep what `accept` needs. Returns how many runs in a row are now blocked."""
        earlier = self.blocked()
        streak = earlier["streak"] + 1 if earlier and earlier["after_batches"] == observation.after_batches else 1
        # With only held rows to blame, the batch that first brought them is still the one to accept.
        if earlier and observation.profile is None and all(check == "held" for check, _ in observation.faults):
            write_text(
                list(numbered(self._blocked).values())[-1] / "memory.json", json.dumps(earlier | {"streak": streak})
            )
            return streak
        data = {
            "profile": observation.profile and observation.profile.model_dump(),
            "columns": {name: terms.model_dump() for name, terms in observation.columns.items()},
            **{name: getattr(observation, name) for name in ("key", "faults", "after_batches")},
            **{"reading": reading.model_dump(), "reason": reason, "streak": streak},
        }
        older = numbered(self._blocked)
        with published(self._blocked / str(max(older, default=0) + 1)) as draft:
            _write_rows(draft, data, observation.seen, observation.stray, ())
        for folder in older.values():
            remove(folder)
        return streak

    def blocked(self) -> dict[str, Any] | None:
        states = list(numbered(self._blocked).values())
        return read_json(states[-1] / "memory.json") if states else None

    def clear_block(self) -> None:
        remove(self._blocked)

    def note_new_columns(self, columns: dict[str, ColumnTerms]) -> None:
        """Those of the last batch that passed. They block nothing, and wait for `accept` too."""
        if columns:
            write_stored(self._waiting, {"columns": {name: terms.model_dump() for name, terms in columns.items()}})
        else:
            remove(self._waiting)

    def has_proposal(self) -> bool:
        return bool(self.blocked()) or self._waiting.exists()

    def if_accepted(self) -> Contract:
        if not self.blocked():
            contract, waiting = self.load(), read_stored(self._waiting)["columns"]
            added = {name: ColumnTerms.model_validate(terms) for name, terms in waiting.items()}
            return contract.with_terms(columns=contract.terms.columns | added)
        data, seen, stray, _ = _read_rows(list(numbered(self._blocked).values())[-1])
        if data["faults"] and all(check in WRITTEN for check, _ in data["faults"]):
            raise InputError(
                "The batch breaks a rule that a person wrote, which accepting never moves. "
                f"Change the rule in {self.path}."
            )
        profile = data["profile"] and Profile.model_validate(data["profile"])
        columns = {name: ColumnTerms.model_validate(terms) for name, terms in data["columns"].items()}
        faults = tuple((check, tuple(names)) for check, names in data["faults"])
        observation = Observation(profile, columns, data["key"], seen, stray, (), faults, data["after_batches"])
        return accept(self.load().read_as(Reading.model_validate(data["reading"])), observation)

    def accept(self, contract: Contract, changes: list[str]) -> int:
        before = self.save(self.load(), "as it stood before an accept") if self.path.exists() else 0
        write_stored(self.path.with_name("accepted.json"), {"before": before})
        version = self.save(contract, "accepted", changes)
        self.clear_block()
        self.note_new_columns({})
        return version

    def undo(self) -> int:
        """Go back to the contract from before the last accept."""
        before = self.before_last_accept()
        earlier = self._load(numbered(self._states)[before] / "contract.json") if before else blank_contract()
        version = self.save(earlier, "accept undone")
        remove(self.path.with_name("accepted.json"))
        return version


def stores_of(pipeline: PipelineFolder, flow: str | None = None) -> list[ContractStore]:
    flows = sorted(folder.name for folder in pipeline.folder.glob("contracts/*") if folder.is_dir())
    if not (chosen := [each for each in flows if flow in (None, each, each.removeprefix("retrain_"))]):
        raise InputError(f"{pipeline.name} has no contract for that flow. It has {listed(flows) or 'none'}.")
    return [ContractStore(pipeline, each) for each in chosen]
