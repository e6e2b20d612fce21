"""The largest input that is accepted. Sizes are checked on a file's header, before any pixel is read."""

from napari_fgbg.errors import FgbgError

MAX_SIDE = 16_384
MAX_PIXELS = 100_000_000
"""A full-aperture 8K plate has 51 million."""
MAX_PAGES = 2_000_000
"""Of an OME-TIFF: its frames, times its planes, times its channels."""
MAX_OBJECTS = 2_000
MAX_LABEL = 65_535
"""The highest number that a 16-bit label image holds."""


def check_size(height: int, width: int, what: str) -> None:
    if min(height, width) < 1:
        raise FgbgError(f"{what} has no pixels: its size is {width}×{height}.")
    if max(height, width) > MAX_SIDE or height * width > MAX_PIXELS:
        raise too_large(f"{what} is {width}×{height},")


def too_large(what: str) -> FgbgError:
    return FgbgError(
        f"{what} past the limit of {MAX_SIDE:,} pixels a side and {MAX_PIXELS // 10**6} million a frame. "
        "Crop it or scale it down."
    )


def check_objects(count: int, what: str) -> None:
    if count > MAX_OBJECTS:
        raise FgbgError(
            f"{what} has {count:,} objects, past the limit of {MAX_OBJECTS:,}. Track them in several groups."
        )
