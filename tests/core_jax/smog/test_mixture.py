from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from core_jax.smog.gaussians import Gaussians, agreement, estimated, inverted, log_normal, merged
from core_jax.smog.mixture import (
    COLOUR_FLOOR,
    DARKNESS,
    Mixture,
    Pixels,
    cell_centres,
    colour_features,
    fitted,
    log_density,
    updated,
)
from tests.scenes import BLUE, GREEN, RED

fitted = jax.jit(fitted, static_argnums=2)
updated, log_density = jax.jit(partial(updated, restart=True)), jax.jit(log_density)
SIDE = 16
EVERY = np.ones(SIDE**2, np.float32)


def gaussians(count, d, seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(count, d, d))
    return Gaussians(rng.normal(size=(count, d)), root @ root.transpose(0, 2, 1) + 0.3 * np.eye(d))


def density(mean, covariance, points):
    offsets = points.T - mean
    distance = np.einsum("ni,ij,nj->n", offsets, np.linalg.inv(covariance), offsets)
    return np.exp(-distance / 2) / np.sqrt(np.linalg.det(2 * np.pi * covariance))


def banded(top, bottom, rows=4):
    picture = np.empty((SIDE, SIDE, 3), np.uint8)
    picture[:rows], picture[rows:] = top, bottom
    return Pixels(cell_centres(SIDE), colour_features(jnp.asarray(picture)))


@pytest.mark.parametrize("d", [2, 3])
def test_the_closed_form_inverse_is_the_inverse(d):
    covariance = gaussians(5, d, 0).covariance
    inverse, determinant = jax.jit(inverted)(covariance)
    np.testing.assert_allclose(inverse, np.linalg.inv(covariance), atol=1e-4)
    np.testing.assert_allclose(determinant, np.linalg.det(covariance), rtol=1e-4)


def test_a_standard_normal_has_its_textbook_values():
    unit = Gaussians(np.zeros((1, 2)), np.eye(2)[None])
    logs = jax.jit(log_normal)(unit, np.array([[0.0, 3.0], [0.0, 4.0]]))
    np.testing.assert_allclose(logs[0], -np.log(2 * np.pi) - np.array([0, 12.5]), rtol=1e-6)


def test_the_density_is_the_weighted_sum_of_place_times_colour():
    mixture = Mixture(np.array([0.2, 0.8, 0.0]), gaussians(3, 2, 1), gaussians(3, 3, 2))
    points = np.random.default_rng(3).normal(size=(5, 40))
    expected = sum(
        weight * density(*place, points[:2]) * density(*colour, points[2:])
        for weight, place, colour in zip(
            mixture.weights, zip(*mixture.place, strict=True), zip(*mixture.colour, strict=True), strict=True
        )
    )
    np.testing.assert_allclose(log_density(mixture, Pixels(points[:2], points[2:])), np.log(expected), 1e-4)


def test_agreement_adds_the_two_precisions():
    first = Gaussians(np.array([[1.0, 0.0]]), 2 * np.eye(2)[None])
    second = Gaussians(np.array([[0.0, 0.0]]), 4 * np.eye(2)[None])
    assert jax.jit(agreement)(first, second)[0] == pytest.approx(np.exp(-0.5 * (1 / 2 + 1 / 4)))


def test_merging_two_samples_gives_the_moments_of_their_union():
    points = np.random.default_rng(4).normal(size=(3, 100)) + np.arange(100) / 30
    early = (np.arange(100) < 30).astype(np.float32)[None]

    @jax.jit
    def union(points):
        parts = (estimated(share, points, (0.0,) * 3)[1] for share in (early, 1 - early))
        return merged(*parts, jnp.array([0.7]))

    mean, covariance = union(points)
    np.testing.assert_allclose(mean[0], points.mean(1), atol=1e-5)
    np.testing.assert_allclose(covariance[0], np.cov(points, bias=True), atol=1e-4)


def test_features_are_chromaticity_and_intensity_and_black_is_grey():
    features = jax.jit(colour_features)(np.array([[0, 0, 0], [90, 90, 90], [200, 70, 30]], np.uint8)).T
    np.testing.assert_allclose(features[0], [0, 0, -0.5], atol=1e-6)
    np.testing.assert_allclose(features[1], [0, 0, 90 / 255 - 0.5], atol=1e-6)
    chroma = (np.array([200, 70]) + DARKNESS / 3) / (300 + DARKNESS) - 1 / 3
    np.testing.assert_allclose(features[2], [*chroma, 100 / 255 - 0.5], atol=1e-6)


def test_fitting_recovers_two_bands():
    pixels = banded(RED, BLUE)
    mixture = fitted(pixels, EVERY, 2)
    order = np.argsort(mixture.weights)
    np.testing.assert_allclose(mixture.weights[order], [0.25, 0.75], atol=1e-4)
    np.testing.assert_allclose(mixture.place.mean[order], [[-0.75, 0], [0.25, 0]], atol=1e-4)
    np.testing.assert_allclose(mixture.colour.mean[order], pixels.colour.T[np.array([0, -1])], atol=1e-4)
    np.testing.assert_allclose(np.diag(mixture.colour.covariance[0]), np.square(COLOUR_FLOOR), rtol=0.02)


@pytest.mark.parametrize("members", [0, 1, SIDE**2])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_flat_pictures_and_empty_components_stay_finite(level, members):
    pixels, member = banded(level, level), (np.arange(SIDE**2) < members).astype(np.float32)
    mixture = updated(fitted(pixels, member, 4), pixels, member, 0.5)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(mixture))
    assert np.isfinite(log_density(mixture, banded(RED, BLUE))).all()
    assert mixture.weights.sum() == pytest.approx(min(members, 1), abs=1e-4)


def test_an_update_learns_a_new_colour_but_not_from_no_pixels_or_at_no_rate():
    mixture, changed = fitted(banded(RED, BLUE), EVERY, 4), banded(GREEN, BLUE)
    for member, rate in ((0 * EVERY, 0.5), (EVERY, 0.0)):
        jax.tree.map(
            partial(np.testing.assert_allclose, atol=1e-7), updated(mixture, changed, member, rate), mixture
        )
    assert log_density(mixture, changed)[: 4 * SIDE].max() < -50
    assert log_density(updated(mixture, changed, EVERY, 0.5), changed)[: 4 * SIDE].min() > 0
