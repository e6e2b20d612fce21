"""The network's parts behind one object, which checks what it is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from core_jax.contracts.prompt import Click
from core_jax.image.window import Box
from core_jax.runtime import Kernel
from core_jax.shape import decoder, encoder, memory, prompts, recall
from core_jax.shape.decoder import Prediction
from core_jax.shape.encoder import Encoding, Hiera
from core_jax.shape.layers import Checkpoint, on_device
from core_jax.shape.memory import Memory
from core_jax.shape.precision import Precision, native_precision

SIZE_STEP = 32
"""A window's height and width are multiples of this."""
MAX_AGE = 6
"""The network tells this many recent memories apart; older ones count as the oldest."""


class Network:
    """SAM 2.1. It keeps nothing between calls, so threads and objects may share it.

    Each method compiles once for a window size, and `recall` once for each list of valid memories' sizes.

    Parameters
    ----------
    weights
        The float32 arrays of `facebook/sam2.1-hiera-tiny`, `-small` or `-base-plus`, by their own names.
    precision
        The format of the operands of matrix products. By default, the quickest on JAX's default device.
        `int8` runs on the CPU, through `core_jax.runtime`.
    lean
        Leave out the parts that do least for a mask in the tiny model.
    """

    def __init__(
        self, weights: Mapping[str, np.ndarray], precision: Precision | None = None, *, lean: bool = False
    ) -> None:
        self._weights = weights
        self.precision = precision or native_precision()
        checkpoint, remembering = Checkpoint(weights), memory.read(Checkpoint(weights))
        self._encode = self._kernel(encoder.encode, encoder.read(checkpoint, Hiera.of(weights), lean=lean))
        self._recall = self._kernel(recall.recall, recall.read(checkpoint, lean=lean))
        self._memorise = self._kernel(memory.memorise, remembering)
        # The decoder is small, and rounding there tips its choice between the readings of a click.
        self._decode = self._kernel(decoder.decode, decoder.read(checkpoint), rounded=False)
        self._with_mask = self._kernel(prompts.with_mask, prompts.read_mask(checkpoint))
        self._no_object = remembering.no_object
        self._mask_to_prompt = checkpoint.linear("mask_downsample")

    @cached_property
    def lean(self) -> Network:
        """This network less its idle parts. Only the tiny model's are known, so a larger one stays whole."""
        if Hiera.of(self._weights) != encoder.TINY:
            return self
        return Network(self._weights, self.precision, lean=True)

    def encode(self, picture: np.ndarray) -> Encoding:
        """The features of an (H, W, 3) uint8 RGB window, for any number of objects."""
        if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3:
            raise ValueError(f"the network takes (H, W, 3) uint8, not {picture.shape} {picture.dtype}")
        if any(side % SIZE_STEP or not side for side in picture.shape[:2]):
            raise ValueError(f"window sides must be multiples of {SIZE_STEP}, not {picture.shape[:2]}")
        return Encoding(*self._encode(picture))

    def recall(
        self,
        encoding: Encoding,
        memories: Sequence[Memory],
        ages: Sequence[int],
        distances: Sequence[float] | None = None,
    ) -> Encoding:
        """The encoding conditioned on one object's memories, ready for any number of `decode`s.

        Parameters
        ----------
        memories
            The slots, at least one of them valid. A memory may come from a window of another size.
        ages
            For each slot: 0 for a marked frame, otherwise 1 for the latest memory, 2 for the one before...
        distances
            For each slot, how many steps ago it was seen. By default its age, and for a marked frame
            one more than the oldest valid age.
        """
        if not any(slot.valid for slot in memories):
            raise ValueError("there is nothing to recall: give at least one valid memory")
        oldest = max(age for age, slot in zip(ages, memories, strict=True) if slot.valid)
        steps = np.array([age or oldest + 1 for age in ages] if distances is None else distances, np.float32)
        stamps = np.minimum(ages, MAX_AGE).astype(np.int32)
        valid = [at for at, slot in enumerate(memories) if slot.valid]
        conditioned = self._recall(
            encoding.plain, [memories[at] for at in valid], stamps[valid], steps[valid]
        )
        return encoding._replace(conditioned=conditioned)

    def decode(
        self,
        encoding: Encoding,
        clicks: Sequence[Click] = (),
        box: Box | None = None,
        prior: np.ndarray | None = None,
    ) -> Prediction:
        """The masks meant by an encoding's memories, if it has recalled any, and by the prompts.

        Clicks and the box are in window pixels. `prior` is a mask to refine, as (H / 4, W / 4) logits.
        """
        if prior is not None:
            _check_shape("prior", prior, encoding.quarter.shape[:2])
            hinted = self._with_mask(encoding.conditioned, prior.astype(np.float32))
            encoding = encoding._replace(conditioned=hinted)
        points = prompts.points(clicks, box, encoding.size)
        return Prediction(*jax.device_get(self._decode(encoding, points)))

    def remember(self, encoding: Encoding, mask: np.ndarray, pointer: np.ndarray | None = None) -> Memory:
        """A memory of the object as an (H, W) mask shows it: bool, or a probability.

        A mask of all zeros records that the object is hidden. `pointer` is the prediction's for this mask;
        without one, as for a user's mask, the decoder is run to make it.
        """
        _check_shape("mask", mask, encoding.size)
        mask = mask.astype(np.float32)
        if pointer is None:
            pointer = self._pointer(encoding, mask)
        features, kept = self._memorise(encoding.plain, mask, pointer)
        return Memory(features, kept, np.array(True))

    def _kernel(
        self, function: Callable[..., Any], weights: Any, *, rounded: bool = True
    ) -> Callable[..., Any]:
        if self.precision == "int8":
            return Kernel(function, weights, rounded=rounded)
        return partial(function, on_device(weights, jnp.dtype(self.precision)))

    def _pointer(self, encoding: Encoding, mask: np.ndarray) -> np.ndarray:
        rows, columns = encoding.quarter.shape[:2]
        cells = mask.reshape(rows, 4, columns, 4).swapaxes(1, 2).reshape(rows, columns, -1)
        prior = (cells @ self._mask_to_prompt.weight.T + self._mask_to_prompt.bias)[..., 0]
        seen = self.decode(encoding._replace(conditioned=encoding.plain), prior=prior)
        return seen.pointers[seen.choice] if seen.presence > 0 else self._no_object


def _check_shape(name: str, array: np.ndarray, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise ValueError(f"the {name} has shape {array.shape}, but this encoding needs {shape}")
