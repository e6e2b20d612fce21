"""Settings of the fused tracker."""

from __future__ import annotations

from pydantic import Field

from core_jax.contracts.settings import TrackerSettings

SIDE_SHARES = (0.6, 0.8, 1.0)
LEAST_SIDE = 192
CLOSER = 4 / 3
"""How much larger the windows are beside a correction, and how much shorter the gaps."""


class ClassicSettings(TrackerSettings):
    """The stages that need no network."""

    grid: int = Field(
        256,
        ge=96,
        le=512,
        multiple_of=32,
        description="Usual side of the grid for flow, colour and the cut. Larger keeps thin parts.",
    )
    smoothness: float = Field(
        0.3,
        ge=0,
        le=20,
        description="Cost of outline away from edges, in log-odds. Larger is rounder; 0 skips the cut.",
    )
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
        description="Search the frame for a lost object with the particle filter.",
    )
    look_alikes: int = Field(
        4, ge=0, le=16, description="Most look-alikes near the object to follow too, to tell them from it."
    )
    level_set: bool = Field(
        True, description="Settle the outline to sub-pixel at the footage's full resolution."
    )


class AutoSettings(ClassicSettings):
    """The same stages, and how often and how closely the network looks."""

    smoothness: float = Field(
        0.0, ge=0, le=20, description=ClassicSettings.model_fields["smoothness"].description
    )
    detector_size: int = Field(
        384,
        ge=128,
        le=1024,
        multiple_of=32,
        description="Side of the network's window, in pixels. Larger is more exact and slower.",
    )
    longest_gap: int = Field(
        12,
        ge=1,
        le=12,
        description="Most frames from one keyframe to the next. 1 runs it on every frame.",
    )
    tolerance: float = Field(
        1.2,
        ge=0,
        le=12,
        description="Disagreement of the shapes carried from two keyframes, times the frames between "
        "them, past which the network looks between them too. Smaller is more exact and slower.",
    )
    care: int = Field(
        200,
        ge=0,
        description="Spans of up to this many frames beside a correction get a closer, slower look.",
    )
    memories: int = Field(
        2, ge=2, le=7, description="Frames that the network remembers: marked ones first, then recent ones."
    )
    lean: bool = Field(
        False,
        description="Leave out the parts of the network that do least. Quicker, and worse among look-alikes.",
    )

    @property
    def detector_sides(self) -> list[int]:
        """The sizes of the network's window, from that for the smallest objects up."""
        sides = {max(32 * round(share * self.detector_size / 32), LEAST_SIDE) for share in SIDE_SHARES}
        return sorted({min(side, self.detector_size) for side in sides})

    @property
    def gaps(self) -> tuple[int, int, int]:
        """The frames from one keyframe to the next: in a lively stretch, to begin with, and in a calm one."""
        return max(self.longest_gap // 4, 1), max(self.longest_gap // 2, 1), self.longest_gap

    def closer(self) -> AutoSettings:
        """For where a correction has shown that the shot is hard."""
        sides = {name: 32 * round(CLOSER * getattr(self, name) / 32) for name in ("grid", "detector_size")}
        pace = {"longest_gap": max(int(self.longest_gap / CLOSER), 1), "tolerance": self.tolerance / CLOSER}
        return self.model_copy(update=sides | pace | {"memories": max(self.memories, 3)})


QUALITIES = {
    "draft": AutoSettings(grid=160, detector_size=256, longest_gap=12, tolerance=2.4, lean=True),
    "standard": AutoSettings(),
    "best": AutoSettings(grid=384, detector_size=640, longest_gap=6, tolerance=0.4, memories=3, care=0),
}
