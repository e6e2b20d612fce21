"""The tracker's jitted calls: one for an anchor, and two for each frame. Shapes depend on settings alone."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from core_jax.levelset.appearance import Appearance, View, learn, measure, object_colours, posteriors
from core_jax.levelset.embedding import Grid
from core_jax.levelset.evolution import evolve, evolve_splits
from core_jax.levelset.regions import Embeddings, region_of, sides
from core_jax.levelset.registration import Pose, register
from core_jax.levelset.settings import LevelSetSettings

Colours = Float[Array, " colours"]

SETTLING_ROUNDS, SETTLING_STEPS = 10, 10
"""On an anchor, histograms are measured this many times, each followed by this many steps of the splits."""


class Evidence(NamedTuple):
    """How well a frame bears out its contour.

    `belief` is each cell's P_f / (P_f + P_b), and `regions` its region from 1. `area` counts the seen cells
    inside the contour, and `support` is their mean belief. `likeness` is the Bhattacharyya coefficient of
    their colours and the anchor's.
    """

    belief: Grid
    regions: UInt8[Array, "h w"]
    area: Array
    support: Array
    likeness: Array


@partial(jax.jit, static_argnames="settings")
def settle(view: View, phi: Embeddings, settings: LevelSetSettings) -> tuple[Embeddings, Appearance, Colours]:
    """Fit the splits and the histograms to each other, leaving the user's contour as it is."""

    def refit(_: int, phi: Embeddings) -> Embeddings:
        known = posteriors(view, measure(view, phi, settings.bins))
        return jax.lax.fori_loop(
            0, SETTLING_STEPS, lambda _, phi: evolve_splits(phi, known, settings.smoothness), phi
        )

    if settings.regions == 4:
        phi = jax.lax.fori_loop(0, SETTLING_ROUNDS, refit, phi)
    appearance = measure(view, phi, settings.bins)
    return phi, appearance, object_colours(appearance)


@jax.jit
def locate(view: View, phi: Embeddings, appearance: Appearance, steps: int) -> Pose:
    """Register the window in a view of the search area."""
    return register(phi, posteriors(view, appearance), steps)


@partial(jax.jit, static_argnames="settings")
def segment(
    view: View, phi: Embeddings, appearance: Appearance, marked: Colours, settings: LevelSetSettings
) -> tuple[Embeddings, Appearance, Evidence]:
    """Evolve the embedding functions in a view of the window, then learn from the regions that they cut."""
    known = posteriors(view, appearance)
    phi = evolve(
        phi,
        known,
        steps=settings.evolution_steps,
        smoothness=settings.smoothness,
        split=settings.regions == 4,
    )
    measured = measure(view, phi, settings.bins)
    inside, outside = sides(phi, known)
    belief, area = inside / (inside + outside), measured.sizes[:2].sum()
    evidence = Evidence(
        belief=belief,
        regions=(region_of(phi) + 1).astype(jnp.uint8),
        area=area,
        support=jnp.where((phi.contour > 0) & view.seen, belief, 0).sum() / jnp.maximum(area, 1),
        likeness=jnp.sqrt(object_colours(measured) * marked).sum(),
    )
    return phi, learn(appearance, measured, settings.object_rate, settings.background_rate), evidence
