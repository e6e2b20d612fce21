"""Settings of the fused tracker."""

from __future__ import annotations

from pydantic import Field

from core_jax.settings import Settings


class ClassicSettings(Settings):
    """The stages that need no network."""

    grid: int = Field(
        256, ge=96, le=512, multiple_of=32,
        description="Side of the window in which flow, colour and the cut work, in pixels. Larger keeps thinner parts.",
    )  # fmt: skip
    smoothness: float = Field(
        2.0, ge=0, le=20,
        description="Cost of a pixel of outline away from edges, in log-odds. Larger is rounder; 0 skips the cut.",
    )  # fmt: skip
    colour: float = Field(
        1.0,
        ge=0,
        le=4,
        description="Weight of the colour models against the carried shape. 0 ignores colour.",
    )
    flow: bool = Field(
        True, description="Bend the shape by optical flow. Off, it only slides with the window."
    )
    particles: bool = Field(
        True,
        description="Use the particle filter to place the window when matching fails, and to find a lost object.",
    )
    level_set: bool = Field(
        True, description="Settle the outline to sub-pixel at the footage's full resolution."
    )
    stop_at_cuts: bool = Field(True, description="Report the object as absent after a cut to another shot.")


class AutoSettings(ClassicSettings):
    """The same stages, and how often and how closely the network looks."""

    detector_size: int = Field(
        384, ge=128, le=1024, multiple_of=32,
        description="Side of the network's window, in pixels. Larger is more exact and slower.",
    )  # fmt: skip
    longest_gap: int = Field(
        6,
        ge=1,
        le=12,
        description="Most frames from one detector frame to the next. 1 runs it on every frame.",
    )
    agreement: float = Field(
        0.8, ge=0, le=1,
        description="Overlap that shapes carried from both sides must reach, or the network looks between them too.",
    )  # fmt: skip
    memories: int = Field(2, ge=1, le=6, description="Recent detector frames that the network remembers.")


QUALITIES = {
    "draft": AutoSettings(detector_size=256, longest_gap=8, agreement=0.6, grid=160, memories=1),
    "standard": AutoSettings(),
    "best": AutoSettings(detector_size=640, longest_gap=1, grid=384, memories=4),
}
