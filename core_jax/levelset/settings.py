"""The level-set tracker's settings."""

from typing import Literal

from pydantic import Field

from core_jax.settings import Settings


class LevelSetSettings(Settings):
    regions: Literal[2, 4] = Field(4, description="Colour models: 4 splits both object and surroundings.")
    grid: int = Field(128, ge=48, le=512, description="Cells along the window's side. More is finer, slower.")
    margin: float = Field(0.15, ge=0.05, le=0.35, description="x")
    bins: int = Field(32, ge=4, le=64, description="x")
    object_rate: float = Field(0.02, ge=0, le=1, description="x")
    background_rate: float = Field(0.1, ge=0, le=1, description="x")
    registration_steps: int = Field(40, ge=0, le=200, description="x")
    evolution_steps: int = Field(15, ge=0, le=500, description="x")
    smoothness: float = Field(2.0, ge=0, le=4, description="x")
    space: str = "rgb"
    floor: float = 0.05
    blur: float = 0.0
    gain: float = 0.5
    redist: int = 1
    mincell: float = 0.5
    aspect: float = 3.0
    bmove: int = 0
    absent: float = 0.3
