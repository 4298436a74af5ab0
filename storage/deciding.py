"""A person's decisions on one pipeline. Each goes into its journal, and leaves an event in its outbox.

Where one takes `seen`, that is the stamp of the state that the person was shown, and it is refused if that has moved.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError, counted, listed
from ..core.pipelines.result import EpisodeVerdict
from .folders import PipelineFolder
from .journal import (
    BlockRuling,
    Decision,
    EpisodeMarks,
    LiveMove,
    Moved,
    RowDecisions,
    check_stamp,
    entries,
    record,
    stamp_of,
)
from .outbox import DecisionEvent, post
from .registry import Registry
from .state import Pointer, State

if TYPE_CHECKING:
    from ..core.ledger.reviewing import Corrections, QuarantinedRows
    from .proposals import Proposal
    from .row_review import RowReview


@dataclass(frozen=True)
class Decider:
    pipeline: PipelineFolder
    # What the journal keeps with each decision: a person's own words, or the id of the one that it takes back.
    note: str = ""
    undoes: str | None = None

    def _done(self, decision: Decision, event: str, *flows: str, public: str = "", **details: Any) -> Decision:
        """The event has the `public` message, if the decision's own may quote a row."""
        own = {"note": self.note} | ({"undoes": self.undoes, "change": None} if self.undoes else {})
        decision = decision.model_copy(update=own)
        with suppress(InputError):  # the decision stands
            record(self.pipeline, decision)
            for flow in flows:
                post(
                    self.pipeline,
                    DecisionEvent(event=event, flow=flow, message=public or decision.message, details=details),
                )
        return decision

    def _made_live(self, flow: str, move: LiveMove, how: str = "by hand") -> Decision:
        version = move.after.version
        message = f"Version {version} of {self.pipeline.name} is live, {how}." if version else "No version is live."
        return self._done(Decision(message=message, flows=["monitor"], change=move), "promoted", flow, version=version)

    def promote(self, version: int, seen: str | None = None) -> Decision:
        """Make a version live, and the anchor."""
        return self._made_live("promote", Registry(self.pipeline).promote(version, seen))

    def roll_back(self, seen: str | None = None) -> Decision:
        """Go back to the last version that was live before and can be loaded."""
        return self._made_live("rollback", Registry(self.pipeline).roll_back(seen))

    def dismiss(self, seen: str | None = None) -> Decision:
        """Turn down the candidate that waits for approval."""
        move = Registry(self.pipeline).dismiss(seen)
        version = move.before and move.before.waiting
        message = f"Version {version} of {self.pipeline.name} waits no more, and is not live."
        return self._done(Decision(message=message, change=move), "dismissed", "dismiss", version=version)

    def choose_threshold(self, place: int, seen: str | None = None) -> Decision:
        from .thresholds import choose_threshold

        move = choose_threshold(Registry(self.pipeline), place, seen)
        return self._made_live("promote", move, "with the threshold that a person chose")

    def mark_episodes(self, verdicts: Mapping[int, EpisodeVerdict], seen: str | None = None) -> Decision:
        """By number. The next retraining learns from the normal ones."""
        name, before = self.pipeline.name, {}

        def marked(state: State) -> State:
            own = [each for each in state.episodes if each.id in verdicts]
            if unknown := verdicts.keys() - {each.id for each in own}:
                raise InputError(
                    f"{name} has no episode {listed(sorted(unknown), spell=str)}. "
                    f"`sluicegate episodes {name}` lists them."
                )
            check_stamp(seen, stamp_of(own), name)
            before.update({each.id: each.verdict for each in own})
            return state.with_(
                episodes=[
                    each.model_copy(update={"verdict": verdicts.get(each.id, each.verdict)}) for each in state.episodes
                ]
            )

        Pointer(self.pipeline).commit(marked)
        message = " ".join(f"Episode {number} of {name} is marked {verdict}." for number, verdict in verdicts.items())
        decision = Decision(
            message=message, flows=["retrain_anomaly"], change=EpisodeMarks(before=before, after=dict(verdicts))
        )
        return self._done(decision, "episode-marked", "mark_episode")

    def carry_out(self, proposal: Proposal) -> Decision:
        from .proposals import carry_out

        carry_out(self.pipeline, proposal)
        action, flows = proposal.action, list(proposal.changes)
        ruling = BlockRuling(kind=action, blocks=proposal.blocks) if action in ("accept", "reject") else None
        blocks = listed(filter(None, proposal.blocks.values()), spell=str)
        said = {"accept": "accepted", "reject": "rejected"}.get(action, "open again")
        message = f"Block {blocks} of {self.pipeline.name} is {said}." if blocks else proposal.message
        return self._done(
            Decision(message=message, flows=flows, awaits_run=True, change=ruling),
            proposal.event,
            *flows,
            public=proposal.message,
        )

    def mark_rows(self, review: RowReview, rows: QuarantinedRows, word: str, corrections: Corrections) -> Decision:
        """`word` is keep or drop."""
        from .row_review import save_decisions

        change = save_decisions(self.pipeline, review, rows.decided(word, corrections), corrections)
        columns = listed(dict.fromkeys(name for own in corrections.values() for name in own))
        which = rows.places[0] if len(rows) == 1 else counted(len(rows), "row")
        message = f"Marked {word}{f', with {columns} corrected' * bool(columns)}: {which} of {self.pipeline.name}."
        return self._done(
            Decision(message=message, flows=[review.flow], awaits_run=True, change=change), "rows-decided", review.flow
        )

    def undo(self, id: str) -> Decision:
        """Take a decision back, if what it changed is still as it left it."""
        journal = entries(self.pipeline)
        decision = next((each for each in journal if each.id == id), None)
        if not (decision and decision.change) or any(each.undoes == id for each in journal):
            raise InputError("That decision has been taken back already, or cannot be.")
        return Decider(self.pipeline, self.note, id)._take_back(decision)

    def _take_back(self, decision: Decision) -> Decision:
        pipeline, registry = self.pipeline, Registry(self.pipeline)
        match decision.change:
            case LiveMove(before=before, after=after) if before:
                for version in filter(None, (before.version, before.waiting)):
                    registry.load(version)
                move = registry.move(lambda _: before, stamp_of(after))
                waits = f", and version {before.waiting} waits again" * (before.waiting not in (None, after.waiting))
                return self._made_live("rollback", move, f"as before{waits}")
            case EpisodeMarks(before=before, after=after):
                own = [each for each in Pointer(pipeline).read().episodes if each.id in after]
                if {each.id: each.verdict for each in own} != after:
                    raise Moved(pipeline.name)
                return self.mark_episodes(before, stamp_of(own))
            case BlockRuling() as ruling:
                from .proposals import propose_reversal

                return self.carry_out(propose_reversal(pipeline, ruling))
            case RowDecisions() as rows:
                from .row_review import clear_decisions

                clear_decisions(pipeline, rows)
                return self._done(
                    Decision(message=f"Taken back: {decision.message}", flows=decision.flows, awaits_run=True),
                    "rows-decided",
                    *decision.flows,
                )
        raise InputError("No version was known to be live before that decision, so promote the one that you want.")
