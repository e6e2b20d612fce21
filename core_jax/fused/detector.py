"""Running the shape network on a window around one object, from its memory of that object."""

from __future__ import annotations

import bisect
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cachetools
import cv2
import numpy as np

from core_jax.contracts.span import Anchor, Frames, Span
from core_jax.fused.grid import FAR_OUTSIDE, window_around
from core_jax.fused.locate import Silhouette
from core_jax.image.outline import Outline
from core_jax.image.window import Box, Patch, Size, bounds, sample
from core_jax.shape import Encoding, Memory, Network, Prediction

MARGIN = 0.17
"""Free space on each side of the object in the network's window, as a share of its mean side."""
LEAST_WINDOW = 128
"""Pixels. Enlarging less of the frame than this shows the network nothing but blur."""
ROOMY_WINDOW = 384
ROOMY_SIDES = 3.5
"""With no colour to tell things apart, a window widens toward that size, up to this many object sides."""
COLOURLESS = 3.0
"""A picture has no colour if its channels differ, on average, by under this many levels."""
EXPECTATION = 0.5
"""What a candidate gains in expected overlap if the box around it is the expected one."""
MOST_GROWTHS = 2
MOST_ZOOM, CALM_ZOOM = 2.5, 1.75
"""The network needs no more than this many pixels to one of the frame's, and fewer where nothing happens."""
MOST_REDUCTION = 1.5
ENCODING_BYTES = 64 * 2**20
ANCHOR_BYTES = 256 * 2**20

Barred = Callable[["Detection"], np.ndarray]
"""Gives the bool cells of a detection's grid that belong to something else."""


class PlacedMemory(NamedTuple):
    """A memory, and where the object was in its window: (2,) float32, as shares of height and width."""

    memory: Memory
    place: np.ndarray


class MemoryBank(NamedTuple):
    """The memories to read: of marked frames, and of recent ones with the nearest first."""

    anchors: Sequence[PlacedMemory]
    recent: Sequence[PlacedMemory] = ()


class Detection(NamedTuple):
    """What the network says of an object on one frame.

    `logits` are positive on the object, and `box` is around those; it has no area if the object is not in
    view. `quality` is the overlap with the truth that the network expects, and `presence` its logit that the
    object is in view. `pointer` is its (256,) summary of the object, and `side` that of the picture that it
    was given; a detection that comes from a mark has neither.
    """

    frame: int
    logits: Patch
    box: Box
    quality: float
    presence: float
    pointer: np.ndarray = np.zeros(0, np.float32)
    side: int = 0

    @classmethod
    def nothing(cls, frame: int, presence: float = -10.0) -> Detection:
        nowhere = Box(0, 0, 0, 0)
        return cls(frame, Patch(nowhere, np.zeros((0, 0), np.float32)), nowhere, 0.0, presence)

    @classmethod
    def of(cls, frame: int, window: Box, prediction: Prediction, candidate: int) -> Detection:
        """One of the network's candidates, whatever it thinks of the object's presence."""
        logits = prediction.logits[candidate]
        box = bounds(logits > 0).placed_in(window, logits.shape)
        quality, pointer = float(prediction.ious[candidate]), prediction.pointers[candidate]
        return cls(
            frame, Patch(window, logits), box, quality, float(prediction.presence), pointer, 4 * len(logits)
        )

    @property
    def silhouette(self) -> Silhouette:
        return Silhouette(self.logits, self.box)

    @property
    def found(self) -> bool:
        return self.box.area > 0

    @property
    def area(self) -> float:
        """In frame pixels."""
        return float(np.mean(self.logits.values > 0)) * self.logits.box.area if self.found else 0.0

    @property
    def core(self) -> Box:
        """The box around the largest piece, less its fringes."""
        window, logits = self.logits
        solid = cv2.morphologyEx((logits > 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
        count, pieces = cv2.connectedComponents(solid)
        if count == 1:
            return self.box
        return bounds(pieces == np.bincount(pieces[solid > 0].astype(int)).argmax()).placed_in(
            window, logits.shape
        )

    def logits_in(self, window: Box, size: Size) -> np.ndarray:
        """The logits on a grid laid over any window."""
        # A repeated rim keeps the logits whole up to the edge of the network's window.
        box, logits = self.logits
        rimmed = Box(-1, -1, logits.shape[0] + 2, logits.shape[1] + 2).placed_in(box, logits.shape)
        return Patch(rimmed, np.pad(logits, 1, mode="edge")).resample(window, size, outside=FAR_OUTSIDE)

    def without(self, barred: np.ndarray) -> Detection:
        """Less some bool pixels of the logits' own grid."""
        window, logits = self.logits.box, np.where(barred, np.float32(FAR_OUTSIDE), self.logits.values)
        box = bounds(logits > 0).placed_in(window, logits.shape)
        return self._replace(logits=Patch(window, logits), box=box)


class Detector:
    """The network on one clip. Encodings are kept, so objects and clicks in the same window share one.

    A window is resampled to the least of the rising `sides` that shows all its detail, or else to the last.
    One that would then lose much is resampled to `largest`, if that is given.
    """

    def __init__(
        self, frames: Frames, network: Network, sides: Sequence[int], slots: int, largest: int = 0
    ) -> None:
        self.frames = frames
        self.network = network
        self.sides, self.largest = sides, largest
        self.size = sides[-1], sides[-1]
        self.mask_size = sides[-1] // 4, sides[-1] // 4
        self.slots = slots
        self.blank = PlacedMemory(Memory.blank((sides[0], sides[0])), np.full(2, 0.5, np.float32))
        self._lock = threading.Condition()
        self._encodings = cachetools.LRUCache[tuple, Encoding](
            ENCODING_BYTES, getsizeof=lambda encoding: sum(part.nbytes for part in encoding)
        )
        self._anchors = cachetools.LRUCache[tuple, PlacedMemory](
            ANCHOR_BYTES, getsizeof=lambda placed: placed.memory.features.nbytes
        )

    def side(self, window: Box, zoom: float = MOST_ZOOM) -> int:
        if self.largest and window.area**0.5 > MOST_REDUCTION * self.sides[-1]:
            return self.largest
        return self.sides[min(bisect.bisect_left(self.sides, zoom * window.area**0.5), len(self.sides) - 1)]

    def encode(self, frame: int, window: Box, side: int = 0) -> Encoding:
        """A window's features, at the `side` that suits it unless one is given."""
        return self._encoded(frame, window, side or self.side(window))

    @cachetools.cachedmethod(lambda self: self._encodings, condition=lambda self: self._lock)
    def _encoded(self, frame: int, window: Box, side: int) -> Encoding:
        return self.network.encode(sample(self.frames(frame), window, (side, side)))

    def window(self, box: Box, frame: int, margin: float = MARGIN) -> Box:
        """The window for an object expected in `box`, inside the frame.

        One that is larger than its object needs lies on a lattice, where neighbours share it.
        """
        picture, least = self.frames(frame), LEAST_WINDOW
        if np.ptp(picture[:: len(picture) // 16 + 1, ::16], axis=2).mean() < COLOURLESS:
            least = max(least, min(ROOMY_WINDOW, 64 * round(ROOMY_SIDES * box.area**0.5 / 64)))
        needed, window = window_around(box, margin, 0), window_around(box, margin, least)
        starts, sides = [], []
        limits = picture.shape[:2]
        for centre, need, side, limit in zip(box.centre, needed[2:], window[2:], limits, strict=True):
            pitch = 2 ** math.floor(math.log2(max(side - need, 1)))
            sides.append(min(math.ceil(side), limit))
            starts.append(min(max(round(centre / pitch) * pitch - sides[-1] // 2, 0), limit - sides[-1]))
        return Box(*starts, *sides)

    def whole(self, frame: int) -> Box:
        return Box(0, 0, *self.frames(frame).shape[:2])

    @cachetools.cachedmethod(
        lambda self: self._anchors,
        key=lambda _, anchor: (anchor.frame, anchor.outline.key),
        condition=lambda self: self._lock,
    )
    def marked(self, anchor: Anchor) -> PlacedMemory:
        """The memory of a settled shape."""
        box = anchor.outline.box
        window = self.window(box, anchor.frame)
        encoding = self.encode(anchor.frame, window)
        distance = anchor.outline.distance(window, encoding.size)
        mask = (distance > 0) | (distance == distance.max())
        memory = self.network.remember(encoding, mask)
        return PlacedMemory(memory, _place(box, window))

    def remembered(self, detection: Detection) -> PlacedMemory:
        """The memory of a detection; a blank one if it found nothing."""
        if not detection.found:
            return self.blank
        window = detection.logits.box
        encoding = self.encode(detection.frame, window, detection.side)
        probability = (1 + np.tanh(np.maximum(detection.logits.resample(window, encoding.size), -15) / 2)) / 2
        memory = self.network.remember(encoding, probability, detection.pointer)
        return PlacedMemory(memory, _place(detection.box, window))

    def anchors(self, span: Span) -> list[PlacedMemory]:
        """The memories of a span's marks, leaving at least one slot for a recent frame."""
        return [self.marked(anchor) for anchor in span.models[: self.slots - 1]]

    def at_anchor(self, anchor: Anchor) -> Detection:
        window = self.window(anchor.outline.box, anchor.frame)
        logits = Patch(window, as_logits(anchor.outline, window, self.size))
        return Detection(anchor.frame, logits, anchor.outline.box, 1.0, 10.0)

    def recalled(self, encoding: Encoding, window: Box, expected: Box | None, bank: MemoryBank) -> Encoding:
        """A window's encoding, conditioned on memories that are slid to where the object is `expected`."""
        placed = [*bank.anchors, *bank.recent][: self.slots]
        placed += [self.blank] * (self.slots - len(placed))
        ages = [0] * len(bank.anchors) + list(range(1, self.slots - len(bank.anchors) + 1))
        memories = [p.memory if expected is None else _slid(p, _place(expected, window)) for p in placed]
        return self.network.recall(encoding, memories, ages)

    def detect(
        self,
        frame: int,
        window: Box,
        expected: Box | None,
        bank: MemoryBank,
        barred: Barred | None = None,
        *,
        encoding: Encoding | None = None,
    ) -> Detection:
        """The object in one window. Of the network's candidates, one that lies as `expected` is preferred.

        An `encoding` stands in for the window's own.
        """
        encoding = encoding or self.encode(frame, window)
        prediction = self.network.decode(self.recalled(encoding, window, expected, bank))
        if prediction.presence <= 0:
            return Detection.nothing(frame, float(prediction.presence))
        candidates = [Detection.of(frame, window, prediction, i) for i in range(1, len(prediction.ious))]
        best = max(
            candidates, key=lambda c: c.quality + (EXPECTATION * c.box.overlap(expected) if expected else 0)
        )
        if barred is not None:
            best = best.without(barred(best))
        return best if best.found else Detection.nothing(frame, 0.0)

    def boxed(self, frame: int, window: Box, box: Box, side: int = 0) -> Detection:
        """The thing that fills a box, found with no memory."""
        encoding = self.encode(frame, window, side)
        prediction = self.network.decode(encoding, box=box.seen_from(window, encoding.size))
        return Detection.of(frame, window, prediction, int(prediction.choice))

    def look(
        self, frame: int, expected: Box, bank: MemoryBank, barred: Barred | None = None, *, calm: bool = False
    ) -> Detection:
        """Find the object near `expected`, growing the window while the mask meets its edge."""
        window = self.window(expected, frame)
        for growths in range(MOST_GROWTHS + 1):
            encoding = self.encode(frame, window, self.side(window, CALM_ZOOM if calm else MOST_ZOOM))
            detection = self.detect(frame, window, expected, bank, barred, encoding=encoding)
            if growths == MOST_GROWTHS or not (cut_off := self.spill(detection.box, window, frame)):
                break
            window = self.window(cut_off, frame)
        return detection

    def spill(self, box: Box, window: Box, frame: int) -> Box | None:
        """`box` extended past each side of the window that it meets and the frame goes on from, if any."""
        whole, reach = self.whole(frame), 0.25 * box.area**0.5
        top, left = (reach * (box[axis] <= window[axis] + 1 and window[axis] > 0) for axis in (0, 1))
        bottom = reach * (box.bottom >= window.bottom - 1 and window.bottom < whole.bottom)
        right = reach * (box.right >= window.right - 1 and window.right < whole.right)
        if not top + left + bottom + right:
            return None
        return Box(box.top - top, box.left - left, box.height + top + bottom, box.width + left + right)


def as_logits(outline: Outline, window: Box, size: Size) -> np.ndarray:
    """A settled shape as the network would draw it, but at full size."""
    return np.clip(outline.distance(window, size) * 2 * size[0] / window.area**0.5, -12, 12)


def _place(box: Box, window: Box) -> np.ndarray:
    return ((np.array(box.centre) - window[:2]) / window[2:]).astype(np.float32)


def _slid(placed: PlacedMemory, place: np.ndarray) -> Memory:
    """The network expects an object near its last place in the window, so memories move with the window."""
    features: Any = placed.memory.features
    shift = np.rint((place - placed.place) * features.shape[:2]).astype(np.int32)
    return placed.memory._replace(features=features.__array_namespace__().roll(features, shift, (0, 1)))
