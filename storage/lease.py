"""A lock in a bucket, where nothing frees it when its holder dies: it lasts only for as long as it is renewed."""

import json
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ..core.errors import InputError
from .buckets import Bucket, Version

LEASE_SECONDS, RENEWALS, POLL_SECONDS = 60.0, 6, 0.5


def _until(lease: Version | None) -> float:
    try:
        return float(json.loads(lease.content)["until"]) if lease else 0
    except ValueError, KeyError, TypeError:
        return 1


def _terms(until: float) -> bytes:
    return json.dumps({"until": until, "token": secrets.token_hex(8)}).encode()


@dataclass
class Lease:
    bucket: Bucket
    key: str
    # The lease as this process last wrote it, while it holds it.
    held: Version | None = None
    renewing: threading.Lock = field(default_factory=threading.Lock)

    def is_taken(self) -> bool:
        return _until(self.bucket.get(self.key)) > time.time()

    @contextmanager
    def taken(self, on_wait: Callable[[], object]) -> Iterator[bool]:
        """Yields whether the last holder's lease had run out."""
        self.held, was_abandoned = self._acquire(on_wait)
        (keeper := threading.Thread(target=self._keep, args=(done := threading.Event(),), daemon=True)).start()
        try:
            self._check_conditions()
            yield was_abandoned
        finally:
            done.set()
            keeper.join()
            held, self.held = self.held, None
            with suppress(InputError):  # it runs out by itself
                self.bucket.replace(self.key, held, _terms(0))

    def _acquire(self, on_wait: Callable[[], object]) -> tuple[Version, bool]:
        has_waited = False
        while True:
            if _until(last := self.bucket.get(self.key)) <= time.time():
                if held := self.bucket.replace(self.key, last, _terms(time.time() + LEASE_SECONDS)):
                    return held, _until(last) > 0
            elif not has_waited:
                on_wait()
                has_waited = True
            time.sleep(POLL_SECONDS)

    def _check_conditions(self) -> None:
        """Some servers that speak S3 ignore the condition of a write."""
        for never in (None, Version(b"", {"e_tag": f'"{"0" * 32}"', "version": "1"})):
            if written := self.bucket.replace(self.key, never, _terms(0)):
                self.held = written
                raise InputError(
                    f"{self.bucket.address} does not honour conditional writes, so two runs could both commit. "
                    "Upgrade its server, or choose another workspace."
                )

    def _keep(self, done: threading.Event) -> None:
        while not done.wait(LEASE_SECONDS / RENEWALS):
            with suppress(InputError):
                self.renew()

    def renew(self) -> None:
        with self.renewing:
            if not self.held:
                return
            if not (renewed := self.bucket.replace(self.key, self.held, _terms(time.time() + LEASE_SECONDS))):
                raise InputError(
                    f"This run was silent for over {LEASE_SECONDS:.0f} seconds, and another has taken over "
                    "the pipeline. "
                    "Nothing was changed."
                )
            self.held = renewed

    def check(self) -> None:
        """Before a write, which a run that has lost its lease must not make."""
        if self.held and _until(self.held) - time.time() < LEASE_SECONDS / 2:
            self.renew()
