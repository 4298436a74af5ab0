"""Model versions as JSON and plain arrays, and which one is live."""

import io
import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from pydantic import BaseModel, Field, ValidationError

from ..core.errors import InputError
from ..core.metrics.operating_point import OperatingPoint
from ..core.stored.migration import FORMAT, migrate_model
from .atomic import published
from .documents import NewerFormat, document, with_format
from .folders import PipelineFolder
from .journal import LiveMove, check_stamp, stamp_of
from .state import Live, Pointer, State

if TYPE_CHECKING:
    import pandas as pd

    from ..core.anomaly.series.model import FittedSeriesModel
    from ..core.metrics.comparison import ClaimedScore
    from ..core.pipelines.fitted_model import FittedModel
    from ..core.pipelines.recipes.base import Fitted
    from ..core.pipelines.stored_version import StoredVersion
    from ..core.recommend.model import FittedRecommender


class DamagedModel(InputError):
    @property
    def what(self) -> str:
        return self.args[0]

    def __str__(self) -> str:
        return ". ".join(self.args)


class UnreadableModel(InputError):
    """The version's files are whole, and hold something that this release does not know."""

    def __init__(self, name: str, version: int, reason: str) -> None:
        super().__init__(name, version, reason)
        self.reason = reason

    def __str__(self) -> str:
        name, version, reason = self.args
        return (
            f"Version {version} of {name} cannot be loaded, as {reason}. A later sluicegate may have written it. "
            f"Upgrade sluicegate, or run `sluicegate rollback {name}`."
        )


class Card(BaseModel):
    """What is known of a version without loading it."""

    version: int = 0
    kind: str
    method: str
    run: str
    created: str
    verdict: str
    rejected: bool = False
    metrics: dict[str, float | None]
    intervals: dict[str, tuple[float, float]] = {}
    # The rows behind those, in words.
    tested_on: str = "its test rows"
    # The name and value of its lead measure in its own test, and the standard error.
    own_score: tuple[str, float] | None
    own_error: float | None = None
    # How its source was read, and the options that it was trained with.
    reading: dict[str, Any]
    config: dict[str, Any]
    # The columns that it reads, as they were when it learned.
    reference: dict[str, Any]
    labels: dict[str, Any] | None = None
    settled: dict[str, str] = {}
    # What other thresholds would do; and if a person chose one, the options that later versions follow for it.
    thresholds: list[OperatingPoint] = []
    goal: dict[str, Any] = {}
    checksums: dict[str, int] = {}
    # The format that its files are in.
    written_in: int = Field(default=FORMAT, exclude=True)

    @property
    def options(self) -> dict[str, Any]:
        """As they stand, after a person's choice of threshold."""
        return self.config | self.goal

    @property
    def claimed(self) -> ClaimedScore | None:
        from ..core.metrics.comparison import ClaimedScore

        return ClaimedScore(*self.own_score, self.own_error) if self.own_score else None


@dataclass(frozen=True)
class StoredModel:
    """A version's card, and through it every method of its fitted model."""

    card: Card
    model: FittedModel

    @property
    def version(self) -> int:
        return self.card.version

    @property
    def looks_back(self) -> bool:
        """Whether a row's score depends on the rows before it."""
        return hasattr(self.model, "history")

    def score(self, data: pd.DataFrame, history: pd.DataFrame | None = None) -> pd.DataFrame:
        """The model's outputs for each row. A model of series takes earlier rows as `history`."""
        if history is None:
            return self.model.score(data)
        if not self.looks_back:
            raise InputError(f"Version {self.version} scores each row alone, so it takes no history.")
        return cast("FittedSeriesModel", self.model).score(data, history)

    def as_recommender(self, refusal: str) -> FittedRecommender:
        if self.card.kind != "recommender":
            raise InputError(refusal)
        return cast("FittedRecommender", self.model)

    def __repr__(self) -> str:
        return f"StoredModel({self.card.kind} version {self.version}: {self.card.method})"

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *dir(self.model)]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.model, name)


@dataclass(frozen=True)
class Registry:
    pipeline: PipelineFolder

    def live(self) -> Live:
        return self._known(Pointer(self.pipeline).read().live)

    def _known(self, live: Live | None) -> Live:
        if live is None:
            name = self.pipeline.name
            raise InputError(
                f"The file that named the live version of {name} was damaged. `sluicegate status {name}` lists the "
                f"versions; choose one with `sluicegate promote {name} VERSION`."
            )
        return live

    @property
    def next_version(self) -> int:
        return Pointer(self.pipeline).read().last_version + 1

    def versions(self) -> dict[int, str]:
        """Less one that a run has written and not committed."""
        last = self.next_version - 1
        return {version: folder for version, folder in self.pipeline.numbered("models").items() if version <= last}

    def _folder(self, version: int) -> str:
        if version not in (versions := self.versions()):
            raise InputError(
                f"{self.pipeline.name} has no version {version}. It has {', '.join(map(str, versions)) or 'none'}."
            )
        return versions[version]

    def _damaged(self, version: int, what: object) -> DamagedModel:
        name = self.pipeline.name
        return DamagedModel(
            f"Version {version} of {name} is damaged: {what}", f"Run `sluicegate rollback {name}`, or train it again."
        )

    def card(self, version: int) -> Card:
        name = f"{self._folder(version)}/card.json"
        path, content = self.pipeline.store.locate(name), self.pipeline.store.read(name)
        try:
            data, written_in = with_format(content, path)
            return Card.model_validate(data | {"written_in": written_in})
        except NewerFormat:
            raise
        except InputError, ValidationError:
            raise self._damaged(version, f"{path} cannot be read") from None

    def cards(self) -> list[Card]:
        """Of every version whose card can be read."""
        cards = []
        for version in self.versions():
            try:
                cards.append(self.card(version))
            except DamagedModel:
                continue
        return cards

    def settled(self) -> dict[str, str]:
        """What the live version chose, and its successors keep."""
        try:
            return self.card(version).settled if (version := self.live().version) else {}
        except DamagedModel:
            return {}

    def _restore(self, card: Card, part: str) -> Any:
        import numpy as np

        from ..core.stored.form import UnknownTag, restore

        contents, folder = {}, self.pipeline.store.within(self._folder(card.version))
        for name, checksum in card.checksums.items():
            if name.startswith(f"{part}/"):
                contents[name] = folder.read(name) or b""
                if zlib.crc32(contents[name]) != checksum:
                    raise self._damaged(card.version, f"{folder.locate(name)} is not as it was written")
        arrays = [
            np.load(io.BytesIO(contents[f"{part}/{index}.npy"]), allow_pickle=False)
            for index in range(len(contents) - 1)
        ]
        try:
            return restore(migrate_model(json.loads(contents[f"{part}/model.json"]), card.written_in), arrays)
        except UnknownTag as error:
            raise UnreadableModel(self.pipeline.name, card.version, str(error)) from None

    def live_card(self) -> Card:
        if (version := self.live().version) is None:
            raise InputError(
                f"{self.pipeline.name} has no live model. `sluicegate status {self.pipeline.name}` shows its runs."
            )
        return self.card(version)

    def load(self, version: int | None = None) -> StoredModel:
        card = self.card(version) if version else self.live_card()
        return StoredModel(card, self._restore(card, "final"))

    def live_model(self) -> FittedModel | None:
        """None if there is none that can be loaded."""
        with suppress(DamagedModel, UnreadableModel):
            return self.load().model if self.live().version else None
        return None

    def is_whole(self) -> bool:
        """Whether the live model, if there is one, can be loaded."""
        try:
            return self.live().version is None or bool(self.load())
        except InputError:
            return False

    def stored_version(self, version: int) -> StoredVersion:
        """Both of its fits, with what they learned from and what it claimed."""
        from ..core.pipelines.label_checks import LabelProfile
        from ..core.pipelines.stored_version import Claims, StoredVersion

        card = self.card(version)
        final, claims = self._restore(card, "final"), Claims(version, card.metrics, card.intervals)
        tested, learned, *known = self._restore(card, "tested")
        labels = LabelProfile.model_validate(card.labels) if card.labels else None
        return StoredVersion(tested or final, final, learned, claims, card.claimed, labels, *known, options=card.config)

    def add(self, fitted: Fitted[FittedModel], card: Card) -> int:
        """Write the next version. Nobody sees it until its run commits."""
        tested = None if fitted.tested is fitted.final else fitted.tested
        return self._write(
            card, final=fitted.final, tested=(tested, fitted.learned, fitted.learned_rows, fitted.refitted)
        )

    def add_with_threshold(self, card: Card) -> int:
        """Write the card's version again as the next, with the threshold that the card now calls its own."""
        final, (tested, *known) = self._restore(card, "final"), self._restore(card, "tested")
        threshold = next(each.threshold for each in card.thresholds if each.is_own)
        if tested:  # probabilities mean the same in both fits
            tested = tested.with_threshold(
                threshold + (card.kind != "predictor") * (tested.threshold - final.threshold)
            )
        return self._write(card, final=final.with_threshold(threshold), tested=(tested, *known))

    def _write(self, card: Card, **parts: object) -> int:
        import numpy as np

        from ..core.stored.form import flatten

        version, checksums, store = self.next_version, {}, self.pipeline.store
        store.delete(folder := f"models/{version:04d}")
        with published(store.local / folder) as draft:
            for part, value in parts.items():
                (draft / part).mkdir(parents=True)
                (draft / part / "model.json").write_text(json.dumps(flatten(value, arrays := [])), encoding="utf-8")
                for index, array in enumerate(arrays):
                    np.save(draft / part / f"{index}.npy", array, allow_pickle=False)
                checksums |= {
                    f"{part}/{file.name}": zlib.crc32(file.read_bytes()) for file in sorted((draft / part).iterdir())
                }
            card = card.model_copy(update={"version": version, "checksums": checksums})
            (draft / "card.json").write_bytes(document(card.model_dump(mode="json")))
        store.send(folder)
        return version

    def move(self, change: Callable[[Live | None], Live], seen: str | None = None, added: int = 0) -> LiveMove:
        """Change which versions are live and wait, unless they have moved since the stamp `seen` was taken."""
        moves = []

        def changed(state: State) -> State:
            check_stamp(seen, stamp_of(state.live), self.pipeline.name)
            moves.append(LiveMove(before=state.live, after=change(state.live)))
            return state.with_(live=moves[-1].after, last_version=added or state.last_version)

        Pointer(self.pipeline).commit(changed)
        return moves[-1]

    def promote(self, version: int, seen: str | None = None) -> LiveMove:
        self.load(version)
        return self.move(lambda live: (live or Live()).moved_to(version), seen)

    def dismiss(self, seen: str | None = None) -> LiveMove:
        def without(live: Live | None) -> Live:
            if not (live := self._known(live)).waiting:
                raise InputError(f"No version of {self.pipeline.name} waits for approval.")
            return live.model_copy(update={"waiting": None})

        return self.move(without, seen)

    def roll_back(self, seen: str | None = None) -> LiveMove:
        """Make the last whole version that was live before live again, and the anchor."""

        def back(live: Live | None) -> Live:
            earlier = [version for version in self._known(live).earlier if version in self.versions()]
            while earlier:
                with suppress(DamagedModel, UnreadableModel, NewerFormat):
                    version = self.load(earlier.pop()).version
                    return Live(version=version, anchor=version, earlier=earlier, waiting=self._known(live).waiting)
            raise InputError(f"{self.pipeline.name} has no earlier live version to go back to.")

        return self.move(back, seen)
