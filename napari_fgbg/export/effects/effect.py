"""What each effect provides to a render, and what several of them share."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import cast

import numpy as np

from core_jax import Box, Outline
from napari_fgbg.export.colour import finite
from napari_fgbg.export.effects.settings import RenderSettings
from napari_fgbg.export.job import Job
from napari_fgbg.export.source import RenderSource
from napari_fgbg.footage import frame_ranges

LEAST_MARGIN = 6
"""Pixels: more than a tracked outline usually misses by, or a codec smears colour by."""


class Painter:
    """An effect at work. Making one refuses what it cannot do. `sizes` has each output's height and width."""

    def __init__(self, job: Job, settings: RenderSettings) -> None:
        self.job, self.settings, self.source = job, settings, cast(RenderSource, job.source)
        self.sizes = [job.clip.frame_size]
        self.inpainted: list[int] = []

    def paint(self, index: int, plate: np.ndarray) -> list[np.ndarray]:
        """Each output's picture, from a frame as (H, W, channels), which it may change and return."""
        raise NotImplementedError

    def notes(self) -> list[str]:
        """What the user should know of the result, in sentences."""
        return []

    def outline(self, number: int, index: int) -> Outline:
        """An object's whole tracked shape, even where another has taken its pixels."""
        result = self.job.source.result(number, index)
        return Outline.empty() if result is None else result.outline

    def margin(self, area: float) -> float:
        """In pixels, for an object of so many."""
        return max(self.settings.margin / 100 * math.sqrt(area), LEAST_MARGIN)

    def named(self, indices: Iterable[int]) -> str:
        return frame_ranges(self.job.clip.numbers[index] for index in indices)


def lay(plate: np.ndarray, box: Box, colour: np.ndarray, share: np.ndarray) -> None:
    """Mix (h, w, channels) colour into a box of the plate. Nothing changes where the (h, w) share is 0."""
    target, share = plate[box.slices()], share[..., None]
    mixed = colour * share + finite(target) * (1 - share)
    if plate.dtype.kind in "iu":
        limits = np.iinfo(plate.dtype)
        mixed = np.rint(mixed.astype(np.promote_types(plate.dtype, np.float32))).clip(limits.min, limits.max)
    np.copyto(target, mixed, "unsafe", share > 0)
