"""Tracking, segmentation and matting on arrays. Knows nothing of files, napari or Qt.

Positions are (row, column) and colours are RGB. The modules exported here need no JAX;
the trackers (`levelset`, `smog`, `fused`), the network (`shape`) and `matting` do.
"""

from core_jax.contracts.lookahead import Lookahead, cores
from core_jax.contracts.prompt import Click, Prompt
from core_jax.contracts.result import Reason, Result, State
from core_jax.contracts.run import SpanRun, follow
from core_jax.contracts.shots import Shots
from core_jax.contracts.span import Anchor, Correction, Frames, Span, TopDown, Tracker
from core_jax.image.outline import Outline
from core_jax.image.window import Box, Patch

__all__ = [
    "Anchor",
    "Box",
    "Click",
    "Correction",
    "Frames",
    "Lookahead",
    "Outline",
    "Patch",
    "Prompt",
    "Reason",
    "Result",
    "Shots",
    "Span",
    "SpanRun",
    "State",
    "TopDown",
    "Tracker",
    "cores",
    "follow",
]
