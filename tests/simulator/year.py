"""Weekly monitoring and retraining for one business, with a person who decides or with nobody, against the truth.

A week is healthy if nothing happened in it that a person should hear of, and no spoilt row has come since the live
model learned. A person who is called mends what is spoilt, and approves what is not.
"""

import os
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd
from sluicegate.core.config.events import NOTIFIED_BY_DEFAULT
from sluicegate.core.config.pipelines import CONFIGS
from sluicegate.storage.workspace import Workspace

from . import harness
from .businesses import BUSINESSES, FIRST, START, WEEK, Fleet


def play(name, seed, weeks, has_person, say=lambda *_: None, **options):
    """Returns counts. Call it within `harness.without_a_server`."""
    kind, usual = BUSINESSES[name]
    with tempfile.TemporaryDirectory() as folder:
        year = Year(kind(seed, weeks, **usual | options), Path(folder), has_person, say)
        for now in range(FIRST - 1, FIRST + weeks):
            year.play_week(now)
        year.count_incidents(FIRST + weeks)
    return year.tally


class Year:
    def __init__(self, business, folder, has_person, say):
        self.business, self.folder, self.has_person, self.say = business, folder, has_person, say
        self.pipeline, self.tally, self.learned_to = Workspace.at(folder / "workspace").pipeline("model"), Counter(), 0

    def run(self, flow, rows, **options):
        rows.to_parquet(source := self.folder / f"{flow}.parquet")
        os.utime(source, (source.stat().st_mtime - 5,) * 2)
        where = {"source": str(source), "workspace": str(self.folder / "workspace"), "name": "model"}
        return harness.run_flow(CONFIGS[flow](**where, **options))

    def play_week(self, now):
        business, before, results = self.business, self.pipeline.live_card(), []
        if before:
            results.append(self.run("monitor", business.export(now, since=now), retrain=False))
        results.append(result := self.run(business.flow, business.export(now), **business.options))
        calls = {event for each in results for event in each.alerts} & {*NOTIFIED_BY_DEFAULT}
        spoilt = [week for week in business.faults if self.learned_to < week <= now and business.fault_in(week, now)]
        is_healthy = not spoilt and not (isinstance(business, Fleet) and business.is_eventful(now))
        counts = Counter(weeks=1, healthy=is_healthy, disturbed=is_healthy and bool(calls))
        counts["not promoted"] = result.status != "ok"
        if before and result.version:
            ours, theirs = (
                business.worth(self.pipeline.load_model(v), now + 1) for v in (result.version, before.version)
            )
            counts.update(
                {"worse": ours < 0.9 * theirs, "worse went live": ours < 0.9 * theirs and result.status == "ok"}
            )
        if result.status == "ok":
            self.learned_to = now
            for metric, value in business.realised(self.pipeline.load_model(), now + 1).items():
                if interval := result.intervals.get(metric):
                    counts.update(claims=1, held=interval[0] <= value <= interval[1])
                    self.say(now, "missed", metric, interval, value) if not interval[0] <= value <= interval[
                        1
                    ] else None
        if calls or spoilt or counts["worse"]:
            self.say(
                now, dict(+counts), [business.faults[week] for week in spoilt], calls, *(r.message for r in results)
            )
        self.tally += counts
        if self.has_person and calls:
            self.decide(now, spoilt)

    def decide(self, now, spoilt):
        self.business.mended |= {week for week in spoilt if self.business.faults[week] != "late"}
        status = self.pipeline.status()
        if status["waiting_version"] and spoilt:
            self.pipeline.decide.dismiss()
        elif status["waiting_version"]:
            self.pipeline.decide.promote(status["waiting_version"])
            self.learned_to = now
        for block in (block for block in status["open_blocks"] if block["rows"]):
            action = (
                "reject" if spoilt or (self.business.__class__ is Fleet and self.business.incidents(now)) else "accept"
            )
            self.pipeline.decide.carry_out(self.pipeline.propose(action, block["flow"], block["id"]))
        if undecided := [each for each in self.pipeline.episodes() if each.verdict == "open"]:
            self.pipeline.decide.mark_episodes(
                {each.id: "real" if self.is_real(each) else "normal" for each in undecided}
            )

    def is_real(self, episode):
        start, end = (pd.Timestamp(time, unit="s") for time in (episode.start, episode.end))
        rows = pd.concat(map(self.business.week, range((start - START) // WEEK, (end - START) // WEEK + 1)))
        return rows["incident"][(rows["host"] == episode.entity) & rows["time"].between(start, end)].any()

    def count_incidents(self, weeks):
        if not isinstance(business := self.business, Fleet):
            return
        episodes = [each for each in self.pipeline.episodes() if each.start >= (START + FIRST * WEEK).timestamp()]
        for week in range(FIRST, weeks):
            for host, rows in business.week(week).query("incident == 1").groupby("host"):
                first, last = rows["time"].min().timestamp(), rows["time"].max().timestamp()
                own = sum(each.entity == host and each.start <= last and each.end >= first for each in episodes)
                self.tally.update(incidents=1, found=own > 0, split=own > 1)
        deployed = (START + business.turn * WEEK).timestamp()
        others = [each for each in episodes if not self.is_real(each)]
        lasting = [each for each in others if each.entity == "web-1" and abs(each.start - deployed) < 86_400]
        self.tally.update(
            {"false episodes": len(others) - len(lasting), "new normals": sum(e.persists for e in episodes)}
        )
