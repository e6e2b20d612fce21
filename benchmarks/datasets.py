"""Clips with ground truth, in a folder laid out as SET/CLIP/frames with masks/ or boxes.txt beside it."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image


class TrueClip(NamedTuple):
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def frames(self) -> list[Path]:
        return _files(self.folder / "frames")

    @property
    def masks(self) -> list[Path]:
        """None, if the truth is boxes."""
        return _files(self.folder / "masks")

    def labels(self, frame: int) -> np.ndarray:
        """(H, W) true labels. A black and white mask is object 1."""
        with Image.open(self.masks[frame]) as image:
            labels = np.array(image.getchannel(0) if len(image.getbands()) > 1 else image)
            matte = image.mode != "P" and np.isin(labels, (0, 255)).all()
        return (labels > 0).astype(np.uint8) if matte else labels

    def boxes(self) -> np.ndarray:
        """(frames, 4) true top, left, height and width, from 0. The last few frames may have none."""
        x, y, width, height = np.loadtxt(self.folder / "boxes.txt", delimiter=",", ndmin=2).T
        return np.stack([y - 1, x - 1, height, width], 1)


def find_clips(folder: Path) -> list[TrueClip]:
    """The clips of one set, by name."""
    return [TrueClip(frames.parent) for frames in sorted(folder.glob("*/frames"))]


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*"))
