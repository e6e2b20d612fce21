"""Rectangles of a frame, and moving pixels between a frame and a window onto it."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

Size = tuple[int, int]
"""Height and width, in pixels."""


class Box(NamedTuple):
    """A rectangle in frame pixels. Pixel (r, c) covers [r, r + 1) × [c, c + 1)."""

    top: float
    left: float
    height: float
    width: float

    @classmethod
    def around(cls, row: float, column: float, height: float, width: float) -> Box:
        return cls(row - height / 2, column - width / 2, height, width)

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def centre(self) -> tuple[float, float]:
        return self.top + self.height / 2, self.left + self.width / 2

    @property
    def area(self) -> float:
        return self.height * self.width

    @property
    def size(self) -> Size:
        """Height and width of a box with whole-pixel edges."""
        return int(self.height), int(self.width)

    def scaled(self, factor: float) -> Box:
        return Box.around(*self.centre, self.height * factor, self.width * factor)

    def padded(self, margin: float) -> Box:
        return Box(self.top - margin, self.left - margin, self.height + 2 * margin, self.width + 2 * margin)

    def shifted(self, rows: float, columns: float) -> Box:
        return Box(self.top + rows, self.left + columns, self.height, self.width)

    def whole(self) -> Box:
        """The smallest box with whole-pixel edges that holds this one."""
        top, left = math.floor(self.top), math.floor(self.left)
        return Box(top, left, math.ceil(self.bottom) - top, math.ceil(self.right) - left)

    def intersection(self, other: Box) -> Box:
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom, right = min(self.bottom, other.bottom), min(self.right, other.right)
        return Box(top, left, max(bottom - top, 0), max(right - left, 0))

    def union(self, other: Box) -> Box:
        top, left = min(self.top, other.top), min(self.left, other.left)
        return Box(top, left, max(self.bottom, other.bottom) - top, max(self.right, other.right) - left)

    def within(self, frame: tuple[int, ...]) -> Box:
        """The whole pixels of this box that lie in a frame of the given shape; perhaps none."""
        return self.whole().intersection(Box(0, 0, frame[0], frame[1]))

    def at_edge(self, frame: tuple[int, ...], margin: float = 2.0) -> bool:
        """Whether this box comes within a margin of the edge of a frame of the given shape."""
        return min(self.top, self.left, frame[0] - self.bottom, frame[1] - self.right) < margin

    def overlap(self, other: Box) -> float:
        """Intersection over union."""
        shared = self.intersection(other).area
        return shared / (self.area + other.area - shared) if shared else 0.0

    def seen_from(self, window: Box, size: tuple[int, ...]) -> Box:
        """This box in the pixels of a grid of the given size laid over `window`."""
        rows, columns = size[0] / window.height, size[1] / window.width
        top, left = (self.top - window.top) * rows, (self.left - window.left) * columns
        return Box(top, left, self.height * rows, self.width * columns)

    def placed_in(self, window: Box, size: tuple[int, ...]) -> Box:
        """The inverse of `seen_from`: this box of a grid laid over `window`, in frame pixels."""
        rows, columns = window.height / size[0], window.width / size[1]
        top, left = window.top + self.top * rows, window.left + self.left * columns
        return Box(top, left, self.height * rows, self.width * columns)

    def slices(self, origin: Box | None = None) -> tuple[slice, slice]:
        """Index this whole-pixel box in a frame, or in an array that covers `origin`."""
        top = int(self.top - (origin.top if origin else 0))
        left = int(self.left - (origin.left if origin else 0))
        return slice(top, top + int(self.height)), slice(left, left + int(self.width))


class Patch(NamedTuple):
    """An array of shape (h, w) or (h, w, channels), at any resolution, that covers `box`."""

    box: Box
    values: np.ndarray

    def resample(self, box: Box, size: Size, *, outside: float | None = None) -> np.ndarray:
        """The values seen through another window, as `sample` gives them."""
        return sample(self.values, box.seen_from(self.box, self.values.shape), size, outside=outside)


def sample(image: np.ndarray, box: Box, size: Size, *, outside: float | None = None) -> np.ndarray:
    """Resample `box` of an image to `size`, bilinearly and without aliasing.

    Parameters
    ----------
    image
        (H, W) or (H, W, channels); uint8, uint16 or float32. The result has the same type.
    outside
        The value beyond the image's edge. By default the edge is repeated.
    """
    step_y, step_x = box.height / size[0], box.width / size[1]
    top, left = box.top, box.left
    inner = box.padded(2 * max(step_y, step_x)).within(image.shape)
    if min(step_y, step_x) >= 2 and inner.area:
        # Bilinear taps skip pixels past a factor of two, so average them down first.
        factor_y, factor_x = min(int(step_y), inner.size[0]), min(int(step_x), inner.size[1])
        rows, columns = inner.size[0] // factor_y, inner.size[1] // factor_x
        inner = Box(inner.top, inner.left, rows * factor_y, columns * factor_x)
        image = cv2.resize(image[inner.slices()], (columns, rows), interpolation=cv2.INTER_AREA)
        top, left = (top - inner.top) / factor_y, (left - inner.left) / factor_x
        step_y, step_x = step_y / factor_y, step_x / factor_x
    to_source = np.array([[step_x, 0, left + (step_x - 1) / 2], [0, step_y, top + (step_y - 1) / 2]])
    return cv2.warpAffine(
        image,
        to_source,
        (size[1], size[0]),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT,
        borderValue=(outside or 0.0,) * 4,
    )


def extended(image: np.ndarray, known: Box, box: Box) -> np.ndarray:
    """An image of the whole-pixel box `known`, with its border repeated to cover a `box` around that."""
    rims = known.top - box.top, box.bottom - known.bottom, known.left - box.left, box.right - known.right
    top, bottom, left, right = map(int, rims)
    return cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_REPLICATE)


def coverage(frame: tuple[int, ...], box: Box, size: Size) -> np.ndarray:
    """(h, w) bool: which pixels of a window have their centre in a frame of the given shape."""
    rows = box.top + (np.arange(size[0]) + 0.5) * box.height / size[0]
    columns = box.left + (np.arange(size[1]) + 0.5) * box.width / size[1]
    return ((rows >= 0) & (rows < frame[0]))[:, None] & ((columns >= 0) & (columns < frame[1]))


def bounds(mask: np.ndarray) -> Box:
    """The tight box around the true pixels of an (H, W) bool array; of no area if there are none."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return Box(top, left, height, width)
