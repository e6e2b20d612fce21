"""SAM 2.1 tiny in transformers, in bfloat16, on whole frames squeezed to a square."""

from __future__ import annotations

import functools
import time

import cv2
import numpy as np
import torch
from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel
from transformers.utils import logging

from benchmarks.job import Report, Task, serve
from benchmarks.peers.files import pictures, write_labels

MEAN, SPREAD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
MEMORIES = 7
"""From this frame on the memory is full, and every frame costs the same."""


@functools.lru_cache(maxsize=1)
def load(repository: str, revision: str, size: int, dtype: torch.dtype) -> Sam2VideoModel:
    """The model, set up for square inputs of the given side."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    config = Sam2VideoConfig.from_pretrained(repository, revision=revision)
    config.image_size = config.prompt_encoder_config.image_size = size
    config.vision_config.backbone_config.image_size = [size, size]
    config.vision_config.backbone_feature_sizes = [[size // stride] * 2 for stride in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [size // 16] * 2
    return Sam2VideoModel.from_pretrained(repository, revision=revision, config=config, dtype=dtype).eval()


def pixels(model: Sam2VideoModel, picture: np.ndarray) -> torch.Tensor:
    """(3, side, side), from uint8 RGB of any size."""
    square = torch.from_numpy(cv2.resize(picture, (model.image_size,) * 2))
    return ((square / 255 - MEAN) / SPREAD).permute(2, 0, 1).to(model.dtype)


def session_from(model: Sam2VideoModel, labels: np.ndarray) -> Sam2VideoInferenceSession:
    """A session with each object of (H, W) labels marked on frame 0."""
    session = Sam2VideoInferenceSession(dtype=model.dtype)
    for number in np.unique(labels[labels > 0]).tolist():
        mask = cv2.resize((labels == number).astype(np.float32), (model.image_size,) * 2) >= 0.5
        session.add_mask_inputs(session.obj_id_to_idx(number), 0, torch.from_numpy(mask)[None, None])
        session.obj_with_new_inputs.append(number)
    return session


@torch.inference_mode()
def track(task: Task) -> Report:
    """With a `limit` on the frames, the rest are charged at the rate reached with a full memory."""
    model = load(*task.options["weights"], task.options["size"], torch.bfloat16)
    first = task.clip.labels(0)
    done = task._replace(count=min(task.count, task.options["limit"] or task.count))
    times = [time.perf_counter()]
    session = session_from(model, first)
    numbers = np.array([0, *session.obj_ids])
    for frame, picture in enumerate(pictures(done)):
        masks = model(session, frame=pixels(model, cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))).pred_masks
        logits = [cv2.resize(mask, first.shape[::-1]) for mask in masks[:, 0].float().numpy()]
        write_labels(task, frame, numbers[np.argmax([np.zeros(first.shape, np.float32), *logits], 0)])
        times.append(time.perf_counter())
    costs, skipped = np.diff(times), task.count - done.count
    return {"seconds": costs.sum() + (skipped * costs[MEMORIES:].mean() if skipped else 0)}


if __name__ == "__main__":
    serve(track, warm_up_frames=2)
