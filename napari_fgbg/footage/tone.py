"""The one mapping, fixed for a shot, from its values to the 8-bit picture that trackers see."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from napari_fgbg.footage.source import Format

HEADROOM = 0.5
"""A stretch leaves up to this share of its span beyond the percentiles, so small extremes stay distinct."""
DARK, DARK_GAMMA = 0.1, 0.5
"""If the median is in this lowest share of a stretch, as in fluorescence, a root brings out dim objects."""
STRIP = 64
"""Rows mapped at a time, which keeps temporary arrays small."""


class Tone(NamedTuple):
    """`low` becomes black and `high` white.

    The mapping is a straight line raised to `gamma`, except for linear light, which has an `exposure`.
    There, with x = exposure · value and w = exposure · high, it is sRGB(x (1 + x / w²) / (1 + x)): plain
    sRGB when w is 1, and otherwise a shoulder that keeps highlights apart (Reinhard et al., 2002, eq. 4).
    """

    low: float
    high: float
    exposure: float | None = None
    gamma: float = 1.0

    @classmethod
    def of(cls, form: Format, frames: Iterable[np.ndarray]) -> Tone:
        """The mapping for a shot. `frames`, a sample of it, is read only if the format does not settle it."""
        if form.dtype == np.uint8 or form.video:
            return cls(0, np.iinfo(form.dtype).max)
        values = np.concatenate([_finite_sample(frame) for frame in frames])
        if not values.size:
            return cls(0, 1)
        low, median, high = np.percentile(values, [0.1, 50, 99.9]).tolist()
        if form.linear:
            exposure = 1 / high if 1e-6 < high < 0.25 else 0.5 / median if median > 1 else 1.0
            return cls(0, max(high, 1 / exposure), exposure)
        for white in (1, 255, 65535):
            if low >= -0.05 * white and high <= 1.05 * white and high - low >= white / 4:
                return cls(0, white)
        room = HEADROOM * (high - low) or np.inf
        low, high = max(low - room, float(values.min())), min(high + room, float(values.max()))
        high = high if high > low else low + 1
        return cls(low, high, gamma=DARK_GAMMA if median - low < DARK * (high - low) else 1.0)

    def picture(self, frame: np.ndarray) -> np.ndarray:
        """(H, W, 3) uint8 from an (H, W) or (H, W, 3) frame. NaN is black."""
        if frame.dtype != np.uint8:
            mapped = np.empty(frame.shape, np.uint8)
            for top in range(0, len(frame), STRIP):
                mapped[top : top + STRIP] = self._mapped(frame[top : top + STRIP])
            frame = mapped
        return cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB) if frame.ndim == 2 else frame

    def _mapped(self, values: np.ndarray) -> np.ndarray:
        if self.exposure is not None:
            upper_halves = values.astype(np.float32, copy=False).view(np.uint32) >> 16
            return _light_table(self.exposure, self.high).take(upper_halves)
        exact = values.astype(np.result_type(values.dtype, np.float32), copy=False)
        share = (np.fmin(np.fmax(exact, self.low), self.high) - self.low) / (self.high - self.low)
        return np.rint(255 * share**self.gamma)


def to_srgb(light: np.ndarray) -> np.ndarray:
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * np.maximum(light, 0) ** (1 / 2.4) - 0.055)


def to_light(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((np.maximum(srgb, 0) + 0.055) / 1.055) ** 2.4)


@lru_cache(4)
def _light_table(exposure: float, high: float) -> np.ndarray:
    """The level for each value of a float32's upper 16 bits."""
    with np.errstate(invalid="ignore"):
        values = ((np.arange(1 << 16, dtype=np.uint32) << 16) | 0x8000).view(np.float32).astype(np.float64)
    values[0x7F80] = high  # infinity
    light = np.clip(np.nan_to_num(values), 0, high) * exposure
    return np.rint(255 * to_srgb(light * (1 + light / (high * exposure) ** 2) / (1 + light))).astype(np.uint8)


def _finite_sample(frame: np.ndarray) -> np.ndarray:
    step = max(1, min(frame.shape[:2]) // 400)
    values = frame[::step, ::step].astype(np.float64).ravel()
    return values[np.isfinite(values)]
