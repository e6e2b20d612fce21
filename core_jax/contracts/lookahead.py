"""Work that is begun on spare cores before it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

import cv2

T = TypeVar("T")


def cores() -> int:
    """How many this process may use. OpenCV heeds its affinity and its container's quota."""
    return cv2.getNumThreads()


class Lookahead:
    """At most one piece of work, under way on a pool. It must be pure, so that only its time changes."""

    def __init__(self, pool: Executor) -> None:
        self._pool = pool
        self._begun: tuple[object, Future[Any]] | None = None

    def begin(self, state: object, work: Callable[[], Any]) -> None:
        """Start on the work that follows from a state."""
        self._begun = state, self._pool.submit(work)

    def take(self, state: object, work: Callable[[], T]) -> T:
        """What the work gives. It is done here unless the pool has started on it for this state."""
        begun, self._begun = self._begun, None
        if begun is not None and not begun[1].cancel() and begun[0] is state:
            result: T = begun[1].result()
            return result
        return work()
