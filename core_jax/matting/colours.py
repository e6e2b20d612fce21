"""Local colour models of the two sides of an outline, and the linear key that tells them apart."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

CELL = 4
"""One model stands for this many samples a side."""
DISTANT_SHARE = 0.012
"""The weight of a three times wider neighbourhood, which prevails only where the near one has no samples."""
LEAST_TRUST = 1e-12
"""A side too thin to have a sample takes every sample's colours, so that the key claims nothing about it."""


class Key(NamedTuple):
    """For each cell, α ≈ `weights` · (R, G, B, 1).

    `doubts` is that estimate's standard deviation on pure background and on pure object, `contrast` the
    object's mean colour less the `background`'s, and `scatter` the sum of the two sides' covariances.
    """

    weights: np.ndarray
    doubts: np.ndarray
    background: np.ndarray
    contrast: np.ndarray
    scatter: np.ndarray


class Palette:
    """(h, w, 3) uint8 samples of a picture, with sides that are multiples of `CELL`."""

    def __init__(self, samples: np.ndarray) -> None:
        self._colours = _by_cell(cv2.cvtColor(samples, cv2.COLOR_RGB2RGBA).astype(np.float32))
        self._colours[..., 3] = 1

    def key(self, trust: np.ndarray, inside: np.ndarray, radius: float, noise: float | np.ndarray) -> Key:
        """Fisher's discriminant between a Gaussian for each side, scaled to run from 0 to 1.

        w = Σ⁻¹(F − B) / (F − B)ᵀΣ⁻¹(F − B), so that the directions in which either side is
        textured count least.

        Parameters
        ----------
        trust, inside
            (h, w): each sample's float32 weight, and whether it is on the object.
        radius
            The standard deviation of a model's neighbourhood, in cells.
        noise
            Levels of variation assumed on top of what is seen; one value, or one for each cell.
        """
        floor = np.multiply.outer(np.square(noise), np.eye(3))
        (front, front_scatter), (back, back_scatter) = (
            self._gaussians(trust * side + LEAST_TRUST, radius, floor) for side in (inside, ~inside)
        )
        contrast, scatter = front - back, front_scatter + back_scatter
        direction = solved(scatter, contrast)
        direction /= dot(direction, contrast)[..., None] + 1e-3
        # Where the two means are equal the direction vanishes, and the key knows nothing.
        blind = (1 - dot(direction, contrast)) ** 2
        variances = [
            dot(direction, np.einsum("...ij,...j->...i", side, direction)) + blind
            for side in (back_scatter, front_scatter)
        ]
        weights = np.dstack([direction, 0.5 - dot(direction, front + back) / 2])
        doubts = np.sqrt(np.dstack(variances))
        return Key(weights.astype(np.float32), doubts.astype(np.float32), back, contrast, scatter)

    def _gaussians(
        self, trust: np.ndarray, radius: float, floor: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        weighted = self._colours * _by_cell(trust[..., None])
        sums = (weighted.swapaxes(2, 3) @ self._colours).reshape(*weighted.shape[:2], 16)
        near = cv2.GaussianBlur(sums, (0, 0), radius)
        sums = near + DISTANT_SHARE * cv2.blur(near, (7, 7)) + 1e-5 * sums.mean(axis=(0, 1))
        moments = (sums / (sums[..., -1:] + np.float64(1e-30))).reshape(*sums.shape[:2], 4, 4)
        mean = moments[..., 3, :3]
        return mean, moments[..., :3, :3] - mean[..., :, None] * mean[..., None, :] + floor


def _by_cell(samples: np.ndarray) -> np.ndarray:
    rows, columns = samples.shape[0] // CELL, samples.shape[1] // CELL
    return samples.reshape(rows, CELL, columns, -1).swapaxes(1, 2).reshape(rows, columns, CELL**2, -1)


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)


def solved(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """M⁻¹v for (..., 3, 3) symmetric matrices and (..., 3) vectors."""
    entries = [matrices[..., i, j] for i, j in PAIRS]
    return np.stack(symmetric_solve(entries, [vectors[..., i] for i in range(3)]), axis=-1)


PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))


def symmetric_solve(entries: list, vector: list) -> list:
    """M⁻¹v by elimination, for a positive definite M listed in the order of `PAIRS`; NumPy or JAX."""
    xx, yy, zz, xy, xz, yz = entries
    first, second = xy / xx, xz / xx
    yy, yz, zz = yy - first * xy, yz - first * xz, zz - second * xz
    middle, third = vector[1] - first * vector[0], yz / yy
    z = (vector[2] - second * vector[0] - third * middle) / (zz - third * yz)
    y = middle / yy - third * z
    return [vector[0] / xx - first * y - second * z, y, z]
