"""Process-wide settings, such as warning filters, that several threads may need at once."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from threading import Lock


class SharedSetting:
    """A reference-counted context manager: the first thread to enter applies it, and the last to leave undoes it."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting, self._held, self._lock, self._users = setting, ExitStack(), Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._held.enter_context(self._setting())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._held.close()


no_warnings = SharedSetting(lambda: warnings.catch_warnings(action="ignore"))
