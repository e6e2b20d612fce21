"""Blur and pixelation that hide who or what an object is.

An ordinary blur only weakens detail, and deconvolution brings it back. Here an object is first reduced to a
few mean colours, and the picture is drawn from those alone. Their grid travels with the object, so that
other frames do not add samples between them, as they do for one who moves behind a fixed mosaic.
"""

from __future__ import annotations

import math

import cv2
import numpy as np
from scipy import ndimage

from core_jax import Box, Outline
from core_jax.image.outline import signed_distance
from core_jax.image.window import extended
from napari_fgbg.errors import FgbgError
from napari_fgbg.export.colour import finite
from napari_fgbg.export.effects.effect import Painter, lay
from napari_fgbg.export.effects.settings import RenderSettings
from napari_fgbg.export.job import Job

LEAST_CELL = 6
MEMORY = 24
"""An object counts as being as large as it is within this many frames, so that a glimpse is as coarse."""
FADE = 0.5
"""Beyond the margin, a blur fades out over this share of it."""


class Conceal(Painter):
    def __init__(self, job: Job, settings: RenderSettings) -> None:
        super().__init__(job, settings)
        self._timelines = {number: self.source.timeline(number) for number in job.numbers}
        if doubtful := self._listed("doubtful"):
            raise FgbgError(
                f"A wrong mask would leave an object in view, and frames are doubtful: {doubtful}. "
                "Look at them, and correct, accept or lock them (in the dock, or with fgbg accept)."
            )
        self._sides: dict[tuple[int, int], float] = {}

    def paint(self, index: int, plate: np.ndarray) -> list[np.ndarray]:
        for number in self.job.numbers:
            if not (outline := self.outline(number, index)).is_empty:
                near = range(max(index - MEMORY, 0), min(index + MEMORY + 1, len(self.job.clip)))
                side = max(self._side(number, at) for at in near)
                self._cover(plate, outline, max(math.ceil(side / self.settings.cells), LEAST_CELL))
            self._sides.pop((number, index - MEMORY), None)
        return [plate]

    def notes(self) -> list[str]:
        absent = self._listed("absent")
        return [f"Nothing is covered where an object is absent: {absent}."] if absent else []

    def _listed(self, flag: str) -> str:
        frames = np.array(self.job.frames)
        found = {
            n: frames[getattr(timeline, flag)[frames]].tolist() for n, timeline in self._timelines.items()
        }
        return self.job.listed({number: indices for number, indices in found.items() if indices})

    def _side(self, number: int, index: int) -> float:
        if (number, index) not in self._sides:
            self._sides[number, index] = max(self.outline(number, index).box.size)
        return self._sides[number, index]

    def _cover(self, plate: np.ndarray, outline: Outline, cell: int) -> None:
        margin = self.margin(outline.area)
        box = outline.box.padded((1 + FADE) * margin + 1).within(plate.shape)
        # A mask of a face may have holes at the eyes or the mouth.
        inside = ndimage.binary_fill_holes(outline.steps_in(box) > 0)
        beyond = -signed_distance(inside) - margin
        row, column = np.rint(ndimage.center_of_mass(inside)).astype(int).tolist()
        top, left = -row % cell, -column % cell
        rows, columns = math.ceil((box.height + top) / cell), math.ceil((box.width + left) / cell)
        grid = Box(box.top - top, box.left - left, rows * cell, columns * cell)
        known = grid.within(plate.shape)
        seen = extended(finite(plate[known.slices()]), known, grid)
        means = cv2.resize(seen, (columns, rows), interpolation=cv2.INTER_AREA)
        if self.settings.effect == "blur":
            means = cv2.GaussianBlur(means, (3, 3), 0.6, borderType=cv2.BORDER_REPLICATE)
            drawn = cv2.blur(cv2.resize(means, grid.size[::-1]), (cell | 1, cell | 1))
            share = np.clip(1 - beyond / (FADE * margin), 0, 1)
        else:
            drawn, share = means.repeat(cell, 0).repeat(cell, 1), (beyond <= 0).astype(np.float32)
        lay(plate, box, np.atleast_3d(drawn)[box.slices(grid)], share)
