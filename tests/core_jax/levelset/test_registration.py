import jax
import numpy as np
import pytest

from core_jax.levelset import heaviside
from core_jax.levelset.regions import Embeddings
from core_jax.levelset.registration import register

registered = jax.jit(register)


def centred(cells):
    return np.indices((cells, cells), np.float32) - (cells - 1) / 2


def disc(y, x):
    return 44 - np.hypot(y - 2, x + 3)


def embeddings(contour):
    return Embeddings(contour(*centred(128)), -centred(128)[0], 10 - centred(192)[0])


def scene(contour, pose):
    """Posteriors over the search area, of an object in two colours that has moved by `pose`."""
    y, x = ((axis - shift) / pose[0] for axis, shift in zip(centred(192), pose[1:], strict=True))
    inside, upper = np.asarray(heaviside(contour(y, x), 1.0)), np.asarray(heaviside(-y, 1.0))
    return 0.02 + np.stack([inside * upper, inside * (1 - upper), 1 - inside, 1 - inside])


@pytest.mark.parametrize("pose", [(1, 0, 0), (1, 7.5, -4.25), (1.15, 0, 0), (0.88, -5, 6), (1.1, 3.3, 25)])
def test_a_known_scale_and_shift_are_recovered(pose):
    found = np.asarray(registered(embeddings(disc), scene(disc, pose), 40))
    assert found[0] == pytest.approx(pose[0], abs=0.01)
    np.testing.assert_allclose(found[1:], pose[1:], atol=0.25)


def test_the_inner_split_fixes_a_shift_that_the_contour_cannot_see():
    def pole(_, x):
        return 40 - np.abs(x)

    found = registered(embeddings(pole), scene(pole, (1, 4, -3)), 40)
    np.testing.assert_allclose(found, (1, 4, -3), atol=0.25)


def test_without_evidence_the_window_stays():
    found = registered(embeddings(disc), np.full((4, 192, 192), 0.5, np.float32), 40)
    np.testing.assert_allclose(found, (1, 0, 0), atol=1e-2)
