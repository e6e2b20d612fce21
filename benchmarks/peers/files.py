"""The peers' reading and writing, which count toward their time as the product's do."""

from __future__ import annotations

from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.job import Task


def pictures(task: Task) -> Iterator[np.ndarray]:
    """(H, W, 3) uint8 BGR. Deeper frames are stretched between the first frame's extremes."""
    limits = None
    for path in task.clip.frames[: task.count]:
        picture = cv2.imread(str(path), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        if picture.dtype != np.uint8:
            limits = np.percentile(picture, [0.1, 99.9]) if limits is None else limits
            picture = np.interp(picture, limits, [0, 255]).astype(np.uint8)
        yield picture


def write_labels(task: Task, frame: int, labels: np.ndarray) -> None:
    task.out.mkdir(exist_ok=True)
    depth = np.min_scalar_type(int(labels.max()))
    cv2.imwrite(str(task.out / f"{task.clip.frames[frame].stem}.png"), labels.astype(depth))
