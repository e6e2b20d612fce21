"""The shape network's weights: from a folder, from the Hugging Face cache, or downloaded into it once."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from napari_fgbg.errors import FgbgError

REPOSITORY = "facebook/sam2.1-hiera-tiny"
REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
FILE_NAME = "model.safetensors"
FILE_BYTES = 155_908_064
FILE_SHA256 = "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7"
LAYOUT_DIGESTS = ("14bb776ad3dbbc83", "5faf4c674043301f", "054759a21b410d7d")
"""Of the names and shapes of the arrays in SAM 2.1 tiny, small and base-plus, fine-tuned or not."""
ANSWER_SECONDS = 10.0
"""A hub that is silent for this long counts as out of reach."""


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
        # Arrays are read one by one, since no other thread runs during a read.
        with safe_open(path, "numpy") as file:
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, TypeError) as error:
        raise FgbgError(f"The weights in '{path.resolve()}' cannot be read ({error}): {remedy}.") from error
    if _layout_digest(weights) not in LAYOUT_DIGESTS:
        raise FgbgError(
            f"'{path.resolve()}' does not hold SAM 2.1 tiny, small or base-plus in float32: {remedy}."
        )
    return weights


def weights_file(folder: Path | None = None) -> Path:
    """Where the weights are. Only if no folder is named and the cache lacks them is the network used."""
    if folder is None:
        return _cached() or download()
    path = Path(folder) / FILE_NAME
    if not path.is_file():
        raise FgbgError(
            f"There is no {FILE_NAME} in '{folder}': name a folder with that file of {REPOSITORY}."
        )
    return path


def weights_digest(folder: Path) -> str:
    """A hash of the weights in a folder; "" if they are the ones that would be downloaded."""
    path = weights_file(folder)
    try:
        status = path.stat()
        digest = _sha256(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise FgbgError(f"The weights in '{path}' cannot be read ({error.strerror}).") from error
    return "" if digest == FILE_SHA256 else digest


def download(progress: Callable[[int, int], None] | None = None) -> Path:
    """Fetch the weights into the cache.

    `progress` is told the bytes so far and in all. Without it a terminal shows the hub's own bar.
    """
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    bar = _bar_for(progress) if progress else None
    try:
        # A download retries an unreachable hub for minutes, and logs each try. This asks once.
        get_hf_file_metadata(hf_hub_url(REPOSITORY, FILE_NAME, revision=REVISION), timeout=ANSWER_SECONDS)
        return Path(hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION, tqdm_class=bar))
    except Exception as error:  # The hub's, its HTTP client's and the disk's errors share no narrower base.
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise NoWeightsError(
            f"The weights of {REPOSITORY} (156 MB) are not on this machine and could not be downloaded "
            f"({cause}): go online, name their folder with --weights, or use --method classic."
        ) from error


@functools.lru_cache(maxsize=4)
def _sha256(path: Path, *_size_and_times: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _cached() -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(REPOSITORY, FILE_NAME, revision=REVISION)
    return Path(found) if isinstance(found, str) else None


def _bar_for(progress: Callable[[int, int], None]) -> Any:
    """A class of progress bar that draws nothing. The hub may keep two, of bytes received and written."""
    from huggingface_hub.utils import tqdm

    class Bar(tqdm):
        furthest = 0

        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n
            Bar.furthest = max(Bar.furthest, self.n)
            progress(Bar.furthest, FILE_BYTES)

    return Bar


def _layout_digest(weights: dict[str, np.ndarray]) -> str:
    layout = sorted((name, array.shape, array.dtype.name) for name, array in weights.items())
    return hashlib.sha256(repr(layout).encode()).hexdigest()[:16]
