"""The two clocks by which the port and its peer are timed."""

import time

import numpy as np


def clocks() -> np.ndarray:
    """Wall-clock seconds, and the CPU seconds of all this process's threads."""
    return np.array([time.perf_counter(), time.process_time()])
