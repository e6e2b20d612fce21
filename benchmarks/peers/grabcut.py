"""Each mask carried to the next frame by DIS optical flow, then refined by one round of OpenCV's GrabCut."""

from __future__ import annotations

import cv2
import numpy as np

from benchmarks.job import Report, Task, serve
from benchmarks.peers.files import pictures, write_labels

MARGIN = 60
"""Pixels around the last mask's box in which to work."""
FREE_INSIDE, FREE_OUTSIDE = 8, 15
"""How far from the carried outline GrabCut may decide, in pixels."""
FEWEST_SAMPLES = 5
"""GrabCut fits this many components to each side."""


def track(task: Task) -> Report:
    frames, labels = pictures(task), task.clip.labels(0)
    flow, before = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), next(frames)
    write_labels(task, 0, labels)
    for frame, picture in enumerate(frames, 1):
        last, labels = labels, np.zeros_like(labels)
        for number in np.unique(last[last > 0]):
            mask = (last == number).astype(np.uint8)
            x, y, width, height = cv2.boundingRect(mask)
            crop = np.s_[max(y - MARGIN, 0) : y + height + MARGIN, max(x - MARGIN, 0) : x + width + MARGIN]
            carried = _carried(flow, mask[crop], before[crop], picture[crop])
            labels[crop][_refined(carried, picture[crop])] = number
        write_labels(task, frame, labels)
        before = picture
    return {}


def _carried(flow: cv2.DISOpticalFlow, mask: np.ndarray, before: np.ndarray, now: np.ndarray) -> np.ndarray:
    back = flow.calc(cv2.cvtColor(now, cv2.COLOR_BGR2GRAY), cv2.cvtColor(before, cv2.COLOR_BGR2GRAY), None)
    rows, columns = np.indices(mask.shape, dtype=np.float32)
    return cv2.remap(mask, columns + back[..., 0], rows + back[..., 1], cv2.INTER_NEAREST)


def _refined(mask: np.ndarray, picture: np.ndarray) -> np.ndarray:
    if min(mask.sum(), mask.size - mask.sum()) < FEWEST_SAMPLES:
        return mask > 0
    inward, outward = (cv2.distanceTransform(side, cv2.DIST_L2, 3) for side in (mask, 1 - mask))
    states = np.select(
        [inward > FREE_INSIDE, inward > 0, outward > FREE_OUTSIDE],
        [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_BGD],
        cv2.GC_PR_BGD,
    ).astype(np.uint8)
    cv2.grabCut(np.ascontiguousarray(picture), states, None, None, None, 1, cv2.GC_INIT_WITH_MASK)
    return np.isin(states, [cv2.GC_FGD, cv2.GC_PR_FGD])


if __name__ == "__main__":
    serve(track)
