"""A label PNG for each frame."""

from __future__ import annotations

import numpy as np
from PIL import Image

from napari_fgbg.export.job import Job
from napari_fgbg.export.stage import Stage
from napari_fgbg.export.writer import Writer, chosen_labels


class LabelWriter(Writer):
    """With a palette of the objects' colours; 16-bit grey if a number is above 255."""

    def __init__(self, job: Job, stage: Stage) -> None:
        super().__init__(job, stage)
        self._wide = max(job.numbers, default=0) > 255
        self._palette = np.zeros((256, 3), np.uint8)
        for number in () if self._wide else job.numbers:
            # Pure black and white would read back as a matte.
            self._palette[number] = np.clip(job.things[number].colour, 1, 254)

    def compute(self, index: int) -> np.ndarray:
        return chosen_labels(self.job, index).astype(np.uint16 if self._wide else np.uint8)

    def write(self, index: int, computed: np.ndarray) -> None:
        image = Image.fromarray(computed)
        if not self._wide:
            image.putpalette(self._palette.tobytes())
        aspect = self.job.clip.pixel_aspect
        # PNG holds pixel aspect as a density across and down, in whole pixels a metre.
        density = None if aspect == 1 else (2.54 * aspect.denominator, 2.54 * aspect.numerator)
        image.save(self.stage.path(0, index), "PNG", compress_level=1, dpi=density)
