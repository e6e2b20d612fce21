"""Objects replaced with the background that other frames of the shot show."""

from __future__ import annotations

import numpy as np

from core_jax import Box, Outline
from core_jax.image.fill import filled
from core_jax.image.outline import signed_distance
from napari_fgbg.export.colour import finite
from napari_fgbg.export.effects.effect import Painter, lay

FADE = 3
"""The outermost pixels of the margin, over which the fill fades into the frame."""
BELIEVED = 0.2
"""Background of at least this trust is used as it is. Below, it gives way to inpainting."""


class Remove(Painter):
    def paint(self, index: int, plate: np.ndarray) -> list[np.ndarray]:
        outlines = [each for n in self.job.numbers if not (each := self.outline(n, index)).is_empty]
        guessed = [self._fill(index, plate, *group) for group in self._groups(outlines)]
        if any(guessed):
            self.inpainted.append(index)
        return [plate]

    def notes(self) -> list[str]:
        if not self.inpainted:
            return []
        frames = self.named(self.inpainted)
        return [f"Part of the background is inpainted on {frames}, where no other frame shows it well."]

    def _groups(self, outlines: list[Outline]) -> list[tuple[Box, Outline, float]]:
        """Objects whose margins may meet are filled together: their box, shape and widest margin."""
        groups: list[tuple[Box, Outline, float]] = []
        for outline in outlines:
            margin = self.margin(outline.area)
            while True:
                box = outline.box.padded(margin + 2 * FADE).within(self.job.clip.frame_size)
                met = next((at for at, each in enumerate(groups) if each[0].intersection(box).area), None)
                if met is None:
                    break
                _, other, its_margin = groups.pop(met)
                outline, margin = outline.joined(other), max(margin, its_margin)
            groups.append((box, outline, margin))
        return groups

    def _fill(self, index: int, plate: np.ndarray, box: Box, outline: Outline, margin: float) -> bool:
        """Returns whether anything had to be inpainted."""
        clip = self.job.clip

        def pixels(at: int) -> np.ndarray:
            return plate.reshape(clip.shape[1:]) if at == index else clip[at]

        found = self.source.background(index, box, self.job.numbers, margin=margin, pixels=pixels)
        share = np.clip((signed_distance(outline.steps_in(box) > 0) + margin) / FADE, 0, 1)
        colour, known = finite(np.atleast_3d(found.colour)), np.minimum(found.trust / BELIEVED, 1)
        if (known < 1).any():
            # Spreading the known colours inward invents no detail, so it is steady from frame to frame.
            colour += (1 - known[..., None]) * (filled(colour, known) - colour)
        lay(plate, box, colour, share)
        return bool((share * (1 - known) > 0.5).any())
