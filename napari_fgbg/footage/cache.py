"""Recent frames, kept under a byte budget, with decoding ahead of whoever reads them."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from cachetools import LRUCache

from napari_fgbg.footage.source import Source

MOST_FRAMES = 96
"""Small frames stop here, short of the budget, so that a long clip takes no more memory than a short one."""
FEWEST_FRAMES = 3
AHEAD = 16
"""How far ahead to decode: past the longest jump that a tracker makes."""


class FrameCache:
    """Read-only frames of a source, each passed through `convert`. Safe to use from threads.

    A movie is decoded in blocks that end on the frame asked for, so a step backward usually
    finds its frame. A block is a third of the cache: one in use, one ahead, and room for another reader.
    """

    def __init__(self, source: Source, convert: Callable[[np.ndarray], np.ndarray], capacity: int) -> None:
        capacity = min(max(capacity, FEWEST_FRAMES), MOST_FRAMES)
        self._source, self._convert = source, convert
        self._block = capacity // 3 if source.sequential else 1
        self._ahead = min(AHEAD, capacity // 3)
        self._frames: LRUCache[int, np.ndarray] = LRUCache(capacity)
        self._visited: LRUCache[int, None] = LRUCache(3 * AHEAD)
        self._spare: deque[bytearray] = deque(maxlen=max(self._ahead, 1))
        self._decoding: set[int] = set()
        self._changed = threading.Condition()
        self._worker = ThreadPoolExecutor(1, "fgbg-decode")
        self._reading_ahead: Future[None] | None = None
        self._stop = threading.Event()

    def get(self, index: int) -> np.ndarray:
        frame = self._load(index)
        with self._changed:
            coming = [i for i in self._coming(index) if i not in self._frames]
            if coming and (self._reading_ahead is None or self._reading_ahead.done()):
                self._stop = threading.Event()
                self._reading_ahead = self._worker.submit(self._load_ahead, coming, self._stop)
        return frame

    def close(self) -> None:
        """Wait for the frame being read ahead, and forget all frames. The cache can be used again."""
        with self._changed:
            self._stop.set()
            self._visited.clear()
            worker, self._worker = self._worker, ThreadPoolExecutor(1, "fgbg-decode")
        worker.shutdown()
        with self._changed:
            self._frames.clear()
            self._spare.clear()

    def _coming(self, index: int) -> range:
        """The frames beyond `index`, if it extends a run of recent visits at either end."""
        near = [i for i in self._visited if 0 < abs(i - index) <= 2 * AHEAD]
        self._visited[index] = None
        if near and index > max(near):
            return range(index + 1, min(index + 1 + self._ahead, len(self._source.numbers)))
        if near and index < min(near):
            return range(index - 1, max(index - 1 - self._ahead, -1), -1)
        return range(0)

    def _load_ahead(self, indices: list[int], stop: threading.Event) -> None:
        # A bad frame is reported to whoever asks for it, when they do.
        with contextlib.suppress(Exception):
            for index in indices:
                if not stop.is_set():
                    self._load(index)

    def _kept(self, frame: np.ndarray) -> np.ndarray:
        """A frame in the memory of one that nobody uses any more.

        Frames are decoded by several threads, and the C allocator does not give one thread the memory that
        another has freed. Without this, a long clip takes ever more of it.
        """
        if self._source.in_memory:
            return np.ascontiguousarray(frame).view()
        try:
            memory = self._spare.pop()
        except IndexError:
            memory = bytearray(frame.nbytes)
        # Every view of the frame refers to this array, so it dies last.
        flat = np.frombuffer(memory, frame.dtype)
        weakref.finalize(flat, self._spare.append, memory)
        kept = flat.reshape(frame.shape)
        kept[...] = frame
        return kept

    def _load(self, index: int) -> np.ndarray:
        block = range(max(index + 1 - self._block, 0), index + 1)
        with self._changed:
            # Waiting for a decoder that is just short of this frame beats starting another from a keyframe.
            self._changed.wait_for(lambda: index in self._frames or self._decoding.isdisjoint(block))
            if index in self._frames:
                return self._frames[index]
            claimed = range(next(i for i in block if i not in self._frames), index + 1)
            self._decoding.update(claimed)
        try:
            for found, decoded in self._source.read(index, claimed.start):
                frame = self._kept(self._convert(decoded))
                frame.flags.writeable = False
                with self._changed:
                    self._frames[found] = frame
                    self._changed.notify_all()
            return frame
        finally:
            with self._changed:
                self._decoding.difference_update(claimed)
                self._changed.notify_all()
