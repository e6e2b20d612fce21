"""The things that are found on one frame, as small masks."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.segmentation import relabel_sequential

from core_jax.image.outline import Outline
from core_jax.image.window import Box, Size, bounds


class Region(NamedTuple):
    """A bool `mask` over a tight `box` of the frame, and its centroid. `brightness` is above 0."""

    box: Box
    mask: np.ndarray
    row: float
    column: float
    area: int
    brightness: float = 1.0

    @classmethod
    def of(cls, mask: np.ndarray, top: float = 0, left: float = 0, brightness: float = 1.0) -> Region:
        """From a mask that is not empty, and starts at a pixel of the frame."""
        tight = bounds(mask)
        box, mask = tight.shifted(int(top), int(left)), mask[tight.slices()].copy()
        rows, columns = np.nonzero(mask)
        return cls(box, mask, box.top + rows.mean(), box.left + columns.mean(), len(rows), brightness)

    @classmethod
    def of_outline(cls, outline: Outline) -> Region:
        return cls.of(outline.steps > 0, outline.top, outline.left)

    def outline(self, frame: Size) -> Outline:
        return Outline.from_crop(self.mask, self.box, frame)

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.row, self.column])

    @property
    def radius(self) -> float:
        """Of a disc with the same area."""
        return math.sqrt(self.area / math.pi)

    @property
    def mass(self) -> float:
        return self.area * self.brightness

    def mask_in(self, box: Box) -> np.ndarray:
        mask, shared = np.zeros(box.size, bool), self.box.intersection(box)
        if shared.area:
            mask[shared.slices(box)] = self.mask[shared.slices(self.box)]
        return mask

    def shared(self, other: Region) -> int:
        """How many pixels are in both."""
        if not self.box.intersection(other.box).area:
            return 0
        return int(np.count_nonzero(self.mask & other.mask_in(self.box)))

    def overlap(self, other: Region) -> float:
        """Intersection over union."""
        shared = self.shared(other)
        return shared / (self.area + other.area - shared)

    def coincides(self, other: Region) -> bool:
        """Whether the two are one thing, or one is a piece of the other."""
        return self.shared(other) > 0.4 * min(self.area, other.area)

    def joined(self, other: Region) -> Region:
        box = self.box.union(other.box)
        return Region.of(self.mask_in(box) | other.mask_in(box), box.top, box.left, self.brightness)

    def touches_edge(self, frame: Size) -> bool:
        return self.box.at_edge(frame, 1)


def regions_of(labels: np.ndarray, values: np.ndarray | None = None) -> list[Region]:
    """One for each non-zero number of (H, W) labels. Its brightness is its mean of `values`."""
    if labels.max(initial=0) > labels.size:
        labels = relabel_sequential(labels)[0]
    regions = []
    for number, place in enumerate(ndimage.find_objects(labels), 1):
        if place is not None:
            mask = labels[place] == number
            brightness = 1.0 if values is None else max(float(values[place][mask].mean()), 1e-12)
            regions.append(Region.of(mask, place[0].start, place[1].start, brightness))
    return regions


def painted(regions: Iterable[tuple[int, Region]], frame: Size) -> np.ndarray:
    """(H, W) int32 labels, from regions with their numbers."""
    labels = np.zeros(frame, np.int32)
    for number, region in regions:
        labels[region.box.slices()][region.mask] = number
    return labels


def apart_from(regions: Iterable[Region], known: Sequence[Region]) -> list[Region]:
    """Those of the regions that are none of the known things."""
    return [region for region in regions if not any(map(region.coincides, known))]
