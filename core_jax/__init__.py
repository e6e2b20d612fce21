"""Tracking, segmentation and matting on arrays. Knows nothing of files, napari or Qt.

Positions are (row, column) and colours are RGB. The modules exported here need no JAX;
the trackers (`levelset`, `smog`, `fused`), the network (`shape`) and `matting` do.
"""

from core_jax.outline import Outline
from core_jax.prompt import Click, Prompt
from core_jax.result import Result, State
from core_jax.span import Anchor, Frames, Span, SpanRun, TopDown, Tracker, follow
from core_jax.window import Box, Patch

__all__ = [
    "Anchor",
    "Box",
    "Click",
    "Frames",
    "Outline",
    "Patch",
    "Prompt",
    "Result",
    "Span",
    "SpanRun",
    "State",
    "TopDown",
    "Tracker",
    "follow",
]
