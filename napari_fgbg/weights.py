"""The shape network's weights: from a folder, from the Hugging Face cache, or downloaded into it once."""

from __future__ import annotations

import hashlib
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from napari_fgbg.errors import FgbgError

REPOSITORY = "facebook/sam2.1-hiera-tiny"
REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
FILE_NAME = "model.safetensors"
LAYOUT_DIGEST = "14bb776ad3dbbc83"
"""`_layout_digest` of that file. Fine-tuned weights of the same architecture have it too."""


class NoWeightsError(FgbgError):
    """The weights can be neither found nor fetched."""


def is_cached() -> bool:
    """Whether `load_weights()` will do without a download."""
    return _cached() is not None


def load_weights(folder: Path | None = None) -> dict[str, np.ndarray]:
    """The arrays that `core_jax.shape.Network` takes, from a folder if one is named."""
    path = weights_file(folder)
    remedy = "delete it to download it again" if folder is None else f"use the {FILE_NAME} of {REPOSITORY}"
    try:
        weights = load_file(path)
    except (SafetensorError, OSError, TypeError) as error:
        raise FgbgError(f"The weights in '{path.resolve()}' cannot be read ({error}): {remedy}.") from error
    if _layout_digest(weights) != LAYOUT_DIGEST:
        raise FgbgError(f"'{path.resolve()}' does not hold SAM 2.1 tiny's float32 weights: {remedy}.")
    return weights


def weights_file(folder: Path | None = None) -> Path:
    """Where the weights are. Only if no folder is named and the cache lacks them is the network used."""
    if folder is None:
        return _cached() or _downloaded()
    path = Path(folder) / FILE_NAME
    if not path.is_file():
        raise FgbgError(
            f"There is no {FILE_NAME} in '{folder}': name a folder with that file of {REPOSITORY}."
        )
    return path


def _cached() -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(REPOSITORY, FILE_NAME, revision=REVISION)
    return Path(found) if isinstance(found, str) else None


def _downloaded() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION))
    except Exception as error:  # The hub's, its HTTP client's and the disk's errors share no narrower base.
        raise NoWeightsError(
            f"The weights of {REPOSITORY} (156 MB) are not on this machine and could not be downloaded "
            f"({type(error).__name__}): go online, name their folder with --weights, or use --method classic."
        ) from error


def _layout_digest(weights: dict[str, np.ndarray]) -> str:
    layout = sorted((name, array.shape, array.dtype.name) for name, array in weights.items())
    return hashlib.sha256(repr(layout).encode()).hexdigest()[:16]
