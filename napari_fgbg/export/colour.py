"""Written colour: the plate's own, with its tags, or converted where the format cannot state them."""

from __future__ import annotations

import functools

import imagecodecs
import numpy as np

from napari_fgbg.footage import Clip
from napari_fgbg.footage.source import Format
from napari_fgbg.footage.tone import to_light, to_srgb

PLAIN_TAGS = (1, 1)
PQ, HLG = 16, 18
D65, ACES_WHITE = (0.3127, 0.329), (0.32168, 0.33767)
REC709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, *D65)
PRIMARIES = {
    9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *D65),
    11: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.314, 0.351),
    12: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, *D65),
}
"""x and y of red, green, blue and white, by their code in ITU-T H.273."""
INTEROP_PRIMARIES = {
    "lin_ap0_scene": (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, *ACES_WHITE),
    "lin_ap1_scene": (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, *ACES_WHITE),
    "lin_rec2020_scene": PRIMARIES[9],
    "lin_p3d65_scene": PRIMARIES[12],
}
WHITE_NITS, HLG_WHITE = 203, 0.75
"""Reference white in PQ and in HLG (ITU-R BT.2408), which becomes 1 in linear light."""


def chromaticities(form: Format) -> tuple[float, ...] | None:
    """Those of `light`'s result, if the plate states any."""
    return form.chromaticities or PRIMARIES.get(form.tags[0])


def icc_profile(form: Format) -> bytes | None:
    """The plate's profile, if it is whole and describes the RGB values that are read, as CMYK's does not."""
    profile = form.icc
    if not profile or form.linear or profile[16:20] != b"RGB " or int.from_bytes(profile[:4]) > len(profile):
        return None
    return profile[: int.from_bytes(profile[:4])]


def levels(clip: Clip) -> tuple[float, float]:
    """The values in a clip's frames that stand for black and white."""
    if clip.dtype in (np.uint8, np.uint16):
        return 0, np.iinfo(clip.dtype).max
    return (0, 1) if clip.format.linear or clip.format.movie else (clip.tone.low, clip.tone.high)


def finite(values: np.ndarray, infinite: float = 0) -> np.ndarray:
    """A copy in float32, with no infinite or missing value to spread to its neighbours."""
    copy = values.astype(np.float32)
    return np.nan_to_num(copy, copy=False, posinf=infinite, neginf=0) if values.dtype.kind == "f" else copy


def scaled(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """(h, w, 3) finite float32 with black at 0 and white at 1, from grey or RGB."""
    values = finite(np.atleast_3d(values), 65504)
    values -= black
    values /= white - black
    return values.repeat(3, 2) if values.shape[2] == 1 else values


def converted(colour: np.ndarray, source: Format, target: Format) -> np.ndarray:
    """One clip's (h, w, 3) values, with white at 1, as those of another clip that look the same."""
    spaces = [(each.linear, each.tags, _primaries(each), _unlike_srgb(each)) for each in (source, target)]
    if spaces[0] == spaces[1]:
        return colour
    colour, own = light(colour, source), _linear_profile(_primaries(source))
    if (profile := _unlike_srgb(target)) is not None:
        return _transformed(colour, own, profile).clip(0, 1)
    if _primaries(source) != _primaries(target):
        colour = _transformed(colour, own, _linear_profile(_primaries(target)))
    if target.linear:
        return colour
    # Each curve is inverted through a table of itself.
    signal = np.linspace(0, 1, 4096)
    return np.interp(colour, light(signal, target), signal).astype(np.float32)


def light(colour: np.ndarray, form: Format) -> np.ndarray:
    """A plate's (h, w, 3) values as linear light. Those with an ICC profile become Rec. 709, unclipped."""
    if form.linear:
        return colour
    if form.tags[1] == PQ:
        root = np.clip(colour, 0, 1) ** (32 / 2523)
        share = (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
        return share * (10_000 / WHITE_NITS)
    if form.tags[1] == HLG:
        return _hlg_light(colour) / float(_hlg_light(np.array(HLG_WHITE)))
    if (profile := _unlike_srgb(form)) is not None:
        return _rec709_light(colour, profile)
    return to_light(colour)


def encoded(colour: np.ndarray, form: Format, *, holds_profile: bool) -> np.ndarray:
    """A plate's (h, w, 3) values for a format of whole numbers, unclipped. What must change becomes sRGB."""
    if form.linear:
        if not np.allclose(stated := _primaries(form), REC709, atol=1e-4):
            colour = _rec709_light(colour, _linear_profile(stated))
        return to_srgb(colour)
    if not holds_profile and (profile := _unlike_srgb(form)) is not None:
        return to_srgb(_rec709_light(colour, profile))
    return colour


def _primaries(form: Format) -> tuple[float, ...]:
    return chromaticities(form) or INTEROP_PRIMARIES.get(form.interop_id or "", REC709)


def _hlg_light(signal: np.ndarray) -> np.ndarray:
    """The inverse of HLG's camera curve (ITU-R BT.2100)."""
    high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal * np.abs(signal) / 3, high)


@functools.lru_cache(4)
def _unlike_srgb(form: Format) -> bytes | None:
    """The plate's profile, unless its tags overrule it, or it is unreadable or one of the many for sRGB."""
    if (profile := icc_profile(form)) is None or form.tags != PLAIN_TAGS:
        return None
    probes = np.indices((4, 4, 4), np.float32).reshape(3, 8, 8).transpose(1, 2, 0) / 3
    try:
        same = np.allclose(_rec709_light(probes, profile), to_light(probes), atol=2e-3)
    except imagecodecs.CmsError:
        return None
    return None if same else profile


@functools.cache
def _linear_profile(xy: tuple[float, ...]) -> bytes:
    primaries = [*xy[0:2], 1, *xy[2:4], 1, *xy[4:6], 1]
    return imagecodecs.cms_profile("rgb", whitepoint=[*xy[6:], 1], primaries=primaries, gamma=1.0)


def _rec709_light(colour: np.ndarray, profile: bytes) -> np.ndarray:
    return _transformed(colour, profile, _linear_profile(REC709))


def _transformed(colour: np.ndarray, source: bytes, target: bytes) -> np.ndarray:
    return imagecodecs.cms_transform(
        np.ascontiguousarray(colour, np.float32),
        source,
        target,
        colorspace="rgb",
        outcolorspace="rgb",
        outdtype=np.float32,
        intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
    )
