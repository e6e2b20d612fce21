"""Level-set tracking with four colour regions and a top-down shape.

After Horbert, Rematas and Leibe, ICCV 2011; equation numbers are those of the paper's appendix.
"""

from core_jax.levelset.embedding import EPSILON, delta, heaviside
from core_jax.levelset.evolution import evolve_step
from core_jax.levelset.settings import LevelSetSettings
from core_jax.levelset.stack import ShapeStack
from core_jax.levelset.tracker import LevelSetTracker

__all__ = [
    "EPSILON",
    "LevelSetSettings",
    "LevelSetTracker",
    "ShapeStack",
    "delta",
    "evolve_step",
    "heaviside",
]
