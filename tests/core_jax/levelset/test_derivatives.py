"""The hand-written derivatives against automatic differentiation of the energy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from core_jax.levelset import EPSILON, delta, heaviside
from core_jax.levelset.evolution import contour_force, split_forces
from core_jax.levelset.regions import Embeddings, blend, sides
from core_jax.levelset.registration import step_jacobian, warp_gradient

SIZE = (30, 36)


def probability(contour, inner, outer, p):
    """Equation 23, written out."""
    c, f, b = heaviside(contour), heaviside(inner), heaviside(outer)
    return c * f * p[0] + c * (1 - f) * p[1] + (1 - c) * b * p[2] + (1 - c) * (1 - b) * p[3]


def random_posteriors(rng):
    return jnp.asarray(rng.uniform(0.05, 2, (4, *SIZE)), jnp.float32)


def test_the_step_has_its_published_values_and_delta_is_its_derivative():
    places = jnp.array([-50, -EPSILON, 0, EPSILON / 2, EPSILON, 50])
    np.testing.assert_allclose(heaviside(places), [0, 0, 0.5, 0.75 + 0.5 / np.pi, 1, 1], atol=1e-6)
    x = jnp.linspace(-9, 9, 101)
    np.testing.assert_allclose(jax.jit(jax.vmap(jax.grad(heaviside)))(x), delta(x), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_data_terms_of_the_evolution_are_the_gradient_of_the_log_posterior(seed):
    rng = np.random.default_rng(seed)
    phi = Embeddings(*rng.uniform(-8, 8, (3, *SIZE)).astype(np.float32))
    p = random_posteriors(rng)
    expected = jax.grad(lambda phi: jnp.log(probability(*phi, p)).sum())(phi)
    written = contour_force(phi.contour, *sides(phi, p)), *split_forces(phi, p)
    for ours, theirs in zip(written, expected, strict=True):
        assert np.abs(theirs).max() > 0.2
        np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_the_warp_derivative_is_the_jacobian_of_the_cell_probability():
    rows, columns = np.indices(SIZE, np.float32) - (np.array(SIZE, np.float32)[:, None, None] - 1) / 2
    p = random_posteriors(np.random.default_rng(0))
    outer = 3 - rows + 0.2 * columns

    def contour(y, x):
        return 10 - jnp.hypot(y - 1.2, 0.8 * (x + 2.3))

    def inner(y, x):
        return 2 * jnp.sin(x / 4) - y

    def warped(warp):
        y, x = (1 + warp[0]) * rows + warp[1], (1 + warp[0]) * columns + warp[2]
        return probability(contour(y, x), inner(y, x), outer, p)

    def jacobian(function):
        slope = jax.grad(lambda y, x: function(y, x).sum(), argnums=(0, 1))(rows, columns)
        return step_jacobian(function(rows, columns), slope)

    @jax.jit
    def written():
        phi = Embeddings(contour(rows, columns), inner(rows, columns), outer)
        return warp_gradient(phi, (jacobian(contour), jacobian(inner)), p[0], p[1], blend(outer, p[2], p[3]))

    expected = np.moveaxis(jax.jit(jax.jacfwd(warped))(jnp.zeros(3)), -1, 0)
    assert np.abs(expected).max(axis=(1, 2)).min() > 0.1
    np.testing.assert_allclose(written(), expected, atol=2e-4)
