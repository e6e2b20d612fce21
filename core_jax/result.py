"""What a tracker reports for one object on one frame."""

from __future__ import annotations

from collections.abc import Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from core_jax.outline import Outline
from core_jax.window import Box, Patch

DOUBTFUL_BELOW = 0.6
"""Trackers scale their confidence as an estimate of overlap with the truth; under this, look at the frame."""


class State(StrEnum):
    TRACKED = "tracked"
    DOUBTFUL = "doubtful"
    ABSENT = "absent"


class Diagnostics(NamedTuple):
    """A tracker's working on one frame, for display. Never stored.

    `maps` may hold "confidence" (float32 in -1..1, positive on the object) and "regions" (uint8: 1 and 2
    split the object, 3 and 4 its surroundings). `particles` is (n, 5): top, left, height, width, weight.
    """

    maps: Mapping[str, Patch] = MappingProxyType({})
    particles: np.ndarray | None = None


class Result(NamedTuple):
    """`outline` is empty exactly when `state` is absent. `confidence` is in 0..1, and is in that state."""

    frame: int
    outline: Outline
    state: State
    confidence: float
    window: Box | None = None
    diagnostics: Diagnostics = Diagnostics()

    @classmethod
    def judged(
        cls,
        frame: int,
        outline: Outline,
        confidence: float,
        window: Box | None = None,
        diagnostics: Diagnostics | None = None,
    ) -> Result:
        """A result whose state follows from its outline and confidence."""
        if outline.is_empty:
            state = State.ABSENT
        else:
            state = State.DOUBTFUL if confidence < DOUBTFUL_BELOW else State.TRACKED
        return cls(frame, outline, state, float(confidence), window, diagnostics or Diagnostics())
