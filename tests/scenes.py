"""Small synthetic clips with exact truth."""

import cv2
import numpy as np

SIZE = (160, 240)
RED, BLUE, GREEN = (205, 60, 50), (50, 80, 210), (90, 135, 95)


def texture(size, colour, seed, contrast=22.0):
    noise = np.random.default_rng(seed).normal(size=size).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (1.2, 5.0))
    grain = fine / fine.std() + coarse / coarse.std()
    return np.array(colour, np.float32) + contrast / 2 * grain[..., None]


def discs(paths, *, size=SIZE, radius=20.0, colours=(RED, BLUE), grain=0.0, seed=0):
    """Textured discs over a textured ground. Later discs pass in front of earlier ones.

    `paths` has, for each disc, its (row, column) or (row, column, radius) on every frame.
    Returns (T, H, W, 3) uint8 frames and (T, H, W) uint8 labels from 1.
    """
    rng = np.random.default_rng(seed)
    ground = texture(size, GREEN, seed)
    skins = [texture((256, 256), colours[i % len(colours)], seed + 1) for i in range(len(paths))]
    rows, columns = np.indices(size, dtype=np.float32)
    frames, labels = [], []
    for places in zip(*paths, strict=True):
        frame, label = ground.copy(), np.zeros(size, np.uint8)
        for number, (place, skin) in enumerate(zip(places, skins, strict=True), 1):
            row, column, r = (float(v) for v in (*place, radius)[:3])
            alpha = np.clip(r + 0.5 - np.hypot(rows - row, columns - column), 0, 1)
            x, y = (columns - column) * radius / r + 128, (rows - row) * radius / r + 128
            frame += alpha[..., None] * (cv2.remap(skin, x, y, cv2.INTER_LINEAR) - frame)
            label[alpha > 0.5] = number
        frames.append(np.clip(frame + rng.normal(0, grain, frame.shape), 0, 255).round().astype(np.uint8))
        labels.append(label)
    return np.stack(frames), np.stack(labels)


def line(start, end, count):
    return np.linspace(start, end, count)
