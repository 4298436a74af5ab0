"""Start each run of the deployments as soon as it is due, in a process of its own, and stop one that is cancelled."""

import asyncio
import signal
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import UUID

import httpx
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.responses import SetStateStatus
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed, Pending

from .warm import start_job

RUNS_AT_ONCE = 2
# It looks this often when nothing wakes it. A run that is told to stop has so long to do so.
POLL_SECONDS, GRACE_SECONDS = 1, 30
LOST = "Its process ended before the run did. It may have run out of memory."


@dataclass
class Job:
    deployment: UUID | None
    line: socket.socket
    # Why it was told to stop.
    stopped: str = ""

    def stop(self, why: str) -> None:
        if not self.stopped:
            self.stopped = why
            with suppress(OSError):
                self.line.send(bytes([signal.SIGINT]))
            asyncio.get_running_loop().call_later(GRACE_SECONDS, self.kill)

    def kill(self) -> None:
        with suppress(OSError):
            self.line.shutdown(socket.SHUT_WR)


@dataclass
class DeploymentRunner:
    client: PrefectClient
    # Each deployment's flow, and whether it may have several runs at once.
    flows: Mapping[UUID, tuple[str, bool]]
    warm: str
    woken: asyncio.Event = field(default_factory=asyncio.Event)
    jobs: dict[UUID, Job] = field(default_factory=dict)
    watchers: set[asyncio.Task[None]] = field(default_factory=set)

    async def serve(self) -> None:
        while True:
            self.woken.clear()
            with suppress(httpx.HTTPError, ObjectNotFound):  # the next look tries again
                await self._stop_cancelled()
                await self._start_due()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.woken.wait(), POLL_SECONDS)

    async def stop_all(self) -> None:
        for job in self.jobs.values():
            job.stop("`sluicegate up` was stopped.")
        await asyncio.gather(*self.watchers)

    def kill_all(self) -> None:
        for job in self.jobs.values():
            job.kill()

    async def _stop_cancelled(self) -> None:
        wanted = {"id": {"any_": list(self.jobs)}, "state": {"type": {"any_": ["CANCELLING"]}}}
        for run in (
            await self.client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(wanted)) if self.jobs else ()
        ):
            if job := self.jobs.get(run.id):
                job.stop("It was cancelled.")

    async def _start_due(self) -> None:
        if len(self.jobs) >= RUNS_AT_ONCE:
            return
        due = await self.client.get_scheduled_flow_runs_for_deployments(
            list(self.flows), scheduled_before=datetime.now(UTC)
        )
        for run in due:
            flow, may_overlap = self.flows[run.deployment_id or UUID(int=0)]
            is_busy = not may_overlap and any(job.deployment == run.deployment_id for job in self.jobs.values())
            if len(self.jobs) >= RUNS_AT_ONCE or is_busy or run.id in self.jobs:
                continue
            if (await self.client.set_flow_run_state(run.id, Pending())).status == SetStateStatus.ACCEPT:
                self.jobs[run.id] = Job(run.deployment_id, start_job(self.warm, {"run": str(run.id), "flow": flow}))
                self.watchers.add(watcher := asyncio.create_task(self._watch(run.id)))
                watcher.add_done_callback(self.watchers.discard)

    async def _watch(self, run: UUID) -> None:
        """Wait for the process to end, and end the run if it did not."""
        with (job := self.jobs[run]).line as line, suppress(ConnectionError):
            line.setblocking(False)
            await asyncio.get_running_loop().sock_recv(line, 1)
        with suppress(httpx.HTTPError, ObjectNotFound):
            state = (await self.client.read_flow_run(run)).state
            if not (state and state.is_final()) or (job.stopped and state.is_crashed()):
                ending = Cancelled(message=job.stopped) if job.stopped else Crashed(message=LOST)
                await self.client.set_flow_run_state(run, ending, force=True)
        del self.jobs[run]
        self.woken.set()
