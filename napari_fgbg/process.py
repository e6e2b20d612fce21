"""What a command sets for its whole process, such as signal handlers and logging. Imports nothing heavy."""

from __future__ import annotations

import contextlib
import gc
import logging
import signal
from collections.abc import Iterator

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
"""Sent by job schedulers and `timeout`, by a terminal that closes, and by Ctrl-Break on Windows."""
LOGGERS = ("core_jax", "napari_fgbg")
NEW_OBJECTS = 50_000


def collect_rarely() -> None:
    """Importing JAX makes a great many objects, and looking them over as they come slows every start."""
    gc.set_threshold(NEW_OBJECTS)


@contextlib.contextmanager
def stoppable() -> Iterator[None]:
    """Take the first request to stop as Ctrl-C, so that the work is kept.

    Later ones are ignored, since a closing terminal sends two. So is one that was ignored, as by `nohup`.
    """
    stopping = False

    def stop(*_: object) -> None:
        nonlocal stopping
        if not stopping:
            stopping = True
            raise KeyboardInterrupt

    with contextlib.ExitStack() as restore:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                restore.callback(signal.signal, number, signal.signal(number, stop))
        yield


@contextlib.contextmanager
def logged(prefix: str = "") -> Iterator[None]:
    """Send all that the two packages log to standard error, with `prefix` before each line."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(prefix)s%(name)s: %(message)s", defaults={"prefix": prefix}))
    with contextlib.ExitStack() as restore:
        for logger in map(logging.getLogger, LOGGERS):
            restore.callback(logger.setLevel, logger.level)
            restore.callback(logger.removeHandler, handler)
            logger.setLevel(logging.DEBUG)
            logger.addHandler(handler)
        yield


def is_verbose() -> bool:
    return logging.getLogger(LOGGERS[0]).isEnabledFor(logging.DEBUG)
