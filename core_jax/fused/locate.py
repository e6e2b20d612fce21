"""Where the object has moved to, as a whole."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from core_jax.outline import Outline
from core_jax.window import Box, sample

TEMPLATE_SIDE = 36
"""Mean side of the object, in pixels, at the scale at which it is matched."""
SEARCH = 22
"""How far from its predicted place the object is sought, in the same pixels."""
INERTIA = 1.5
"""A match at the rim of the search must be better than one at its centre by this ratio, plus one.
Among look-alikes, it is what keeps the object that was moving this way."""


class Move(NamedTuple):
    """A shift in frame pixels, and the mean squared difference in levels that remains after it."""

    rows: float
    columns: float
    residual: float


def matched_move(before: np.ndarray, after: np.ndarray, outline: Outline, expected: np.ndarray) -> Move:
    """Match the object's own pixels, and none of its background, around the `expected` (2,) shift."""
    box = outline.box
    step = max(box.area**0.5 / TEMPLATE_SIDE, 0.75)
    size = max(round(box.height / step), 1), max(round(box.width / step), 1)
    box = Box.around(*box.centre, size[0] * step, size[1] * step)
    weights = np.clip(outline.distance(box, size) / step + 0.5, 1e-3, 1)
    template = sample(before, box, size).astype(np.float32) - 128
    around = box.shifted(*expected).padded(SEARCH * step)
    scene = sample(after, around, (size[0] + 2 * SEARCH, size[1] + 2 * SEARCH)).astype(np.float32) - 128
    # Σ w·(scene − template)², as one correlation over the scene's three colours and its energy.
    weighted = weights[..., None] * template
    errors = cv2.matchTemplate(
        np.dstack([scene, np.einsum("hwc,hwc->hw", scene, scene)]),
        np.dstack([-2 * weighted, weights]),
        cv2.TM_CCORR,
    )
    errors = np.maximum(errors + np.vdot(weighted, template), 0) / (3 * weights.sum())
    offsets = np.indices(errors.shape) - SEARCH
    cost = (errors + 10) * (1 + INERTIA * (offsets**2).sum(0) / SEARCH**2)
    best = np.unravel_index(cost.argmin(), cost.shape)
    rows, columns = expected + offsets[:, best[0], best[1]] * step
    return Move(float(rows), float(columns), float(errors[best]))
