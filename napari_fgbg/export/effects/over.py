"""The objects over another background."""

from __future__ import annotations

import numpy as np

from core_jax import Box
from napari_fgbg.export.backdrop import Backdrop
from napari_fgbg.export.colour import finite
from napari_fgbg.export.effects.effect import Painter, lay
from napari_fgbg.export.effects.settings import RenderSettings
from napari_fgbg.export.job import Job
from napari_fgbg.export.layers import CONTEXT, own_colour, paste


class Over(Painter):
    """Mixes in the plate's own encoding, which is the one in which the matte was solved."""

    def __init__(self, job: Job, settings: RenderSettings, backdrop: Backdrop) -> None:
        super().__init__(job, settings)
        self._backdrop = backdrop

    def paint(self, index: int, plate: np.ndarray) -> list[np.ndarray]:
        frame, matte = Box(0, 0, *plate.shape[:2]), self.job.source.matte(index, self.job.numbers)
        colour, changed = self._backdrop.values(index).copy(), np.ones(frame.size, np.float32)
        if matte.box.area:
            box = matte.box.padded(CONTEXT).within(frame.size)
            alpha = paste(matte, np.zeros((*box.size, 1), np.float32), box)
            behind = colour[box.slices()]
            behind += alpha * (own_colour(finite(plate[box.slices()]), alpha) - behind)
            changed[box.slices()] = alpha[..., 0] < 1
        lay(plate, frame, colour, changed)
        return [plate]

    def notes(self) -> list[str]:
        laps = [self._backdrop.place(index)[0] for index in self.job.frames]
        if again := [self.job.frames[at + 1] for at in np.flatnonzero(np.diff(laps))]:
            return [f"The background is shorter than the shot, and starts again on {self.named(again)}."]
        return []
