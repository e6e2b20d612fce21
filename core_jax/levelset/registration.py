"""Tracking: the scale and shift that best lay the contour over a new frame (35-43).

A pose is (scale, rows, columns). It puts the window's cell x, counted from the window's centre, at
scale·x + (rows, columns) cells from the centre of a wider search area that has cells of the same size.
"""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from core_jax.levelset.embedding import Grid, delta, gradient, heaviside
from core_jax.levelset.regions import Embeddings, Posteriors, blend

Pose = Float[Array, " 3"]
Jacobian = Float[Array, "3 h w"]

CONVERGED = 0.02
"""Iteration stops once a step moves the window's edge by fewer cells than this."""
MOST_SCALING = 1.25
"""The largest change of size between two frames. A contour that fits nothing would otherwise collapse."""
DAMPING = 1e-3
"""Added to the Hessian's diagonal, for a window with no evidence in some direction."""
LONGER, SHORTER, LONGEST = 1.3, 0.4, 6.0
"""The step's length grows while the objective climbs along it, and shrinks once it has overshot.

Σ ggᵀ/P² only approximates the Hessian: far from the maximum a plain step is a fraction of a cell, and at a
clean edge it is twice too long, and swings from side to side for ever.
"""


class _Search(NamedTuple):
    pose: Pose
    step: Float[Array, " 3"]
    stride: Array
    travel: Array
    taken: Array


def step_jacobian(phi: Grid, slope: tuple[Grid, Grid]) -> Jacobian:
    """∂H(Φ(W(x, Δp))) / ∂Δp = δ(Φ) ∇Φ ∂W/∂Δp (40-43), for Δp = (s, rows, columns) about the centre."""
    down, across = slope
    outward = _centred(phi.shape[0])[:, None] * down + _centred(phi.shape[1])[None, :] * across
    return delta(phi)[None] * jnp.stack([outward, down, across])


def warp_gradient(
    phi: Embeddings, jacobians: tuple[Jacobian, Jacobian], first: Grid, second: Grid, outside: Grid
) -> Jacobian:
    """∂P/∂Δp of (39), from J_c and J_f, the object's two posteriors and the surroundings' blended one."""
    contrast = blend(phi.inner, first, second) - outside
    return jacobians[0] * contrast[None] + jacobians[1] * (heaviside(phi.contour) * (first - second))[None]


def register(phi: Embeddings, posteriors: Posteriors, steps: int) -> Pose:
    """The pose that maximises Σ log P (37), by Newton steps from the search area's centre.

    `posteriors` and `phi.outer` cover the search area, for the background does not move with the object.
    The step is Δp = [Σ ggᵀ/P²]⁻¹ Σ g/P with g = ∂P/∂Δp; as printed, (38) would not stop at the maximum.
    """
    size = phi.contour.shape
    jacobians = (
        step_jacobian(phi.contour, gradient(phi.contour)),
        step_jacobian(phi.inner, gradient(phi.inner)),
    )
    scene = jnp.stack([posteriors[0], posteriors[1], blend(phi.outer, posteriors[2], posteriors[3])])

    def newton(search: _Search) -> _Search:
        first, second, outside = _through(search.pose, scene, size)
        probability = blend(phi.contour, blend(phi.inner, first, second), outside)
        scores = (warp_gradient(phi, jacobians, first, second, outside) / probability[None]).reshape(3, -1)
        slope, hessian = scores.sum(axis=1), jnp.matmul(scores, scores.T, precision="highest")
        overshot = (slope * search.step).sum() < 0
        stride = jnp.minimum(search.stride * jnp.where(overshot, SHORTER, LONGER), LONGEST)
        step = stride * _solve(hessian + DAMPING * jnp.diag(jnp.diag(hessian) + 1), slope)
        # The step warps Φ, so the window takes the inverse warp.
        scale = jnp.clip(search.pose[0] / (1 + step[0]), 1 / MOST_SCALING, MOST_SCALING)
        pose = jnp.concatenate([scale[None], search.pose[1:] - scale * step[1:]])
        travel = jnp.abs((pose - search.pose) * jnp.array([max(size) / 2, 1, 1])).max()
        return _Search(pose, step, stride, travel, search.taken + 1)

    start = _Search(
        jnp.array([1.0, 0, 0]), jnp.zeros(3), jnp.array(1 / LONGER), jnp.array(jnp.inf), jnp.array(0)
    )
    return jax.lax.while_loop(lambda now: (now.travel > CONVERGED) & (now.taken < steps), newton, start).pose


def _centred(count: int) -> Float[Array, " count"]:
    return jnp.arange(count) - (count - 1) / 2


def _solve(matrix: Float[Array, "3 3"], vector: Float[Array, " 3"]) -> Float[Array, " 3"]:
    """Cramer's rule, which fuses into the loop where a LAPACK call would not."""
    cofactors = jnp.cross(jnp.roll(matrix, -1, axis=0), jnp.roll(matrix, -2, axis=0))
    return (cofactors * vector[None]).sum(axis=1) / (cofactors[0] * matrix[0]).sum()


def _through(pose: Pose, scene: Float[Array, "k H W"], size: tuple[int, ...]) -> Float[Array, "k h w"]:
    """Bilinear samples of the search area at the window's cells, one axis at a time."""

    def taps(axis: int) -> Array:
        extent = scene.shape[axis + 1]
        places = jnp.clip(pose[0] * _centred(size[axis]) + pose[axis + 1] + (extent - 1) / 2, 0, extent - 1)
        return jnp.maximum(1 - jnp.abs(places[:, None] - jnp.arange(extent)[None, :]), 0)

    return jnp.einsum("hH,kHW,wW->khw", taps(0), scene, taps(1), precision="highest")
