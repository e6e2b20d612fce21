import numpy as np
import pytest

from core_jax.matting import foreground
from tests.core_jax.matting.plates import FRONT, disc, plate, texture

ALPHA = disc(blur=8)
EDGE = (ALPHA > 0) & (ALPHA < 1)
PLATE = plate(ALPHA, grain=0).astype(np.float32)


def test_the_background_leaves_the_edge_and_nothing_else_changes():
    colour = foreground(PLATE, ALPHA)
    assert np.abs(colour - texture(FRONT, 1))[EDGE].mean() < 4
    assert np.array_equal(colour[~EDGE], PLATE[~EDGE])


def test_a_feathered_matte_takes_no_halo_from_the_background():
    colour = foreground(plate(disc()).astype(np.float32), ALPHA)
    assert np.abs(colour - texture(FRONT, 1))[EDGE].mean() < 10


@pytest.mark.parametrize("scale", [1 / 255, 257])
def test_any_scale_and_grey_give_the_same_colour(scale):
    grey = foreground(PLATE[..., 0] * scale, ALPHA) / scale
    assert np.allclose(grey, foreground(PLATE[..., [0, 0, 0]], ALPHA)[..., 0], atol=0.05)


def test_a_value_that_is_not_finite_does_not_spread():
    broken = PLATE.copy()
    broken[60, 80], broken[60, 120] = np.inf, np.nan
    assert np.isfinite(foreground(broken, ALPHA)[EDGE]).all()
