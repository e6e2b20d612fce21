"""Lazy arrays for napari that make one frame at a time, and where they lie in the viewer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_fgbg.errors import FgbgError

if TYPE_CHECKING:
    from napari.layers import Layer

MAX_COPY_BYTES = 2 << 30


@dataclass(frozen=True)
class Placement:
    """How frames map to a layer's axes, so that results lie exactly on the layer that was tracked.

    `position` has an index for each axis before rows and columns: the plane that is tracked. Time runs
    along `time_axis`, whose index is 0. `transform` holds napari's `scale`, `translate` and so on.
    """

    position: tuple[int, ...] = (0,)
    time_axis: int = 0
    transform: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def on(cls, layer: Layer, point: tuple[float, ...], time_axis: int = 0) -> Placement:
        """The plane of a layer that the sliders show at world coordinates `point`."""
        if layer.ndim == 2:
            return cls().following(layer)
        shape = layer.level_shapes[0][: layer.ndim - 2]
        position = np.clip(np.rint(layer.world_to_data(point)[:-2]), 0, shape - 1).astype(int)
        position[time_axis] = 0
        return cls(tuple(position.tolist()), time_axis).following(layer)

    def following(self, layer: Layer) -> Placement:
        """The same plane, where the layer lies now."""
        # A single image is given an axis for time.
        extra = len(self.position) + 2 - layer.ndim
        matrix = np.eye(layer.ndim + extra + 1)
        matrix[extra:, extra:] = layer.affine.affine_matrix
        transform = {"scale": (*[1] * extra, *layer.scale), "affine": matrix}
        if extra:
            transform["translate"] = (0, *layer.translate)
        else:
            origin = layer.data_to_world((*self.position, 0, 0))
            transform |= {name: getattr(layer, name) for name in ("rotate", "shear", "units")}
            transform["translate"] = layer.affine.inverse(origin)
        return replace(self, transform=transform)

    def lead(self, time: Any, others: Any) -> tuple[Any, ...]:
        """A value for each axis before rows and columns."""
        return tuple(time if axis == self.time_axis else others for axis in range(len(self.position)))

    def frames_of(self, data: Any) -> FrameStack:
        """This plane of a layer's data, with time first."""

        def read(frame: int) -> np.ndarray:
            return np.asarray(data[tuple(np.add(self.position, self.lead(frame, 0)).tolist())])

        return FrameStack(read, data.shape[self.time_axis], data.shape[len(self.position) :], data.dtype)


class FrameStack:
    """An array of `length` frames, each of `frame_shape` and made by `read` when it is asked for."""

    def __init__(
        self,
        read: Callable[[int], np.ndarray],
        length: int,
        frame_shape: tuple[int, ...],
        dtype: Any,
        placement: Placement | None = None,
    ) -> None:
        self.read = read
        self.placement = placement or Placement()
        self.frame_shape = tuple(frame_shape)
        self.shape = (*self.placement.lead(length, 1), *frame_shape)
        self.dtype = np.dtype(dtype)
        self.ndim = len(self.shape)
        self.size = int(np.prod(self.shape, dtype=np.int64))

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)

    def __deepcopy__(self, _memo: dict) -> np.ndarray:
        """napari's Duplicate Layer gives a plain array, which no longer follows the project."""
        if (size := self.size * self.dtype.itemsize) > MAX_COPY_BYTES:
            raise FgbgError(
                f"a copy of this layer would take {size / 1e9:.0f} GB of memory; export it instead"
            )
        return np.asarray(self)

    def __getitem__(self, key: Any) -> np.ndarray:
        frames, lead, within = self.split(key)
        parts = [self.read(frame)[within] for frame in frames]
        inner = np.broadcast_to(0, self.frame_shape)[within].shape
        return np.array(parts, self.dtype).reshape(lead + inner)

    def split(self, key: Any) -> tuple[list[int], tuple[int, ...], tuple[Any, ...]]:
        """The frames that an index names, the shape that they take, and the index within each."""
        parts = key if isinstance(key, tuple) else (key,)
        for at, part in enumerate(parts):
            if part is Ellipsis:
                parts = (*parts[:at], *[slice(None)] * (self.ndim + 1 - len(parts)), *parts[at + 1 :])
                break
        count = len(self.placement.position)
        frames = np.arange(self.shape[self.placement.time_axis]).reshape(self.shape[:count])[parts[:count]]
        return frames.ravel().tolist(), frames.shape, parts[count:]

    def blank(self) -> None:
        """Let go of the source: from now on every frame is zero."""
        self.read = lambda _frame: np.zeros(self.frame_shape, self.dtype)
