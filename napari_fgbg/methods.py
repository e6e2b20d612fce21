"""The tracking methods by name. JAX is imported only when one is asked for."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_fgbg.errors import FgbgError

if TYPE_CHECKING:
    from core_jax import Frames, TopDown, Tracker
    from core_jax.settings import Settings
    from core_jax.shape import Network

METHODS = ("auto", "classic", "levelset", "smog")
QUALITIES = ("draft", "standard", "best")


def settings_for(
    method: str, quality: str = "standard", overrides: Mapping[str, Any] | None = None
) -> Settings:
    """A method's settings with some replaced. Values may be text. Only `auto` has qualities."""
    from pydantic import ValidationError

    defaults = _defaults(method, quality)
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
    settings: Any = settings_for(method, quality, overrides)
    if shape is not None and method != "levelset":
        raise FgbgError(f"only levelset takes a shape stack, and the method is {method!r}")
    if method == "smog":
        from core_jax.smog import SmogTracker

        return SmogTracker(frames, settings)
    if method == "levelset":
        from core_jax.levelset import LevelSetTracker

        return LevelSetTracker(frames, settings, _top_down(frames, settings.network, weights, shape))
    from core_jax import fused

    if method == "classic":
        return fused.ClassicTracker(frames, settings)
    return fused.AutoTracker(frames, settings, _network(weights))


def needs_weights(method: str, overrides: Mapping[str, Any] | None = None) -> bool:
    """Whether a method, with these settings, runs the network."""
    if method == "levelset":
        return bool(settings_for(method, overrides=overrides).model_dump()["network"])
    return method == "auto"


def _top_down(frames: Frames, network: bool, weights: Path | None, shape: Any) -> TopDown | None:
    from core_jax.levelset import ShapeStack

    if not network:
        return None if shape is None else ShapeStack(shape)
    if shape is not None:
        raise FgbgError("the top-down shape comes from the network or from a shape stack; give only one")
    from core_jax.fused import NetworkShape

    return NetworkShape(frames, _network(weights))


def _defaults(method: str, quality: str) -> Settings:
    for kind, value, known in (("method", method, METHODS), ("quality", quality, QUALITIES)):
        if value not in known:
            raise FgbgError(f"there is no {kind} {value!r}; choose from {', '.join(known)}")
    if method == "smog":
        from core_jax.smog import SmogSettings

        return SmogSettings()
    if method == "levelset":
        from core_jax.levelset import LevelSetSettings

        return LevelSetSettings()
    from core_jax import fused

    return fused.QUALITIES[quality] if method == "auto" else fused.ClassicSettings()


@functools.lru_cache(maxsize=1)
def _network(weights: Path | None) -> Network:
    from core_jax.shape import Network
    from napari_fgbg.weights import load_weights

    return Network(load_weights(weights))
