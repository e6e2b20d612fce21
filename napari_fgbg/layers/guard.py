"""Keeps a viewer showing one frame at a time while it holds a lazy clip.

napari's 3D view, and any axis order that puts time on the screen, read every frame at once.
"""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels, Layer
from napari.utils.events import EventEmitter
from napari.utils.notifications import show_info

if TYPE_CHECKING:
    from napari.components import ViewerModel

FRAME_BY_FRAME = "fgbg_frame_by_frame"
"""The metadata key of a layer that needs the guard."""

_guards: weakref.WeakKeyDictionary[ViewerModel, _Guard] = weakref.WeakKeyDictionary()


def guard(viewer: ViewerModel) -> None:
    """Call before adding such a layer.

    It also makes a clip open on its first frame, not its middle one, and withholds the brush from labels
    that cannot be written.
    """
    if viewer not in _guards:
        _guards[viewer] = _Guard(viewer)
    _flatten(viewer)


class _Guard:
    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = weakref.proxy(viewer)
        # napari's listeners, which read the clip, come before a plugin's. An emitter counts as one of them.
        self._relay = EventEmitter(type_name="view")
        self._relay.connect(self._refuse)
        viewer.dims.events.ndisplay.connect(self._relay, position="first")
        viewer.dims.events.order.connect(self._relay, position="first")
        viewer.layers.events.inserted.connect(self._inserted)

    def _refuse(self, event: Any) -> None:
        viewer = self._viewer
        if _is_flat(viewer) or not any(map(_is_lazy, viewer.layers)):
            return
        event.blocked = True
        if viewer.dims.ndisplay == 3 and viewer.dims.ndim > 2:
            # On leaving 3D, napari moves the slider to the camera's depth.
            camera = viewer.scene.camera
            camera.center = (viewer.dims.point[viewer.dims.order[-3]], *camera.center[1:])
        _flatten(viewer)
        show_info("That view would read the whole clip at once, so fgbg keeps to one frame at a time.")

    def _inserted(self, event: Any) -> None:
        layer = event.value
        if isinstance(layer, Labels) and FRAME_BY_FRAME in layer.metadata:
            layer.editable = hasattr(layer.data, "__setitem__")
        if len(self._viewer.layers) == 1 and FRAME_BY_FRAME in layer.metadata:
            self._viewer.dims.set_current_step(0, 0)


def _is_lazy(layer: Layer) -> bool:
    """A duplicate keeps the key, but is in memory."""
    return FRAME_BY_FRAME in layer.metadata and not isinstance(layer.data, np.ndarray)


def _is_flat(viewer: ViewerModel) -> bool:
    return set(viewer.dims.displayed) == {viewer.dims.ndim - 2, viewer.dims.ndim - 1}


def _flatten(viewer: ViewerModel) -> None:
    viewer.dims.ndisplay = 2
    if not _is_flat(viewer):
        viewer.dims.order = tuple(range(viewer.dims.ndim))
