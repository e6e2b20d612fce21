"""Calculus on one embedding function Φ: an (h, w) float32 grid, positive inside, in units of its cells."""

from __future__ import annotations

import jax.numpy as jnp
from jaxtyping import Array, Float

Grid = Float[Array, "h w"]

EPSILON = 6.0
"""ε: half the width of the band around the zero level, in cells."""
DISTANCE_VARIANCE = 50.0
"""σ²: how loosely the slope of Φ is held to 1."""
SMOOTHNESS = 2.0
"""λ: the weight of the contour's length."""
SLOPE_FLOOR = 1e-3
"""Keeps the unit normal defined where Φ is flat."""


def heaviside(phi: Array, epsilon: float = EPSILON) -> Array:
    """The smoothed step H (33): 0 below −ε and 1 above ε."""
    x = jnp.clip(phi / epsilon, -1, 1)
    return jnp.clip(0.5 + x / 2 + jnp.sin(jnp.pi * x) / (2 * jnp.pi), 0, 1)


def delta(phi: Array, epsilon: float = EPSILON) -> Array:
    """The smoothed impulse δ (34), which is the derivative of `heaviside`."""
    x = jnp.clip(phi / epsilon, -1, 1)
    return (1 + jnp.cos(jnp.pi * x)) / (2 * epsilon)


def gradient(phi: Grid) -> tuple[Grid, Grid]:
    """Central differences down the rows and across the columns, with the border repeated."""
    return _differences(jnp.pad(phi, 1, mode="edge"))


def prior_force(phi: Grid, smoothness: float = SMOOTHNESS, epsilon: float = EPSILON) -> Grid:
    """The descent direction of the prior (28): (∇²Φ − κ) / σ² + λ δ κ, where κ = div(∇Φ / |∇Φ|).

    The paper prints the first term with a minus, which climbs the energy and diverges. κ is the central
    difference of the central-difference normal: the compact formula diverges at the published τ and λ.
    """
    padded = jnp.pad(phi, 2, mode="edge")
    down, across = _differences(padded)
    slope = jnp.sqrt(down**2 + across**2 + SLOPE_FLOOR**2)
    curvature = _differences(down / slope)[0] + _differences(across / slope)[1]
    laplacian = padded[1:-3, 2:-2] + padded[3:-1, 2:-2] + padded[2:-2, 1:-3] + padded[2:-2, 3:-1] - 4 * phi
    return (laplacian - curvature) / DISTANCE_VARIANCE + smoothness * delta(phi, epsilon) * curvature


def _differences(grid: Array) -> tuple[Array, Array]:
    """Central differences of all but the outermost cells."""
    return (grid[2:, 1:-1] - grid[:-2, 1:-1]) / 2, (grid[1:-1, 2:] - grid[1:-1, :-2]) / 2
