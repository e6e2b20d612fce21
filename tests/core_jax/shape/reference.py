"""transformers' answers on one scene, stored so that the tests need no PyTorch.

`python -m tests.core_jax.shape.reference TORCH_PYTHON` asks for them again.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks import network

FILE = Path(__file__).with_suffix(".npz")
SIDE, PAN = 256, 3
KEPT = np.s_[:, ::3, ::3]
"""Every third logit meets each position within a token, and keeps the file small."""


def with_frames(stored):
    """One stored picture, panned, is the same clip whatever the movie decoder's version."""
    frames = [np.roll(stored["picture"], PAN * i, 1) for i in range(len(network.TRACKED) + 1)]
    return {**stored, "pictures": np.stack(frames)}


def load():
    """The prompts by name, and the answers as CASE/logits, CASE/ious and CASE/presence."""
    with np.load(FILE) as stored:
        return with_frames(dict(stored))


def save(python):
    given = network.scene(SIDE)
    given["picture"] = given.pop("pictures")[0]
    theirs = network.ask_transformers(python, with_frames(given), ["float32"])["float32"]
    kept = {key: value[KEPT] if key.endswith("logits") else value for key, value in theirs.items()}
    np.savez_compressed(FILE, **given, **kept)


if __name__ == "__main__":
    save(sys.argv[1])
