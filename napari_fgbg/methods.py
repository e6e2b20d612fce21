"""The table of tracking methods. JAX is imported only when a method's settings or tracker are asked for."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from napari_fgbg.errors import FgbgError

if TYPE_CHECKING:
    from core_jax import Frames, Tracker
    from core_jax.contracts.settings import TrackerSettings
    from core_jax.shape import Network

QUALITIES = ("draft", "standard", "best")
DEFAULT_METHOD = "auto"
OFFLINE_METHOD = "classic"
"""The method to offer when the network's weights cannot be had."""


class Method(NamedTuple):
    """All that the rest of the program knows of a method.

    Attributes
    ----------
    defaults
        Its settings at a quality.
    make
        Its tracker, from the frames, the settings, the network and the shape stack; each of the last two may
        be None.
    version
        Rises when the same input gives other results, so that old and new results are not mixed.
    uses_network
        Whether it runs the network under the given settings.
    uses_first_mark
        Whether every span consults the object's first mark.
    proves_identity
        Whether its tracker itself proves that an object found again is the same.
    tracks_window
        Whether a result's `window` is a box that fits the object.
    """

    defaults: Callable[[str], TrackerSettings]
    make: Callable[[Frames, Any, Any, Any], Tracker]
    version: int
    uses_network: Callable[[Any], bool] = lambda _: False
    uses_first_mark: bool = False
    has_qualities: bool = False
    proves_identity: bool = False
    takes_shape: bool = False
    tracks_window: bool = False


def _auto_settings(quality: str) -> TrackerSettings:
    from core_jax import fused

    return fused.QUALITIES[quality]


def _auto(frames: Frames, settings: Any, network: Network, _: None) -> Tracker:
    from core_jax.fused import AutoTracker

    return AutoTracker(frames, settings, network)


def _classic_settings(_: str) -> TrackerSettings:
    from core_jax.fused import ClassicSettings

    return ClassicSettings()


def _classic(frames: Frames, settings: Any, *_: None) -> Tracker:
    from core_jax.fused import ClassicTracker

    return ClassicTracker(frames, settings)


def _level_set_settings(_: str) -> TrackerSettings:
    from core_jax.levelset import LevelSetSettings

    return LevelSetSettings()


def _level_set(frames: Frames, settings: Any, network: Network | None, shape: Any) -> Tracker:
    from core_jax.fused import NetworkShape
    from core_jax.levelset import LevelSetTracker, ShapeStack

    if network is not None:
        return LevelSetTracker(frames, settings, NetworkShape(frames, network))
    return LevelSetTracker(frames, settings, None if shape is None else ShapeStack(shape))


def _smog_settings(_: str) -> TrackerSettings:
    from core_jax.smog import SmogSettings

    return SmogSettings()


def _smog(frames: Frames, settings: Any, *_: None) -> Tracker:
    from core_jax.smog import SmogTracker

    return SmogTracker(frames, settings)


METHODS: Mapping[str, Method] = {
    "auto": Method(
        _auto_settings,
        _auto,
        3,
        lambda _: True,
        uses_first_mark=True,
        has_qualities=True,
        proves_identity=True,
    ),
    "classic": Method(_classic_settings, _classic, 2, uses_first_mark=True),
    "levelset": Method(_level_set_settings, _level_set, 2, lambda given: given.network, takes_shape=True),
    "smog": Method(_smog_settings, _smog, 2, tracks_window=True),
}


def settings_for(
    method: str, quality: str = "standard", overrides: Mapping[str, Any] | None = None
) -> TrackerSettings:
    """A method's settings with some replaced. Values may be text."""
    from pydantic import ValidationError

    for kind, value, known in (("method", method, METHODS), ("quality", quality, QUALITIES)):
        if value not in known:
            raise FgbgError(f"there is no {kind} {value!r}; choose from {', '.join(known)}")
    defaults = METHODS[method].defaults(quality)
    fields = type(defaults).model_fields
    try:
        return type(defaults)(**{**defaults.model_dump(), **(overrides or {})})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0]) if fault["loc"] else "settings"
        if fault["type"] == "extra_forbidden":
            raise FgbgError(f"{method} has no setting {name!r}; it has {', '.join(fields)}") from None
        raise FgbgError(f"setting {name}={fault['input']!r}: {fault['msg'].lower()}") from None


def make_tracker(
    method: str,
    frames: Frames,
    *,
    quality: str = "standard",
    overrides: Mapping[str, Any] | None = None,
    weights: Path | None = None,
    shape: Any = None,
) -> Tracker:
    """A tracker for one clip. `weights` is the network's folder; `shape` a (T, H, W) probability stack."""
    settings, chosen = settings_for(method, quality, overrides), METHODS[method]
    if shape is not None and not chosen.takes_shape:
        takers = " and ".join(name for name, other in METHODS.items() if other.takes_shape)
        raise FgbgError(f"only {takers} takes a shape stack, and the method is {method!r}")
    if shape is not None and chosen.uses_network(settings):
        raise FgbgError("the top-down shape comes from the network or from a shape stack; give only one")
    network = load_network(weights) if chosen.uses_network(settings) else None
    from core_jax.fused import Calibration, JudgedTracker

    tracker = chosen.make(frames, settings, network, shape)
    return JudgedTracker(frames, tracker, Calibration.of(method), proves=chosen.proves_identity)


def needs_weights(method: str, overrides: Mapping[str, Any] | None = None) -> bool:
    """Whether a method, with these settings, runs the network."""
    return METHODS[method].uses_network(settings_for(method, overrides=overrides))


@functools.lru_cache(maxsize=1)
def load_network(weights: Path | None) -> Network:
    from core_jax.shape import Network
    from napari_fgbg.weights import load_weights

    return Network(load_weights(weights))
