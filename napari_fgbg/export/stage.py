"""Files are written under working names, and take their real ones only when all are whole."""

from __future__ import annotations

import contextlib
import itertools
import shutil
import tempfile
from pathlib import Path
from typing import Self

from napari_fgbg.export.destination import Destination


class Stage:
    """A hidden folder inside the destination. Leaving without `publish` puts everything back as it was."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self.outputs = destination.outputs

    def __enter__(self) -> Self:
        folder = self._destination.folder.resolve()
        self._made = list(itertools.takewhile(lambda each: not each.exists(), (folder, *folder.parents)))
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = Path(tempfile.mkdtemp(prefix=".fgbg-unfinished-", dir=folder))
        return self

    def path(self, place: int, index: int) -> Path:
        """The working name for a file of `Destination.files`."""
        return self._folder / f"{place}-{index}.part"

    def publish(self, *, overwrite: bool) -> None:
        self._destination.check(overwrite=overwrite)
        for place, index, name in self._destination.files():
            self.path(place, index).replace(self._folder.parent / name)

    def __exit__(self, *exception: object) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        with contextlib.suppress(OSError):
            for folder in self._made:
                folder.rmdir()
